"""The members of structs, and equal bytes in other groupings."""

from dataclasses import replace

import pytest

from kdbcheck.model.signature import Compatibility, Signature, StructField, compare_signatures
from kdbcheck.model.signature.fields import collapse_arrays, list_scalars
from tests.model.signature.notation import parse_sig


def parse_struct_sig(text, *structs):
    """Parse `text` like `parse_sig`, taking the members of each struct from `structs` in order."""
    member_texts = iter(structs)

    def add_fields(arg):
        members = parse_sig(next(member_texts)).args
        fields = (StructField(m.name or "", m.offset, m.size, m.kind, m.form) for m in members)
        return replace(arg, fields=tuple(fields))

    return Signature(
        tuple(add_fields(a) if a.form == "struct" else a for a in parse_sig(text).args)
    )


@pytest.mark.parametrize(
    ("host", "kernel", "fit"),
    [
        ("i4:lo i4:hi", "i4:lo i4:hi", Compatibility.EXACT),
        ("i4:lo i4:hi", "i4:first i4:second", Compatibility.EXACT),
        ("i4:in i4:out", "i4:x i4:in", Compatibility.EXACT),
        ("i4:lo i4:hi", "i4:hi i4:lo", Compatibility.MISMATCH),
        ("i4 i4", "i8", Compatibility.MISMATCH),
        ("i4 i4", "i4 f4", Compatibility.MISMATCH),
        ("i4 i2", "i4 f2", Compatibility.EXACT),
        ("i8", "p", Compatibility.MISMATCH),
        ("i4 i2", "i4 i2 i2", Compatibility.MISMATCH),
        ("i4 i2", "i4 i4", Compatibility.MISMATCH),
        ("i4 i2 i2", "i4 i2", Compatibility.TOLERABLE),
    ],
)
def test_compare_equal_size_structs_checks_members(host, kernel, fit):
    host_signature, kernel_signature = (
        parse_struct_sig("p s8", host),
        parse_struct_sig("p s8", kernel),
    )
    assert compare_signatures(host=host_signature, kernel=kernel_signature).fit is fit
    assert (
        compare_signatures(host=host_signature, kernel=kernel_signature, by_address=True).fit is fit
    )
    assert (
        compare_signatures(host=host_signature, kernel=parse_sig("p v8")).fit is Compatibility.EXACT
    )


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        (parse_struct_sig("p s8", "i4 i4"), parse_sig("p v4 v4"), True),
        (parse_struct_sig("s8", "p"), parse_sig("p"), True),
        (parse_struct_sig("s8 s8", "i4 i4", "i8"), parse_struct_sig("s16", "i4 i4 i8"), True),
        (parse_struct_sig("i8 s16", "i8 i8"), parse_struct_sig("s16 i8", "i8 i8"), True),
        (parse_sig("p i8 i8 i8"), parse_sig("p v24"), True),
        (parse_sig("p i4 i4"), parse_sig("p v8"), False),
        (parse_sig("p s16 i8"), parse_sig("p v24"), False),
        (parse_struct_sig("s8", "i4 i4"), parse_sig("v2 v2 v4"), False),
        (parse_struct_sig("s16 i4", "i8 i4"), parse_sig("v8 v4 v4"), False),
        (parse_struct_sig("s24", "i8 i8 i8"), parse_struct_sig("s16", "i8 i8"), False),
    ],
)
def test_compare_regrouped_scalars_is_symmetric(first, second, agree):
    assert (compare_signatures(host=first, kernel=second).fit is Compatibility.EXACT) == agree
    assert (compare_signatures(host=second, kernel=first).fit is Compatibility.EXACT) == agree


def test_compare_read_of_struct_padding_is_mismatch():
    host = parse_struct_sig("s24", "p i4 p")
    assert compare_signatures(host=host, kernel=parse_sig("p v8 p")).fit is Compatibility.MISMATCH


def test_array_elements_collapse_to_one_field():
    names = [".size[0]", ".size[1]", ".of[0][0]", ".of[0][1]", ".last"]
    fields = collapse_arrays(StructField(name, 4 * index, 4) for index, name in enumerate(names))
    assert [(f.name, f.offset, f.count) for f in fields] == [
        ("size", 0, 2),
        ("of", 8, 2),
        ("last", 16, 1),
    ]
    members = list_scalars(replace(parse_sig("p s20").args[1], fields=fields))
    assert [(member.name, member.offset) for member in members[:2]] == [
        ("size[0]", 8),
        ("size[1]", 12),
    ]
