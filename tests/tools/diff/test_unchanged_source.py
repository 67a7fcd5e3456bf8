"""A commit that changes no source is detected by git object ids; its report equals a full run's."""

import subprocess
import sys

import pytest

from tests.helpers import AFTER_KDB, BEFORE_KDB, commit_all
from tests.tools import edits

ACCEPT = """
[[accept]]
rule = "arguments-changed"
kernel = "gone_*"
reason = "It was for another change."
expires = 2001-01-01
"""


@pytest.fixture
def sides(history, commit):
    old = commit(*edits.MAKE_UNRESOLVED)  # Both sides have an unresolved site.
    for path in ("NOTES.md", "src/kernels/gfx942.kdb.bz2", "src/kernels/gfx942130.HIP.fdb.txt"):
        (history.folder / path).write_text("new")
    return old, commit_all(history.folder, "Update the databases"), "--source", history.folder


def test_diff_unchanged_source_report_equals_full_computation(
    kdbcheck, sides, tmp_path, monkeypatch
):
    (tmp_path / "accept.toml").write_text(ACCEPT)
    option_sets = [
        (),
        ("--kdb", BEFORE_KDB, "--kdb", AFTER_KDB, "--format", "json"),
        ("--accept", tmp_path / "accept.toml", "--strict"),
    ]

    def collect_reports():
        results = [kdbcheck("diff", *sides, *options) for options in option_sets]
        return [(result.exit_code, result.stdout, result.stderr) for result in results]

    fast_reports = collect_reports()
    assert [status for status, *_ in fast_reports][:2] == [0, 0]
    assert "expired" in fast_reports[2][1]
    monkeypatch.setattr("kdbcheck.tools.diff.comparison.has_same_source_files", lambda *_: False)
    assert collect_reports() == fast_reports
    monkeypatch.setattr("kdbcheck.tools.diff.operands.Operand.open_source_tree", lambda _: None)
    assert collect_reports() == fast_reports


def test_diff_unchanged_source_imports_no_parser_rules_or_contract_reader(sides):
    old, new, _, repository = sides
    script = (
        "import sys, kdbcheck; kdbcheck.diff_versions(*sys.argv[1:3], source=sys.argv[3]);"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", script, old, new, repository], text=True
    )
    assert "kdbcheck.tools.diff.revisions" in loaded.split()
    slow_modules = {"tree_sitter", "sqlalchemy", "msgspec", "kdbcheck.check.rules", "kdbcheck.rocm"}
    assert slow_modules.isdisjoint(loaded.split())
