"""`diff --kdb` and `--accept`."""

import json
from dataclasses import replace

import pytest

import kdbcheck as library
from tests.helpers import AFTER_KDB, BEFORE_KDB, read_rows, run_git, write_kdb
from tests.tools import edits

NO_CONV = [row for row in read_rows(AFTER_KDB) if not row.name.startswith("direct")]


def group_rows_by_rule(changes):
    """Return the affected row ids of each rule that fired, keyed by severity and rule id."""
    rows_by_rule = {}
    for change in changes:
        if change["rule"]:
            rows = rows_by_rule.setdefault(f"{change['severity']} {change['rule']}", set())
            rows.update(row["id"] for row in change["rows"] or ())
    return rows_by_rule


@pytest.mark.parametrize(
    ("made", "alone", "rule"),
    [
        (edits.EDIT_BODY, 0, "kernel-source-changed"),
        (edits.EDIT_INCLUDE, 0, "kernel-source-changed"),
        (edits.NEW_OPTION, 0, "rows-orphaned"),
        ((*edits.NEW_OPTION, *edits.SWAP, *edits.RENAME_KERNELS), 0, "rows-orphaned"),
        (edits.SWAP, 1, "arguments-reordered"),
        (edits.RENAME_KERNELS, 1, "kernel-added"),
    ],
)
def test_diff_kdb_finding_is_error_only_for_shipped_rows(
    diff, history, commit, tmp_path, made, alone, rule
):
    operands = ("after", commit(*made), "--source", history.folder)
    status, changes = diff(*operands)
    assert (status, group_rows_by_rule(changes)) == (
        alone,
        {f"{('warning', 'error')[alone]} {rule}": set()},
    )
    status, changes = diff(*operands, "--kdb", AFTER_KDB)
    assert (status, group_rows_by_rule(changes)) == (1, {f"error {rule}": {1, 2}})
    status, changes = diff(
        *operands, "--kdb", write_kdb(tmp_path / "gfx942.kdb", NO_CONV), "--strict"
    )
    assert (status, group_rows_by_rule(changes), any(c["breaking"] for c in changes)) == (
        0,
        {},
        False,
    )


@pytest.mark.parametrize("made", [edits.EDIT_COMMENT, edits.RENAME_LOCALS])
def test_diff_kdb_comment_spacing_or_parameter_rename_affects_no_row(diff, history, commit, made):
    assert diff("after", commit(*made), "--source", history.folder, "--kdb", AFTER_KDB) == (0, [])


def test_diff_kdb_renamed_kernel_file_passes(diff, history, commit):
    run_git(history.folder, "mv", edits.CONV_KERNEL, "src/kernels/direct2.cpp")
    moved = commit((edits.CONV, "direct_conv.cpp", "direct2.cpp"))
    assert diff("after", moved, "--source", history.folder, "--kdb", AFTER_KDB, "--strict")[0] == 0


@pytest.mark.parametrize(
    "made", [edits.SWAP_IN_HOST, edits.ADD_MISMATCHED_CALLER, edits.SWAP_IN_KERNEL]
)
def test_diff_kdb_inconsistent_source_fails_without_affected_rows(
    diff, history, commit, tmp_path, made
):
    kdb = write_kdb(tmp_path / "gfx942.kdb", [r for r in NO_CONV if r.name.startswith("Scale")])
    status, changes = diff("after", commit(*made), "--source", history.folder, "--kdb", kdb)
    assert (status, {c["remedy"] for c in changes if c["rule"]}) == (1, {"fix-source"})


def test_diff_kdb_rows_rebuilt_with_change_pass(kdbcheck, diff, history):
    operands = ("before", "after", "--source", history.folder)
    assert diff(*operands, "--kdb", AFTER_KDB)[0] == 0
    status, changes = diff(*operands, "--kdb", AFTER_KDB.parent.parent)
    assert (status, group_rows_by_rule(changes)) == (1, {"error arguments-changed": {1, 2}})
    assert {row["kdb"] for change in changes for row in change["rows"]} == {str(BEFORE_KDB)}
    text = kdbcheck("diff", *operands, "--kdb", BEFORE_KDB).stdout
    assert "3 kernels in 2 rows" in text
    assert "1, 2 of" in text


def test_diff_kdb_already_stale_rows_pass(diff, history, commit):
    operands = ("after", commit(*edits.APPEND_IN_HOST), "--source", history.folder)
    assert diff(*operands, "--kdb", BEFORE_KDB)[0] == 0


def test_diff_kdb_row_older_than_both_sources_reports_missing_kernel(diff, history, commit):
    built = commit(("src/kernels/ScaleTensor.cl", "__kernel void ScaleTensor(", _TWO_KERNELS))
    switched = commit((edits.SCALE, '.cl", "ScaleTensor"', '.cl", "Scale2"'))
    assert diff(built, switched, "--source", history.folder)[0] == 0
    status, changes = diff(built, switched, "--source", history.folder, "--kdb", AFTER_KDB)
    assert (status, group_rows_by_rule(changes)) == (1, {"error missing-kernel": {4, 5}})


_TWO_KERNELS = (
    "__kernel void Scale2(__global FLOAT* data, const FLOAT factor, const ulong count) {}\n"
    "__kernel void ScaleTensor("
)


def test_diff_kdb_undecided_change_counts_only_for_shipped_rows(diff, history, commit, tmp_path):
    operands = ("after", commit(*edits.MAKE_UNRESOLVED), "--source", history.folder, "--kdb")
    assert diff(*operands, AFTER_KDB)[0] == 3
    assert diff(*operands, write_kdb(tmp_path / "gfx942.kdb", NO_CONV))[0] == 0


def test_diff_kdb_unreadable_row_of_changed_file_is_undecided(diff, history, commit, tmp_path):
    corrupt_row = replace(read_rows(AFTER_KDB)[0], code=b"no code object")
    kdb = write_kdb(tmp_path / "gfx942.kdb", [corrupt_row])
    assert diff("after", commit(*edits.EDIT_BODY), "--source", history.folder, "--kdb", kdb)[0] == 3


def test_diff_kdb_unusable_database_exits_2(kdbcheck, history, tmp_path):
    operands = ("after", "after", "--source", history.folder)
    (tmp_path / "none").mkdir()
    for arguments, expected_message in [
        ((*operands, "--kdb", tmp_path / "gone.kdb"), "does not exist"),
        ((*operands, "--kdb", tmp_path / "none"), "holds no"),
        ((*operands, "--kdb", write_kdb(tmp_path / "empty.kdb", [])), "has no rows"),
        ((BEFORE_KDB, AFTER_KDB, "--kdb", AFTER_KDB), "OLD and NEW are databases"),
    ]:
        result = kdbcheck("diff", *arguments)
        assert (result.exit_code, expected_message in result.stderr) == (2, True)


def write_accept_list(directory, rule, kernel, extra_toml=""):
    path = directory / "accept.toml"
    path.write_text(
        f'[[accept]]\nrule = "{rule}"\nkernel = "{kernel}"\nreason = "Known"\n{extra_toml}'
    )
    return path


def test_diff_accept_list_suppresses_matching_change(kdbcheck, diff, history, tmp_path):
    def diff_with_accept_list(kernel, extra_toml="", old="before"):
        accept = write_accept_list(tmp_path, "arguments-changed", kernel, extra_toml)
        return library.diff_versions(old, "after", source=history.folder, accept=accept)

    assert library.exit_status(diff_with_accept_list("direct_*"), strict=True) == 0
    assert library.exit_status(diff_with_accept_list("*_nchw")) == 1
    assert "accept-expired" in {
        finding.rule for finding in diff_with_accept_list("*", "expires = 2001-01-01").findings
    }
    unmatched_result = diff_with_accept_list("direct_*", old="after")
    assert (unmatched_result.findings, "matches nothing" in unmatched_result.notes[0]) == ((), True)
    flags = ("--source", history.folder, "--accept", tmp_path / "accept.toml", "--kdb", BEFORE_KDB)
    status, changes = diff("before..after", *flags)
    assert (status, changes[0]["accepted"]["reason"]) == (0, "Known")
    log = json.loads(kdbcheck("diff", "before..after", *flags, "--format", "sarif").stdout)
    assert log["runs"][0]["results"] == []


def test_contract_accept_list_suppresses_lint_finding(kdbcheck, history, commit, tmp_path):
    commit(*edits.ADD_MISMATCHED_CALLER)
    lint = ("contract", "--source", history.folder, "--strict")
    accept = (
        "--accept",
        write_accept_list(tmp_path, "invoker-disagrees-with-kernel", "transpose_*"),
    )
    assert kdbcheck(*lint).exit_code == 1
    accepted = kdbcheck(*lint, *accept)
    assert (accepted.exit_code, "Known" in accepted.stdout) == (0, True)
    assert kdbcheck(*lint, *accept, "--kernel", "ScaleTensor").exit_code == 0
    assert "accept-unmatched" in kdbcheck(*lint, *accept, "--rev", "after").stdout


def test_diff_reports_only_newly_introduced_mismatches(diff, history, commit):
    broken = commit(*edits.ADD_MISMATCHED_CALLER)
    status, changes = diff("after", broken, "--source", history.folder)
    assert (status, set(group_rows_by_rule(changes))) == (
        1,
        {"error invoker-disagrees-with-kernel"},
    )
    later = commit(
        (edits.GEMM, "namespace miopen {", "\n\nnamespace miopen {"),
        ("src/kernels/transpose.cpp", "Six kernels", "Some kernels"),
    )
    assert diff(broken, later, "--source", history.folder, "--strict") == (0, [])


def test_diff_old_disagreement_with_file_and_kernel_renamed_passes(diff, history, commit):
    old_commit = commit((edits.SCALE, "kernel(data, as", "kernel(data, data, as"))
    kernel_path = history.folder / edits.SCALE_KERNEL
    kernel_path.rename(kernel_path.with_name("Scale.cl"))
    new_commit = commit(
        (edits.SCALE, '"ScaleTensor.cl", "ScaleTensor"', '"Scale.cl", "Scale"'),
        ("src/kernels/Scale.cl", "ScaleTensor(", "Scale("),
    )
    assert diff("after", old_commit, "--source", history.folder)[0] == 1
    assert diff(old_commit, new_commit, "--source", history.folder)[0] == 0
