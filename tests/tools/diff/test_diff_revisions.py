import json
import re
from xml.etree import ElementTree

import pytest

from tests.helpers import AFTER_KDB, commit_all, copy_source, edit_file, make_history, run_git
from tests.tools import edits

CONVS = ["direct_conv_fwd_ncdhw", "direct_conv_fwd_nchw", "direct_conv_fwd_nhwc"]


def list_breaking_kernels(changes):
    return sorted({change["kernel"] for change in changes if change["breaking"]})


@pytest.mark.parametrize("prefix", ["", "projects/miopen"])
def test_diff_added_alpha_and_beta_are_breaking(diff, tmp_path, prefix):
    repository = make_history(tmp_path, prefix).folder
    status, changes = diff("before", "after", "--source", repository)
    assert (status, list_breaking_kernels(changes), len(changes)) == (1, CONVS, 3)
    change = changes[1]
    assert (change["kernel_file"], change["change"]) == ("direct_conv.cpp", "changed")
    assert (change["before"]["bytes"], change["after"]["bytes"]) == (64, 80)
    assert (repository / change["source"]["path"]).is_file()


def test_diff_text_report_is_one_paragraph_with_remedy(kdbcheck, history):
    text = kdbcheck("diff", "before", "after", "--source", history.folder).stdout
    assert text.count("error[") == 1
    assert "adds `alpha` and `beta`" in " ".join(text.split())
    assert "Renaming the kernel alone mends nothing" in " ".join(text.split())
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("made", "status", "kinds"),
    [
        ((), 0, set()),
        (edits.RENAME_LOCALS, 0, set()),
        (edits.EDIT_COMMENT, 0, set()),
        (edits.EDIT_INCLUDE, 0, {"changed"}),
        (edits.SPLIT_MEMBER, 1, {"changed"}),
        (edits.RENAME_KERNELS, 1, {"added", "removed"}),
        (edits.APPEND_IN_HOST, 0, {"changed"}),
        (edits.WIDEN_IN_HOST, 1, {"changed"}),
        (edits.DROP_CAST, 1, {"changed"}),
        (edits.DROP_ONE_CAST, 1, {"changed"}),
        (edits.SWAP, 1, {"reordered"}),
        (edits.SWAP_IN_HOST, 1, {"reordered"}),
        (edits.SWAP_IN_KERNEL, 1, {"reordered"}),
        (edits.RETYPE, 1, {"retyped"}),
        (edits.MAKE_UNRESOLVED, 3, {"undecided"}),
    ],
)
def test_diff_edit_yields_expected_status_and_change_kinds(
    diff, history, commit, made, status, kinds
):
    actual_status, changes = diff("after", commit(*made), "--source", history.folder)
    assert (actual_status, {change["change"] for change in changes}) == (status, kinds)


@pytest.mark.parametrize(
    "made",
    [
        ("src/kernels/transpose.cpp", "DEFINE_TRANSPOSE(16, half, unsigned short)", ""),
        ("src/solver/conv_asm_gemm.cpp", "16x16_half", "16x16_hlaf"),
    ],
)
def test_diff_one_undefined_kernel_name_of_launch_is_reported(diff, history, commit, made):
    status, changes = diff("after", commit(made), "--source", history.folder)
    (finding,) = (change for change in changes if change["rule"])
    assert (status, finding["rule"]) == (1, "invoker-disagrees-with-kernel")


def test_diff_moved_files_yield_no_changes(diff, history, commit):
    run_git(history.folder, "mv", edits.CONV, "src/solver/direct.cpp")
    run_git(history.folder, "mv", edits.SCALE, "src/scale.cpp")
    assert diff("after", commit(), "--source", history.folder) == (0, [])


def test_diff_unresolved_launch_counts_only_when_modified(diff, history, commit):
    unresolved = commit(*edits.MAKE_UNRESOLVED)
    assert diff("after", unresolved, "--source", history.folder, "--allow-undecided")[0] == 0
    later = commit((edits.CONV, "#include <sstream>", "#include <sstream>\n\n\n"))
    assert diff(unresolved, later, "--source", history.folder) == (0, [])


def test_diff_changed_kernel_body_fails_only_with_strict(diff, history, commit):
    operands = ("after", commit(*edits.EDIT_BODY), "--source", history.folder)
    assert (diff(*operands)[0], diff(*operands, "--strict")[0]) == (0, 1)


def test_diff_contracts_and_checkouts_match_revisions(kdbcheck, diff, history, tmp_path):
    expected = diff("before", "after", "--source", history.folder)
    files = [tmp_path / f"{name}.json" for name in ("before", "after")]
    for path in files:
        kdbcheck("contract", "--source", history.folder, "--rev", path.stem, "-o", path)
    assert diff(*files) == expected
    assert diff(copy_source(tmp_path / "old", before=True), files[1]) == expected
    assert diff("before", "after", "--source", history.folder / ".git") == expected


def test_diff_work_tree_includes_uncommitted_edits(diff, history):
    edit_file(history.folder / edits.GEMM, *edits.WIDEN_IN_HOST[0][1:])
    status, changes = diff("HEAD", history.folder, "--source", history.folder)
    assert (status, list_breaking_kernels(changes)) == (1, ["gemm_fwd_tile64", "gemm_wrw_tile64"])
    assert {change["remedy"] for change in changes} == {"fix-source"}


@pytest.mark.parametrize("form", ["text", "json", "junit", "sarif", "github", "html"])
@pytest.mark.parametrize(("old", "status"), [("before", 1), ("after", 0)])
def test_diff_exit_status_is_equal_in_every_format(
    kdbcheck, history, form, old, status, monkeypatch
):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    result = kdbcheck("diff", old, "after", "--source", history.folder, "--format", form)
    assert (result.exit_code, "alpha" in result.stdout) == (status, bool(status))
    if form == "junit":
        assert ElementTree.fromstring(result.stdout).get("failures") == str(status)
    if form == "sarif":
        assert len(json.loads(result.stdout)["runs"][0]["results"]) == status


def test_diff_reordered_arguments_are_marked_in_table(kdbcheck, history, commit):
    text = kdbcheck("diff", "after", commit(*edits.SWAP), "--source", history.folder).stdout
    assert re.search(r"16  \* alpha +8 bytes +\* beta", text)


def test_diff_invalid_input_exits_2(kdbcheck, history, tmp_path):
    source = ("--source", history.folder)
    (tmp_path / "bad.json").write_text("{")
    (other := tmp_path / "other").mkdir()
    commit_all(other, "Nothing")
    for arguments, expected_message in [
        (("before", "aftr", *source), "unknown revision 'aftr'"),
        (("before", "after"), "add --source"),
        (("", "after", *source), "unknown revision ''"),
        (("HEAD", "HEAD", "--source", other), "not a MIOpen source tree"),
        (("HEAD", "HEAD", "--source", tmp_path / "gone"), "git cannot read"),
        ((AFTER_KDB, history.folder), "is a database and"),
        ((tmp_path / "bad.json", tmp_path / "bad.json"), "bad.json"),
        (("4.0.0", "4.0.1"), "no contract is bundled"),
        ((AFTER_KDB, AFTER_KDB, "-o", AFTER_KDB), "would overwrite an input"),
    ]:
        result = kdbcheck("diff", *arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert expected_message in result.stderr
