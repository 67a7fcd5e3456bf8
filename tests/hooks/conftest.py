import shutil

import pytest

from tests.helpers import commit_all
from tests.helpers.files import ROOT

_PARTS = ("kdbcheck", "schemas", "scripts")
_FILES = ("pyproject.toml", "README.md", "action.yml", ".pre-commit-hooks.yaml", ".python-version")


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Copy this project into a git repository, which is how pre-commit and GitHub get it."""
    directory = tmp_path_factory.mktemp("published")
    for part in _PARTS:
        shutil.copytree(ROOT / part, directory / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in _FILES:
        shutil.copy(ROOT / name, directory)
    commit_all(directory, "Release")
    return directory
