"""The error for each kind of invalid file identifies that kind."""

import bz2

import pytest

from kdbcheck.kdb.store import archive
from kdbcheck.kdb.store.database import open_kdb
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import AFTER_KDB
from tests.helpers.corruption import execute_sql, read_directory

VALID_KDB = AFTER_KDB.read_bytes()
COMPRESSED = bz2.compress(VALID_KDB)
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"0" * 64)


def get_open_error(path):
    before = read_directory(path.parent)
    with pytest.raises(KdbcheckError) as raised, open_kdb(path):
        pass
    assert read_directory(path.parent) == before
    assert str(path) in raised.value.cause
    return str(raised.value)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty file"),
        (LFS_POINTER, "git lfs pull"),
        (bz2.compress(LFS_POINTER), "Git LFS pointer"),
        (b"1-8-8-2x2-1-8-8-1-0x0-1x1-1x1-0-NCHW-FP32-W=Solver:1,2\n", "performance or find"),
        (b"<html>404</html>", "not a SQLite database"),
        (VALID_KDB[:10], "truncated database"),
        (VALID_KDB[:8192], "truncated database"),
        (VALID_KDB[:-1], "truncated database"),
        (bz2.compress(VALID_KDB[:8192]), "truncated database"),
        (VALID_KDB[:100] + b"\xff" * 3996 + VALID_KDB[4096:], "damaged database"),
        (VALID_KDB.replace(b"CREATE TABLE", b"CREATE \xff\xfeBLE"), "damaged database"),
        (COMPRESSED[:-20], "truncated bzip2"),
        (COMPRESSED[:200] + bytes(50) + COMPRESSED[250:], "damaged bzip2"),
        (bz2.compress(COMPRESSED), "not a SQLite database"),
        (bz2.compress(b""), "empty file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_open_kdb_invalid_content_reports_cause(tmp_path, data, words):
    path = tmp_path / "gfx942.kdb"
    path.write_bytes(data)
    assert words in get_open_error(path)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("CREATE TABLE config (id); CREATE TABLE perf_db (id)", "performance database"),
        ("CREATE TABLE cookies (id)", "tables: cookies"),
        ("CREATE VIEW kern_db AS SELECT 1", "no table kern_db"),
        ("CREATE TABLE kern_db (kernel_name, kernel_args)", "no column kernel_blob"),
        (
            "CREATE TABLE kern_db (kernel_name, kernel_args, kernel_blob, kernel_hash)",
            "no column uncompressed_size",
        ),
        (
            "CREATE TABLE kern_db (kernel_name PRIMARY KEY, kernel_args, kernel_blob)WITHOUT ROWID",
            "not MIOpen's",
        ),
    ],
)
def test_open_kdb_foreign_schema_reports_cause(tmp_path, script, words):
    assert words in get_open_error(execute_sql(tmp_path / "gfx942.kdb", script))


def test_open_kdb_missing_file_is_rejected(tmp_path):
    assert "does not exist" in get_open_error(tmp_path / "what?#.kdb")


def test_open_kdb_directory_is_rejected(tmp_path):
    (tmp_path / "a.kdb").mkdir()
    assert "is a folder" in get_open_error(tmp_path / "a.kdb")


def test_open_kdb_archive_over_size_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ARCHIVE_BYTES", len(VALID_KDB) - 1)
    path = tmp_path / "gfx942.kdb.bz2"
    path.write_bytes(COMPRESSED)
    assert "the limit" in get_open_error(path)
