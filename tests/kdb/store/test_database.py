import bz2
import sys
import threading
import time

import pytest

from kdbcheck.kdb.store import database, integrity
from kdbcheck.kdb.store.blob import decompress_blob
from kdbcheck.kdb.store.database import open_kdb
from kdbcheck.kdb.store.row import CorruptPagesError
from tests.helpers import write_kdb
from tests.helpers.corruption import (
    INDEX_LEAF,
    TABLE_LEAF,
    corrupt_page,
    execute_sql,
    make_numbered_rows,
    read_directory,
)

UNCONSTRAINED = """
    ALTER TABLE kern_db RENAME TO old;
    CREATE TABLE kern_db (
        id INTEGER PRIMARY KEY, kernel_name, kernel_args, kernel_blob, kernel_hash,
        uncompressed_size);
    INSERT INTO kern_db SELECT * FROM old;
"""


def read_stored_rows(path):
    with open_kdb(path) as kdb:
        return list(kdb.iter_rows())


def read_rows_until_error(path):
    rows = []
    with pytest.raises(CorruptPagesError, match="damaged pages"), open_kdb(path) as kdb:
        for row in kdb.iter_rows():
            rows.append(row)
    return rows


@pytest.mark.parametrize("wal", [False, True])
@pytest.mark.parametrize("name", ["a.kdb", "a.kdb.bz2", "a b#c%41é.ukdb", "why?mode=rw.kdb"])
def test_open_kdb_reads_all_rows_without_modifying_directory(tmp_path, name, wal):
    if "?" in name and sys.platform == "win32":
        pytest.skip("Windows allows no such name")
    input_rows = make_numbered_rows(3)
    path = write_kdb(tmp_path / name, input_rows, wal=wal)
    before = read_directory(tmp_path)
    rows = read_stored_rows(path)
    assert [
        (row.id, row.kernel_name, row.options, decompress_blob(row.stored)) for row in rows
    ] == [(number, row.name, row.options, row.code) for number, row in enumerate(input_rows, 1)]
    assert read_directory(tmp_path) == before


def test_open_kdb_multi_stream_archive_equals_uncompressed(tmp_path):
    uncompressed_path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(9))
    data = uncompressed_path.read_bytes()
    (tmp_path / "a.kdb.bz2").write_bytes(bz2.compress(data[:5]) + bz2.compress(data[5:]))
    assert read_stored_rows(tmp_path / "a.kdb.bz2") == read_stored_rows(uncompressed_path)


def test_open_kdb_first_schema_has_uncompressed_blobs_and_no_hashes(tmp_path):
    script = """
        CREATE TABLE kern_db (id INTEGER PRIMARY KEY, kernel_name, kernel_args, kernel_blob);
        INSERT INTO kern_db VALUES (4, 'a.cl.o', '', x'0102');
    """
    with open_kdb(execute_sql(tmp_path / "a.kdb", script)) as kdb:
        assert not kdb.has_hashes
        assert [(row.id, decompress_blob(row.stored)) for row in kdb.iter_rows()] == [(4, b"\1\2")]


def test_open_kdb_second_schema_allows_duplicate_keys(tmp_path):
    script = """
        DROP INDEX idx_kern_db;
        CREATE UNIQUE INDEX idx_kern_db
            ON kern_db(kernel_name, kernel_args, kernel_hash, uncompressed_size);
        UPDATE kern_db SET kernel_args = '';
    """
    path = execute_sql(write_kdb(tmp_path / "a.kdb", make_numbered_rows(2)), script)
    assert [(row.id, row.options) for row in read_stored_rows(path)] == [(1, ""), (2, "")]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("kernel_name = NULL", "its kernel_name is NULL"),
        ("kernel_name = CAST(kernel_name AS BLOB)", "its kernel_name is not text"),
        ("kernel_args = 7", "its kernel_args is not text"),
        ("kernel_blob = NULL", "its kernel_blob is NULL"),
        ("kernel_hash = NULL", "its kernel_hash is NULL"),
        ("uncompressed_size = 'big'", "its uncompressed_size is not an integer"),
        ("kernel_hash = CAST(kernel_hash AS BLOB)", None),  # MIOpen reads it as text.
    ],
)
def test_rows_invalid_column_affects_only_its_row(tmp_path, change, fault):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(3))
    execute_sql(path, f"{UNCONSTRAINED} UPDATE kern_db SET {change} WHERE id = 2")
    assert [row.stored.fault for row in read_stored_rows(path)] == [None, fault, None]


def test_rows_invalid_utf8_text_is_escaped(tmp_path):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(1))
    execute_sql(path, "UPDATE kern_db SET kernel_args = CAST(x'2d44e9' AS TEXT)")
    assert read_stored_rows(path)[0].options == "-D\\xe9"


def test_rows_blob_over_size_limit_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "MAX_BLOB_BYTES", 100)
    (row,) = read_stored_rows(write_kdb(tmp_path / "a.kdb", make_numbered_rows(1)))
    assert row.stored.blob == b""
    assert "past the limit" in row.stored.fault


@pytest.mark.parametrize("place", [0, 0.5, 1])
def test_rows_corrupt_page_loses_only_its_rows(tmp_path, place):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(60))
    original_rows = read_stored_rows(path)
    corrupt_page(path, TABLE_LEAF, place)
    rows = read_rows_until_error(path)
    assert 56 <= len(rows) < 60
    assert rows == [row for row in original_rows if row in rows]


def test_rows_corrupt_index_page_raises_error(tmp_path):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(10))
    corrupt_page(path, INDEX_LEAF)
    assert len(read_rows_until_error(path)) == 10


def test_rows_index_missing_key_raises_error(tmp_path):
    path = write_kdb(tmp_path / "a.kdb", make_numbered_rows(10))
    path.write_bytes(path.read_bytes().replace(b"-DN=5", b"-DM=5", 1))
    assert len(read_rows_until_error(path)) == 10


def test_integrity_check_not_yet_started_is_cancelled(tmp_path, monkeypatch):
    long_check = """
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000000)
        SELECT 'ok' FROM n WHERE i = 100000000
    """
    run = threading.Thread.run
    monkeypatch.setattr(integrity, "_CHECK_SQL", long_check)
    monkeypatch.setattr(threading.Thread, "run", lambda self: (time.sleep(0.05), run(self)))
    with (
        open_kdb(write_kdb(tmp_path / "a.kdb", [])) as kdb,
        kdb.start_integrity_check() as is_intact,
    ):
        pass
    assert not is_intact()
