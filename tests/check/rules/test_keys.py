"""Rows that are never looked up, and rows that only some devices look up."""

import pytest

from tests.check.matching.builders import (
    classify_row,
    make_contract,
    make_kernel_file,
    make_launch,
    make_row,
    scan_rows,
)

RULES = {
    "mcpu_suffix": True,
    "mlir_mcpu_suffix": False,
    "assembly_target_id": False,
    "hashed_names": False,
    "build_constants": (("BIAS", "0"),),
}
ANY_FILE = make_launch("p", file="*")


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        ({"name": "k.cl"}, "does not end in .o"),
        ({"name": "gone.cl.o"}, "not in this source"),
        ({"name": f"{'0a' * 16}.o"}, "MD5"),
        ({"suffix": ""}, "do not end in"),
        ({"suffix": "-mcpu=gfx942"}, "do not end in"),
        ({"suffix": " -mcpu=gfx942 "}, "do not end in"),
        ({"suffix": " -mcpu=gfx942:xnack-"}, "has features"),
        ({"suffix": " -mcpu=gfx90a"}, "its key is for gfx90a"),
        ({"name": "k.mlir.o"}, "MLIR"),
        ({"options": "-DBIAS=1"}, "BIAS=1, and a default build sets it to 0"),
        ({"options": "-DOTHER_BIAS=0 -DBIAS=1"}, "BIAS=1"),
        ({"options": "-DBIAS"}, "BIAS=1"),
    ],
)
def test_unreachable_key_is_unused_regardless_of_arguments(key, reason):
    result = scan_rows(
        make_contract(ANY_FILE, kernels=make_kernel_file(k="p"), **RULES), make_row(k="v4 p", **key)
    )
    (finding,) = (finding for finding in result.findings if finding.row)
    assert (result.rows[0].verdict.value, finding.rule) == ("unused", "unused-row")
    assert reason in finding.message


@pytest.mark.parametrize(
    "key",
    [
        {"name": "k.cl.obj"},
        {"name": "k.mlir.o", "suffix": ""},
        {"options": "-DBIAS=0"},
        {"options": "-DOTHER_BIAS=1 -DBIAS_TOO=1"},
    ],
)
def test_key_resembling_unreachable_key_is_compatible(key):
    host_contract = make_contract(ANY_FILE, kernels=make_kernel_file(k="p"), **RULES)
    assert classify_row(host_contract, make_row(k="p", **key)) == "compatible"


@pytest.mark.parametrize(
    "key",
    [{"name": "gone.cl.o"}, {"suffix": ""}, {"suffix": " -mcpu=gfx942:xnack-"}],
)
def test_mismatch_without_key_rules_is_stale(key):
    assert (
        classify_row(make_contract(ANY_FILE), make_row(k="v4 p", **key))
        == "stale argument-mismatch"
    )


def test_removed_file_still_launched_is_checked():
    host_contract = make_contract(make_launch("p", file="gone.cl"), kernels=make_kernel_file())
    assert (
        classify_row(host_contract, make_row(name="gone.cl.o", k="v4 p"))
        == "stale argument-mismatch"
    )


@pytest.mark.parametrize(("dead", "rules"), [(2, set()), (3, {"mostly-unused"})])
def test_mostly_unused_fires_above_half_of_rows(dead, rules):
    rows = [make_row(f"-DBIAS={int(index < dead)}", k="p") for index in range(4)]
    findings = scan_rows(make_contract(ANY_FILE, **RULES), *rows).findings
    assert {finding.rule for finding in findings if finding.row is None} == rules


def test_device_dependent_keys_keep_verdicts():
    host_contract = make_contract(ANY_FILE, **{**RULES, "assembly_target_id": True})
    result = scan_rows(
        host_contract,
        make_row(name="a.s.o", k="p"),
        make_row(name="b.s.o", k="v4 p"),
        make_row(name="a.s.o", suffix=" -mcpu=gfx942:xnack-", k="p"),
        make_row(k="p"),
    )
    assert [r.verdict.value for r in result.rows] == ["compatible", "stale", *["compatible"] * 2]
    bare, full = (f.message for f in result.findings if f.rule == "device-dependent-key")
    assert "gfx942:sramecc+:xnack-" in bare
    assert "2 assembly rows" in bare
    assert "other features than xnack-" in full


def test_processor_without_features_has_no_device_dependent_key():
    host_contract = make_contract(ANY_FILE, assembly_target_id=True)
    findings = scan_rows(
        host_contract, make_row(name="a.s.o", suffix=" -mcpu=gfx1100", k="p"), path="x"
    ).findings
    assert "device-dependent-key" not in {finding.rule for finding in findings}
