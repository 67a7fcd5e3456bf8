"""The members of structs that are passed by value, and argument lists regrouped by them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from kdbcheck.model.signature.model import Arg, ArgKind, Signature, StructField, ValueClass

MAX_FIELDS = 256  # A struct with more is compared by its size alone.
MAX_SCALARS = 4096
SCALAR_SIZES = (1, 2, 4, 8)
_INDICES = re.compile(r"(?:\[\d+\])+$")


def collapse_arrays(scalars: Iterable[StructField]) -> tuple[StructField, ...]:
    """Make one field of each array, from scalars that are named like `view.size[2]`."""
    fields: list[StructField] = []
    for scalar in scalars:
        field = replace(scalar, name=_INDICES.sub("", scalar.name).lstrip("."))
        subscripts = _INDICES.search(scalar.name)
        last = fields[-1] if fields and subscripts else None
        if last and field == replace(last, offset=last.end, count=1, inner_dimensions=()):
            # The last element has the highest index in each dimension.
            indices = re.findall(r"\d+", subscripts[0] if subscripts else "")
            dimensions = tuple(int(index) + 1 for index in indices[1:])
            fields[-1] = replace(last, count=last.count + 1, inner_dimensions=dimensions)
        else:
            fields.append(field)
    return tuple(fields) if len(fields) <= MAX_FIELDS else ()


def list_scalars(arg: Arg) -> tuple[Arg, ...]:
    """Return a struct's scalars as arguments; empty if unknown or overlapping, as in a union."""
    if not (arg.fields or arg.members) or sum(field.count for field in arg.fields) > MAX_SCALARS:
        return ()
    members = arg.members or tuple(
        Arg(
            arg.offset + field.offset + index * field.size,
            field.size,
            field.kind,
            f"{field.name}[{index}]" if field.name and field.count > 1 else field.name or None,
            field.form,
        )
        for field in arg.fields
        for index in range(field.count)
    )
    in_order = all(a.end <= b.offset for a, b in pairwise(members))
    return members if in_order else ()


def mask_unions(first: Arg, second: Arg) -> tuple[Arg, Arg]:
    """Give both structs one opaque field for each byte range where either has a union."""
    if not (first.fields and second.fields) or (list_scalars(first) and list_scalars(second)):
        return first, second
    masked: tuple[list[StructField], list[StructField]] = ([], [])
    for group in _group_overlapping_args(first.fields, second.fields):
        if any(a.end > b.offset for side in group for a, b in pairwise(side)):
            fields = [*group[0], *group[1]]
            start, end = min(each.offset for each in fields), max(each.end for each in fields)
            opaque = [StructField("", start, end - start)]
        else:
            opaque = []
        for output, side in zip(masked, group, strict=True):
            output.extend(opaque or side)
    return (
        replace(first, fields=tuple(masked[0]), members=()),
        replace(second, fields=tuple(masked[1]), members=()),
    )


def qualify_member(member: Arg, struct: Arg) -> Arg:
    """Prefix the name of `member` with that of `struct`, as in `view.size[0]`."""
    if not member.name or not struct.name:
        return member
    return replace(member, name=struct.name + "." * (member.name[0] != "[") + member.name)


def expand_structs(first: Signature, second: Signature) -> tuple[Signature, Signature]:
    """Return both lists, with a struct replaced by its members where the other list splits it."""
    if not any(map(_is_aggregate, (*first.args, *second.args))):
        return first, second
    first_args: list[Arg] = []
    second_args: list[Arg] = []
    moved_sizes = _find_moved_struct_sizes(first, second)
    for first_group, second_group in _group_overlapping_args(first.args, second.args):
        if _list_shapes(first_group) != _list_shapes(second_group):
            first_group, second_group = _unify_groups(first_group, second_group) or (
                _expand_matching_structs(first_group, second_group, moved_sizes),
                _expand_matching_structs(second_group, first_group, moved_sizes),
            )
        first_args += first_group
        second_args += second_group
    return Signature(tuple(first_args)), Signature(tuple(second_args))


def _is_aggregate(arg: Arg) -> bool:
    """Return whether `arg` is certainly not a scalar. In a binary, only its size shows that."""
    if arg.form is None:
        return arg.kind is ArgKind.VALUE and arg.size not in SCALAR_SIZES
    return arg.form is ValueClass.STRUCT


def _group_overlapping_args[T: (Arg, StructField)](
    first: Sequence[T], second: Sequence[T]
) -> Iterator[tuple[list[T], list[T]]]:
    """Split both lists at each offset that no argument of either list spans."""
    sides = [(arg, 0) for arg in first] + [(arg, 1) for arg in second]
    group: tuple[list[T], list[T]] = ([], [])
    end = 0
    for arg, side in sorted(sides, key=lambda pair: pair[0].offset):
        if arg.offset >= end:
            yield group
            group = ([], [])
        group[side].append(arg)
        end = max(end, arg.end)
    yield group


def _unify_groups(
    first_group: list[Arg], second_group: list[Arg]
) -> tuple[list[Arg], list[Arg]] | None:
    """Return both groups as the same scalars, or None if more than their grouping differs."""
    first_scalars, second_scalars = _flatten_args(first_group), _flatten_args(second_group)
    if _list_shapes(first_scalars) == _list_shapes(second_scalars):
        return first_scalars, second_scalars
    if _covers_opaque_struct(second_group, first_group):
        return second_group, second_group
    return (first_group, first_group) if _covers_opaque_struct(first_group, second_group) else None


def _covers_opaque_struct(parts: Sequence[Arg], structs: Sequence[Arg]) -> bool:
    """Return whether the scalars `parts` exactly cover `structs`, one struct of unknown members."""
    if len(structs) != 1 or not _is_aggregate(structs[0]) or list_scalars(structs[0]):
        return False
    starts = [*(arg.offset for arg in parts), structs[0].end]
    ends = [structs[0].offset, *(arg.end for arg in parts)]
    return len(parts) > 1 and starts == ends and not any(map(_is_aggregate, parts))


def _flatten_args(args: Sequence[Arg]) -> list[Arg]:
    return [scalar for arg in args for scalar in list_scalars(arg) or (arg,)]


def _find_moved_struct_sizes(first: Signature, second: Signature) -> set[int]:
    """Return the sizes of the structs that both lists contain, but at different offsets."""
    old_ranges, new_ranges = (
        {(arg.offset, arg.size) for arg in side.args if _is_aggregate(arg)}
        for side in (first, second)
    )
    return {size for _, size in old_ranges - new_ranges} & {
        size for _, size in new_ranges - old_ranges
    }


def _expand_matching_structs(
    args: Sequence[Arg], others: Sequence[Arg], moved_sizes: set[int]
) -> list[Arg]:
    """Expand each struct whose first member matches a scalar in `others`, unless it only moved."""
    other_scalars = {(arg.offset, arg.size) for arg in others if not _is_aggregate(arg)}
    expanded: list[Arg] = []
    for arg in args:
        members = () if arg.size in moved_sizes else list_scalars(arg)
        expanded += members if members and (arg.offset, members[0].size) in other_scalars else [arg]
    return expanded


def _list_shapes(args: Sequence[Arg]) -> list[tuple[int, int, ArgKind]]:
    return [(arg.offset, arg.size, arg.kind) for arg in args]
