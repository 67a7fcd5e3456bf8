"""Opening a KDB with a journal, a concurrent writer or a read-only directory."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from kdbcheck.kdb.store import connect
from kdbcheck.kdb.store.database import open_kdb
from kdbcheck.kdb.store.probe import FileKind, probe_file
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import write_kdb
from tests.helpers.corruption import make_numbered_rows, read_directory
from tests.helpers.processes import posix_only

# File locks are per process, so the writer runs in a separate one.
WRITER_SCRIPT = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    database.execute(line).fetchall()
    print(flush=True)
"""
COPY_ROWS = (
    "INSERT INTO kern_db SELECT NULL, kernel_name || hex(randomblob(4)), kernel_args, "
    "kernel_blob, kernel_hash, uncompressed_size FROM kern_db"
)


@contextlib.contextmanager
def start_writer(path):
    """Yield a function that executes SQL. Kill the writer on exit, to simulate a crash."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT, path], **pipes) as process:

        def execute_statements(*statements):
            for statement in statements:
                print(statement, file=process.stdin, flush=True)
                assert process.stdout.readline() == "\n"

        try:
            yield execute_statements
        finally:
            process.kill()


def count_rows(path):
    with open_kdb(path) as kdb:
        return len(list(kdb.iter_rows()))


@pytest.fixture
def crashed_wal(tmp_path):
    """Return a KDB with three rows in the main file and three more in its write-ahead log."""
    path = write_kdb(tmp_path / "db" / "a.ukdb", make_numbered_rows(3), wal=True)
    with start_writer(path) as run:
        run(COPY_ROWS)
    return path


@pytest.mark.parametrize("keep_shm", [True, False])
def test_open_kdb_leftover_wal_includes_its_rows(crashed_wal, keep_shm):
    if not keep_shm:
        Path(f"{crashed_wal}-shm").unlink()
    before = read_directory(crashed_wal.parent)
    probe_result = probe_file(crashed_wal)
    assert (probe_result.kind, probe_result.wal_mode, probe_result.has_shm) == (
        FileKind.SQLITE,
        True,
        keep_shm,
    )
    assert probe_result.wal_bytes
    assert count_rows(crashed_wal) == 6
    assert read_directory(crashed_wal.parent) == before


@posix_only
def test_open_kdb_symlink_reads_wal_next_to_target(crashed_wal, tmp_path):
    (tmp_path / "link.ukdb").symlink_to(crashed_wal)
    assert count_rows(tmp_path / "link.ukdb") == 6


def test_open_kdb_concurrent_writer_does_not_change_snapshot(tmp_path):
    path = write_kdb(tmp_path / "a.ukdb", make_numbered_rows(20), wal=True)
    with start_writer(path) as run:
        run(COPY_ROWS)
        with open_kdb(path) as kdb:
            rows = kdb.iter_rows()
            next(rows)
            run("DELETE FROM kern_db WHERE id > 2", "PRAGMA wal_checkpoint", COPY_ROWS)
            assert [row.id for row in rows] == list(range(2, 41))
        assert count_rows(path) == 4


def test_open_kdb_hot_journal_is_rolled_back_in_copy(tmp_path):
    path = write_kdb(tmp_path / "a.ukdb", make_numbered_rows(30))
    with start_writer(path) as run:
        run("PRAGMA cache_size = 1", "BEGIN", COPY_ROWS, COPY_ROWS)
    before = read_directory(tmp_path)
    assert probe_file(path).hot_journal
    assert count_rows(path) == 30
    assert read_directory(tmp_path) == before


def test_open_kdb_locked_database_raises_error(tmp_path, monkeypatch):
    monkeypatch.setattr(connect, "LOCK_TIMEOUT_SECONDS", 0.2)
    path = write_kdb(tmp_path / "a.ukdb", make_numbered_rows(2))
    with start_writer(path) as run:
        run("BEGIN EXCLUSIVE")
        with pytest.raises(KdbcheckError, match="locked"):
            count_rows(path)
        run("COMMIT")
        assert count_rows(path) == 2


@posix_only
@pytest.mark.parametrize(
    ("files", "rows"), [(["", "-wal", "-shm"], 6), (["", "-wal"], 6), ([""], 3)]
)
def test_open_kdb_read_only_directory_reads_all_rows(crashed_wal, files, rows):
    # Root can write anywhere, so the script drops its privileges after the first read has imported
    # every module.
    reader_script = """
import os, pathlib, sys
from kdbcheck.kdb.store.database import open_kdb
for path in sys.argv[1:]:
    with open_kdb(pathlib.Path(path)) as kdb:
        count = len(list(kdb.iter_rows()))
    if os.getuid() == 0:
        os.setuid(65534)
print(count)
"""
    with tempfile.TemporaryDirectory() as directory:
        for suffix in files:
            os.chmod(shutil.copy(f"{crashed_wal}{suffix}", directory), 0o444)
        os.chmod(directory, 0o555)
        command = [
            sys.executable,
            "-c",
            reader_script,
            crashed_wal,
            Path(directory, crashed_wal.name),
        ]
        assert int(subprocess.check_output(command)) == rows
