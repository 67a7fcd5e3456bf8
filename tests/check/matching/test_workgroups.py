"""A launch's work-group size against the limits of the binary and of its source."""

import pytest

from kdbcheck.check.scan.lint import lint_contract
from kdbcheck.kdb.codeobject.model import Binary, CodeObject, Kernel, Resources
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.model.contract.launch import Define, Options
from kdbcheck.model.results.finding import Remedy
from tests.check.matching.builders import (
    GFX942,
    classify_row,
    make_contract,
    make_launch,
    make_options,
    read_opencl,
    scan_rows,
)
from tests.model.signature.notation import parse_sig

TOO_LARGE = "stale workgroup-too-large"
SIGNATURE = parse_sig("p")


def make_row_with_limit(limit, options="", id=1):
    kernel = Kernel("k", SIGNATURE, Resources(max_workgroup_size=limit))
    binary = Binary((CodeObject(5, GFX942, (kernel,)),))
    return DecodedRow(id, "k.cl.o", f"{options} -mcpu=gfx942", binary)


def make_source_with_limit(limit):
    attribute = f"__attribute__((reqd_work_group_size({limit}, 1, 1)))"
    return limit and read_opencl(f"{attribute} __kernel void k(__global int* p) {{}}")


def make_sized_launch(*sizes, doubt=None, **defines):
    return make_launch(
        "p", work_group_sizes=sizes, options=make_options(True, **defines), doubt=doubt
    )


@pytest.mark.parametrize(
    ("sizes", "source", "expected"),
    [
        ((256,), 256, "compatible"),
        ((256,), 512, "compatible"),
        ((), 256, "compatible"),
        ((512,), None, TOO_LARGE),
        ((64, 512), 256, TOO_LARGE),
        ((256,), 128, TOO_LARGE),
        ((), 512, "undecided undecided"),
    ],
)
def test_workgroup_size_is_checked_against_row_and_source_limits(sizes, source, expected):
    assert (
        classify_row(
            make_contract(make_sized_launch(*sizes), kernels=make_source_with_limit(source)),
            make_row_with_limit(256),
        )
        == expected
    )


@pytest.mark.parametrize(("source", "remedy"), [(512, Remedy.REGENERATE), (256, Remedy.FIX_SOURCE)])
def test_workgroup_remedy_depends_on_source_limit(source, remedy):
    (finding,) = scan_rows(
        make_contract(make_sized_launch(512), kernels=make_source_with_limit(source)),
        make_row_with_limit(256),
    ).findings
    assert finding.remedy is remedy
    assert "512" in finding.message and "256" in finding.message


def test_rows_differing_only_in_limit_are_checked_separately():
    result = scan_rows(
        make_contract(make_sized_launch(512)),
        make_row_with_limit(512),
        make_row_with_limit(256, id=2),
    )
    assert [finding.row for finding in result.findings] == [2]


@pytest.mark.parametrize(
    "sites",
    [
        (make_sized_launch(64, SIZE=64), make_sized_launch(512, SIZE=512)),
        (make_sized_launch(64, 512, SIZE=None),),
    ],
)
def test_workgroup_sizes_tied_to_options_are_compatible(sites):
    host_contract = make_contract(*sites, kernels=make_source_with_limit("SIZE"))
    assert classify_row(host_contract, make_row_with_limit(64, "-DSIZE=64")) == "compatible"
    assert classify_row(host_contract, make_row_with_limit(64, "-DSIZE=512")) != "compatible"
    assert lint_contract(host_contract) == ()


def test_workgroup_over_fixed_limit_with_computed_define_is_stale():
    host_contract = make_contract(
        make_sized_launch(64, 512, N=None), kernels=make_source_with_limit(256)
    )
    assert classify_row(host_contract, make_row_with_limit(256, "-DN=3")) == TOO_LARGE


def test_workgroup_of_unreachable_option_combination_is_ignored():
    either = Options(tuple(Define(name, True, ("8", "16")) for name in "XY"), complete=True)
    oblong = make_launch("p", work_group_sizes=(128,), options=either)
    host_contract = make_contract(
        make_sized_launch(64, X=8, Y=8), oblong, kernels=make_source_with_limit("X * Y")
    )
    assert classify_row(host_contract, make_row_with_limit(64, "-DX=8 -DY=8")) == "compatible"
    assert classify_row(host_contract, make_row_with_limit(64, "-DX=8 -DY=16")) == TOO_LARGE


def test_workgroup_of_uncertain_launch_is_undecided():
    assert (
        classify_row(
            make_contract(make_sized_launch(512, doubt="unknown")), make_row_with_limit(256)
        )
        == "undecided undecided"
    )


def test_lint_workgroup_over_limit_under_own_options_is_reported():
    (finding,) = lint_contract(
        make_contract(make_sized_launch(512, SIZE=64), kernels=make_source_with_limit("SIZE"))
    )
    assert finding.rule == "workgroup-too-large"
