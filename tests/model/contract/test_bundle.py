"""A bundle is decoded lazily, and yields the same results as the full contract."""

from dataclasses import replace

import pytest

from kdbcheck.check.host.model import Host
from kdbcheck.check.scan.scanner import scan_file
from kdbcheck.model.contract.json import bundle
from kdbcheck.model.contract.json.document import dump_contract
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.source.extract import extract_contract
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE


@pytest.fixture(scope="module")
def whole():
    return extract_contract(open_tree(SOURCE), Cache())


@pytest.fixture
def path(whole, tmp_path):
    (tmp_path / "c.zst").write_bytes(bundle.compress_bundle(bundle.encode_bundle(whole)))
    return tmp_path / "c.zst"


def test_bundle_round_trip_preserves_contract(whole, path):
    loaded = bundle.load_bundle(path)
    assert loaded == whole
    assert loaded != replace(whole, launches=whole.launches[1:])
    assert loaded.launches[1:3] == whole.launches[1:3]
    assert dump_contract(loaded) == dump_contract(whole)


@pytest.mark.parametrize("kdb", [BEFORE_KDB, AFTER_KDB])
def test_bundle_scan_equals_contract_scan(whole, path, kdb):
    assert scan_file(kdb, Host(bundle.load_bundle(path))) == scan_file(kdb, Host(whole))


def test_bundle_lookup_decodes_only_requested_file(whole, path, monkeypatch):
    decoded, decode = [], bundle._decode_launch
    monkeypatch.setattr(
        bundle, "_decode_launch", lambda *parts: decoded.append(parts) or decode(*parts)
    )
    name = whole.launches[0].kernel_file
    launches = LaunchIndex(bundle.load_bundle(path)).find_file_launches(name).launches
    assert launches == LaunchIndex(whole).find_file_launches(name).launches
    assert 0 < len(decoded) == len(launches) < len(whole.launches)


@pytest.mark.parametrize(("kept", "ending"), [(-40, b""), (-4, b""), (-4, bytes(4))])
def test_corrupt_bundle_is_rejected_on_load(path, kept, ending):
    path.write_bytes(path.read_bytes()[:kept] + ending)
    with pytest.raises(KdbcheckError, match="is damaged"):
        bundle.load_bundle(path)
