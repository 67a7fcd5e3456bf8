"""The fixture's solver, edited to choose its kernel and its arguments by two different inputs."""

import json

import pytest

from tests.helpers.files import FIXTURES
from tests.helpers.trees import copy_source, edit_file

SOLVER = "src/solver/conv_direct.cpp"
NAME_CONDITION = "if(problem.Is2d())\n        name"


def make_source(directory, condition="problem.GetIn().GetStrides().size() == 4", before=False):
    source = copy_source(directory, before)
    edit_file(source / SOLVER, NAME_CONDITION, f"if({condition})\n        name")
    return source


def run_scan(kdbcheck, source, kdb_version="after"):
    kdb = FIXTURES / "kdb" / kdb_version / "gfx942.kdb"
    result = kdbcheck("scan", kdb, "--source", source, "--format", "json")
    findings = json.loads(result.stdout)["files"][0]["findings"]
    return result.exit_code, {finding["rule"] for finding in findings}


@pytest.mark.parametrize(
    "condition",
    ["problem.GetIn().GetStrides().size() == 4", "problem.GetIn().GetStrides().size() < 5"],
)
def test_scan_with_one_fact_tested_through_two_inputs_is_undecided(kdbcheck, tmp_path, condition):
    assert run_scan(kdbcheck, make_source(tmp_path, condition)) == (3, {"undecided"})


def test_scan_of_old_rows_with_two_inputs_is_stale(kdbcheck, tmp_path):
    exit_code, rules = run_scan(kdbcheck, make_source(tmp_path), "before")
    assert exit_code == 1
    assert "argument-mismatch" in rules


def test_diff_of_added_arguments_with_two_inputs_is_breaking(kdbcheck, tmp_path):
    old, new = make_source(tmp_path / "old", before=True), make_source(tmp_path / "new")
    assert kdbcheck("diff", old, new).exit_code == 1


def test_diff_that_only_changes_the_tested_input_is_not_breaking(kdbcheck, tmp_path):
    old, new = copy_source(tmp_path / "old"), make_source(tmp_path / "new")
    assert kdbcheck("diff", old, new).exit_code in (0, 3)


def test_scan_with_layout_matching_no_kernel_reports_invoker(kdbcheck, tmp_path):
    source = make_source(tmp_path)
    edit_file(source / SOLVER, "params.tensors.w,", "")
    exit_code, rules = run_scan(kdbcheck, source)
    assert exit_code == 1
    assert "invoker-disagrees-with-kernel" in rules


def make_2d_only_source(directory, **options):
    source = make_source(directory, **options)
    text = (source / SOLVER).read_text()
    branch_3d = text[text.index("    else\n    {") : text.index("    return result;")]
    edit_file(source / SOLVER, branch_3d, "    else throw 1;\n")
    return source


def test_scan_with_name_and_guard_from_two_inputs_is_undecided(kdbcheck, tmp_path):
    assert run_scan(kdbcheck, make_2d_only_source(tmp_path)) == (3, {"undecided"})


def test_scan_of_old_rows_with_guarded_launch_is_stale(kdbcheck, tmp_path):
    exit_code, rules = run_scan(kdbcheck, make_2d_only_source(tmp_path), "before")
    assert exit_code == 1
    assert "argument-mismatch" in rules


def test_diff_of_added_arguments_with_guarded_launch_is_breaking(kdbcheck, tmp_path):
    old = make_2d_only_source(tmp_path / "old", before=True)
    assert kdbcheck("diff", old, make_2d_only_source(tmp_path / "new")).exit_code == 1


def test_scan_with_guarded_launch_that_fits_no_kernel_reports_the_invoker(kdbcheck, tmp_path):
    source = make_2d_only_source(tmp_path)
    edit_file(source / SOLVER, "tensors.w,", "")
    exit_code, rules = run_scan(kdbcheck, source)
    assert exit_code == 1
    assert "invoker-disagrees-with-kernel" in rules


def test_scan_with_guarded_launch_and_wrong_name_chosen_by_flag_reports_the_invoker(
    kdbcheck, tmp_path
):
    source = make_2d_only_source(tmp_path, condition="problem.Is2d()")
    edit_file(source / SOLVER, '"nhwc"', '"ncdhw"')
    exit_code, rules = run_scan(kdbcheck, source)
    assert exit_code == 1
    assert "invoker-disagrees-with-kernel" in rules
