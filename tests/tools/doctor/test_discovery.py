import bz2
import json
import os
import shutil
import subprocess
import sys

from kdbcheck.model.contract import bundled
from kdbcheck.rocm.machine import Machine
from kdbcheck.source.extract import extract_contract
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.cache import get_user_cache
from kdbcheck.tools.doctor.run import check_machine
from scripts.bundling import write_bundles
from tests.helpers import AFTER_KDB, BEFORE_KDB, write_kdb


def list_caches(report):
    return [
        (os.path.basename(cache["path"]), cache["in_use"]) for cache in report.document["caches"]
    ]


def test_doctor_healthy_machine_has_no_findings(site, good_rows):
    site.install_rocm()
    site.write_user_cache(good_rows[:2])
    report = site.run_doctor()
    assert (report.status, report.found) == (0, [])
    assert [cache["summary"]["compatible"] for cache in report.document["caches"]] == [7, 2]
    text = site.run_doctor_text().stdout
    assert "gfx942, 304 compute units" in text
    assert "No problems found" in text


def test_doctor_without_rocm_lists_searched_paths(site):
    shutil.rmtree(site.root / "sys")
    result = site.run_doctor_text()
    assert result.exit_code == 0
    for searched_path in ("opt/rocm", "home/.cache/miopen", "sys/class/kfd"):
        assert str(site.root / searched_path) in result.stdout
    assert "No MIOpen" in result.stdout


def test_doctor_checks_each_cache_against_its_own_version(site, good_rows, old_rows):
    site.install_rocm("6.1.0", BEFORE_KDB)
    site.install_rocm("6.2.0", AFTER_KDB)
    (site.root / "opt/rocm").symlink_to("rocm-6.2.0")
    site.write_user_cache(old_rows, "3.1.0.x")
    site.write_user_cache(good_rows, "3.2.0.y")
    report = site.run_doctor()
    assert report.found == []
    assert sorted(cache["host"] for cache in report.document["caches"]) == [
        *["ROCm 6.1.0"] * 2,
        *["ROCm 6.2.0"] * 2,
    ]


def test_doctor_early_rocm_5_layout_is_discovered(site):
    site.write_file("opt/rocm-5.0.0/.info/version", "5.0.0-49")
    site.write_file("opt/rocm-5.0.0/miopen/share/miopen/db/gfx942130.kdb", AFTER_KDB.read_bytes())
    assert list_caches(site.run_doctor()) == [("gfx942130.kdb", True)]


def test_doctor_scans_only_system_kdb_that_miopen_opens(site):
    generic_kdb = site.install_rocm(kdb=BEFORE_KDB)
    site.write_file(generic_kdb.with_name("gfx942130.kdb"), AFTER_KDB.read_bytes())
    site.write_file(generic_kdb.with_name("gfx90a.kdb"), BEFORE_KDB.read_bytes())
    report = site.run_doctor()
    assert report.found == []
    assert list_caches(report) == [
        ("gfx90a.kdb", False),
        ("gfx942.kdb", False),
        ("gfx942130.kdb", True),
    ]


def test_doctor_without_gpu_scans_every_file(site):
    shutil.rmtree(site.root / "sys")
    site.install_rocm(kdb=BEFORE_KDB)
    assert site.run_doctor().found == [("stale-rows", "error"), ("no-gpu", "note")]
    assert site.run_doctor("--arch", "gfx942").found == [("stale-rows", "error")]


def test_doctor_report_omits_unrelated_variables_and_control_codes(site, old_rows):
    site.install_rocm()
    site.write_user_cache(old_rows, "3.2.0.\x1b[2J\n")
    site.environment |= {"ROCM_API_TOKEN": "hunter2", "MIOPEN_FIND_MODE": "\x1b]0;x\a"}
    text = site.run_doctor_text().stdout
    assert "hunter2" not in text
    assert "MIOPEN_FIND_MODE" in text
    assert all(line.isprintable() for line in text.split("\n"))
    site.assert_found_and_fixed("user-row-hides-system-row", "error")


def test_doctor_subprocess_reads_environment_and_writes_nothing(tmp_path):
    base_environment = {
        k: v for k, v in os.environ.items() if not k.startswith(("MIOPEN_", "HSA_", "ROCM_"))
    }
    base_environment.pop("KDBCHECK_CACHE_DIR", None)
    directory = tmp_path / "db"
    directory.mkdir()
    (directory / "gfx942.kdb").write_bytes(b"")
    home = {name: str(tmp_path) for name in ("HOME", "USERPROFILE", "XDG_CACHE_HOME")}
    result = subprocess.run(
        [sys.executable, "-m", "kdbcheck", "doctor", "--arch", "gfx942", "--format", "json"],
        env=base_environment | home | {"MIOPEN_SYSTEM_DB_PATH": str(directory)},
        capture_output=True,
    )
    assert result.returncode == 1
    assert "empty-database" in [
        finding["rule"] for finding in json.loads(result.stdout)["findings"]
    ]
    assert sorted(tmp_path.rglob("*")) == [directory, directory / "gfx942.kdb"]


def test_doctor_windows_paths_are_discovered(site, old_rows):
    site.write_file("Program Files/AMD/ROCm/6.2/bin/MIOpen.dll", "")
    write_kdb(site.home / ".miopen/cache/3.2.0.abc/gfx942130.ukdb", old_rows)
    result = check_machine(
        Machine({"USERPROFILE": str(site.home)}, site.root, windows=True), "gfx942"
    )
    assert [install.root.name for install in result.inventory.installs] == ["6.2"]
    assert result.findings[0].id == "stale-rows"


def test_doctor_real_stale_rows_in_user_cache_are_reported(site, real_kdb, miopen_git, monkeypatch):
    contract = extract_contract(open_tree(miopen_git, "c96417364"), get_user_cache())
    write_bundles(site.root / "contracts", [("6.2.0", "2" * 40, contract)])
    monkeypatch.setattr(bundled, "get_bundle_directory", lambda: site.root / "contracts")
    site.install_rocm(kdb=None)
    path = f"home/.cache/miopen/{contract.miopen_version}.abc/gfx942130.ukdb"
    site.write_file(path, bz2.decompress(real_kdb.read_bytes()))
    report = site.run_doctor()
    assert report.found == [("stale-rows", "error"), ("no-system-kdb", "note")]
    assert (
        "78 (naive_conv.cpp.o), 81 (naive_conv.cpp.o)." in report.document["findings"][0]["message"]
    )
