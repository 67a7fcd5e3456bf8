"""A row is compared with the launches that its options belong to."""

import pytest

from kdbcheck.model.contract.launch import Define, Options
from kdbcheck.model.contract.options import can_produce_defines
from tests.check.matching.builders import (
    classify_row,
    make_contract,
    make_kernel_file,
    make_launch,
    make_options,
    make_row,
    read_opencl,
    scan_rows,
)

STALE = "stale argument-mismatch"
SOURCE_BUG = "stale invoker-disagrees-with-kernel"
VARYING = """
__kernel void k(__global float* x,
#if BIAS == 1
                __global float* bias,
#endif
                float scale) {}
"""
TYPED = [
    make_launch("p f4", data_types=("miopenFloat",)),
    make_launch("p f2", data_types=("miopenHalf", "miopenBFloat16")),
]


@pytest.mark.parametrize(
    ("options", "defines", "fits"),
    [
        (Options(), {"A": "1"}, True),
        (make_options(A=1), {"A": "1", "B": "2"}, True),
        (make_options(A=1), {"A": "2"}, False),
        (make_options(A=1), {}, False),
        (make_options(A=None), {"A": "77"}, True),
        (make_options(complete=True, A=1), {"A": "1", "B": "2"}, False),
        (Options((Define("A", False, ("1",)),), complete=True), {}, True),
    ],
)
def test_options_match_row_only_if_defines_are_allowed(options, defines, fits):
    assert can_produce_defines(options, defines) is fits


def test_row_defines_select_launch():
    host_contract = make_contract(
        make_launch("p p f4", line=1, options=make_options(BIAS=1)),
        make_launch("p f4", line=2, options=make_options(BIAS=0)),
    )
    rows = [
        make_row("-DBIAS=1", k="p p v4"),
        make_row("-DBIAS=0", k="p v4"),
        make_row("-DBIAS=0", k="p p v4"),
        make_row("-DBIAS=2", k="p v4"),
    ]
    verdicts = [result.verdict.value for result in scan_rows(host_contract, *rows).rows]
    assert verdicts == ["compatible", "compatible", "stale", "stale"]


@pytest.mark.parametrize(
    ("options", "kernel", "expected"),
    [
        ("-DMIOPEN_USE_FP16=1 -DMIOPEN_USE_FP32=0", "p v2", "compatible"),
        ("-DMIOPEN_USE_FP16=0 -DMIOPEN_USE_FP32=1", "p v4", "compatible"),
        ("-DMIOPEN_USE_BFP16=1", "p v2", "compatible"),
        ("-DMIOPEN_USE_FP16=1 -DMIOPEN_USE_FP32=0", "p v4", STALE),
        ("-DMIOPEN_USE_FPMIX=1", "p v4", "compatible"),
        ("", "p v2", "compatible"),
        ("", "p v8", STALE),
    ],
)
def test_row_data_type_selects_layout(options, kernel, expected):
    assert classify_row(make_contract(*TYPED), make_row(options, k=kernel)) == expected


def test_data_type_absent_from_options_is_inferred_from_source():
    assert (
        classify_row(make_contract(*TYPED, kernels=make_kernel_file(k="p f4")), make_row(k="p v2"))
        == STALE
    )


def test_equal_binaries_with_different_options_are_checked_separately():
    half = make_row("-DMIOPEN_USE_FP16=1 -DMIOPEN_USE_FP32=0", k="p v2")
    single = half._replace(id=2, options="-DMIOPEN_USE_FP16=0 -DMIOPEN_USE_FP32=1 -mcpu=gfx942")
    assert [finding.row for finding in scan_rows(make_contract(*TYPED), half, single).findings] == [
        2
    ]


@pytest.mark.parametrize(
    ("options", "kernel", "expected"),
    [
        ("-DBIAS=1", "p p v4", "compatible"),
        ("-DBIAS=0", "p v4", "compatible"),
        ("-DBIAS=1", "p v4", STALE),
    ],
)
def test_launch_of_another_variant_is_ignored(options, kernel, expected):
    sites = make_launch("p p f4", line=1), make_launch("p f4", line=2)
    assert (
        classify_row(
            make_contract(*sites, kernels=read_opencl(VARYING)), make_row(options, k=kernel)
        )
        == expected
    )


def test_only_launch_of_another_variant_is_source_bug():
    host_contract = make_contract(make_launch("p p f4"), kernels=read_opencl(VARYING))
    assert classify_row(host_contract, make_row("-DBIAS=0", k="p v4")) == SOURCE_BUG


def test_launch_matching_no_variant_is_source_bug():
    host_contract = make_contract(
        make_launch("p f4", line=1), make_launch("f4 p", line=2), kernels=read_opencl(VARYING)
    )
    assert classify_row(host_contract, make_row("-DBIAS=0", k="p v4")) == SOURCE_BUG


def test_row_with_options_dropped_by_host_is_not_source_bug():
    valid = make_contract(
        make_launch("p p f4", options=make_options(BIAS=1)), kernels=read_opencl(VARYING)
    )
    assert classify_row(valid, make_row("-DBIAS=0", k="p v4")) == STALE
    broken = make_contract(
        make_launch("f4 p", options=make_options(BIAS=1)), kernels=read_opencl(VARYING)
    )
    assert classify_row(broken, make_row("-DBIAS=0", k="p v4")) == SOURCE_BUG


def test_kernel_not_launched_under_row_options_is_ignored():
    host_contract = make_contract(
        make_launch("p", "j", line=1, options=make_options(USE_J=1)),
        make_launch("p f4", "k", line=2, options=make_options(USE_K=1)),
        kernels=make_kernel_file(j="p", k="p f2"),
    )
    assert classify_row(host_contract, make_row("-DUSE_J=1", j="p", k="p v2")) == "compatible"
    assert classify_row(host_contract, make_row("-DUSE_K=1", j="p", k="p v2")) == SOURCE_BUG
