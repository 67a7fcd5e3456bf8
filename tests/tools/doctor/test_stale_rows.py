"""Stale rows and old caches. Each suggested command is run and must fix its finding."""

from dataclasses import replace

import pytest

from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.model.contract import bundled
from kdbcheck.model.contract.kernel_source.kernel_set import SourceKernel
from kdbcheck.model.location import Location
from scripts.bundling import write_bundles
from tests.helpers import BEFORE_KDB, read_rows, write_kdb
from tests.helpers.contracts import make_matching_contract
from tests.helpers.kernel_files import make_fixed_kernel_file

HASH = "0123456789abcdef" * 2


def test_doctor_stale_system_rows_are_pruned_through_symlink(site, old_rows):
    link = site.install_rocm(kdb=None)
    target = site.write_file("store/gfx942.kdb", BEFORE_KDB.read_bytes())
    link.symlink_to(target)
    mode = target.stat().st_mode
    finding = site.assert_found_and_fixed("stale-rows", "error")
    assert "1 (direct_conv.cpp.o), 2 (direct_conv.cpp.o)" in finding["message"]
    assert link.is_symlink()
    assert target.stat().st_mode == mode
    assert read_rows(target) == old_rows[2:]


def test_doctor_stale_kdb_in_wheel_is_reported(site):
    site.install_torch(kdb=BEFORE_KDB)
    site.assert_found_and_fixed("stale-rows", "error")


def test_doctor_stale_user_row_hiding_system_row_is_reported(site, old_rows):
    site.install_rocm()
    path = site.write_user_cache(old_rows)
    site.assert_found_and_fixed("user-row-hides-system-row", "error")
    assert read_rows(path) == old_rows[2:]


def test_doctor_stale_user_row_without_system_row_is_only_stale(site, good_rows, old_rows):
    write_kdb(site.install_rocm(), good_rows[2:])
    site.write_user_cache(old_rows)
    site.assert_found_and_fixed("stale-rows", "error")


def test_doctor_user_row_does_not_hide_system_row_of_other_release(site, old_rows):
    site.install_rocm("6.1.0", BEFORE_KDB)
    site.install_rocm("6.2.0", kdb=None)
    site.write_user_cache(old_rows)
    assert site.run_doctor().found == [("stale-rows", "error"), ("no-system-kdb", "note")]


def test_doctor_row_with_hash_mismatch_is_unreadable(site, good_rows):
    write_kdb(
        site.install_rocm(), [replace(good_rows[0], overrides={"kernel_hash": HASH}), good_rows[1]]
    )
    site.assert_found_and_fixed("unreadable-rows", "error")


def test_doctor_custom_cache_directory_overrides_default(site, old_rows):
    site.install_rocm()
    site.environment["MIOPEN_CUSTOM_CACHE_DIR"] = "~/kernels"
    write_kdb(site.home / "kernels/gfx942130.ukdb", old_rows)
    site.write_user_cache(old_rows)
    report = site.run_doctor()
    assert [severity for _, severity in report.found] == ["error", "warning"]
    assert report.document["findings"][0]["path"] == str(site.home / "kernels/gfx942130.ukdb")


def test_doctor_cache_without_matching_install_is_undecided(site, old_rows):
    site.environment["MIOPEN_CUSTOM_CACHE_DIR"] = str(site.home)
    write_kdb(site.home / "gfx942130.ukdb", old_rows)
    report = site.run_doctor()
    assert (report.status, report.found) == (3, [("unchecked-rows", "undecided")])
    assert "6.1.0" in report.only["message"]


def test_doctor_release_without_contract_is_undecided(site, old_rows):
    site.install_rocm("6.2.4")
    site.write_user_cache(old_rows)
    report = site.run_doctor()
    assert (report.status, report.found) == (3, [("unchecked-rows", "undecided")] * 2)
    first = report.document["findings"][0]
    assert ("Give --library" in first["message"], first["command"]) == (True, None)


@pytest.mark.parametrize("version", ["3.1.0.abc", "2.20.0.", "3.3.0.abc"])
def test_doctor_cache_of_uninstalled_version_is_orphaned(site, good_rows, old_rows, version):
    site.install_rocm()
    site.write_user_cache(good_rows)
    orphaned_directory = site.write_user_cache(old_rows, version).parent
    report = site.run_doctor()
    finding = report.document["findings"][0]
    assert (report.status, finding["rule"], finding["path"]) == (
        0,
        "orphaned-cache",
        str(orphaned_directory),
    )
    assert finding["command"] is None, "a container may be using it"


def test_doctor_install_of_unknown_version_orphans_no_cache(site, good_rows):
    site.write_file("usr/lib/x86_64-linux-gnu/libMIOpen.so.1", "")
    site.write_user_cache(good_rows)
    assert [rule for rule, _ in site.run_doctor().found] == ["no-system-kdb"]


def test_doctor_newer_release_orphans_only_older_caches(site):
    site.install_torch("2.8.0+rocm6.4", "6.4.1")
    for version in ("3.1.0.a", "3.4.0.b"):
        (site.home / ".cache/miopen" / version).mkdir(parents=True)
    findings = site.run_doctor().document["findings"]
    assert [f["path"][-7:] for f in findings if f["rule"] == "orphaned-cache"] == ["3.1.0.a"]


def write_per_kernel_file(site, name, code):
    return site.write_file(f"home/.cache/miopen/3.2.0.abc/{HASH}/{name}", code)


def test_doctor_per_kernel_cache_removes_only_invalid_files(site, good_rows, old_rows):
    site.install_rocm()
    valid_file = write_per_kernel_file(site, good_rows[2].name, good_rows[2].code)
    write_per_kernel_file(site, old_rows[0].name, old_rows[0].code)
    site.assert_found_and_fixed("stale-rows", "error")
    write_per_kernel_file(site, good_rows[5].name, good_rows[5].code[:100])
    site.assert_found_and_fixed("unreadable-rows", "error")
    assert valid_file.exists()


def test_doctor_per_kernel_file_with_option_dependent_layout_is_undecided(site, good_rows):
    site.install_rocm()
    write_per_kernel_file(site, good_rows[4].name, good_rows[4].code)
    assert site.run_doctor().found == [("unchecked-rows", "undecided")]


def test_doctor_corrupt_rows_are_pruned_without_contract(site, good_rows):
    corrupt_row = replace(good_rows[0], overrides={"kernel_hash": HASH})
    path = write_kdb(site.install_rocm("6.2.4"), [corrupt_row, good_rows[1]])
    site.run_fix_command(site.run_doctor().document["findings"][0])
    assert read_rows(path) == good_rows[1:2]


def test_doctor_kdb_with_rows_of_other_gpu_is_reported(site, good_rows):
    site.install_rocm()
    write_kdb(site.root / "opt/rocm-6.2.0/share/miopen/db/gfx90a.kdb", good_rows)
    report = site.run_doctor("--arch", "gfx90a")
    assert report.found == [("unfit-database", "warning")]
    site.run_fix_command(report.only)
    assert site.run_doctor("--arch", "gfx90a").found == [("no-system-kdb", "warning")]


def test_doctor_source_bug_is_not_attributed_to_cache(site, good_rows, old_rows, monkeypatch):
    """The host passes `alpha` and `beta`, but the kernel source does not declare them."""
    kernels = read_binary(old_rows[0].code).objects[0].kernels
    source_kernels = [
        SourceKernel(kernel.name, kernel.signature, Location("k.cpp", 1)) for kernel in kernels
    ]
    files = {"direct_conv.cpp": make_fixed_kernel_file("k.cpp", "digest", source_kernels)}
    contract = replace(make_matching_contract(good_rows[:1], "3.2.0"), kernel_files=files)
    write_bundles(site.root / "contracts", [("6.2.0", "2" * 40, contract)])
    monkeypatch.setattr(bundled, "get_bundle_directory", lambda: site.root / "contracts")
    write_kdb(site.install_rocm(), old_rows[:1])
    report = site.run_doctor()
    assert report.found == [("bug-in-miopen", "error")]
    assert report.only["command"].startswith("kdbcheck scan ")
    site.write_user_cache(old_rows[:1])
    assert site.run_doctor().found == [("bug-in-miopen", "error")] * 2
