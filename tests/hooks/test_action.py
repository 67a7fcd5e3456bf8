"""The steps of action.yml, run in a shell as GitHub's runner does, on clones as it makes them."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.helpers import AFTER_KDB, commit_all, edit_file, make_history, run_git
from tests.helpers.files import ROOT
from tests.helpers.manual import find_code_blocks, read_page
from tests.helpers.tools import require_tool
from tests.tools import edits

ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
SET_UP_PYTHON, INSTALL, COMPARE = ACTION["runs"]["steps"]
HOSTILE = "-a b;$(touch pwned)`touch pwned`'\"*"


def run_step(step, directory, variables, context=None):
    def resolve_expression(match):
        return next(filter(None, map(context.get, match[1].split(" || "))), "")

    own = {
        k: re.sub(r"\$\{\{ (.*?) \}\}", resolve_expression, v)
        for k, v in step.get("env", {}).items()
    }
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        [require_tool("bash"), "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=directory,
        env={**inherited, **variables, **own},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def runner(published, tmp_path_factory):
    """Run the install step, and return the runner's variables."""
    temporary = tmp_path_factory.mktemp("runner")
    variables = {"RUNNER_TEMP": str(temporary), "GITHUB_ACTION_PATH": str(published)}
    context = {f"steps.{SET_UP_PYTHON['id']}.outputs.python-path": sys.executable}
    process = run_step(INSTALL, temporary, variables, context)
    assert process.returncode == 0, process.stderr
    return variables


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """Create a repository where `main` gained alpha and beta after `topic` branched off.

    `topic` edits a kernel's body.
    """
    directory = make_history(tmp_path_factory.mktemp("origin")).folder
    run_git(directory, "checkout", "--quiet", "-b", "topic", "before")
    edit_file(directory / edits.CONV_KERNEL, *edits.EDIT_BODY[0][1:])
    commit_all(directory, "Subtract")
    run_git(directory, "checkout", "--quiet", "-b", "merge", "main")
    run_git(directory, "merge", "--quiet", "--no-edit", "topic")
    return directory


@pytest.fixture
def action(runner, origin, tmp_path):
    def run(branch, event, **inputs):
        directory = tmp_path / branch
        if not directory.exists():
            run_git(
                tmp_path, "clone", "--quiet", "--depth=1", "-b", branch, origin.as_uri(), directory
            )
        context = {
            f"inputs.{name}": definition["default"] for name, definition in ACTION["inputs"].items()
        }
        context |= {f"inputs.{name.replace('_', '-')}": value for name, value in inputs.items()}
        context |= {f"github.event.{name}": value for name, value in event.items()}
        files = {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        process = run_step(COMPARE, directory, runner | files, context)
        output = (tmp_path / "GITHUB_OUTPUT").read_text().splitlines()[-1]
        assert output == f"exit-status={process.returncode}"
        return process

    return run


@pytest.fixture
def pull_request(origin):
    base, head = run_git(origin, "rev-parse", "main", "topic").split()
    return {"pull_request.base.sha": base, "pull_request.head.sha": head}


def test_action_python_version_equals_project_version():
    expected_version = (ROOT / ".python-version").read_text("ascii").strip()
    assert SET_UP_PYTHON["with"]["python-version"] == expected_version


@pytest.mark.parametrize("checked_out", ["merge", "topic"])
def test_action_on_pull_request_reports_only_its_own_change(action, pull_request, checked_out):
    process = action(checked_out, pull_request)
    assert process.returncode == 0, process.stderr
    assert re.findall(r"(?m)^::(?:warning|error) file=(.*?),", process.stdout) == [
        edits.CONV_KERNEL
    ]


def test_action_with_target_branch_checked_out_exits_2(action, pull_request):
    process = action("main", pull_request)
    assert (process.returncode, "neither the pull request" in process.stderr) == (2, True)


def test_action_on_other_events_selects_base(action, origin):
    pushed = action("main", {"before": run_git(origin, "rev-parse", "before")})
    assert (pushed.returncode, "`alpha` and `beta`" in pushed.stdout) == (1, True)
    new_branch = {"before": "0" * 40, "repository.default_branch": "main"}
    assert action("topic", new_branch, strict="true").returncode == 1
    assert action("topic", {}, base="main").returncode == 0
    assert action("topic", {}).returncode == 2


def test_action_inputs_are_not_shell_expanded(action, pull_request, tmp_path):
    directory = tmp_path / "merge"
    assert action("merge", pull_request, strict=HOSTILE).returncode == 2
    assert action("merge", pull_request, base=HOSTILE).returncode == 2
    shutil.copy(AFTER_KDB, directory / f"{HOSTILE}.kdb")
    inputs = {"kdb": f"{HOSTILE}.kdb\r\n\n{AFTER_KDB}\n", "sarif_file": f"{HOSTILE}.sarif"}
    assert action("merge", pull_request, **inputs).returncode == 1
    (result,) = json.loads((directory / f"{HOSTILE}.sarif").read_text())["runs"][0]["results"]
    assert (result["level"], result["occurrenceCount"]) == ("error", 4)
    (directory / HOSTILE).write_text(
        '[[accept]]\nrule = "kernel-source-changed"\nkernel_file = "*"\nreason = "Known"'
    )
    assert action("merge", pull_request, accept=HOSTILE, kdb=str(AFTER_KDB)).returncode == 0
    assert not list(tmp_path.rglob("pwned"))
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_action_and_guide_workflow_pass_linters(published, tmp_path):
    def lint_workflow(workflow):
        (directory / ".github/workflows/gate.yml").write_text(workflow)
        process = subprocess.run(
            [require_tool("actionlint")], cwd=directory, capture_output=True, text=True
        )
        return process.stdout

    directory = tmp_path / "user"
    run_git(tmp_path, "clone", "--quiet", published, directory)
    (directory / ".github/workflows").mkdir(parents=True)
    (workflow,) = (
        b for b in find_code_blocks(read_page("guide/ci.md"), "yaml") if "OWNER/kdbcheck" in b
    )
    workflow = re.sub(r"OWNER/kdbcheck@\S+", "./", workflow)
    assert lint_workflow(workflow) == ""
    assert "sarif-fil" in lint_workflow(workflow.replace("sarif-file:", "sarif-fil:"))
    subprocess.run([require_tool("shellcheck"), ROOT / "scripts/github_action.sh"], check=True)
