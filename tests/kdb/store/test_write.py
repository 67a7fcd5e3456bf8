import bz2
import sqlite3
from contextlib import closing

import pytest

from kdbcheck.kdb.store.database import open_kdb
from kdbcheck.kdb.store.write import create_kdb
from tests.helpers import AFTER_KDB, KdbRow, read_code_object, read_rows, write_kdb


def query_raw_rows(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT * FROM kern_db ORDER BY id").fetchall()


def test_writer_added_row_matches_miopen_storage_format(tmp_path):
    rows = [
        KdbRow("a.s.o", " -mcpu=gfx942", read_code_object("gemm")),
        KdbRow("b.s.o", "", b"too short to shrink", compress=False),
    ]
    with create_kdb(tmp_path / "new.kdb") as writer:
        for row in rows:
            writer.add_row(row.name, row.options, row.code)
    assert query_raw_rows(tmp_path / "new.kdb") == query_raw_rows(
        write_kdb(tmp_path / "expected.kdb", rows)
    )


def test_writer_duplicate_key_replaces_earlier_row(tmp_path):
    first, *others = read_rows(AFTER_KDB)
    with open_kdb(AFTER_KDB) as kdb, create_kdb(tmp_path / "new.kdb") as writer:
        writer.copy_rows(kdb, range(1, 8))
        writer.add_row(first.name, first.options, read_code_object("gemm"))
    replaced = KdbRow(first.name, first.options, read_code_object("gemm"))
    assert read_rows(tmp_path / "new.kdb") == [*others, replaced]


def test_writer_copy_keeps_row_ids_only_with_template_kdb(tmp_path):
    with open_kdb(AFTER_KDB) as kdb:
        for name, template in (("like.kdb", kdb), ("plain.kdb", None)):
            with create_kdb(tmp_path / name, template) as writer:
                writer.copy_rows(kdb, [6, 7])
    original = query_raw_rows(AFTER_KDB)[5:]
    assert query_raw_rows(tmp_path / "like.kdb") == original
    assert query_raw_rows(tmp_path / "plain.kdb") == [(row[0] - 5, *row[1:]) for row in original]


def test_writer_bz2_suffix_compresses_output(tmp_path):
    with create_kdb(tmp_path / "new.kdb.bz2") as writer:
        writer.add_row("a.s.o", "", b"code")
    assert bz2.decompress((tmp_path / "new.kdb.bz2").read_bytes()).startswith(b"SQLite")


def test_writer_interrupted_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), create_kdb(tmp_path / "new.kdb"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []
