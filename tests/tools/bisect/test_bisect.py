import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.tools.bisect.search import find_first_stale
from tests.helpers import AFTER_KDB, BEFORE_KDB, commit_all, make_history, run_git, write_kdb
from tests.tools import edits


@pytest.fixture
def bisect(kdbcheck, history):
    def run_bisect(good, bad="HEAD", kdb=AFTER_KDB):
        return kdbcheck("bisect", kdb, "--source", history.folder, good, bad)

    return run_bisect


@pytest.fixture
def idle(history):
    """Return a function that makes commits which change the source tree but no launch."""

    def create_unrelated_commits(count=1, path="src/notes.txt"):
        for _ in range(count):
            with (history.folder / path).open("a") as file:
                file.write("more\n")
            commit_id = commit_all(history.folder, "Take notes")
        return commit_id

    return create_unrelated_commits


def read_directory_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("earlier", "later"), [(0, 0), (0, 3), (4, 0), (3, 2)])
def test_bisect_reports_breaking_commit_without_modifying_checkout(
    bisect, history, commit, idle, earlier, later
):
    for _ in range(earlier):
        idle()
    breaking_commit = commit(*edits.WIDEN_IN_HOST, subject="Widen \x1b[31mthe batch")
    for _ in range(later):
        idle()
    (history.folder / edits.CONV).write_text("work in progress")
    before = read_directory_files(history.folder)

    result = bisect("after")

    assert result.exit_code == 1
    assert f"turns stale at {breaking_commit}" in " ".join(result.stdout.split())
    assert "Widen \\x1b[31mthe batch" in result.stdout
    assert "`batch` from 4 bytes to 8 bytes" in " ".join(result.stdout.split())
    assert read_directory_files(history.folder) == before


def test_bisect_bare_monorepo_finds_breaking_commit(kdbcheck, tmp_path):
    history = make_history(tmp_path / "libraries", "projects/miopen")
    commit_all(history.folder, "Change another project")
    run_git(tmp_path, "clone", "--quiet", "--bare", history.folder, "bare.git")
    result = kdbcheck("bisect", BEFORE_KDB, "--source", tmp_path / "bare.git", "before", "main")
    assert history.after in result.stdout
    assert "`alpha` and `beta`" in " ".join(result.stdout.split())


def test_bisect_reordered_arguments_finds_breaking_commit(bisect, commit, idle):
    idle(2)
    breaking_commit = commit(*edits.SWAP)
    idle()
    assert breaking_commit in bisect("after").stdout


@pytest.mark.parametrize("made", [edits.SPLIT_MEMBER, edits.RENAME_KERNELS, edits.GROW_WORKGROUP])
def test_bisect_skips_compatible_code_changes(bisect, commit, made):
    commit(*edits.EDIT_BODY)
    breaking_commit = commit(*made)
    commit(*edits.EDIT_COMMENT)
    assert f"turns stale at {breaking_commit}" in " ".join(bisect("after").stdout.split())


def test_bisect_merged_branch_reports_merge_commit(bisect, history, commit, idle):
    run_git(history.folder, "switch", "--quiet", "--create", "topic")
    branch_commit = commit(*edits.WIDEN_IN_HOST)
    run_git(history.folder, "switch", "--quiet", "main")
    idle()
    run_git(history.folder, "merge", "--quiet", "--no-ff", "--message", "Merge the topic", "topic")
    idle()
    text = bisect("after").stdout
    assert "Merge the topic" in text
    assert branch_commit not in text


def test_bisect_good_on_merged_branch_reports_merge_commit(bisect, history, commit, idle):
    run_git(history.folder, "branch", "topic")
    commit(*edits.WIDEN_IN_HOST)
    run_git(history.folder, "switch", "--quiet", "topic")
    good = idle(path="README")
    run_git(history.folder, "switch", "--quiet", "main")
    run_git(history.folder, "merge", "--quiet", "--no-ff", "--message", "Merge the topic", "topic")
    assert "Merge the topic" in bisect(good).stdout


def test_bisect_undecided_commit_before_first_stale_exits_3(bisect, commit, idle):
    clean = idle()
    unresolved = commit(*edits.MAKE_UNRESOLVED)
    stale = commit((edits.CONV, "Elsewhere(params.alpha),", ""))
    result = bisect("after")
    assert result.exit_code == 3
    assert [commit_id[:9] in result.stdout for commit_id in (clean, unresolved, stale)] == [
        False,
        True,
        True,
    ]


def test_bisect_undecided_commits_elsewhere_do_not_affect_result(bisect, commit, idle):
    commit(*edits.MAKE_UNRESOLVED)
    idle(3)
    commit(*edits.MAKE_RESOLVED)
    breaking_commit = commit((edits.CONV, "params.alpha,", ""))
    result = bisect("after")
    assert (result.exit_code, breaking_commit in result.stdout) == (1, True)
    assert "undecided" in result.stderr


def test_bisect_other_undecided_rows_do_not_affect_result(bisect, commit, idle):
    commit(*edits.MAKE_UNRESOLVED)
    breaking_commit = commit(*edits.WIDEN_IN_HOST)
    idle()
    result = bisect("after")
    assert (result.exit_code, breaking_commit in result.stdout) == (1, True)


def test_bisect_undecided_good_revision_exits_3(bisect, commit):
    good = commit(*edits.MAKE_UNRESOLVED)
    commit((edits.CONV, "Elsewhere(params.alpha),", ""))
    result = bisect(good)
    assert (result.exit_code, good[:9] in result.stdout) == (3, True)


def test_bisect_rows_already_stale_at_good_are_excluded(bisect, commit, idle):
    idle()
    result = bisect("after", kdb=BEFORE_KDB)
    assert (result.exit_code, "already stale at GOOD" in result.stderr) == (2, True)
    breaking_commit = commit(*edits.WIDEN_IN_HOST)
    text = bisect("after", kdb=BEFORE_KDB).stdout
    assert breaking_commit in text
    assert "left out: 2 rows" in text


def test_bisect_no_stale_row_at_bad_exits_0_or_3_if_undecided(bisect, commit, idle):
    idle()
    result = bisect("after")
    assert (result.exit_code, "7 rows: 7 compatible" in result.stdout) == (0, True)
    commit(*edits.MAKE_UNRESOLVED)
    assert bisect("after").exit_code == 3


def test_bisect_invalid_input_exits_2(bisect, tmp_path):
    for result, expected_message in [
        (bisect("after", "before"), "Give the older revision first"),
        (bisect("after", "after"), "not an earlier commit"),
        (bisect("nope"), "unknown revision"),
        (bisect("before", kdb=tmp_path / "gone.kdb"), "does not exist"),
        (bisect("before", kdb=write_kdb(tmp_path / "rowless.kdb", [])), "has no rows"),
    ]:
        assert (result.exit_code, result.stdout) == (2, "")
        assert expected_message in result.stderr


@given(st.integers(1, 300), st.data())
def test_find_first_stale_brackets_first_stale_position(count, data):
    first_stale = data.draw(st.integers(1, count))
    undecided = data.draw(st.sets(st.integers(0, count))) - {0, count}
    queried_positions = []

    def is_stale(position):
        queried_positions.append(position)
        return None if position in undecided else position >= first_stale

    good, stale = find_first_stale(count, is_stale)
    assert good < first_stale <= stale
    assert stale == good + 1 or {good + 1, stale - 1} <= undecided
    assert len(set(queried_positions)) == len(queried_positions)
    assert undecided or len(queried_positions) <= count.bit_length()
