"""Which host a scan selects when none is specified."""

import shutil
from dataclasses import replace

import pytest

from kdbcheck.check.host.resolve import load_miopen_host, load_rocm_host
from kdbcheck.check.scan.scanner import ScanOptions, scan_file
from kdbcheck.model.contract import bundled
from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.model.results.finding import Verdict
from kdbcheck.support.cache import Cache
from scripts.bundling import write_bundles
from tests.check.matching.builders import make_unresolved
from tests.helpers import AFTER_KDB, BEFORE_KDB, copy_source, read_rows
from tests.helpers.contracts import make_matching_contract

OPTIONS = ScanOptions(jobs=1, cache=Cache())


@pytest.fixture(autouse=True)
def bundle(tmp_path, monkeypatch):
    """Bundle ROCm 6.0.0 and 6.0.1 for the old KDB, and 6.1.0 and 6.1.1 for the new one."""
    old = replace(make_matching_contract(read_rows(BEFORE_KDB)), miopen_version="3.0.0")
    new = replace(make_matching_contract(read_rows(AFTER_KDB)), miopen_version="3.1.0")
    releases = {"6.0.0": old, "6.0.1": old, "6.1.0": new}
    releases["6.1.1"] = replace(new, key_rules=KeyRules(mcpu_suffix=True))

    def write(**changed):
        chosen = releases | {name[1:].replace("_", "."): made for name, made in changed.items()}
        commits = ((rocm, rocm.replace(".", "") * 4, made) for rocm, made in chosen.items())
        write_bundles(tmp_path / "bundles", commits)

    write()
    monkeypatch.setattr(bundled, "get_bundle_directory", lambda: tmp_path / "bundles")
    return write, old, new


def scan_copy(path, kdb=BEFORE_KDB):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(kdb, path)
    return scan_file(path, None, OPTIONS)


def count_verdicts(result):
    return {verdict.value: count for verdict, count in result.summary.items()}


def test_host_of_standalone_file_is_newest_release(tmp_path):
    old = scan_copy(tmp_path / "old" / "system.kdb")
    assert (old.host, old.fits_releases) == ("ROCm 6.1.1", ("6.0.0", "6.0.1"))
    assert count_verdicts(old) == {"stale": 2, "compatible": 5}
    assert "every bundled release" in old.notes[0]
    new = scan_copy(tmp_path / "new" / "system.kdb", AFTER_KDB)
    assert (count_verdicts(new), new.fits_releases) == ({"compatible": 7}, ("6.1.0", "6.1.1"))


def test_host_with_mismatching_unused_row_is_not_compatible(bundle, tmp_path):
    write, _, new = bundle
    rules = KeyRules(build_constants=(("MIOPEN_FP8_CLIPPING", "0"),))
    write(v6_1_1=replace(new, key_rules=rules))
    result = scan_copy(tmp_path / "system.kdb")
    assert (result.host, result.summary[Verdict.STALE]) == ("ROCm 6.1.0", 2)
    assert result.fits_releases == ("6.0.0", "6.0.1")


def test_host_with_undecided_rows_is_not_listed_as_compatible(bundle, tmp_path):
    write, old, _ = bundle
    unsure = replace(old.coverage, unresolved=(make_unresolved("transpose.cpp"),))
    write(v6_0_0=replace(old, coverage=unsure))
    result = scan_copy(tmp_path / "system.kdb")
    assert result.fits_releases == ("6.0.1",)
    assert "undecided, with ROCm 6.0.0" in result.notes[1]


@pytest.mark.parametrize(
    ("unknown", "expected"),
    [
        (["transpose.cpp"], {"stale": 2, "compatible": 5}),
        (["transpose.cpp", "direct_conv.cpp", "ScaleTensor.cl"], {"undecided": 7}),
    ],
)
def test_host_with_mostly_undecided_rows_does_not_date_file(bundle, tmp_path, unknown, expected):
    write, old, _ = bundle
    unsure = replace(old.coverage, unresolved=tuple(map(make_unresolved, unknown)))
    write(v6_0_0=replace(old, coverage=unsure), v6_0_1=replace(old, coverage=unsure))
    assert count_verdicts(scan_copy(tmp_path / "system.kdb")) == expected


def test_prune_with_guessed_release_keeps_all_rows(kdbcheck, tmp_path):
    old, copy = tmp_path / "old.kdb", tmp_path / "copy.kdb"
    scan_copy(old)
    result = kdbcheck("prune", old, "--unused", "-o", copy)
    assert (result.exit_code, read_rows(copy)) == (3, read_rows(old))
    assert "Kept 2 rows that ROCm 6.1.1 cannot use" in result.stderr
    assert "--library LIBMIOPEN" in kdbcheck("scan", old).output
    assert kdbcheck("prune", old, "--rocm", "6.1.1", "-o", copy, "--force").exit_code == 0
    assert len(read_rows(copy)) == 5
    assert kdbcheck("prune", copy, "-o", tmp_path / "again.kdb").exit_code == 0


@pytest.mark.parametrize(
    ("place", "marker", "text", "host"),
    [
        ("rocm/share/miopen/db", "rocm/.info/version", "6.0.1-66\n", "ROCm 6.0.1"),
        ("rocm/miopen/share/miopen/db", "rocm/.info/version", "6.0.0-1", "ROCm 6.0.0"),
        ("rocm-6.0.0/share/miopen/db", "other", "", "ROCm 6.0.0"),
        (
            "torch/share/miopen/db",
            "torch/version.py",
            "__version__ = '2.3.0+rocm6.0'",
            "ROCm 6.0.0",
        ),
        (
            "usr/share/miopen/db",
            "usr/include/miopen/version.h",
            "#define MIOPEN_VERSION_MAJOR 3\n#define MIOPEN_VERSION_MINOR 00\n"
            "#define MIOPEN_VERSION_PATCH 0\n",
            "ROCm 6.0.1",
        ),
        (".cache/miopen/3.0.0.600600600", "other", "", "ROCm 6.0.0"),
    ],
)
def test_host_is_inferred_from_file_location(place, marker, text, host, tmp_path):
    (tmp_path / marker).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / marker).write_text(text)
    result = scan_copy(tmp_path / place / "gfx942.kdb")
    assert (result.host, result.fits_releases, count_verdicts(result)) == (
        host,
        None,
        {"compatible": 7},
    )
    assert "No host was given" in result.notes[0]


@pytest.mark.parametrize(
    ("path", "step"),
    [
        ("rocm-6.0.2/share/miopen/db/gfx942.kdb", "--rev rocm-6.0.2"),
        ("cache/3.9.0.abc/gfx942130.ukdb", "Give --library"),
        ("cache/3.1.0.0123abcd/gfx942130.ukdb", "Give --library"),
        ("somewhere/share/miopen/db/gfx942.kdb", "--library"),
    ],
)
def test_host_version_not_bundled_is_undecided(path, step, tmp_path):
    result = scan_copy(tmp_path / path)
    assert count_verdicts(result) == {"undecided": 7}
    assert step in result.findings[0].message


def test_directory_named_like_version_is_not_user_cache(tmp_path):
    assert scan_copy(tmp_path / "downloads/3.0.0/gfx942.kdb").fits_releases is not None


def test_host_of_file_inside_checkout_is_that_checkout(tmp_path):
    checkout = copy_source(tmp_path / "miopen", before=True)
    result = scan_copy(checkout / "build/share/miopen/db/gfx942.kdb")
    assert count_verdicts(result) == {"compatible": 7}
    assert str(checkout) in result.notes[0]


def test_explicit_host_overrides_file_location(tmp_path):
    path = tmp_path / "rocm-6.0.0/share/miopen/db/gfx942.kdb"
    scan_copy(path)
    assert scan_file(path, load_rocm_host("6.1"), OPTIONS).summary[Verdict.STALE] == 2


def test_miopen_version_shared_by_different_contracts_selects_none():
    ambiguous = load_miopen_host("3.1.0")
    assert ambiguous.contract is None
    assert "6.1.0, 6.1.1" in ambiguous.next_step
    installed = load_miopen_host("3.1.0", installed=["6.1.0"])
    assert (installed.rocm, installed.notes) == ("6.1.0", ())


@pytest.mark.parametrize("kdb", [BEFORE_KDB, AFTER_KDB])
def test_scan_with_shared_matcher_equals_separate_scans(tmp_path, monkeypatch, kdb):
    shared = scan_copy(tmp_path / "gfx942.kdb", kdb)
    assert len(shared.fits_releases) == 2
    monkeypatch.setattr("kdbcheck.check.scan.releases.Matcher", lambda index: None)
    assert scan_copy(tmp_path / "gfx942.kdb", kdb) == shared
