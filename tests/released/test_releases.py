"""Every released interface still works. Each directory of fixtures/released/ is one release."""

import json
from pathlib import Path

import jsonschema
import pytest

from kdbcheck.support.resources import get_schemas_directory
from tests.helpers import FIXTURES
from tests.released import facts

RELEASES = sorted(path.parent for path in FIXTURES.glob("released/*/facts.json"))


def read_json(path):
    return json.loads(path.read_text("utf-8"))


def find_missing_facts(released, current):
    assert released
    return sorted(set(released) - set(current))


def iter_leaves(value, path=""):
    """Yield every scalar of a JSON document, with its path."""
    if not isinstance(value, dict | list):
        yield f"{path} == {value!r}"
        return
    yield path
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from iter_leaves(item, f"{path}/{key}")


@pytest.fixture(scope="module", params=RELEASES, ids=lambda directory: directory.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def recorded(release):
    return read_json(release / "facts.json")


@pytest.fixture(scope="module")
def folder(release, tmp_path_factory):
    directory = tmp_path_factory.mktemp(release.name)
    facts.copy_inputs(release, directory)
    return directory


@pytest.fixture
def inputs(folder):
    with facts.enter_directory(folder):
        yield


def test_releases_include_every_released_commit():
    assert {"493a1bc", "5e76d78"} <= {release.name for release in RELEASES}


def test_released_commands_arguments_and_flags_still_exist(recorded):
    assert find_missing_facts(recorded["commands"], facts.iter_command_facts()) == []


def test_released_ids_still_exist(recorded):
    assert find_missing_facts(recorded["ids"], facts.iter_id_facts()) == []


def test_released_python_names_signatures_and_attributes_still_exist(release, recorded, inputs):
    assert find_missing_facts(recorded["python"], facts.iter_python_facts(release)) == []


def test_released_schemas_keep_fields_and_values(release):
    def describe_schemas(directory):
        paths = directory.glob("*.schema.json")
        return {
            f"{path.name} {fact}"
            for path in paths
            for fact in facts.collect_schema_facts(read_json(path))
        }

    assert (
        find_missing_facts(
            describe_schemas(release / "schemas"), describe_schemas(get_schemas_directory())
        )
        == []
    )


def test_released_runs_keep_statuses_fields_and_verdicts(release, recorded, inputs):
    broken = {}
    for line, released in recorded["runs"].items():
        result, document = facts.run_command(line)
        missing = find_missing_facts(released, facts.iter_run_facts(line, result, document))
        schema = release / "schemas" / f"{line.split()[0]}.schema.json"
        if document is not None and schema.exists():
            errors = jsonschema.Draft202012Validator(read_json(schema)).iter_errors(document)
            missing += [f"{error.json_path}: {error.message}" for error in errors]
        if missing:
            broken[line] = missing
    assert broken == {}


def test_released_contracts_load_without_loss(inputs):
    paths = sorted(Path().glob("contract*.json"))
    assert paths
    for path in paths:
        # Findings are recomputed from the other fields.
        written = {key: value for key, value in read_json(path).items() if key != "findings"}
        _, reopened = facts.run_command(f"contract --contract {path} --format json")
        assert find_missing_facts(list(iter_leaves(written)), iter_leaves(reopened)) == []
