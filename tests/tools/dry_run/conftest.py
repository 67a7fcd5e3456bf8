import json
import platform
import sys
import textwrap
from pathlib import Path

import jsonschema
import pytest

from tests.helpers.files import OBJECTS, ROOT
from tests.helpers.runnable import REACHED, build_runnable_install, build_runtime

SCHEMA = json.loads((ROOT / "schemas/dry-run.schema.json").read_text("utf-8"))
PRELUDE = Path(__file__).with_name("program_prelude.py").read_text("utf-8")


@pytest.fixture(autouse=True)
def _needs_linux():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("the simulated device needs Linux on x86-64")


@pytest.fixture(scope="session")
def miniature(tmp_path_factory):
    return build_runnable_install(tmp_path_factory.mktemp("rocm"))


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    return build_runtime(tmp_path_factory.mktemp("hip"))


@pytest.fixture
def dry_run(kdbcheck, capfd):
    """Return a function that runs `dry-run` and returns its JSON, plus the program's `output`."""

    def run_dry_run(*arguments, arch="gfx942"):
        result = kdbcheck("dry-run", "--arch", arch, "--format", "json", *arguments)
        assert result.stdout, result.stderr
        report = json.loads(result.stdout)
        jsonschema.validate(report, SCHEMA)
        assert report["exit_status"] == result.exit_code
        report["output"] = "".join(capfd.readouterr())
        report["rules"] = [finding["rule"] for finding in report["findings"]]
        assert REACHED not in report["output"]
        return report

    return run_dry_run


@pytest.fixture
def program(dry_run, runtime):
    """Return a function that runs Python code after `program_prelude.py` loads the runtime."""

    def run_program(code, *options, hip=runtime, **keywords):
        source = PRELUDE + textwrap.dedent(code)
        return dry_run(*options, "--", sys.executable, "-ISc", source, hip, OBJECTS, **keywords)

    return run_program
