"""Struct members that shift while the struct's scalars keep their offsets."""

from dataclasses import replace

import msgspec
import pytest

from kdbcheck.model.contract.json.records import ArgRecord, to_model
from kdbcheck.model.json import serialize_arg
from kdbcheck.model.signature import (
    Arg,
    ArgKind,
    Compatibility,
    Signature,
    StructField,
    ValueClass,
    compare_signatures,
)
from kdbcheck.model.signature.changes import SignatureChangeKind, classify_signature_change


def build_signature(members):
    """Build one struct argument from `name` or `name*count` tokens, each of 4-byte integers."""
    fields, offset = [], 0
    for token in members.split():
        name, _, count = token.partition("*")
        fields.append(StructField(name, offset, 4, form=ValueClass.INTEGER, count=int(count or 1)))
        offset = fields[-1].end
    struct = Arg(0, offset, ArgKind.VALUE, "view", ValueClass.STRUCT, fields=tuple(fields))
    return Signature((struct,))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a*4 b*4", "a*5 b*3"),
        ("a*3 b*5", "a*5 b*3"),
        ("a b*2", "a*2 b"),
        ("a*2 b*2 c*2", "a*3 b*2 c"),
        ("a*2 rank b*2", "a*3 rank b"),
        ("a*4 b*4", "a*5 renamed*3"),
        ("a*4 b*4", "a*3 extra*2 b*3"),
        ("outer.a*2 outer.b*2", "outer.a outer.b*3"),
        ("a[0].v a[1].v b[0].v b[1].v", "a[0].v a[1].v a[2].v b[0].v"),
    ],
)
def test_struct_member_at_another_offset_changes_layout(before, after):
    first, second = build_signature(before), build_signature(after)
    for old, new in ((first, second), (second, first)):
        assert classify_signature_change(old, new) is SignatureChangeKind.LAYOUT
        assert compare_signatures(host=new, kernel=old).fit is Compatibility.MISMATCH


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a*4 b*4", "x*4 y*4"),
        ("in*2 out*2", "x*2 in*2"),
        ("a*4", "low*2 high*2"),
        ("a*2 b", "x y b"),
        ("a b c*2", "ab*2 c0 c1"),
    ],
)
def test_struct_members_renamed_or_regrouped_keep_layout(before, after):
    old, new = build_signature(before), build_signature(after)
    assert classify_signature_change(old, new) is SignatureChangeKind.NONE
    assert compare_signatures(host=new, kernel=old).fit is Compatibility.EXACT


def test_struct_arrays_of_different_lengths_swapped_change_order():
    old, new = build_signature("a*3 b"), build_signature("b a*3")
    assert classify_signature_change(old, new) is SignatureChangeKind.ORDER


@pytest.mark.parametrize(
    ("stored_dimensions", "expected"),
    [((), Compatibility.EXACT), ((4,), Compatibility.EXACT), ((2,), Compatibility.MISMATCH)],
)
def test_array_read_from_json_mismatches_only_if_known_dimensions_differ(
    stored_dimensions, expected
):
    def build_array(dimensions):
        field = StructField("a", 0, 4, count=8, inner_dimensions=dimensions)
        return Arg(0, 32, ArgKind.VALUE, "view", ValueClass.STRUCT, fields=(field,))

    record = msgspec.convert(serialize_arg(build_array(stored_dimensions)), ArgRecord)
    stored = replace(build_array(()), fields=(to_model(StructField, record.fields[0]),))
    kernel = Signature((build_array((4,)),))
    assert compare_signatures(host=Signature((stored,)), kernel=kernel).fit is expected
