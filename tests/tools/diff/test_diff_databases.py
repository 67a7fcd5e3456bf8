import sqlite3
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase

import pytest

from tests.helpers import AFTER_KDB, BEFORE_KDB, read_code_object, read_rows, write_kdb
from tests.helpers.kdb import INSERT

ROWS = read_rows(AFTER_KDB)
CONV, _, TRANSPOSE, SCALE, SCALE_HALF, *_ = ROWS


@pytest.fixture
def between(diff, tmp_path):
    def diff_rows(old, new):
        status, changes = diff(
            write_kdb(tmp_path / "a.kdb", old), write_kdb(tmp_path / "b.kdb", new)
        )
        return status, sorted({change["change"] for change in changes})

    return diff_rows


def test_diff_kdbs_changed_signatures_are_breaking(diff):
    status, changes = diff(BEFORE_KDB, AFTER_KDB)
    assert status == 1
    assert [c["new_row"] for c in changes if c["change"] == "row-rebuilt"] == [1, 2]
    sizes = [(c["before"]["bytes"], c["after"]["bytes"]) for c in changes if c["breaking"]]
    assert sorted(sizes) == [(64, 80)] * 4 + [(76, 92)] * 2


def test_diff_kdbs_ignores_row_order_and_compression(diff, tmp_path):
    rows = [replace(row, compress=not row.compress) for row in reversed(ROWS)]
    assert diff(AFTER_KDB, write_kdb(tmp_path / "gfx942.kdb.bz2", rows)) == (0, [])


def test_diff_kdbs_reports_added_removed_and_rebuilt_rows(between):
    rebuilt = replace(SCALE, code=read_code_object("scale-v4"))
    expected = ["row-added", "row-rebuilt", "row-removed"]
    assert between([CONV, SCALE], [rebuilt, TRANSPOSE]) == (0, expected)


def test_diff_kdbs_same_file_with_other_options_is_added_row(between):
    assert between([SCALE], [SCALE, SCALE_HALF]) == (0, ["row-added"])


def test_diff_kdbs_different_kernels_under_same_key_are_reported(between):
    expected = ["added", "removed", "row-rebuilt"]
    assert between([CONV], [replace(CONV, code=TRANSPOSE.code)]) == (0, expected)


def test_diff_kdbs_signature_changed_with_options_is_breaking(kdbcheck, between, tmp_path):
    rekeyed = replace(CONV, options=f"-DNEW=1 {CONV.options}")
    assert between([CONV], [rekeyed]) == (0, ["row-added", "row-removed"])
    assert between(read_rows(BEFORE_KDB)[:1], [rekeyed])[0] == 1
    text = kdbcheck("diff", tmp_path / "a.kdb", tmp_path / "b.kdb").stdout
    assert "may merely go unused" in " ".join(text.split())


def test_diff_kdbs_corrupt_row_with_same_hash_is_undecided(between):
    corrupt_row = replace(CONV, overrides={"kernel_blob": b"BZh9 damaged"})
    assert between([CONV], [corrupt_row]) == (3, ["undecided"])
    assert between([corrupt_row], [CONV]) == (3, ["undecided"])
    assert between([SCALE], [SCALE, corrupt_row]) == (3, ["row-added", "undecided"])


def test_diff_kdbs_unsafe_names_are_escaped(kdbcheck, diff, tmp_path):
    name = "a[1]*\x1b[31m\n::error.cpp"
    old, new = (
        write_kdb(tmp_path / f"{n}.kdb", [replace(read_rows(kdb)[0], name=f"{name}.o")])
        for n, kdb in enumerate((BEFORE_KDB, AFTER_KDB))
    )
    assert all(fnmatchcase(name, change["kernel_file"]) for change in diff(old, new)[1])
    text = kdbcheck("diff", old, new).stdout
    assert "\x1b" not in text
    assert "\n::" not in text


def test_diff_kdbs_invalid_database_exits_2(kdbcheck, tmp_path):
    (tmp_path / "pointer.kdb").write_text("version https://git-lfs.github.com/spec/v1\n")
    (tmp_path / "empty.kdb").touch()
    (tmp_path / "text.kdb").write_text("hello")
    write_kdb(tmp_path / "rowless.kdb", [])
    for name, expected_message in [
        ("pointer", "Git LFS pointer"),
        ("empty", "empty file"),
        ("text", "not a SQLite database"),
        ("rowless", "has no rows"),
        ("missing", "does not exist"),
    ]:
        result = kdbcheck("diff", AFTER_KDB, tmp_path / f"{name}.kdb")
        assert result.exit_code == 2
        assert expected_message in result.stderr


@pytest.fixture
def with_duplicate(tmp_path):
    """Return a function that writes the new KDB plus one row under an existing key."""

    def write_duplicate_kdb(row):
        path = write_kdb(tmp_path / "twice.kdb", ROWS)
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("DROP INDEX idx_kern_db")
            database.execute(INSERT, row.to_columns())
        return path

    return write_duplicate_kdb


def test_diff_kdbs_duplicate_key_compares_every_row(diff, with_duplicate):
    duplicate_kdb = with_duplicate(read_rows(BEFORE_KDB)[0])
    status, changes = diff(AFTER_KDB, duplicate_kdb)
    assert (status, {change["new_row"] for change in changes if change["breaking"]}) == (1, {8})
    status, changes = diff(duplicate_kdb, AFTER_KDB)
    assert (status, {change["old_row"] for change in changes if change["breaking"]}) == (1, {8})


def test_diff_kdbs_different_rows_under_one_key_are_undecided(diff, with_duplicate):
    duplicate_kdb = with_duplicate(read_rows(BEFORE_KDB)[0])
    status, (change,) = diff(duplicate_kdb, duplicate_kdb)
    assert (status, "different rows under one key" in change["message"]) == (3, True)
    assert diff(AFTER_KDB, with_duplicate(replace(CONV, code=b"no code object")))[0] == 3


def test_diff_kdbs_equal_rows_under_one_key_are_deduplicated(diff, with_duplicate):
    assert diff(AFTER_KDB, with_duplicate(CONV)) == (0, [])
