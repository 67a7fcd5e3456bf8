import bz2
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, make_history, read_rows, write_kdb

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 500\n"


def read_directory_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def make_table_writer(*tables):
    def write_tables(path):
        with closing(sqlite3.connect(path)) as database:
            for table in tables:
                database.execute(f"CREATE TABLE {table} (id INTEGER)")

    return write_tables


def parse_file_reports(result):
    return json.loads(result.stdout)["files"]


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.kdb", lambda path: None, "does not exist"),
        ("a.kdb", lambda path: path.touch(), "empty"),
        ("a.kdb.bz2", lambda path: path.write_text(LFS_POINTER), "LFS"),
        ("a.db", make_table_writer("config", "perf_db"), "performance database"),
        ("a.kdb", make_table_writer("people"), "kern_db"),
        ("a.kdb", lambda path: path.write_bytes(AFTER_KDB.read_bytes()[:6000]), "truncated"),
        (
            "a.kdb.bz2",
            lambda path: path.write_bytes(bz2.compress(AFTER_KDB.read_bytes())[:-500]),
            "truncated",
        ),
        ("folder", lambda path: path.mkdir(), "holds no"),
    ],
)
@pytest.mark.parametrize("host", [("--source", SOURCE), ()], ids=["source", "no host"])
def test_scan_invalid_file_reports_path_and_cause(name, write, cause, host, kdbcheck, tmp_path):
    write(tmp_path / name)
    before = read_directory_files(tmp_path)
    result = kdbcheck("scan", tmp_path / name, *host)
    assert result.exit_code == 2
    assert str(tmp_path / name) in result.stderr
    assert cause in result.stderr.replace(str(tmp_path), "")
    assert read_directory_files(tmp_path) == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--source {tmp}/none", "is not a folder"),
        ("--source {tmp}/repo/src", "is not a MIOpen source tree"),
        ("--source {tmp}/repo --rev nowhere", "unknown revision 'nowhere'"),
        ("--contract {tmp}/none.json", "cannot read the contract"),
        ("--contract {tmp}/repo/CMakeLists.txt", "is not a valid contract"),
        ("--rocm latest", "is not a ROCm version"),
        ("--rev before", "--rev names a revision of --source"),
        ("--rocm 6.2 --built-from before", "--built-from names a revision of --source"),
        ("--source {tmp}/repo --rocm 6.2", "--source and --rocm each name a host"),
        ("--expect-arch mi300", "'mi300' is no architecture"),
        ("--expect-arch ,", "is no architecture"),
        ("--jobs 0", "--jobs"),
    ],
)
def test_scan_invalid_option_is_rejected_before_report(words, cause, kdbcheck, tmp_path):
    make_history(tmp_path / "repo")
    result = kdbcheck("scan", AFTER_KDB, *(token.format(tmp=tmp_path) for token in words.split()))
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_scan_missing_file_exits_2_and_scans_other_files(kdbcheck, tmp_path):
    paths = tmp_path / "none.kdb", BEFORE_KDB, AFTER_KDB
    result = kdbcheck("scan", *paths, "--source", SOURCE, "--format", "json")
    summaries = [file["summary"] for file in parse_file_reports(result)]
    assert [(summary["rows"], summary["stale"]) for summary in summaries] == [
        (0, 0),
        (7, 2),
        (7, 0),
    ]
    assert result.exit_code == 2


def test_scan_duplicate_path_is_scanned_once(kdbcheck):
    result = kdbcheck("scan", AFTER_KDB, AFTER_KDB.parent, "--source", SOURCE, "--format", "json")
    assert len(parse_file_reports(result)) == 1


def test_scan_exit_status_follows_policy_options(kdbcheck, tmp_path):
    def get_exit_status(kdb, *flags):
        return kdbcheck("scan", kdb, *flags).exit_code

    rows = read_rows(AFTER_KDB)
    warning_kdb = write_kdb(tmp_path / "warned.kdb", [*rows, replace(rows[0], name="gone.cpp.o")])
    assert [
        get_exit_status(warning_kdb, "--source", SOURCE, *extra_flags)
        for extra_flags in ([], ["--strict"])
    ] == [0, 1]
    unknown_host = ("--rocm", "99.0")
    assert [
        get_exit_status(AFTER_KDB, *unknown_host, *extra_flags)
        for extra_flags in ([], ["--allow-undecided"])
    ] == [3, 0]
    empty_kdb = write_kdb(tmp_path / "empty.kdb", [])
    assert kdbcheck("scan", empty_kdb, AFTER_KDB, *unknown_host, "--allow-undecided").exit_code == 1


def test_scan_equivalent_host_options_yield_same_findings(kdbcheck, tmp_path):
    history = make_history(tmp_path / "repo")
    saved = tmp_path / "contract.json"
    assert kdbcheck("contract", "--source", SOURCE, "-o", saved).exit_code == 0
    hosts = [
        ("--source", SOURCE),
        ("--source", SOURCE, "--no-cache", "--jobs", 2),
        ("--source", history.folder / ".git", "--rev", "after"),
        ("--contract", saved),
    ]
    reports = [
        parse_file_reports(kdbcheck("scan", BEFORE_KDB, *host, "--format", "json"))[0]
        for host in hosts
    ]
    assert reports[0]["summary"]["stale"] == 2
    assert all(
        (report["rows"], report["findings"]) == (reports[0]["rows"], reports[0]["findings"])
        for report in reports
    )


def test_scan_output_option_writes_file_and_rejects_input_path(kdbcheck, tmp_path):
    kdb = shutil.copy(BEFORE_KDB, tmp_path / "rows")
    result = kdbcheck("scan", kdb, "--source", SOURCE, "-o", tmp_path / "out.json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert json.loads((tmp_path / "out.json").read_text())["files"][0]["summary"]["stale"] == 2
    before = read_directory_files(tmp_path)
    assert kdbcheck("scan", kdb, "--source", SOURCE, "-o", kdb).exit_code == 2
    assert read_directory_files(tmp_path) == before


def test_scan_expect_arch_accepts_cmake_list(kdbcheck):
    flags = ("--source", SOURCE, "--expect-arch", "GFX942:xnack-; gfx942:xnack+")
    assert kdbcheck("scan", AFTER_KDB, *flags).exit_code == 0
