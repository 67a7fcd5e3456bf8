"""`diff A...B` and `diff --staged`, as authors and hooks run them."""

import os
import shlex
import subprocess
import sys

import pytest

import kdbcheck as library
from tests.helpers import commit_all, copy_source, edit_file, make_history, run_git
from tests.helpers.files import ROOT
from tests.tools import edits

parametrize_layouts = pytest.mark.parametrize("prefix", ["", "projects/miopen"])


def apply_edits(directory, source_edits):
    for path, old, new in source_edits:
        edit_file(directory / path, old, new)


@parametrize_layouts
def test_diff_three_dot_range_excludes_target_branch_changes(diff, tmp_path, monkeypatch, prefix):
    repository = make_history(tmp_path, prefix).folder
    run_git(repository, "checkout", "--quiet", "-b", "topic", "before")
    apply_edits(repository / prefix, edits.APPEND_IN_HOST)
    commit_all(repository, "Append a value")
    monkeypatch.chdir(repository / prefix / "src/solver")
    status, changes = diff("main...topic")
    assert (status, {change["kernel"][:5] for change in changes}) == (0, {"gemm_"})
    assert diff("main...") == (status, changes)
    assert diff("main..topic") == diff("main", "topic")
    assert diff("main..topic")[0] == diff("...main")[0] == 1


@parametrize_layouts
def test_diff_staged_reads_only_index(kdbcheck, diff, tmp_path, monkeypatch, prefix):
    repository = make_history(tmp_path, prefix).folder
    monkeypatch.chdir(repository / prefix / "src")
    apply_edits(repository / prefix, edits.SWAP)
    unstaged = kdbcheck("diff", "--staged")
    assert (unstaged.exit_code, "Unstaged edits to" in unstaged.stdout) == (0, True)
    run_git(repository, "add", "--all")
    assert "left out" not in kdbcheck("diff", "--staged").stdout
    apply_edits(repository / prefix, edits.SWAP)  # Reverts the swap, in the work tree only.
    index = (repository / ".git/index").read_bytes()
    status, changes = diff("--staged")
    assert (status, {change["change"] for change in changes}) == (1, {"reordered"})
    assert {change["change"] for change in diff("--staged", "before")[1]} == {"changed"}
    assert library.exit_status(library.diff_versions(staged=True, source=repository)) == 1
    assert (repository / ".git/index").read_bytes() == index


def test_diff_uncommitted_edits_are_noted_only_when_excluded(kdbcheck, history):
    def get_notes(*operands):
        return library.diff_versions(*operands, source=history.folder).notes

    (history.folder / "notes.txt").write_text("no source")
    assert get_notes("before...main") == ()
    apply_edits(history.folder, edits.SWAP_IN_HOST)
    run_git(history.folder, "add", "--all")
    (note,) = get_notes("HEAD", "main")
    assert note.startswith(f"Uncommitted edits to {edits.CONV} are left out")
    assert get_notes("after", "before") == get_notes("HEAD", history.folder) == ()
    json_result = kdbcheck("diff", "main...", "--source", history.folder, "--format", "json")
    assert json_result.stderr == f"note: {note}\n"


def try_commit_with_hook(repository, *arguments):
    hook = repository / run_git(repository, "rev-parse", "--git-path", "hooks") / "pre-commit"
    hook.parent.mkdir(exist_ok=True)
    command = f"PYTHONPATH={shlex.quote(str(ROOT))} {shlex.quote(sys.executable)} -m kdbcheck"
    hook.write_text(f"#!/bin/sh\n{command} diff --staged\n")
    hook.chmod(0o755)
    try:
        run_git(repository, "commit", "--message", "Edit", *arguments)
    except subprocess.CalledProcessError:
        return False
    return True


def test_diff_staged_in_hook_reads_index_being_committed(history, tmp_path, capfd):
    worktree = tmp_path / "linked"
    run_git(history.folder, "worktree", "add", "--quiet", worktree, "-b", "topic")
    apply_edits(worktree, edits.SWAP)
    assert not try_commit_with_hook(worktree, "--all")
    assert "arguments-reordered" in capfd.readouterr().err
    run_git(worktree, "add", "--all")
    apply_edits(worktree, edits.APPEND_IN_HOST)
    assert try_commit_with_hook(worktree, "--only", edits.GEMM)


def test_diff_staged_initial_commit_passes(tmp_path):
    repository = copy_source(tmp_path)
    run_git(repository, "init", "--quiet")
    run_git(repository, "add", "--all")
    assert try_commit_with_hook(repository)


def test_diff_staged_ignores_index_of_other_repository(diff, history, tmp_path, monkeypatch):
    other = make_history(tmp_path / "other").folder
    apply_edits(other, edits.SWAP)
    run_git(other, "add", "--all")
    monkeypatch.chdir(other)
    monkeypatch.setenv("GIT_INDEX_FILE", os.fspath(other / ".git/index"))
    assert diff("--staged", "--source", history.folder) == (0, [])
    assert diff("--staged")[0] == 1


def test_diff_invalid_range_or_staged_input_exits_2(
    kdbcheck, history, commit, tmp_path, monkeypatch
):
    repository, source = history.folder, ("--source", history.folder)
    run_git(repository, "checkout", "--quiet", "--orphan", "apart")
    commit()
    run_git(repository, "checkout", "--quiet", "-b", "topic", "before")
    commit((edits.CONV, "tensors.w,", "tensors.w, /* ours */"))
    with pytest.raises(subprocess.CalledProcessError):
        run_git(repository, "merge", "main")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", os.fspath(tmp_path.parent))
    for arguments, expected_message in [
        ((), "nothing to compare"),
        (("main", *source), "nothing to compare main with"),
        (("--staged",), "needs a git checkout"),
        (("main...topic",), "needs a git checkout"),
        (("main...tpic", *source), "unknown revision 'tpic'"),
        (("main...apart", *source), "no commit in common"),
        (("--staged", "before", "after", *source), "another is given"),
        (("--staged", "--source", repository / ".git"), "nothing is staged"),
        (("--staged", *source), "has a merge conflict"),
    ]:
        result = kdbcheck("diff", *arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert expected_message in result.stderr


def test_diff_title_uses_range_syntax_only_for_revisions(kdbcheck, history, monkeypatch):
    monkeypatch.chdir(history.folder)
    operand_lists = (["HEAD", "main"], ["HEAD", "."], ["--staged"])
    titles = [kdbcheck("diff", *operands).stdout.splitlines()[0] for operands in operand_lists]
    assert titles == ["HEAD..main", "HEAD to .", "HEAD to the index"]
