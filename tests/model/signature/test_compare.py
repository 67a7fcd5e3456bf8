import pytest

from kdbcheck.model.signature import (
    Arg,
    ArgKind,
    Compatibility,
    Signature,
    ValueClass,
    compare_signatures,
)
from kdbcheck.model.signature.compare import DifferenceKind
from tests.model.signature.notation import parse_sig


@pytest.mark.parametrize(
    ("host", "kernel", "fit", "faults"),
    [
        ("", "", Compatibility.EXACT, ""),
        ("p i4 f4", "p v4 v4", Compatibility.EXACT, ""),
        ("p i4", "p f4", Compatibility.EXACT, ""),
        ("p", "p v4 v1", Compatibility.SHORT, "unfilled"),
        ("p i4 f8", "p v4", Compatibility.TOLERABLE, "extra"),
        ("i4 p", "v8 p", Compatibility.TOLERABLE, "narrower"),
        ("p i4", "p v8", Compatibility.MISMATCH, "misread"),
        ("i8 p", "v4 p", Compatibility.TOLERABLE, "wider"),
        ("i8 p", "p p", Compatibility.TOLERABLE, "integer-for-pointer"),
        ("i4 p", "p p", Compatibility.TOLERABLE, "integer-for-pointer"),
        ("p p", "v8 p", Compatibility.MISMATCH, "misread"),
        ("f8 p", "p p", Compatibility.MISMATCH, "misread"),
        ("f4 p", "v8 p", Compatibility.MISMATCH, "misread"),
        ("f8 p", "v4 p", Compatibility.MISMATCH, "misread"),
        ("i4 p", "f8 p", Compatibility.MISMATCH, "misread"),
        ("i4 i4", "v8", Compatibility.MISMATCH, "misread"),
        ("i8", "v4 v4", Compatibility.MISMATCH, "misread"),
        ("p s48", "p v40", Compatibility.MISMATCH, "misread"),
        ("i4 f4 p", "v4 p", Compatibility.MISMATCH, "untaken"),
        ("i4 p", "v4 v4 p", Compatibility.MISMATCH, "misread"),
        ("i4 p", "v8 p v4", Compatibility.MISMATCH, "narrower unfilled"),
        ("p p f8 f8 p", "p p p", Compatibility.MISMATCH, "misread extra"),
    ],
)
def test_compare_signatures_reports_match_level_and_differences(host, kernel, fit, faults):
    comparison = compare_signatures(host=parse_sig(host), kernel=parse_sig(kernel))
    assert comparison.fit is fit
    assert {difference.fault for difference in comparison.differences} == set(
        map(DifferenceKind, faults.split())
    )


def test_compare_names_detect_extra_value_before_end():
    kernel = parse_sig("p v4:N v4:C v4:H v4:W")
    assert (
        compare_signatures(host=parse_sig("p i4:n i4:c i4:h i4:w i4:group"), kernel=kernel).fit
        is Compatibility.TOLERABLE
    )
    assert (
        compare_signatures(host=parse_sig("p i4:n i4:group i4:c i4:h i4:w"), kernel=kernel).fit
        is Compatibility.MISMATCH
    )
    assert (
        compare_signatures(host=parse_sig("p i4:n i4 i4:c i4:y i4:x"), kernel=kernel).fit
        is Compatibility.MISMATCH
    )
    assert (
        compare_signatures(host=parse_sig("p i4:c i4:n i4:y i4:x i4"), kernel=kernel).fit
        is Compatibility.TOLERABLE
    )
    assert (
        compare_signatures(host=parse_sig("p i4:n i4:c"), kernel=kernel).fit is Compatibility.SHORT
    )
    assert (
        compare_signatures(host=parse_sig("p i4:h i4:w"), kernel=kernel).fit
        is Compatibility.MISMATCH
    )


def test_compare_reordered_names_alone_are_exact():
    assert (
        compare_signatures(host=parse_sig("i4:a i4:b i4:c"), kernel=parse_sig("v4:c v4:a v4:b")).fit
        is Compatibility.EXACT
    )


def make_struct_signature(text):
    members = parse_sig(text)
    return Signature(
        (Arg(0, members.bytes, ArgKind.VALUE, "args", ValueClass.STRUCT, members.args),)
    )


@pytest.mark.parametrize(
    ("kernel", "fit"),
    [
        ("p p v8", Compatibility.EXACT),
        ("v24", Compatibility.EXACT),
        ("p p v8 v8", Compatibility.SHORT),
        ("p v8 v8", Compatibility.MISMATCH),
        ("v32", Compatibility.MISMATCH),
    ],
)
def test_compare_struct_may_cover_several_arguments(kernel, fit):
    assert (
        compare_signatures(host=make_struct_signature("p p i8"), kernel=parse_sig(kernel)).fit
        is fit
    )


def test_compare_arguments_filling_one_struct_are_exact():
    assert (
        compare_signatures(host=parse_sig("p i4 i4"), kernel=make_struct_signature("p i4 i4")).fit
        is Compatibility.EXACT
    )


def test_compare_cooperative_launch_ignores_offsets():
    padded = Signature((Arg(0, 4, ArgKind.VALUE), Arg(16, 8, ArgKind.POINTER)))
    assert compare_signatures(host=parse_sig("i4 p"), kernel=padded).fit is Compatibility.MISMATCH
    assert (
        compare_signatures(host=parse_sig("i4 p"), kernel=padded, by_address=True).fit
        is Compatibility.EXACT
    )


@pytest.mark.parametrize(
    ("host", "fit"),
    [
        ("i4 p", Compatibility.MISMATCH),
        ("i8", Compatibility.MISMATCH),
        ("i8 p i4", Compatibility.TOLERABLE),
    ],
)
def test_compare_cooperative_launch_assumes_no_zero_fill(host, fit):
    assert (
        compare_signatures(host=parse_sig(host), kernel=parse_sig("v8 p"), by_address=True).fit
        is fit
    )


def test_compare_extra_value_is_tolerable_in_reserved_slot_not_padding():
    def index(*ranges):
        return Signature(tuple(Arg(offset, size, ArgKind.VALUE) for offset, size in ranges))

    host = index((0, 4), (4, 4), (8, 8), (16, 8))
    assert (
        compare_signatures(host=host, kernel=index((0, 4), (16, 8))).fit is Compatibility.TOLERABLE
    )
    assert (
        compare_signatures(host=host, kernel=index((0, 4), (8, 8), (16, 8))).fit
        is Compatibility.MISMATCH
    )
