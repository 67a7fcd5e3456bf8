"""In a full scan, each target rule fires on its own cases and no other rule does."""

import pytest

from fixtures.recipes import OBJECTS as RECIPES
from kdbcheck.check.host.model import Host
from kdbcheck.check.rules.registry import find_rule
from kdbcheck.check.scan.scanner import ScanOptions, scan_file
from kdbcheck.model.results.finding import Verdict
from tests.helpers import KdbRow, read_code_object, write_kdb
from tests.helpers.contracts import make_matching_contract

TARGET_RULES = {
    "bundle-lacks-target",
    "code-object-version",
    "feature-conflict",
    "feature-may-conflict",
    "implausible-metadata",
    "kernel-exceeds-device",
    "unknown-target",
    "wrong-isa",
}
MACHINE_BYTE, ABI_VERSION_BYTE = 48, 8


@pytest.fixture
def scan(tmp_path):
    def scan_row(code, mcpu, file="any.kdb", rocm=None):
        code = read_code_object(code) if isinstance(code, str) else code
        row = KdbRow("kernel.cpp.o", f"-DX=1 -mcpu={mcpu}" if mcpu else "-DX=1", code)
        host = Host(make_matching_contract([row]), rocm=rocm)
        return scan_file(write_kdb(tmp_path / file, [row]), host, ScanOptions(jobs=1))

    return scan_row


def list_rule_ids(result):
    assert result.error is None
    return [finding.rule for finding in result.findings]


def replace_byte(name, offset, value):
    code = bytearray(read_code_object(name))
    code[offset] = value
    return bytes(code)


@pytest.mark.parametrize(
    ("code", "mcpu", "file", "expected"),
    [
        ("scale-v5", "gfx942", "gfx942.kdb", None),
        ("scale-gfx90a", "gfx942", "gfx942.kdb", "wrong-isa"),
        ("scale-gfx90a", "gfx942", "any.kdb", "wrong-isa"),
        ("scale-gfx90a", None, "gfx942130.kdb", "wrong-isa"),
        ("scale-gfx90a", None, "gfx90a68.kdb", None),
        ("scale-gfx90a", None, "any.kdb", None),
        ("scale-wave32", "gfx1031", "any.kdb", "wrong-isa"),
        ("scale-wave32", "gfx942", "any.kdb", "wrong-isa"),  # and not its wave size as well
        ("scale-v5", "gfx1999", "any.kdb", "wrong-isa"),
        ("scale-gfx9-generic", "gfx906", "gfx906.kdb", None),
        ("scale-gfx9-generic", "gfx90a", "gfx90a.kdb", "wrong-isa"),
        ("scale-gfx9-generic", "gfx942", "gfx942.kdb", "wrong-isa"),
        ("scale-gfx11-generic", "gfx1151", "gfx1151.kdb", None),
        ("scale-gfx11-generic", "gfx11-generic", "any.kdb", None),
        ("scale-gfx11-generic", "gfx1200", "gfx1200.kdb", "wrong-isa"),
        ("scale-gfx11-generic", "gfx1199", "any.kdb", "unknown-target"),
        ("scale-xnack-on", "gfx942", "gfx942.kdb", "feature-conflict"),
        ("scale-xnack-on", "gfx942", "gfx942_xnack.kdb", None),
        ("scale-xnack-on", "gfx942", "any.kdb", None),
        ("scale-xnack-on", "gfx942:xnack-", "any.kdb", "feature-conflict"),
        ("scale-xnack-off", "gfx942", "gfx942.kdb", None),
        ("scale-xnack-off", "gfx942", "gfx942_xnack130.ukdb", "feature-conflict"),
        ("scale-v5", "gfx942:sramecc+:xnack+", "gfx942_xnack.kdb", None),
        ("scale-sramecc-on", "gfx942", "gfx942.kdb", None),
        ("scale-sramecc-on", "gfx942:sramecc-", "gfx942.kdb", "feature-conflict"),
        ("scale-sramecc-off", "gfx942:sramecc+:xnack-", "gfx942.kdb", "feature-conflict"),
        ("scale-sramecc-off", "gfx942:sramecc-", "gfx942.kdb", None),
        ("scale-sramecc-off", "gfx942", "gfx942.kdb", "feature-may-conflict"),
        ("scale-sramecc-off", "gfx942", "gfx942130.ukdb", None),
        ("scale-v3", "gfx906", "gfx906_60.kdb", "feature-may-conflict"),
        ("scale-v3-xnack-off", "gfx906", "gfx906_60.kdb", None),
        ("bundle", "gfx942", "gfx942.kdb", None),
        ("bundle-compressed", "gfx90a", "gfx90a.kdb", None),
        ("bundle", "gfx90a", "gfx90a_xnack.kdb", "bundle-lacks-target"),
        ("bundle-xnack-pair", "gfx942", "gfx942.kdb", None),
        ("bundle-xnack-pair", "gfx942", "gfx942_xnack.kdb", None),
        ("bundle-without-gfx942", "gfx942", "gfx942.kdb", "bundle-lacks-target"),
        ("bundle-without-gfx942", "gfx1030", "gfx1030.kdb", None),
        ("scale-wave32", "gfx1030", "gfx1030.kdb", None),
        ("scale-wave64", "gfx1030", "gfx1030.kdb", None),
        ("greedy-nothing", "gfx942", "gfx942.kdb", None),
    ],
)
def test_target_mismatch_yields_exactly_one_finding(scan, code, mcpu, file, expected):
    result = scan(code, mcpu, file)
    assert list_rule_ids(result) == ([expected] if expected else [])
    verdict = find_rule(expected).verdict if expected else None
    assert result.rows[0].verdict is (verdict or Verdict.COMPATIBLE)


@pytest.mark.parametrize(
    ("code", "mcpu", "rocm", "loads"),
    [
        ("scale-v4", "gfx942", "5.0.0", True),
        ("scale-v5", "gfx942", "5.1.3", False),
        ("scale-v5", "gfx942", "5.2.0", True),
        ("scale-v6", "gfx942", "6.1.2", False),
        ("scale-v6", "gfx942", "6.2.0", True),
        ("scale-v6", "gfx942", None, True),
        ("scale-v2", "gfx906", "6.2.0", True),
        ("scale-gfx11-generic", "gfx1100", "6.1.0", False),
        ("scale-gfx11-generic", "gfx1100", "6.2.4", False),
        ("scale-gfx11-generic", "gfx1100", "7.0.0", True),
    ],
)
def test_code_object_version_unsupported_by_runtime_is_reported(scan, code, mcpu, rocm, loads):
    assert list_rule_ids(scan(code, mcpu, rocm=rocm)) == ([] if loads else ["code-object-version"])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("greedy-wave32", ("wavefront size", "32 lanes", "64 lanes")),
        ("greedy-lds", ("LDS", "65,540", "65,536")),
        ("greedy-scratch", ("scratch", "131,060", "131,056")),
        ("greedy-workgroup", ("work-group", "2,048", "1,024")),
    ],
)
@pytest.mark.parametrize("mcpu", ["gfx942", None])
def test_kernel_exceeding_device_reports_kernel_and_limit(scan, code, mcpu, words):
    (finding,) = scan(code, mcpu).findings
    assert (finding.rule, finding.kernel) == ("kernel-exceeds-device", "greedy")
    assert all(fragment in finding.message for fragment in words)


def test_implausible_metadata_unused_by_launches_only_warns(scan):
    result = scan("greedy-claims", "gfx942")
    assert list_rule_ids(result) == ["implausible-metadata"] * 2
    assert result.rows[0].verdict is Verdict.COMPATIBLE


def test_device_limits_depend_on_processor(scan):
    gfx950 = 0x4F
    assert list_rule_ids(scan(replace_byte("greedy-lds", MACHINE_BYTE, gfx950), "gfx950")) == []


def test_unknown_machine_or_abi_version_is_undecided(scan):
    for code in (
        replace_byte("scale-v5", MACHINE_BYTE, 0xF0),
        replace_byte("scale-v6", ABI_VERSION_BYTE, 5),
    ):
        result = scan(code, "gfx942")
        assert list_rule_ids(result) == ["unknown-target"]
        assert result.rows[0].verdict is Verdict.UNDECIDED


def test_bundle_entry_with_other_processor_id_is_not_loaded(scan):
    swapped = read_code_object("bundle").replace(b"amdhsa--gfx942", b"amdhsa--gfx908", 1)
    (finding,) = scan(swapped, "gfx942").findings
    assert finding.rule == "bundle-lacks-target"
    assert "gfx942 under the id" in finding.message


@pytest.mark.parametrize("name", [name for name in RECIPES if not name.startswith("greedy")])
def test_fixture_object_on_its_own_target_has_no_findings(scan, name):
    for target in RECIPES[name].targets:
        assert list_rule_ids(scan(name, target)) == []


def test_real_kdb_has_no_target_findings(real_kdb):
    result = scan_file(real_kdb, Host(None, rocm="6.2.0"))
    assert len(result.rows) == 323
    assert TARGET_RULES.isdisjoint(list_rule_ids(result))
