"""A launch whose kernel file is unknown, in `scan` and in `diff`."""

import json
import re
from dataclasses import replace

import pytest

from kdbcheck import derive_contract, diff_versions, exit_status, scan_kdbs
from kdbcheck.model.contract.json.document import dump_contract
from kdbcheck.model.contract.launch import UnresolvedSite
from kdbcheck.model.location import Location
from tests.helpers import AFTER_KDB, FIXTURES, SOURCE, copy_source, edit_file

SITE_PATH = "src/raw_launch.cpp"
SITE_CODE = """#include <miopen/handle.hpp>
namespace miopen {
int GetBlockSize() { return 64; }
void RunFunction(hipFunction_t function, void** arguments)
{
    hipModuleLaunchKernel(function, 1, 1, 1, GetBlockSize(), 1, 1, 0, nullptr, arguments, nullptr);
}
}
"""
SCALE = "src/kernels/ScaleTensor.cl"
SCALE_ROWS = {4, 5}
EXTRA_KERNEL = "__kernel void Extra(int a) {}\n"
ADD_KERNEL = (SCALE, "#if MIOPEN_USE_FP32", f"{EXTRA_KERNEL}#if MIOPEN_USE_FP32")
UNREADABLE_KERNEL = (SCALE, "#if MIOPEN_USE_FP32", '#include "absent.h"\n#if MIOPEN_USE_FP32')


def create_source(directory, *edits):
    source = copy_source(directory)
    (source / SITE_PATH).write_text(SITE_CODE)
    for path, old, new in edits:
        edit_file(source / path, old, new)
    return source


def get_failed_rows(result):
    return {row.id: row.verdict for row in result.files[0].rows if row.verdict != "compatible"}


def write_contract(path, site, removed_file=None):
    """Write the fixture's contract with `site`, and without the launches of `removed_file`."""
    contract = derive_contract(source=SOURCE).contract
    launches = [launch for launch in contract.launches if launch.kernel_file != removed_file]
    coverage = replace(contract.coverage, unresolved=(site,))
    path.write_text(dump_contract(replace(contract, launches=launches, coverage=coverage)))
    return path


def test_scan_rows_match_source_passes_with_one_warning(tmp_path):
    result = scan_kdbs(AFTER_KDB, source=create_source(tmp_path))

    assert get_failed_rows(result) == {}
    findings = [(finding.rule, finding.source) for finding in result.all_findings()]
    assert findings == [("unresolved-launch", Location(SITE_PATH, 6))]
    assert (exit_status(result), exit_status(result, strict=True)) == (0, 1)


def test_scan_two_sites_with_one_cause_gives_two_annotations(kdbcheck, tmp_path):
    source = create_source(tmp_path)
    (source / "src/other.cpp").write_text(SITE_CODE.replace("RunFunction", "RunOther"))
    output = kdbcheck("scan", AFTER_KDB, "--source", source, "--format", "github").stdout
    assert sorted(re.findall(r"(?m)^::warning file=(.*?),", output)) == ["src/other.cpp", SITE_PATH]


def test_scan_released_contract_passes():
    contract = FIXTURES / "released/5e76d78/inputs/contract-unknown-file.json"
    assert exit_status(scan_kdbs(AFTER_KDB, contract=contract)) == 0


@pytest.mark.parametrize("change", [ADD_KERNEL, UNREADABLE_KERNEL], ids=["added", "unreadable"])
def test_scan_source_may_define_more_kernels_is_undecided_for_that_file(change, tmp_path):
    result = scan_kdbs(AFTER_KDB, source=create_source(tmp_path, change))
    assert get_failed_rows(result) == dict.fromkeys(SCALE_ROWS, "undecided")


def test_scan_contract_without_kernel_sources_is_undecided(tmp_path):
    contract = derive_contract(source=create_source(tmp_path / "source")).contract
    (tmp_path / "c.json").write_text(dump_contract(replace(contract, kernel_files=None)))
    result = scan_kdbs(AFTER_KDB, contract=tmp_path / "c.json")
    assert get_failed_rows(result) == dict.fromkeys(range(1, 8), "undecided")


def test_scan_file_without_resolved_launch_is_decided_by_source(tmp_path):
    site = UnresolvedSite(Location(SITE_PATH, 1), "a reason")
    contract = write_contract(tmp_path / "c.json", site, removed_file="direct_conv.cpp")

    assert get_failed_rows(scan_kdbs(AFTER_KDB, contract=contract)) == {}
    stale = scan_kdbs(FIXTURES / "kdb/before/gfx942.kdb", contract=contract)
    assert get_failed_rows(stale) == {1: "stale", 2: "stale"}
    assert {finding.rule for finding in stale.all_findings() if finding.row} == {
        "kernel-signature-changed"
    }


@pytest.mark.parametrize(
    ("pattern", "undecided_rows"),
    [("*", set()), ("*.cl", set()), ("*.s", set()), ("*ScaleTensor.cl", SCALE_ROWS)],
)
def test_scan_file_pattern_is_known_only_with_a_stem(pattern, undecided_rows, tmp_path):
    site = UnresolvedSite(Location(SITE_PATH, 1), "a reason", pattern)
    result = scan_kdbs(AFTER_KDB, contract=write_contract(tmp_path / "c.json", site))
    assert get_failed_rows(result).keys() == undecided_rows


DIFF_CASES = {
    "dependency changed": ((SITE_PATH, "return 64;", "return 128;"), 0),
    "function moved and commented": ((SITE_PATH, "void Run", "\n// A comment.\nvoid  Run"), 0),
    "site removed": ((SITE_PATH, "hipModuleLaunchKernel", "Log"), 0),
    "kernel code changed": ((SCALE, "*=", "+="), 0),
    "own function changed": ((SITE_PATH, "nullptr, arguments", "nullptr, arguments + 1"), 3),
    "site added": ((SITE_PATH, "return 64;", "return hipModuleLaunchKernel(nullptr);"), 3),
    "kernel added": (ADD_KERNEL, 3),
    "kernel source unreadable": (UNREADABLE_KERNEL, 3),
}


@pytest.mark.parametrize(("change", "expected_status"), DIFF_CASES.values(), ids=DIFF_CASES)
def test_diff_site_in_both_versions_follows_decision_table(change, expected_status, tmp_path):
    old, new = create_source(tmp_path / "old"), create_source(tmp_path / "new", change)
    assert exit_status(diff_versions(old, new)) == expected_status


def test_diff_unlaunched_signature_changed_is_undecided_only_with_site(tmp_path):
    retyped = (SCALE, "Extra(int a)", "Extra(long a)")
    old = create_source(tmp_path / "old", ADD_KERNEL)
    new = create_source(tmp_path / "new", ADD_KERNEL, retyped)

    findings = diff_versions(old, new).findings
    undecided = [(f.kernel_file, f.kernel) for f in findings if f.rule == "change-undecided"]
    assert undecided == [("ScaleTensor.cl", "Extra")]
    for source in (old, new):
        (source / SITE_PATH).unlink()
    assert exit_status(diff_versions(old, new)) == 0


def test_diff_breaking_neighbour_does_not_hide_unlaunched_change(tmp_path):
    retyped = (SCALE, "Extra(int a)", "Extra(long a)"), (SCALE, "ulong count", "uint count")
    old = create_source(tmp_path / "old", ADD_KERNEL)
    new = create_source(tmp_path / "new", ADD_KERNEL, *retyped)
    findings = {(finding.rule, finding.kernel) for finding in diff_versions(old, new).findings}
    assert findings == {("arguments-changed", "ScaleTensor"), ("change-undecided", "Extra")}


def test_diff_contracts_without_function_digest_compare_all_dependencies(tmp_path):
    paths = []
    for name, edits in (("old", ()), ("new", [DIFF_CASES["dependency changed"][0]])):
        contract = derive_contract(source=create_source(tmp_path / name, *edits)).contract
        document = json.loads(dump_contract(contract))
        del document["coverage"]["unresolved"][0]["function_digest"]
        paths.append(tmp_path / f"{name}.json")
        paths[-1].write_text(json.dumps(document))

    assert exit_status(diff_versions(paths[0], paths[0])) == 0
    assert exit_status(diff_versions(*paths)) == 3
