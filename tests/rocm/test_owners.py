"""With no flag, a file is checked against the library that owns it, and never against another."""

import json
import shutil

import pytest

from kdbcheck.rocm.installs import find_libraries_in_directory
from tests.helpers import AFTER_KDB, BEFORE_KDB, KdbRow, copy_source, read_rows, write_kdb
from tests.helpers.library import build_library
from tests.helpers.permissions import restrict_permissions

VERSION = "3.6.0.0123abcd-dirty"
SITE = "home/venv/lib/python3.12/site-packages"
DPKG = "Package: libmiopen1\nStatus: install ok installed\nVersion: 7.0.3+dfsg-1\n"
NIX = f"nix/store/{'a' * 32}-miopen-7.0.1"
# A library's path, its system database directory, and the other files of the install.
LAYOUTS = {
    "rocm-packages": ("opt/rocm-7.0.2/lib/libMIOpen.so.1", "opt/rocm-7.0.2/share/miopen/db", {}),
    "therock-packages": (
        "opt/rocm/core-7.13/lib/libMIOpen.so.1",
        "opt/rocm/core-7.13/share/miopen/db",
        {},
    ),
    "therock-wheels": (
        f"{SITE}/_rocm_sdk_libraries_gfx94X_dcgpu/lib/libMIOpen.so.1",
        f"{SITE}/_rocm_sdk_libraries_gfx94X_dcgpu/share/miopen/db",
        {f"{SITE}/_rocm_sdk_core/.info/version": "7.13.0\n"},
    ),
    "pytorch-wheel": (
        f"{SITE}/torch/lib/libMIOpen.so",
        f"{SITE}/torch/share/miopen/db",
        {f"{SITE}/torch/version.py": "__version__ = '2.9.0+rocm7.0'"},
    ),
    "windows": (f"{SITE}/other/bin/MIOpen.dll", f"{SITE}/other/bin", {}),
    "distribution": (
        "usr/lib/x86_64-linux-gnu/libMIOpen.so.1",
        "usr/share/miopen/db",
        {"var/lib/dpkg/status": DPKG},
    ),
    "nix": (f"{NIX}/lib/libMIOpen.so.1", f"{NIX}/share/miopen/db", {}),
    "other": (
        "apps/ml/lib64/libMIOpen_private.so.1",
        "apps/ml/share/miopen/db",
        {
            "apps/ml/lib64/libMIOpen.so.1": "only forwards",
            "etc/ld.so.conf": "include /etc/ld.so.conf.d/*.conf\n",
            "etc/ld.so.conf.d/ml.conf": "# ours\n/apps/ml/lib64\ninclude ../ld.so.conf\n",
        },
    ),
}
RELEASES = dict(
    zip(LAYOUTS, ["7.0.2", "7.13", "7.13.0", "7.0", None, "7.0.3", "7.0.1", None], strict=True)
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    def build(version=VERSION, before=False):
        directory = tmp_path_factory.mktemp("library")
        source = copy_source(directory / "source", before)
        return build_library(directory, source, version=version).read_bytes()

    return build


@pytest.fixture(scope="module")
def newest(library):
    return library()


def install_library(site, packaging, content):
    library_path, db_directory, others = LAYOUTS[packaging]
    for path, text in others.items():
        site.write_file(path, text)
    site.environment["VIRTUAL_ENV"] = str(site.home / "venv")
    if packaging == "windows":
        site.environment["ROCM_PATH"] = str((site.root / db_directory).parent)
    return site.write_file(library_path, content), site.root / db_directory


def run_scan(site, path):
    result = site.invoke("scan", path, "--format", "json")
    (file,) = json.loads(result.stdout)["files"]
    counts = {key: n for key in ("compatible", "stale", "undecided") if (n := file["summary"][key])}
    return result.exit_code, counts, file


@pytest.mark.parametrize("packaging", LAYOUTS)
def test_owner_library_is_found_in_every_layout(site, newest, old_rows, packaging):
    file, db_directory = install_library(site, packaging, newest)
    cache = site.write_user_cache(old_rows, VERSION)
    report = site.run_doctor()
    (reported_install,) = report.document["installs"]
    assert (reported_install["packaging"], reported_install["library"]) == (packaging, str(file))
    assert (reported_install["rocm"], reported_install["miopen"]) == (RELEASES[packaging], VERSION)
    has_package = packaging in ("rocm-packages", "pytorch-wheel")
    assert report.found == [
        ("stale-rows", "error"),
        ("no-system-kdb", "warning" if has_package else "note"),
    ]
    assert bool(report.document["findings"][1]["command"]) == has_package

    system = write_kdb(db_directory / "gfx942.kdb", old_rows)
    for path in (system, cache.parent.parent):
        status, counts, scanned = run_scan(site, path)
        assert (status, counts) == (1, {"compatible": 5, "stale": 2})
        assert str(file) in scanned["host"]
    for directory in (file.parent, file.parents[1]):
        assert find_libraries_in_directory(directory) == (file,)


@pytest.mark.parametrize("packaging", LAYOUTS)
def test_owner_library_unreadable_leaves_rows_undecided(site, old_rows, packaging):
    kdb = write_kdb(install_library(site, packaging, "")[1] / "gfx942.kdb", old_rows)
    status, counts, file = run_scan(site, kdb)
    assert (status, counts) == (3, {"undecided": 7})
    assert "is empty" in file["findings"][0]["message"]
    assert site.invoke("prune", kdb, "-o", site.root / "new.kdb").exit_code == 3
    assert read_rows(site.root / "new.kdb") == old_rows
    assert site.invoke("regen", kdb).exit_code == 3


def test_doctor_fix_command_names_owner_library(site, newest, old_rows):
    write_kdb(install_library(site, "therock-wheels", newest)[1] / "gfx942.kdb", old_rows)
    report = site.run_doctor()
    # The mock machine has no compiler, so the rows are pruned.
    assert report.found == [("stale-rows", "error"), ("cannot-rebuild", "note")]
    stale = report.document["findings"][0]
    assert "--library" in stale["command"]
    site.run_fix_command(stale)
    assert site.run_doctor().found == []


@pytest.mark.parametrize("other", ["3.6.0.fedcba98", "3.6.0.", "3.5.1.0123abcd-dirty"])
def test_cache_of_another_build_is_not_checked_or_deleted(site, newest, old_rows, other):
    write_kdb(
        install_library(site, "therock-wheels", newest)[1] / "gfx942.kdb", read_rows(AFTER_KDB)
    )
    assert run_scan(site, site.write_user_cache(old_rows, other))[:2] == (3, {"undecided": 7})
    finding = site.run_doctor().only
    assert (finding["rule"], finding["command"]) == ("orphaned-cache", None)


def test_cache_shared_by_differing_builds_is_undecided(site, library, newest, good_rows):
    install_library(site, "therock-wheels", newest)
    install_library(site, "distribution", newest)
    cache = site.write_user_cache(good_rows, VERSION)
    assert run_scan(site, cache)[:2] == (0, {"compatible": 7})
    older = install_library(site, "distribution", library(before=True))[0]
    status, counts, file = run_scan(site, cache)
    assert (status, counts) == (3, {"undecided": 7})
    assert str(older) in file["findings"][0]["message"]


def test_bundled_release_is_used_only_if_library_version_matches(site, library, newest):
    kdb = site.install_rocm("6.2.0")
    file = site.write_file("opt/rocm-6.2.0/lib/libMIOpen.so.1", library("3.2.0.2222222"))
    assert run_scan(site, kdb)[2]["host"] == f"the library {file} (MIOpen 3.2.0) and ROCm 6.2.0"
    site.write_file(file, newest)
    assert run_scan(site, kdb)[2]["host"] == f"the library {file} (MIOpen 3.6.0)"


@pytest.mark.parametrize(
    ("variable", "name"),
    [("MIOPEN_CUSTOM_CACHE_DIR", "gfx942130.ukdb"), ("MIOPEN_SYSTEM_DB_PATH", "gfx942.kdb")],
)
def test_directory_named_by_variable_uses_owner_library(site, newest, old_rows, variable, name):
    file = site.write_file("build/libMIOpen.so.1", newest)
    site.environment |= {"LD_LIBRARY_PATH": str(file.parent), variable: str(site.home / "mine")}
    assert str(file) in run_scan(site, write_kdb(site.home / "mine" / name, old_rows))[2]["host"]


def test_foreign_root_symlinks_resolve_inside_that_root(site, newest, old_rows, tmp_path):
    root = tmp_path / "image"
    file = site.write_file(root / "data/rocm/lib/libMIOpen.so.1.0", newest)
    for directory in ("opt", "usr", "etc/alternatives"):
        (root / directory).mkdir(parents=True)
    (root / "opt/rocm").symlink_to("/etc/alternatives/rocm")
    (root / "etc/alternatives/rocm").symlink_to("/data/rocm")
    file.with_name("libMIOpen.so.1").symlink_to("/data/rocm/lib/libMIOpen.so.1.0")
    file.with_name("libMIOpen.so.1.0.60200").write_text("left by an upgrade")
    shutil.copy(file, file.with_name("libMIOpen.so"))
    assert len(find_libraries_in_directory(root)) == 1
    cache = write_kdb(root / "root/.cache/miopen" / VERSION / "gfx942130.ukdb", old_rows)
    assert run_scan(site, cache)[:2] == (1, {"compatible": 5, "stale": 2})


def test_standalone_file_matching_no_release_is_undecided(site, good_rows, old_rows):
    mixed = write_kdb(site.home / "gfx942.kdb", [old_rows[0], *good_rows[1:]])
    assert run_scan(site, mixed)[:2] == (3, {"undecided": 7})


def test_doctor_with_guessed_release_repairs_only_corrupt_rows(site, old_rows):
    site.environment["MIOPEN_CUSTOM_CACHE_DIR"] = str(site.home / "mine")
    damaged = KdbRow("damaged.cl.o", "-mcpu=gfx942", b"no code object")
    cache = write_kdb(site.home / "mine/gfx942130.ukdb", [*old_rows, damaged])
    findings = {finding["rule"]: finding for finding in site.run_doctor().document["findings"]}
    assert findings.keys() == {"unreadable-rows", "unchecked-rows"}
    site.run_fix_command(findings["unreadable-rows"])
    assert read_rows(cache) == old_rows


def test_doctor_with_library_option_checks_its_cache(site, newest, old_rows):
    site.install_rocm("6.1.0", BEFORE_KDB)
    site.write_user_cache(old_rows, "3.1.0.abc")
    cache = site.write_user_cache(old_rows, VERSION)
    file = site.write_file("elsewhere/lib/libMIOpen.so.1", newest)
    site.write_file("elsewhere/share/miopen/db/gfx942.kdb", AFTER_KDB.read_bytes())
    assert site.run_doctor().found == [("orphaned-cache", "warning")]
    finding = site.assert_found_and_fixed("user-row-hides-system-row", "error", "--library", file)
    assert finding["path"] == str(cache)
    assert site.run_doctor_text("--library", site.home).exit_code == 2


def test_doctor_with_release_or_source_option_uses_that_host(site, old_rows, tmp_path):
    site.install_rocm("7.0.0", BEFORE_KDB)
    assert site.run_doctor().status == 3
    assert site.run_doctor("--source", copy_source(tmp_path / "old", before=True)).status == 0
    site.install_rocm("6.1.0", BEFORE_KDB)
    hosts = [cache["host"] for cache in site.run_doctor("--rocm", "6.1").document["caches"]]
    assert hosts == ["ROCm 6.1.0", "ROCm 7.0.0"]


@pytest.mark.parametrize("mode", [0, 0o333, 0o666])
@pytest.mark.parametrize(
    "closed",
    ["home/.cache/miopen", "home/.cache/miopen/3.2.0.abc", "opt/rocm-6.2.0/share/miopen/db"],
)
def test_doctor_unlistable_directory_does_not_pass(site, good_rows, closed, mode):
    site.install_rocm()
    site.write_user_cache(good_rows)
    with restrict_permissions(site.root / closed, mode):
        result = site.invoke("doctor", "--format", "json")
    findings = json.loads(result.stdout)["findings"]
    assert result.exit_code in (1, 3)
    assert [f["path"] for f in findings if f["rule"] == "unlisted-folder"] == [
        str(site.root / closed)
    ]
