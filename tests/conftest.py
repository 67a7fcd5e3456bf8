import os
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from kdbcheck.cli import main

REAL_KDB = "121b317bab26921a205fab9119930823758676a8:src/kernels/gfx942.kdb.bz2"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "miopen_root" in item.fixturenames:
            item.add_marker("debian")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KDBCHECK_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def kdbcheck():
    """Run the command line; an exception that would be a traceback fails the test."""

    def run(*arguments, **keywords):
        return CliRunner().invoke(
            main, [str(argument) for argument in arguments], catch_exceptions=False, **keywords
        )

    return run


@pytest.fixture(scope="session")
def miopen_git():
    if not os.environ.get("MIOPEN_GIT"):
        pytest.skip("MIOPEN_GIT does not name a git directory of ROCm/MIOpen")
    return Path(os.environ["MIOPEN_GIT"])


@pytest.fixture(scope="session")
def monorepo_git():
    if not os.environ.get("MONOREPO_GIT"):
        pytest.skip("MONOREPO_GIT does not name a git directory of ROCm/rocm-libraries")
    return Path(os.environ["MONOREPO_GIT"])


@pytest.fixture(scope="session")
def real_kdb(miopen_git, tmp_path_factory):
    """Extract the gfx942 database that contains the stale naive convolutions."""
    path = tmp_path_factory.mktemp("real") / "gfx942.kdb.bz2"
    path.write_bytes(subprocess.check_output(["git", "-C", miopen_git, "show", REAL_KDB]))
    return path


@pytest.fixture(scope="session")
def miopen_root():
    """Return a Debian root with MIOpen installed; `tests.helpers.root` runs commands in it."""
    if not os.environ.get("MIOPEN_ROOT"):
        pytest.skip("MIOPEN_ROOT does not name a Debian root with MIOpen; see `make test-debian`")
    return Path(os.environ["MIOPEN_ROOT"]).resolve()
