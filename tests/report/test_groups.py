from dataclasses import replace

import pytest

from kdbcheck.report.family import HASHED_FAMILY, get_kernel_family
from kdbcheck.report.layout import Mark, compare_layouts
from tests.report.samples import (
    UNDECIDED,
    UNUSED,
    accept_findings,
    build_conv_findings,
    build_file_result,
    build_mismatch,
    build_report,
    build_signature,
    build_stale_report,
)


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("plain_conv.cpp", "plain_conv"),
        ("plain_conv.cpp.o", "plain_conv"),
        ("gemm_fwd_x3_nhwc_fp16_bt64x64.s.o", "gemm_fwd"),
        ("gemm_wrw_x3_nhwc_fp32.s", "gemm_wrw"),
        ("Conv_Fast_v30_3_1_fp32.s", "Conv_Fast"),
        ("fp8_plain_conv.cpp", "fp8_plain_conv"),
        ("Scale2dTensor.cl.obj", "Scale2dTensor"),
        ("gemm_fwd_*.s", "gemm_fwd"),
        ("0123456789abcdef0123456789abcdef.o", HASHED_FAMILY),
        ("*", "*"),
        ("", ""),
    ],
)
def test_family_name_omits_version_type_and_tuning(name, family):
    assert get_kernel_family(name) == family


def test_groups_88_kernels_with_one_cause_form_one_group_of_two_layouts():
    (group,) = build_stale_report().groups
    assert group.title == "plain_conv: 88 kernels in 2 rows"
    assert [(v.cached.bytes, v.expected.bytes, v.kernels) for v in group.variants] == [
        (208, 224, 44),
        (256, 272, 44),
    ]
    assert [source.line for source in group.sources] == [200, 300]


def test_groups_layouts_differing_only_in_names_are_merged():
    findings = [
        build_mismatch(name, build_signature(f"{name}*"), build_signature(f"{name}*", "new:4"))
        for name in ("x", "dy")
    ]
    (group,) = build_report(build_file_result(*findings)).groups
    assert [variant.kernels for variant in group.variants] == [2]


def test_groups_same_cause_in_several_files_is_merged():
    files = [
        build_file_result(*build_conv_findings(), path=f"{arch}.kdb")
        for arch in ("gfx90a", "gfx942")
    ]
    (group,) = build_report(*files).groups
    assert group.rows == {"gfx90a.kdb": [78, 81], "gfx942.kdb": [78, 81]}


@pytest.mark.parametrize(
    "change", [{"cause": "another"}, {"kernel_file": "other.cpp"}, {"rule": "missing-kernel"}]
)
def test_groups_different_cause_family_or_rule_are_separate(change):
    first = build_conv_findings()[0]
    assert len(build_report(build_file_result(replace(first, **change), first)).groups) == 2


def test_groups_failing_findings_sort_first():
    findings = (
        *accept_findings(build_conv_findings([9])),
        UNUSED,
        UNDECIDED,
        *build_conv_findings([8]),
    )
    for strict, levels in (
        (False, ["error", "undecided", "warning", "accepted"]),
        (True, ["error", "error", "undecided", "accepted"]),
    ):
        report = build_report(build_file_result(*findings), strict=strict)
        assert [report.get_level(group.example) for group in report.groups] == levels


@pytest.mark.parametrize(
    ("after", "marked"),
    [
        (["p*", "a:4", "b:4"], {}),
        (["p*", "new:8", "a:4", "b:4"], {"new": Mark.ADDED}),
        (["p*", "b:4"], {"a": Mark.DROPPED}),
        (["p*", "a:8", "b:4"], {"a": Mark.CHANGED}),
        (["p*", "b:4", "a:4"], {"a": Mark.SWAPPED, "b": Mark.SWAPPED}),
        (["p*", "renamed:4", "b:4"], {}),
    ],
)
def test_layout_marks_only_differing_arguments(after, marked):
    layout = compare_layouts(build_signature("p*", "a:4", "b:4"), build_signature(*after))
    cells = layout.cached + layout.expected
    assert {cell.arg.name: cell.mark for cell in cells if cell.mark is not Mark.NONE} == marked
    assert layout.differs == bool(marked)
