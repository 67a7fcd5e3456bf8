"""Launches against the kernel source, with no KDB."""

import shutil
from dataclasses import replace

from kdbcheck.check.scan.lint import lint_contract
from kdbcheck.model.contract.launch import Define, Options
from kdbcheck.model.results.finding import Severity
from tests.check.matching.builders import (
    make_contract,
    make_kernel_file,
    make_launch,
    make_options,
    read_opencl,
)
from tests.check.matching.test_options import TYPED, VARYING
from tests.helpers import AFTER_KDB, SOURCE, edit_file
from tests.tools.edits import TRANSPOSE_KERNEL

DISAGREES = "invoker-disagrees-with-kernel"


def lint_sites(*sites, kernels):
    findings = lint_contract(make_contract(*sites, kernels=kernels))
    assert all(finding.severity is Severity.WARNING for finding in findings)
    return [(finding.rule, finding.source.line) for finding in findings]


def test_lint_matching_or_unknown_signature_reports_nothing():
    assert lint_sites(make_launch("p i4"), kernels=make_kernel_file(k="p i4")) == []
    assert lint_sites(make_launch("p i4"), kernels=make_kernel_file(k=None)) == []
    assert lint_sites(make_launch("p i4"), kernels=make_kernel_file(complete=False, j="p")) == []
    assert lint_sites(make_launch("p i4"), kernels=None) == []


def test_lint_mismatching_lines_are_all_reported():
    sites = [
        make_launch(args, line=index) for index, args in enumerate(["p i4", "i4 p", "p", "p i4 i4"])
    ]
    assert lint_sites(*sites, kernels=make_kernel_file(k="p i4")) == [
        (DISAGREES, 1),
        (DISAGREES, 2),
        ("tolerated-mismatch", 3),
    ]


def test_lint_launch_matching_any_variant_passes():
    sites = make_launch("p f4", line=1), make_launch("p p f4", line=2), make_launch("f4 p", line=3)
    assert lint_sites(*sites, kernels=read_opencl(VARYING)) == [(DISAGREES, 3)]


def test_lint_launch_with_options_must_match_their_variant():
    assert (
        lint_sites(make_launch("p f4", options=make_options(BIAS=0)), kernels=read_opencl(VARYING))
        == []
    )
    assert (
        lint_sites(make_launch("p f4", options=make_options(BIAS=1)), kernels=read_opencl(VARYING))
        != []
    )


def test_lint_one_matching_data_type_passes():
    assert lint_sites(*TYPED, kernels=make_kernel_file(k="p f2")) == []
    assert lint_sites(*TYPED, kernels=make_kernel_file(k="p f8")) == [(DISAGREES, 1)]


def test_lint_undefined_name_is_paired_with_nearest_kernel():
    host_contract = make_contract(
        make_launch("p s40 i4", "conv_ab_fwd"),
        kernels=make_kernel_file(conv_fwd="p i4", conv_wrw="p"),
    )
    (finding,) = lint_contract(host_contract)
    assert (finding.rule, finding.kernel_file, finding.kernel) == (DISAGREES, "k.cl", "conv_ab_fwd")
    assert (finding.cached.bytes, finding.expected.bytes) == (12, 52)
    assert "`conv_fwd`" in finding.message


def test_lint_token_pasted_names_are_matched():
    kernels = read_opencl(
        "#define PASTE(a, b) a##b\n#define CAT(a, b) PASTE(a, b)\n"
        "#ifndef TYPE\n#define TYPE half\n#endif\n"
        "__kernel void CAT(conv_fwd_, TYPE)(__global float* x, int n) {}\n"
    )

    def lint_name(args, name):
        return lint_sites(make_launch(args, name, options=make_options(TYPE=None)), kernels=kernels)

    assert lint_name("p i4", "conv_fwd_float8") == lint_name("p i4", "conv_*8") == []
    assert lint_name("i4 p", "conv_fwd_float8") == [(DISAGREES, 1)]
    assert (
        lint_name("p i4", "conv_ab_fwd_float8")
        == lint_name("p i4", "conv_ab_*")
        == [(DISAGREES, 1)]
    )


def test_lint_undefined_alternative_name_passes():
    assert (
        lint_sites(
            make_launch("p", "t_16"), make_launch("p", "t_64"), kernels=make_kernel_file(t_16="p")
        )
        == []
    )


def test_lint_undefined_name_in_alternative_file_passes():
    host_contract = make_contract(
        make_launch("p", "fwd", file="k*.cl"), kernels=make_kernel_file(fwd="p")
    )
    files = {**host_contract.kernel_files, "k2.cl": make_kernel_file(wrw="p")}
    assert lint_contract(replace(host_contract, kernel_files=files)) == ()


def test_lint_line_with_no_existing_file_is_reported():
    there, gone = make_launch("p"), make_launch("p", file="gone.cl")
    assert lint_sites(gone, kernels=make_kernel_file(k="p")) == [(DISAGREES, 1)]
    assert lint_sites(gone, there, kernels=make_kernel_file(k="p")) == []
    assert (
        lint_sites(gone, make_launch("p", file="made.mlir"), kernels=make_kernel_file(k="p")) == []
    )
    assert lint_sites(make_launch("p", file="gone*.cl"), kernels=make_kernel_file(k="p")) == []


def test_lint_with_kernel_filter_reports_only_that_kernel():
    host_contract = make_contract(
        make_launch("p", "t_*"), kernels=make_kernel_file(t_16="i4", t_32="i4")
    )
    assert [finding.kernel for finding in lint_contract(host_contract, "t_32")] == ["t_32"]


PRECISIONS = """
#if MIOPEN_USE_FPMIX
typedef half real;
#else
typedef float real;
#endif
__kernel void k(__global float* x, real y) {}
"""


def make_choice_options(**defines):
    return Options(
        tuple(Define(name, True, tuple(values)) for name, values in defines.items()), True
    )


def test_lint_checks_launch_under_each_option_value():
    site = make_launch(
        "p f4", data_types=("miopenFloat",), options=make_choice_options(MIOPEN_USE_FPMIX="01")
    )
    (finding,) = lint_contract(make_contract(site, kernels=read_opencl(PRECISIONS)))
    assert finding.rule == DISAGREES
    assert "with `MIOPEN_USE_FPMIX=1`" in finding.message


def test_lint_option_value_shared_with_another_launch_passes():
    either = make_choice_options(MIOPEN_USE_FPMIX="01")
    sites = make_launch("p f4", line=1, options=either), make_launch("p f2", line=2, options=either)
    assert lint_sites(*sites, kernels=read_opencl(PRECISIONS)) == []


def test_lint_possibly_unreachable_option_combination_passes():
    kernels = read_opencl(PRECISIONS.replace("MIOPEN_USE_FPMIX", "A && B"))
    assert (
        lint_sites(
            make_launch("p f4", options=make_choice_options(A="01", B="01")), kernels=kernels
        )
        == []
    )
    assert (
        lint_sites(make_launch("p f4", options=make_choice_options(A="01", B="1")), kernels=kernels)
        != []
    )


def test_lint_uncertain_launch_is_undecided():
    assert lint_sites(make_launch("i4 p", doubt="unknown"), kernels=make_kernel_file(k="p i4")) == [
        ("undecided", 1)
    ]


def test_lint_kernel_without_c_linkage_is_undefined(kdbcheck, tmp_path):
    tree = shutil.copytree(SOURCE, tmp_path / "tree")
    edit_file(tree / TRANSPOSE_KERNEL, 'extern "C" ', "")
    for command in (["contract", "--strict"], ["scan", AFTER_KDB]):
        result = kdbcheck(*command, "--source", tree)
        assert (result.exit_code, DISAGREES in result.output) == (1, True)


def test_lint_files_with_equal_signatures_are_matched_separately():
    files = {
        "a.cl": make_kernel_file(k_a="p"),
        "b.cl": make_kernel_file(k_b="p"),
        "c.cl": make_kernel_file(k_c="p p"),
        "d.cl": make_kernel_file(k_d="p p"),
        "e.cl": make_kernel_file(j_e="p"),
    }
    host = make_contract(
        make_launch("p", "k_*", file="*.cl"), make_launch("p p", "j_*", line=2, file="*.cl")
    )
    findings = lint_contract(replace(host, kernel_files=files))
    assert [finding.kernel_file for finding in findings] == ["c.cl", "d.cl", "e.cl"]
