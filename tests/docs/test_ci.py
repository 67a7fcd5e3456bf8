"""The gates of docs/guide/ci.md, run verbatim on a checkout of the fixture source."""

import hashlib
import os
import re
import subprocess
import sysconfig
from dataclasses import replace

import pytest
import yaml
from junitparser import JUnitXml

from tests.helpers import (
    AFTER_KDB,
    BEFORE_KDB,
    make_history,
    read_code_object,
    read_rows,
    write_kdb,
)
from tests.helpers.manual import find_code_blocks, read_page
from tests.helpers.tools import require_tool

PAGE = read_page("guide/ci.md")
KERNELS = "projects/miopen/src/kernels"


def get_blocks(language):
    return find_code_blocks(PAGE, language)


def list_kdbcheck_steps(workflow):
    (job,) = yaml.safe_load(workflow)["jobs"].values()
    return [step["run"] for step in job["steps"] if step.get("run", "").startswith("kdbcheck ")]


def run_shell(command, directory, **variables):
    search_path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = {**os.environ, "PATH": search_path, **variables}
    return subprocess.run(
        [require_tool("sh"), "-c", command],
        cwd=directory,
        env=environment,
        capture_output=True,
        text=True,
    )


def create_checkout(directory, stale):
    """Create a checkout with a valid gfx90a database, and a gfx942 one that is stale if `stale`."""
    make_history(directory, prefix="projects/miopen")
    kernels = directory / KERNELS
    write_kdb(kernels / "gfx942.kdb.bz2", read_rows(BEFORE_KDB if stale else AFTER_KDB))
    scale = next(row for row in read_rows(AFTER_KDB) if row.name.startswith("Scale"))
    options = scale.options.replace("gfx942", "gfx90a")
    row = replace(scale, options=options, code=read_code_object("scale-gfx90a"))
    write_kdb(kernels / "gfx90a.kdb.bz2", [row])
    for kdb in kernels.glob("*.kdb.bz2"):
        md5 = hashlib.md5(kdb.read_bytes()).hexdigest()
        kdb.with_suffix(".bz2.dvc").write_text(f"outs:\n- md5: {md5}\n  path: {kdb.name}\n")
    return directory


def test_release_workflow_passes_actionlint(tmp_path):
    def lint_workflow(workflow):
        command = [require_tool("actionlint"), "-"]
        process = subprocess.run(
            command, input=workflow, cwd=tmp_path, capture_output=True, text=True
        )
        return process.returncode, process.stdout

    release = get_blocks("yaml")[0]
    assert lint_workflow(release) == (0, "")
    assert lint_workflow(release.replace("matrix.arch", "matrix.arc"))[0] == 1


@pytest.mark.parametrize("stale", [False, True])
def test_github_gate_fails_only_for_stale_kdb(tmp_path, stale):
    directory, summary = create_checkout(tmp_path / "MIOpen", stale), tmp_path / "summary.md"
    workflow = get_blocks("yaml")[0]
    variables = {
        name: value.replace("${{ matrix.arch }}", "gfx942")
        for name, value in yaml.safe_load(workflow)["jobs"]["scan"]["env"].items()
    }
    steps = [
        run_shell(step, directory, GITHUB_STEP_SUMMARY=str(summary), **variables)
        for step in list_kdbcheck_steps(workflow)
    ]
    assert [step.returncode for step in steps] == [int(stale)] * 3
    assert (
        "::error file=projects/miopen/src/solver/conv_direct.cpp,line=" in steps[0].stdout
    ) == stale
    for report in (summary, directory / "kdbcheck.sarif", directory / "kdbcheck.html"):
        assert ("`alpha`" in report.read_text() or ">alpha<" in report.read_text()) == stale


@pytest.mark.parametrize("stale", [False, True])
def test_jenkins_gate_fails_only_for_stale_kdb(tmp_path, stale):
    directory = create_checkout(tmp_path, stale)
    (pipeline,) = get_blocks("groovy")
    steps = [run_shell(step, directory) for step in re.findall(r"'(kdbcheck .*?)'", pipeline)]
    assert [step.returncode for step in steps] == [int(stale)] * 2
    results = JUnitXml.fromfile(str(directory / re.search(r"junit '(.*)'", pipeline)[1]))
    assert [suite.failures for suite in results] == [0, int(stale)]
    (directory / KERNELS / "gfx90a.kdb.bz2").unlink()
    not_pulled = run_shell(re.findall(r"'(kdbcheck .*?)'", pipeline)[-1], directory)
    assert (not_pulled.returncode, "dvc" in not_pulled.stdout) == (2, True)


@pytest.mark.parametrize("stale", [False, True])
def test_ctest_gate_fails_only_for_stale_kdb(tmp_path, stale):
    require_tool("cmake")
    directory = create_checkout(tmp_path / "MIOpen", stale)
    (gate,) = get_blocks("cmake")
    project = "cmake_minimum_required(VERSION 3.18)\nproject(MIOpen VERSION 3.2.0 LANGUAGES NONE)\n"
    (directory / "projects/miopen/CMakeLists.txt").write_text(project + gate)
    configured = run_shell("cmake -S MIOpen/projects/miopen -B build", tmp_path)
    assert configured.returncode == 0, configured.stderr
    process = run_shell(re.search(r"`(ctest .*?)`", PAGE)[1], tmp_path / "build")
    assert f"{int(stale)} tests failed out of 2" in process.stdout
    assert (process.returncode != 0) == stale
