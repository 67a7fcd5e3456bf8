"""Programs and Python packages that only some tests need."""

import importlib
import importlib.util
import os
import shutil
from types import ModuleType
from typing import NoReturn

import pytest


def require_tool(*names: str) -> str:
    """Return the path of the first of the programs `names` that is installed."""
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        _skip_or_fail(f"{names[0]} is not installed")
    return path


def require_module(name: str) -> ModuleType:
    """Import a module of the `integration` extra. One that is installed but broken raises."""
    package = name.partition(".")[0]
    if importlib.util.find_spec(package) is None:
        _skip_or_fail(f"{package} is not installed; `make install-integration` adds it")
    return importlib.import_module(name)


def _skip_or_fail(reason: str) -> NoReturn:
    """Skip the test, or fail it if `.ci/run` has set KDBCHECK_REQUIRE_TOOLS."""
    if os.environ.get("KDBCHECK_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)
