"""Members that start at another offset, although the struct's scalars may keep their layout."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import prod

from kdbcheck.model.signature.fields import list_scalars, qualify_member
from kdbcheck.model.signature.model import Arg, StructField

_FieldPair = tuple[StructField, StructField]


def find_shifted_members(before: Arg, after: Arg) -> list[tuple[Arg, Arg]]:
    """Pair the members of two structs that start at different offsets, as (before, after).

    An example is `a[4], b[4]` against `a[5], b[3]`. Renaming members cannot have this effect,
    since it keeps every byte range. A permutation that the structs' scalars show is left out.
    """
    if before.fields == after.fields:
        return []
    pairs = _pair_shifted_members(before, after) or _pair_shifted_elements(before, after)
    return [(_to_arg(first, before), _to_arg(second, after)) for first, second in pairs]


def _pair_shifted_members(before: Arg, after: Arg) -> list[_FieldPair]:
    old, new = _list_members(before), _list_members(after)
    old_ranges, new_ranges = ({(each.offset, each.size) for each in side} for side in (old, new))
    old_sizes, new_sizes = ({(each.name, each.size) for each in side} for side in (old, new))
    if (
        (old_ranges == new_ranges or old_sizes == new_sizes)
        and list_scalars(before)
        and list_scalars(after)
    ):
        return []
    by_name = {member.name: member for member in new if member.name}
    named = ((member, by_name.get(member.name, member)) for member in old)
    pairs = [(first, second) for first, second in named if first.offset != second.offset]
    if old_ranges == new_ranges:
        # Renaming `(in, out)` to `(x, in)` leaves a single name at another offset.
        return pairs if len(pairs) > 1 else []
    if not pairs and len(old) == len(new):
        # A shifted member that was also renamed overlaps the array before it.
        pairs = [
            (first, second)
            for first, second in zip(old, new, strict=True)
            if first.offset != second.offset
            and (_has_partial_overlap(first, new) or _has_partial_overlap(second, old))
        ]
    return pairs


def _pair_shifted_elements(before: Arg, after: Arg) -> list[_FieldPair]:
    """Pair the first shifted element of each array that keeps its offset but not its strides."""
    old_starts, new_starts = (
        {(each.name, each.offset) for each in _list_members(side)} for side in (before, after)
    )
    unmoved_names = {name for name, _ in old_starts & new_starts}
    by_name = {element.name: element for element in _list_elements(after)}
    pairs: dict[str, _FieldPair] = {}
    for old in _list_elements(before):
        new, name = by_name.get(old.name, old), _strip_indices(old.name)
        if old.offset != new.offset and name in unmoved_names:
            pairs.setdefault(name, (old, new))
    return list(pairs.values())


def _list_elements(struct: Arg) -> Iterator[StructField]:
    """Yield the array elements whose offsets show a stride, such as `a[1][0]` and `rows[1].v`."""
    for field in struct.fields:
        dimensions = field.inner_dimensions
        if "[" in field.name:
            yield field
        shape = (field.count // prod(dimensions), *dimensions) if dimensions else ()
        for axis, length in enumerate(shape):
            if length > 1:
                indices = "".join(f"[{int(each == axis)}]" for each in range(len(shape)))
                offset = field.offset + field.size * prod(dimensions[axis:])
                yield replace(field, name=field.name + indices, offset=offset)


def _strip_indices(name: str) -> str:
    return re.sub(r"\[\d+\]", "", name)


def _list_members(struct: Arg) -> list[StructField]:
    """List the members of `struct`, each with a `size` that spans all of its array elements."""
    members: dict[str | int, StructField] = {}
    for index, field in enumerate(struct.fields):
        name = _strip_indices(field.name)
        first = members.get(name, field)
        members[name or index] = replace(first, name=name, size=field.end - first.offset, count=1)
    return list(members.values())


def _has_partial_overlap(member: StructField, others: list[StructField]) -> bool:
    """Return whether one of `others` starts before `member` and ends inside it."""
    return any(other.offset < member.offset < other.end < member.end for other in others)


def _to_arg(member: StructField, struct: Arg) -> Arg:
    offset = struct.offset + member.offset
    return qualify_member(Arg(offset, member.size, member.kind, member.name or None), struct)
