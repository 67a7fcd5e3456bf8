"""An integer for a float, or the reverse, in the lint and in a scan."""

import pytest

from kdbcheck.check.scan.lint import lint_contract
from tests.check.matching.builders import (
    classify_row,
    make_contract,
    make_kernel_file,
    make_launch,
    make_options,
    make_row,
    read_opencl,
)

STALE = "stale invoker-disagrees-with-kernel"
BY_OPTION = """
#if WHOLE
typedef int T;
#else
typedef float T;
#endif
__kernel void k(T n) {}
"""


@pytest.mark.parametrize(
    ("passes", "takes", "is_wrong"),
    [
        ("p f4:n", "p i4:n", True),
        ("p i8:n", "p f8:n", True),
        ("p f4", "p i4", True),
        ("p f4:n i4:more", "p i4:n", True),
        ("p f2:n", "p i2:n", False),
        ("p i4", "p f4:n", False),
    ],
)
def test_integer_float_mismatch_is_stale_unless_exempt(passes, takes, is_wrong):
    host = make_contract(make_launch(passes), kernels=make_kernel_file(k=takes))
    cached = make_row(k=takes.replace("i", "v").replace("f", "v"))
    assert classify_row(host, cached) == (STALE if is_wrong else "compatible")
    assert [finding.rule for finding in lint_contract(host)] == STALE.split()[1:] * is_wrong


def test_number_type_finding_names_both_types():
    (finding,) = lint_contract(
        make_contract(make_launch("f4:scale"), kernels=make_kernel_file(k="i4:n"))
    )
    assert "passes `scale` (4-byte float) for `n` (4-byte integer)" in finding.message


def test_dispatch_with_type_absent_from_kernel_is_compatible():
    integer_launch = make_launch("i4:n", data_types=("miopenInt32",))
    host = make_contract(
        integer_launch,
        make_launch("f4:n", data_types=("miopenFloat",)),
        kernels=make_kernel_file(k="f4:n"),
    )
    assert (classify_row(host, make_row(k="v4")), lint_contract(host)) == ("compatible", ())


def test_launch_must_match_row_variant_unless_another_launch_does():
    alone = make_contract(
        make_launch("f4:n", options=make_options(WHOLE=None)), kernels=read_opencl(BY_OPTION)
    )
    both = make_contract(
        make_launch("f4:n"), make_launch("i4:n", line=2), kernels=read_opencl(BY_OPTION)
    )
    assert classify_row(alone, make_row("-DWHOLE=0", k="v4")) == "compatible"
    assert classify_row(alone, make_row("-DWHOLE=1", k="v4")) == STALE
    assert classify_row(both, make_row("-DWHOLE=1", k="v4")) == "compatible"
