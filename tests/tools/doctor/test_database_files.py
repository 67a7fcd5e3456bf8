"""Missing, corrupt and partially written databases.

Each suggested command is run and must fix its finding.
"""

import bz2
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from kdbcheck.model.kdb_name import KdbName, parse_kdb_name
from kdbcheck.model.processors import PROCESSORS
from kdbcheck.tools.doctor.packages import is_published
from tests.helpers import AFTER_KDB, commit_all, read_rows, run_git, write_kdb

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1234\n"
CRASH_SCRIPT = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript(sys.argv[2])
os._exit(0)
"""
INTERRUPTED_WRITE = """
PRAGMA journal_mode = DELETE; PRAGMA cache_size = 1;
BEGIN; UPDATE kern_db SET kernel_blob = randomblob(200000);
"""


def simulate_writer_crash(path, script):
    subprocess.run([sys.executable, "-c", CRASH_SCRIPT, path, script], check=True)


@pytest.mark.parametrize(
    ("rocm", "mark", "command"),
    [
        ("6.2.0", "etc/debian_version", "sudo apt install miopen-hip-gfx90akdb"),
        ("6.2.0", "etc/redhat-release", "sudo yum install miopen-hip-gfx90akdb"),
        ("5.5.0", "etc/zypp", "sudo zypper install 'miopen-hip-gfx90a-*kdb'"),
        ("5.1.0", "etc/debian_version", "sudo apt install 'miopenkernels-gfx90a-*'"),
    ],
)
def test_doctor_missing_system_kdb_suggests_package_install(site, rocm, mark, command):
    site.install_rocm(rocm)
    site.write_file(mark, "")
    report = site.run_doctor("--arch", "gfx90a")
    assert (report.found, report.only["command"]) == ([("no-system-kdb", "warning")], command)


def test_doctor_side_by_side_releases_suggest_versioned_packages(site):
    site.install_rocm("6.1.0")
    site.install_rocm("6.2.0")
    findings = site.run_doctor("--arch", "gfx90a").document["findings"]
    assert [finding["command"].split()[-1] for finding in findings] == [
        "miopen-hip-gfx90akdb6.1.0",
        "miopen-hip-gfx90akdb6.2.0",
    ]


def test_package_table_matches_kdbs_of_each_release(miopen_git):
    for rocm in ("5.3.0", "5.7.1", "6.0.2", "6.1.0", "6.2.2"):
        files = run_git(miopen_git, "ls-tree", "--name-only", f"rocm-{rocm}:src/kernels").split()
        shipped = {name.arch for file in files if (name := parse_kdb_name(file))}
        assert {arch for arch in PROCESSORS if is_published(KdbName(arch), rocm)} == shipped


def test_doctor_before_rocm_5_7_ignores_generic_kdb(site):
    site.install_rocm("5.6.0")
    assert [rule for rule, _ in site.run_doctor().found] == ["no-system-kdb"]


def test_doctor_gpu_without_published_kdb_yields_note(site):
    site.install_rocm()
    report = site.run_doctor("--arch", "gfx1100")
    assert (report.status, report.found) == (0, [("no-system-kdb", "note")])


def test_doctor_wheel_reuses_kdb_only_from_same_release(site):
    site.install_torch(kdb=None)
    site.install_rocm("6.2.4", kdb=AFTER_KDB)
    site.write_file("opt/rocm-6.2.4/share/miopen/db/gfx90a.kdb", AFTER_KDB.read_bytes())
    findings = site.run_doctor("--arch", "gfx90a").document["findings"]
    (missing_kdb_finding,) = (finding for finding in findings if finding["rule"] == "no-system-kdb")
    assert "GFX_ARCH=gfx90a ROCM_VERSION=6.2 bash" in missing_kdb_finding["command"]
    (site.root / "opt/rocm-6.2.4").rename(site.root / "gone")
    site.install_rocm("6.2.0")
    site.assert_found_and_fixed("no-system-kdb", "warning")


def test_doctor_old_wheel_without_kdb_support_suggests_newer_wheel(site):
    site.install_torch("1.13.0+rocm5.2", "5.2.21151", kdb=None)
    assert "newer wheel" in site.run_doctor("--arch", "gfx90a").only["message"]


@pytest.mark.parametrize("name", ["gfx942.kdb.bz2", "gfx942.kdb"])
def test_doctor_compressed_system_kdb_is_reported(site, name):
    site.write_file(
        site.install_rocm(kdb=None).with_name(name), bz2.compress(AFTER_KDB.read_bytes())
    )
    expected = ("no-system-kdb", "warning") if "bz2" in name else ("damaged-database", "error")
    site.assert_found_and_fixed(*expected)


@pytest.mark.parametrize("exists", [False, True])
def test_doctor_variable_hiding_system_kdb_is_reported(site, exists):
    site.install_rocm()
    site.environment["MIOPEN_SYSTEM_DB_PATH"] = str(site.root / ("tmp" if exists else "typo"))
    site.assert_found_and_fixed("no-system-kdb", "warning")


def test_doctor_lfs_pointer_in_install_suggests_reinstall(site):
    site.write_file(site.install_rocm("6.1.0"), LFS_POINTER)
    report = site.run_doctor()
    assert (report.status, report.found) == (1, [("lfs-pointer", "error")])
    assert report.only["command"].endswith("sudo apt install --reinstall miopen-hip-gfx942kdb")


@pytest.mark.parametrize("name", ["gfx942.kdb", "gfx942.kdb.bz2"])
def test_doctor_lfs_pointer_in_checkout_suggests_lfs_pull(site, name):
    kernels = site.write_file(f"MIOpen/src/kernels/{name}", LFS_POINTER).parent
    commit_all(site.root / "MIOpen", "Add a pointer")
    site.environment["MIOPEN_SYSTEM_DB_PATH"] = str(kernels)
    finding = site.run_doctor().only
    assert finding["rule"] == "lfs-pointer"
    assert finding["command"].endswith("MIOpen' lfs pull")


def test_doctor_invalid_kdb_of_other_gpu_only_warns(site):
    site.write_file(site.install_rocm().with_name("gfx90a.kdb"), LFS_POINTER)
    report = site.run_doctor()
    assert (report.status, report.found) == (0, [("lfs-pointer", "warning")])


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * 4096 + data[8192:],
        lambda data: b"not a database" * 100,
    ],
    ids=["truncated", "bad-page", "other"],
)
def test_doctor_corrupt_user_cache_is_renamed_not_deleted(site, good_rows, damage):
    site.install_rocm()
    path = site.write_user_cache(good_rows)
    corrupt_data = damage(path.read_bytes())
    path.write_bytes(corrupt_data)
    site.assert_found_and_fixed("damaged-database", "error")
    assert path.with_name(f"{path.name}.bad").read_bytes() == corrupt_data


def test_doctor_tuning_database_with_kdb_name_is_reported(site):
    with closing(sqlite3.connect(site.install_rocm(kdb=None))) as database:
        database.execute("CREATE TABLE perf_db (id)")
    report = site.run_doctor()
    assert report.found == [("damaged-database", "error")]
    assert "performance database" in report.only["message"]


def test_doctor_empty_system_kdb_is_error(site):
    path = site.install_rocm()
    path.write_bytes(b"")
    assert site.run_doctor().found == [("empty-database", "error")]
    write_kdb(path, [])
    assert site.run_doctor().found == [("empty-database", "error")]


def test_doctor_empty_user_cache_is_note_or_warning(site):
    site.install_rocm()
    path = site.write_user_cache([])
    assert site.run_doctor().found == [("empty-database", "note")]
    path.write_bytes(b"")
    site.assert_found_and_fixed("empty-database", "warning")


def test_doctor_leftover_wal_is_checkpointed_without_row_loss(site, good_rows):
    site.install_rocm()
    path = site.write_user_cache(good_rows)
    simulate_writer_crash(path, "DELETE FROM kern_db WHERE id > 3")
    site.assert_found_and_fixed("leftover-wal", "warning")
    assert read_rows(path) == good_rows[:3]


@pytest.mark.parametrize("role", ["system", "user"])
def test_doctor_interrupted_write_is_rolled_back(site, good_rows, role):
    system = site.install_rocm()
    path = system if role == "system" else site.write_user_cache(good_rows)
    simulate_writer_crash(path, INTERRUPTED_WRITE)
    site.assert_found_and_fixed("leftover-journal", "error" if role == "system" else "warning")
    assert read_rows(path) == good_rows


@pytest.mark.parametrize("kind", ["wal", "journal"])
@pytest.mark.parametrize("content", [b"", b"leftover bytes" * 50], ids=["empty", "junk"])
@pytest.mark.parametrize("name", ["gfx942130.ukdb", "gone.ukdb"])
def test_doctor_empty_or_invalid_journal_warns(site, good_rows, name, kind, content):
    site.install_rocm()
    site.write_file(site.write_user_cache(good_rows).with_name(f"{name}-{kind}"), content)
    site.assert_found_and_fixed(f"leftover-{kind}", "warning")


@pytest.mark.skipif(sys.platform != "linux", reason="locks are read from /proc")
def test_doctor_wal_of_running_process_is_not_reported(site, good_rows):
    site.install_rocm()
    path = site.write_user_cache(good_rows)
    (site.root / "proc").mkdir()
    job = CRASH_SCRIPT.replace("os._exit(0)", "print(flush=True); sys.stdin.read()")
    command = [sys.executable, "-c", job, path, "DELETE FROM kern_db WHERE id > 3"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with open("/proc/locks") as locks:
            site.write_file("proc/locks", locks.read())
        assert site.run_doctor().found == []


def test_doctor_locked_database_is_undecided_not_corrupt(site, monkeypatch):
    monkeypatch.setattr("kdbcheck.kdb.store.connect.LOCK_TIMEOUT_SECONDS", 0)
    job = CRASH_SCRIPT.replace("os._exit(0)", "print(flush=True); sys.stdin.read()")
    command = [sys.executable, "-c", job, site.install_rocm(), "BEGIN EXCLUSIVE"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        report = site.run_doctor()
    assert (report.status, report.found) == (3, [("unchecked-rows", "undecided")])


def test_doctor_system_kdb_in_wal_mode_warns(site, good_rows):
    write_kdb(site.install_rocm(), good_rows, wal=True)
    site.assert_found_and_fixed("system-kdb-in-wal-mode", "warning")


def test_doctor_broken_symlink_warns(site):
    site.install_rocm().with_name("gfx942130.kdb").symlink_to("gone.kdb")
    site.assert_found_and_fixed("damaged-database", "warning")


def test_doctor_symlink_loop_warns_and_continues(site):
    site.install_rocm().with_name("gfx942130.kdb").symlink_to("gfx942130.kdb")
    site.assert_found_and_fixed("damaged-database", "warning")


def test_doctor_unreadable_system_kdb_suggests_chmod(site, monkeypatch):
    def raise_permission_error(path):
        raise PermissionError(13, "Permission denied")

    site.install_rocm()
    monkeypatch.setattr(
        "kdbcheck.kdb.store.probe._read_header", raise_permission_error
    )  # Root may read any file.
    report = site.run_doctor()
    kdb, tuning = ("unreadable-database", "error"), ("unreadable-database", "warning")
    assert report.found == [kdb, tuning, tuning]
    assert all(f["command"].startswith("sudo chmod a+r ") for f in report.document["findings"])
