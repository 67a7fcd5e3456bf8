import pytest

from kdbcheck.model.contract.bundled import (
    find_release,
    find_releases_by_miopen_version,
    get_bundle_directory,
    list_releases,
    load_release,
    suggest_contract_source,
)
from kdbcheck.model.contract.model import Contract
from kdbcheck.support.errors import KdbcheckError
from scripts.bundling import write_bundles

OLD, NEW = Contract(miopen_version="2.20.0"), Contract(miopen_version="3.2.0")
RELEASES = [("6.2.0", "a" * 40, NEW), ("6.10.0", "b" * 40, NEW), ("5.7.1", "c" * 40, OLD)]


@pytest.fixture
def folder(tmp_path):
    write_bundles(tmp_path, RELEASES)
    return tmp_path


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_write_bundles_equal_contracts_are_stored_once(folder):
    bundled_releases = list_releases(folder)
    assert [release.rocm for release in bundled_releases] == ["5.7.1", "6.2.0", "6.10.0"]
    assert [load_release(release, folder) for release in bundled_releases] == [OLD, NEW, NEW]
    assert len(list(folder.glob("*.zst"))) == 2


def test_write_bundles_again_is_reproducible_and_removes_unused_files(folder):
    before = read_directory(folder)
    write_bundles(folder, [("5.0.0", "d" * 40, Contract())])
    write_bundles(folder, reversed(RELEASES))
    assert read_directory(folder) == before


@pytest.mark.parametrize("version", ["6.2", "6.2.0", "rocm-6.2.0", "ROCm 6.2", "6.2.0-66\n"])
def test_find_release_accepts_version_variants(folder, version):
    assert find_release(version, folder).rocm == "6.2.0"


@pytest.mark.parametrize("version", ["6.2.1", "5.7", "7.0.0"])
def test_find_release_adjacent_version_returns_none(folder, version):
    assert find_release(version, folder) is None
    assert f"--rev rocm-{version}" in suggest_contract_source(version)


@pytest.mark.parametrize("version", ["therock-7.13", "7.13", "7.13.0-1"])
def test_contract_hint_for_therock_names_its_tag(version):
    step = suggest_contract_source(version)
    assert "ROCm/rocm-libraries, and give `--source CLONE --rev therock-7.13`" in step


@pytest.mark.parametrize("version", ["6.10.0a20260401", "6.10.0rc2", "6.10.0.dev0+abc"])
def test_find_release_prerelease_returns_none(folder, version):
    assert find_release(version, folder) is None
    assert "--rev ITS_COMMIT" in suggest_contract_source(version)


@pytest.mark.parametrize("version", ["", "6", "latest", "../6.2.0"])
def test_find_release_invalid_version_raises(folder, version):
    with pytest.raises(KdbcheckError, match="not a ROCm version"):
        find_release(version, folder)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("3.2.0", ["6.2.0", "6.10.0"]),
        ("3.2.0.bbbbbbbbb-dirty", ["6.10.0"]),
        ("3.2.0.1234567", []),
        ("2.20.0.1234567", ["5.7.1"]),
        ("3.2.1", []),
        ("cache", []),
    ],
)
def test_miopen_version_maps_to_matching_releases(folder, version, expected):
    assert [
        release.rocm for release in find_releases_by_miopen_version(version, folder)
    ] == expected


def test_corrupt_index_raises(folder):
    (folder / "index.json").write_text('{"releases": [{}]}')
    with pytest.raises(KdbcheckError, match="is damaged"):
        list_releases(folder)


def test_shipped_bundles_load_and_stay_under_size_limit():
    shipped = list_releases()
    assert shipped[0].rocm == "5.0.0"
    assert {"6.3.2", "6.4.3", "7.2.4", "7.9.0", "7.13.0"} <= {release.rocm for release in shipped}
    assert set(read_directory(get_bundle_directory())) == {
        "index.json",
        *(entry.file for entry in shipped),
    }
    assert sum(map(len, read_directory(get_bundle_directory()).values())) < 9_000_000
    for release in {entry.file: entry for entry in shipped}.values():
        contract = load_release(release)
        assert contract.miopen_version == release.miopen
        assert contract.coverage.resolved >= 0.85 * contract.coverage.sites > 0
        assert contract.kernel_files
        assert contract.key_rules.mcpu_suffix
