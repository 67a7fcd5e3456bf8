"""When a name that is absent from a row is a missing kernel."""

from kdbcheck.model.results.finding import Remedy
from tests.check.matching.builders import (
    classify_row,
    make_contract,
    make_kernel_file,
    make_launch,
    make_options,
    make_row,
    make_unresolved,
    read_opencl,
    scan_rows,
)

MISSING = "stale missing-kernel"


def test_row_without_any_requested_name_reports_missing_kernel():
    host_contract = make_contract(
        make_launch("p", "conv_ab_*"), kernels=make_kernel_file(conv_ab_fwd="p", conv_ab_wrw="p")
    )
    (finding,) = scan_rows(host_contract, make_row(conv_fwd="p")).findings
    assert (finding.rule, finding.remedy) == ("missing-kernel", Remedy.REGENERATE)
    assert finding.kernel == "conv_ab_fwd"
    assert "`conv_fwd`" in finding.message


def test_missing_kernel_reported_without_source():
    assert classify_row(make_contract(make_launch("p", "new")), make_row(old="p")) == MISSING
    assert classify_row(make_contract(make_launch("p", "new")), make_row()) == MISSING


def test_name_absent_from_source_is_source_bug():
    host_contract = make_contract(
        make_launch("p f8 p", "conv_ab"), kernels=make_kernel_file(conv="p p")
    )
    (finding,) = scan_rows(host_contract, make_row(conv="p p")).findings
    assert (finding.rule, finding.remedy) == ("invoker-disagrees-with-kernel", Remedy.FIX_SOURCE)
    assert (len(finding.cached.args), len(finding.expected.args)) == (2, 3)


def test_name_absent_from_incomplete_source_is_not_source_bug():
    host_contract = make_contract(
        make_launch("p", "conv_ab"), kernels=make_kernel_file(complete=False, conv="p")
    )
    assert classify_row(host_contract, make_row(conv="p")) == MISSING


def test_site_with_no_name_in_row_is_missing_if_source_defines_one():
    sites = make_launch("p", "fwd", line=1), make_launch("p", "bwd_*", line=2)
    assert (
        classify_row(
            make_contract(*sites, kernels=make_kernel_file(fwd="p", bwd_2d="p")), make_row(fwd="p")
        )
        == MISSING
    )
    assert (
        classify_row(make_contract(*sites, kernels=make_kernel_file(fwd="p")), make_row(fwd="p"))
        == "compatible"
    )
    assert classify_row(make_contract(*sites), make_row(fwd="p")) == "compatible"


def test_site_with_other_options_does_not_apply_to_row():
    sites = (
        make_launch("p", "fwd", line=1),
        make_launch("p", "bwd", line=2, options=make_options(BWD=1)),
    )
    host_contract = make_contract(*sites, kernels=make_kernel_file(fwd="p", bwd="p"))
    assert classify_row(host_contract, make_row(fwd="p")) == "compatible"
    assert classify_row(host_contract, make_row("-DBWD=1", fwd="p")) == MISSING


def test_kernel_excluded_by_options_is_not_missing():
    kernels = read_opencl("__kernel void fwd() {}\n#ifdef BWD\n__kernel void bwd() {}\n#endif\n")
    host_contract = make_contract(
        make_launch("", "fwd", line=1), make_launch("", "bwd", line=2), kernels=kernels
    )
    assert classify_row(host_contract, make_row(fwd="")) == "compatible"
    assert classify_row(host_contract, make_row("-DBWD", fwd="")) == MISSING


def test_name_matched_only_by_pattern_is_not_missing():
    kernels = make_kernel_file(t_16="p", t_32="p")
    computed = make_contract(make_launch("p", "t_*"), kernels=kernels)
    assert classify_row(computed, make_row(t_16="p")) == "compatible kernel-may-be-missing"
    formed = make_contract(make_launch("p", "t_16"), make_launch("p", "t_64"), kernels=kernels)
    assert classify_row(formed, make_row(t_16="p")) == "compatible"


def test_site_name_that_rebuild_would_add_is_missing():
    host_contract = make_contract(
        make_launch("p", "t_16"),
        make_launch("p", "t_32"),
        kernels=make_kernel_file(t_16="p", t_32="p"),
    )
    assert classify_row(host_contract, make_row(t_16="p")) == MISSING


def test_unlaunched_kernel_in_row_is_compatible():
    assert (
        classify_row(make_contract(make_launch("p")), make_row(k="p", spare="v4 v4"))
        == "compatible"
    )


def test_missing_name_with_unresolved_site_is_undecided():
    host_contract = make_contract(make_launch("p", "new"), make_unresolved())
    assert classify_row(host_contract, make_row(old="p")) == "undecided undecided"


def test_renamed_kernel_with_unresolved_host_is_missing():
    host_contract = make_contract(make_unresolved(), kernels=make_kernel_file(new="p"))
    assert classify_row(host_contract, make_row(old="p")) == f"{MISSING} undecided"
