import bz2
import dataclasses
import os
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, KdbRow, read_rows, write_kdb
from tests.helpers.corruption import (
    TABLE_LEAF,
    corrupt_page,
    execute_sql,
    make_numbered_rows,
    read_directory,
)
from tests.helpers.notes import replace_notes
from tests.helpers.processes import (
    linux_only,
    make_rlimit_prelude,
    posix_only,
    start_cli,
    wait_for_exit,
)

STALE = read_rows(BEFORE_KDB)[0]
_, *GOOD = read_rows(AFTER_KDB)
UNREADABLE = dataclasses.replace(GOOD[0], options="-DBAD", overrides={"kernel_hash": "0"})
UNUSED = dataclasses.replace(GOOD[0], name="gone.cpp.o")
UNDECIDED = KdbRow(GOOD[0].name, f" -DBARE=1{GOOD[0].options}", replace_notes(b""))
MIXED = [STALE, UNREADABLE, UNUSED, UNDECIDED, *GOOD]
SELECT_ALL_VALUES = """
    SELECT id, typeof(kernel_name), hex(kernel_name), typeof(kernel_args), hex(kernel_args),
        typeof(kernel_blob), kernel_blob, typeof(kernel_hash), hex(kernel_hash), uncompressed_size
    FROM kern_db
"""


def query_database(path, sql=SELECT_ALL_VALUES):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        return database.execute(sql).fetchall()


@pytest.fixture
def prune(kdbcheck):
    return lambda path, output, *options: kdbcheck(
        "prune", path, "--source", SOURCE, "-o", output, *options
    )


@pytest.fixture
def mixed(tmp_path):
    return write_kdb(tmp_path / "gfx942.kdb", MIXED)


def test_prune_drops_stale_and_unreadable_rows_and_keeps_others(prune, mixed, tmp_path):
    before = read_directory(tmp_path)
    result = prune(mixed, new := tmp_path / "new #1?.kdb")
    assert result.exit_code == 0
    assert "Kept 8 rows: 6 compatible, 1 unused, 1 undecided" in result.stdout
    assert "Dropped 2 rows: 1 stale, 1 unreadable" in result.stdout
    assert query_database(new) == query_database(mixed)[2:]
    schema = "SELECT type, name, sql FROM sqlite_master"
    assert query_database(new, schema) == query_database(mixed, schema)
    assert query_database(new, "PRAGMA integrity_check") == [("ok",)]
    assert read_directory(tmp_path) == {**before, new.name: new.read_bytes()}


def test_prune_unused_option_drops_unused_rows(prune, mixed, tmp_path):
    prune(mixed, tmp_path / "new.kdb", "--unused")
    assert query_database(tmp_path / "new.kdb") == query_database(mixed)[3:]


def test_prune_output_passes_scan(kdbcheck, prune, tmp_path):
    prune(BEFORE_KDB, tmp_path / "gfx942.kdb")
    assert kdbcheck("scan", tmp_path / "gfx942.kdb", "--source", SOURCE).exit_code == 0


def test_prune_unusual_column_values_are_preserved(prune, mixed, tmp_path):
    script = """
        UPDATE kern_db SET kernel_name = CAST(x'e900ff' AS TEXT) WHERE id = 3;
        UPDATE kern_db SET kernel_hash = CAST(kernel_hash AS BLOB) WHERE id = 6;
    """
    prune(execute_sql(mixed, script), tmp_path / "new.kdb")
    assert query_database(tmp_path / "new.kdb") == query_database(mixed)[2:]


def test_prune_bz2_input_and_output_are_supported(prune, mixed, tmp_path):
    prune(write_kdb(tmp_path / "gfx942.kdb.bz2", MIXED), tmp_path / "new.kdb.bz2")
    (tmp_path / "new.kdb").write_bytes(bz2.decompress((tmp_path / "new.kdb.bz2").read_bytes()))
    assert query_database(tmp_path / "new.kdb") == query_database(mixed)[2:]


def test_prune_rows_in_wal_are_copied(prune, tmp_path):
    path = write_kdb(tmp_path / "gfx942.ukdb", GOOD, wal=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("UPDATE kern_db SET id = 50 WHERE id = 1")
        prune(path, tmp_path / "new.ukdb")
    assert query_database(tmp_path / "new.ukdb") == query_database(path)


def test_prune_corrupt_file_keeps_readable_rows(prune, tmp_path):
    path = write_kdb(tmp_path / "gfx942.kdb", make_numbered_rows(30))
    original_rows = query_database(path)
    corrupt_page(path, TABLE_LEAF)
    result = prune(path, tmp_path / "new.kdb")
    assert result.exit_code == 0
    assert "damaged pages" in result.stderr
    saved = query_database(tmp_path / "new.kdb")
    assert len(saved) >= 26
    assert set(saved) < set(original_rows)


@posix_only
@pytest.mark.parametrize(
    "name", ["gfx942.kdb", "x/../gfx942.kdb", "soft", "hard", "gfx942.kdb-wal"]
)
def test_prune_output_equal_to_input_is_rejected(prune, mixed, tmp_path, name):
    (tmp_path / "x").mkdir()
    (tmp_path / "soft").symlink_to(mixed)
    os.link(mixed, tmp_path / "hard")
    before = read_directory(tmp_path)
    result = prune(mixed, tmp_path / name, "--force")
    assert (result.exit_code, read_directory(tmp_path)) == (2, before)
    assert "is an input" in result.stderr


def test_prune_existing_output_requires_force(prune, mixed, tmp_path):
    (other := tmp_path / "other.kdb").write_text("mine")
    assert "--force" in prune(mixed, other).stderr
    assert other.read_text() == "mine"
    assert prune(mixed, other, "--force").exit_code == 0
    assert len(query_database(other)) == 8


@pytest.mark.parametrize(
    ("name", "words"), [(".", "not a regular"), ("no/new.kdb", "no folder"), ("a", "would apply")]
)
def test_prune_invalid_output_path_is_rejected(prune, mixed, tmp_path, name, words):
    (tmp_path / "a-wal").write_text("the log of an earlier database")
    result = prune(mixed, tmp_path / name, "--force")
    assert result.exit_code == 2
    assert words in result.stderr


@posix_only
def test_prune_full_disk_leaves_no_file(mixed, tmp_path):
    arguments = ("prune", mixed, "--source", SOURCE, "-o", tmp_path / "new.kdb", "--no-cache")
    status, _, errors = wait_for_exit(
        start_cli(*arguments, prelude=make_rlimit_prelude("FSIZE", 9000))
    )
    assert status == 2
    assert "cannot write" in errors
    assert list(read_directory(tmp_path)) == [mixed.name]


@linux_only
def test_prune_killed_before_completion_leaves_no_file(mixed, tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no nameless files")
    prelude = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9)"
    process = start_cli("prune", mixed, "--source", SOURCE, "-o", tmp_path / "new", prelude=prelude)
    assert wait_for_exit(process)[0] == -9
    assert list(read_directory(tmp_path)) == [mixed.name]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, len(MIXED) - 1), unique=True), st.sampled_from([(), ("--unused",)]))
def test_prune_second_run_changes_nothing(prune, tmp_path_factory, chosen, flags):
    first, second, third = (tmp_path_factory.mktemp("kdb") / "gfx942.kdb" for _ in range(3))
    write_kdb(first, [MIXED[index] for index in chosen])
    assert prune(first, second, *flags).exit_code == 0
    assert "Dropped 0 rows" in prune(second, third, *flags).stdout
    assert third.read_bytes() == second.read_bytes()


def test_prune_real_kdb_drops_stale_rows(kdbcheck, real_kdb, miopen_git, tmp_path):
    host = ("--source", miopen_git, "--rev", "c96417364")
    assert kdbcheck("prune", real_kdb, *host, "-o", new := tmp_path / "gfx942.kdb").exit_code == 0
    assert {row[0] for row in query_database(new)} == set(range(1, 324)) - {78, 81}
    assert kdbcheck("scan", new, *host).exit_code == 0


def test_prune_dash_as_output_is_rejected(prune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = prune(BEFORE_KDB, "-")
    assert (result.exit_code, "standard output" in result.stderr) == (2, True)
    assert not (tmp_path / "-").exists()


def test_prune_unknown_version_keeps_all_rows_and_exits_3(kdbcheck, tmp_path):
    new = tmp_path / "new.kdb"
    result = kdbcheck("prune", BEFORE_KDB, "--rocm", "99.0", "-o", new)
    assert (result.exit_code, query_database(new)) == (3, query_database(BEFORE_KDB))
    assert "ROCm 99.0.0" in result.stderr
