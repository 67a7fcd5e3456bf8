"""Environment overrides and directories. Each suggested command is run and must fix its finding."""

import os
import shutil
from dataclasses import replace

import pytest

from tests.helpers import BEFORE_KDB, read_code_object, write_kdb


@pytest.mark.parametrize(
    ("variable", "value", "rule", "severity"),
    [
        ("HSA_OVERRIDE_GFX_VERSION", "9.0.10", "architecture-override", "warning"),
        ("HSA_OVERRIDE_GFX_VERSION", "gfx942", "architecture-override", "error"),
        ("HSA_OVERRIDE_GFX_VERSION", "", "architecture-override", "error"),
        ("HSA_XNACK", "1", "architecture-override", "warning"),
        ("MIOPEN_DEBUG_ENFORCE_DEVICE", "gfx90a", "architecture-override", "warning"),
        ("MIOPEN_DEVICE_ARCH", "gfx942", "architecture-override", "error"),
        ("MIOPEN_DEVICE_ARCH", "gfx90a", "architecture-override", "error"),
        ("MIOPEN_DISABLE_CACHE", "Yes", "cache-disabled", "warning"),
    ],
)
def test_doctor_harmful_variable_suggests_unset(site, variable, value, rule, severity):
    site.install_rocm()
    site.environment[variable] = value
    assert site.assert_found_and_fixed(rule, severity)["command"] == f"unset {variable}"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("HSA_OVERRIDE_GFX_VERSION", "9.4.2"),
        ("HSA_XNACK", "0"),
        ("MIOPEN_DEVICE_CU", "228"),
        ("MIOPEN_DISABLE_CACHE", "0"),
        ("MIOPEN_CUSTOM_CACHE_DIR", ""),
    ],
)
def test_doctor_harmless_variable_has_no_findings(site, variable, value):
    site.install_rocm()
    site.environment[variable] = value
    assert site.run_doctor().found == []


def test_doctor_gfx_override_warns_only_across_families(site):
    site.add_gpu(100301, 80, 2)
    site.environment["HSA_OVERRIDE_GFX_VERSION"] = "10.3.0"
    site.install_rocm(kdb=None)
    assert site.run_doctor().only["command"].endswith("gfx1030kdb")
    site.add_gpu(110000, 192, 2)
    assert site.run_doctor().found == [("architecture-override", "warning")]


@pytest.mark.parametrize("arguments", [(), ("--arch", "gfx942")])
def test_doctor_gfx_override_without_driver_is_checked_against_files(site, arguments):
    shutil.rmtree(site.root / "sys")
    site.install_rocm()
    site.environment["HSA_OVERRIDE_GFX_VERSION"] = "10.3.0"
    report = site.run_doctor(*arguments)
    assert report.found == [("architecture-override", "warning")]
    assert "gfx942" in report.only["message"]


def test_doctor_cached_code_for_other_gpu_is_reported(site, good_rows):
    site.install_rocm()
    site.write_user_cache(
        [replace(good_rows[3], code=read_code_object("scale-gfx90a")), good_rows[0]]
    )
    assert "gfx90a" in site.assert_found_and_fixed("user-row-hides-system-row", "error")["message"]


@pytest.mark.parametrize("variable", ["MIOPEN_CUSTOM_CACHE_DIR", "MIOPEN_USER_DB_PATH"])
def test_doctor_uncreatable_directory_is_reported(site, variable):
    site.install_rocm()
    site.environment[variable] = str(site.write_file("a-file", "") / "below")
    site.assert_found_and_fixed("unwritable-folder", "error")
    assert os.stat(site.environment[variable]).st_mode & 0o777 == 0o700


@pytest.fixture
def as_a_user(monkeypatch):
    """Make `os.access` use the owner's permission bits for root, which can write anywhere."""
    if os.getuid() == 0:
        monkeypatch.setattr(
            os, "access", lambda path, mode: os.stat(path).st_mode >> 6 & mode == mode
        )


def test_doctor_read_only_cache_directory_is_reported(site, good_rows, as_a_user):
    site.install_rocm()
    site.write_user_cache(good_rows).parent.chmod(0o555)
    site.assert_found_and_fixed("unwritable-folder", "error")


def test_doctor_read_only_cache_file_is_reported(site, good_rows, as_a_user):
    site.install_rocm()
    site.write_user_cache(good_rows).chmod(0o444)
    site.assert_found_and_fixed("unwritable-database", "error")


def test_doctor_read_only_system_directory_suggests_sudo(site, old_rows, as_a_user):
    write_kdb(site.install_rocm(), old_rows, wal=True).parent.chmod(0o555)
    report = site.run_doctor()
    assert report.found == [("system-kdb-in-wal-mode", "error"), ("stale-rows", "error")]
    journal, prune = (finding["command"] for finding in report.document["findings"])
    assert journal.startswith("sudo ")
    assert "-o ./gfx942.kdb.pruned && sudo install -m 644 ./gfx942.kdb.pruned" in prune


@pytest.mark.parametrize("kind", ["nfs4", "lustre", "gpfs"])
def test_doctor_custom_directory_on_network_mount_warns(site, kind):
    site.install_rocm()
    site.add_mount(site.root / "scratch", kind)
    site.environment["MIOPEN_CUSTOM_CACHE_DIR"] = str(site.root / "scratch-local")
    assert site.run_doctor().found == []
    site.environment["MIOPEN_CUSTOM_CACHE_DIR"] = str(site.root / "scratch/cache")
    assert kind in site.assert_found_and_fixed("network-folder", "warning")["message"]


def test_doctor_network_home_checks_cache_in_temporary_directory(site, old_rows):
    site.install_rocm()
    site.add_mount(site.home, "nfs")
    write_kdb(site.root / "tmp/gfx942130.ukdb", old_rows)
    report = site.run_doctor()
    network = [("network-folder", "warning")] * 2
    assert report.found == [("user-row-hides-system-row", "error"), *network]
    for finding in report.document["findings"]:
        site.run_fix_command(finding)
    assert site.run_doctor().found == []


def test_doctor_custom_directory_shared_by_two_versions_warns(site):
    site.install_rocm("6.1.0", BEFORE_KDB)
    site.install_rocm("6.2.0")
    site.environment["MIOPEN_CUSTOM_CACHE_DIR"] = str(site.root / "tmp")
    site.assert_found_and_fixed("cache-shared-by-versions", "warning")


def test_doctor_new_releases_share_cache_only_with_unversioned_file(site, good_rows):
    site.install_rocm("7.1.0", None)
    site.install_rocm("7.2.0", None)
    site.environment["MIOPEN_CUSTOM_CACHE_DIR"] = str(site.root / "kernels")
    shared = ("cache-shared-by-versions", "warning")
    assert shared not in site.run_doctor().found
    write_kdb(site.root / "kernels/gfx942130.ukdb", good_rows)
    assert shared in site.run_doctor().found
    write_kdb(site.root / "kernels/3.5.1.a/gfx942130.ukdb", good_rows)
    report = site.run_doctor()
    assert shared not in report.found
    in_use = {cache["path"]: cache["in_use"] for cache in report.document["caches"]}
    assert not in_use[str(site.root / "kernels/gfx942130.ukdb")]


def test_doctor_finds_version_subdirectories_in_custom_directory(site, old_rows):
    site.install_rocm("6.1.0", BEFORE_KDB)
    site.install_rocm("6.2.0")
    site.environment["MIOPEN_CUSTOM_CACHE_DIR"] = str(site.root / "kernels")
    write_kdb(site.root / "kernels/3.1.0.a/gfx942130.ukdb", old_rows)
    write_kdb(site.root / "kernels/3.2.0.b/gfx942130.ukdb", old_rows)
    assert "3.2.0.b" in site.assert_found_and_fixed("user-row-hides-system-row", "error")["path"]


def test_doctor_finds_version_subdirectories_in_temporary_directory(site, old_rows):
    site.install_rocm()
    site.add_mount(site.home, "nfs")
    write_kdb(site.root / "tmp/.cache/miopen/3.2.0.b/gfx942130.ukdb", old_rows)
    assert site.run_doctor().found[0] == ("user-row-hides-system-row", "error")
