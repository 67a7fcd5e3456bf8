import json

import pytest

from tests.helpers import AFTER_KDB
from tests.tools import edits

SOURCE_CHANGED = {"kernel-source-changed": {1, 2}}


@pytest.fixture
def scan(kdbcheck, history):
    def run_scan(*flags):
        result = kdbcheck("scan", AFTER_KDB, "--source", history.folder, "--format", "json", *flags)
        rows_by_rule = {}
        for finding in json.loads(result.stdout)["files"][0]["findings"]:
            rows_by_rule.setdefault(finding["rule"], set()).add(finding["row"])
        return result.exit_code, rows_by_rule

    return run_scan


@pytest.mark.parametrize(
    ("made", "status", "fired"),
    [
        ((), 0, {}),
        (edits.SWAP, 1, {"arguments-reordered": {1, 2}, **SOURCE_CHANGED}),
        (edits.SWAP_IN_HOST, 1, {"arguments-reordered": {1, 2}}),
        (edits.RETYPE, 1, {"arguments-changed": {4, 5}, "kernel-source-changed": {4, 5}}),
        (edits.RENAME_LOCALS, 0, {}),
        (edits.EDIT_COMMENT, 0, {}),
        (edits.NEW_OPTION, 0, {"rows-orphaned": {1, 2}}),
        (edits.SPLIT_MEMBER, 1, {"arguments-changed": {1, 2}, **SOURCE_CHANGED}),
        (edits.EDIT_INCLUDE, 0, SOURCE_CHANGED),
    ],
)
def test_built_from_reports_changes_not_visible_in_binary(scan, commit, made, status, fired):
    commit(*made)
    assert scan() == (0, {})
    assert scan("--built-from", "after") == (status, fired)


def test_built_from_reordered_arguments_make_rows_stale(kdbcheck, history, commit):
    commit(*edits.SWAP)
    text = kdbcheck("scan", AFTER_KDB, "--source", history.folder, "--built-from", "after").stdout
    assert "5 compatible, 2 stale" in text
    assert "reorders `beta` and `alpha`" in " ".join(text.split())


def test_built_from_launch_unresolved_at_build_is_undecided(scan, commit):
    build_commit = commit(*edits.MAKE_UNRESOLVED)
    commit(*edits.MAKE_RESOLVED)
    assert scan("--built-from", build_commit) == (3, {"change-undecided": {1, 2}})


def test_built_from_without_source_or_valid_revision_exits_2(kdbcheck, history):
    assert kdbcheck("scan", AFTER_KDB, "--built-from", "after").exit_code == 2
    result = kdbcheck("scan", AFTER_KDB, "--source", history.folder, "--built-from", "nope")
    assert (result.exit_code, "unknown revision 'nope'" in result.stderr) == (2, True)
