import json
import shutil

import jsonschema
import pytest

from kdbcheck.support.resources import get_schemas_directory
from tests.helpers import SOURCE, edit_file

SCHEMA = json.loads((get_schemas_directory() / "diff.schema.json").read_text())


@pytest.fixture
def diff(kdbcheck):
    """Return a function that runs `diff`, validates its JSON and returns the status and changes."""

    def run_diff(*arguments):
        result = kdbcheck("diff", *arguments, "--format", "json")
        assert result.exit_code != 2, result.stderr
        document = json.loads(result.stdout)
        jsonschema.validate(document, SCHEMA)
        assert document["exit_status"] == result.exit_code
        return result.exit_code, document["changes"]

    return run_diff


@pytest.fixture
def tree(tmp_path):
    """Return a function that copies the fixture source and applies edits to the copy."""

    def copy_edited_source(name, *edits):
        directory = shutil.copytree(SOURCE, tmp_path / name)
        for path, old, new in edits:
            edit_file(directory / path, old, new)
        return directory

    return copy_edited_source
