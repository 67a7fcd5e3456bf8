import json
from pathlib import Path

import jsonschema
import pytest

from kdbcheck.model.contract.json.document import dump_contract
from kdbcheck.support.resources import get_schemas_directory
from tests.helpers import AFTER_KDB, read_rows
from tests.helpers.contracts import make_matching_contract
from tests.helpers.logs import write_log

SCHEMA = jsonschema.Draft202012Validator(
    json.loads((get_schemas_directory() / "triage.schema.json").read_text())
)


@pytest.fixture
def triage(kdbcheck, tmp_path):
    """Return a function that returns the JSON of `triage` for a list of lines, bytes or a path."""

    def run_triage(log, *options):
        path = tmp_path / "crash.log"
        if isinstance(log, Path):
            path = log
        elif isinstance(log, bytes):
            path.write_bytes(log)
        else:
            write_log(path, log)
        result = kdbcheck("triage", path, *options, "--format", "json")
        assert result.exit_code != 2, result.stderr
        document = json.loads(result.stdout)
        SCHEMA.validate(document)
        assert result.exit_code == {"no": 0, "yes": 1, "unknown": 3}[document["cache_at_fault"]]
        return document

    return run_triage


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """Return the options that select a host which passes `alpha` and `beta`."""
    path = tmp_path_factory.mktemp("host") / "contract.json"
    path.write_text(dump_contract(make_matching_contract(read_rows(AFTER_KDB), "3.2.0")))
    return "--contract", path
