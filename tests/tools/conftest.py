"""An editable git history, shared by the tests of `diff` and `bisect`."""

import pytest

from tests.helpers import commit_all, edit_file, make_history


@pytest.fixture
def history(tmp_path):
    return make_history(tmp_path / "MIOpen")


@pytest.fixture
def commit(history):
    """Return a function that commits edits, each a tuple (path, old text, new text)."""

    def create_commit(*edits, subject="Edit"):
        for path, old, new in edits:
            edit_file(history.folder / path, old, new)
        return commit_all(history.folder, subject)

    return create_commit
