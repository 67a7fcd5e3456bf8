"""Classify the change between two versions of an argument list: layout, order, type or names."""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum

from kdbcheck.model.signature.align import normalize_arg_name
from kdbcheck.model.signature.fields import (
    expand_structs,
    list_scalars,
    mask_unions,
    qualify_member,
)
from kdbcheck.model.signature.member_offsets import find_shifted_members
from kdbcheck.model.signature.model import Arg, Signature, ValueClass, cache_by_signature

_NUMERIC_CLASSES = {ValueClass.INTEGER, ValueClass.FLOAT}

ArgPair = tuple[Arg, Arg]


class SignatureChangeKind(Enum):
    """How an argument list changed."""

    NONE = "the same arguments, perhaps renamed"
    LAYOUT = "other offsets, widths or kinds"
    ORDER = "the same bytes, with arguments in each other's places"
    TYPE = "the same bytes, with an integer for a floating-point number or the reverse"


@cache_by_signature
def classify_signature_change(before: Signature, after: Signature) -> SignatureChangeKind:
    """Classify the change from one argument list to another."""
    first, second = expand_common_structs(before, after)
    if first.layout != second.layout or list_shifted_members(before, after):
        return SignatureChangeKind.LAYOUT
    # A single moved name can result from renaming `(in, out)` to `(x, in)`.
    if len(find_moved_args(before, after)) > 1:
        return SignatureChangeKind.ORDER
    return (
        SignatureChangeKind.TYPE if find_retyped_args(before, after) else SignatureChangeKind.NONE
    )


def list_shifted_members(before: Signature, after: Signature) -> list[ArgPair]:
    """List the shifted members, as (old, new), of the structs that keep their offset and size."""
    structs = {(arg.offset, arg.size): arg for arg in after.args if arg.fields}
    return [
        pair
        for old in before.args
        if (new := structs.get((old.offset, old.size)))
        for pair in find_shifted_members(old, new)
    ]


@cache_by_signature
def expand_common_structs(before: Signature, after: Signature) -> tuple[Signature, Signature]:
    """Return both lists, with structs expanded wherever the other list has the same detail."""
    before, after = expand_structs(before, after)
    return _expand_shared_structs(before, after), _expand_shared_structs(after, before)


@cache_by_signature
def find_moved_args(before: Signature, after: Signature) -> tuple[ArgPair, ...]:
    """Return the positions, as (old, new) arguments, that now have a name from another position.

    A struct that keeps its offset is searched too. In it, an array counts as one position.
    """
    first, second = expand_structs(before, after)
    if first.layout != second.layout or not _list_arg_pairs(first, second):
        return ()
    pairs = list(zip(first.args, second.args, strict=True))
    moved_pairs = _filter_moved_pairs(pairs)
    for old, new in [pair for pair in pairs if pair not in moved_pairs]:
        moved_members = _filter_moved_pairs(
            list(zip(list_scalars(old), list_scalars(new), strict=False))
        )
        arrays = {_strip_array_index(b).name: (a, b) for a, b in reversed(moved_members)}
        for a, b in reversed(arrays.values()):
            moved_pairs.append(
                (
                    qualify_member(_strip_array_index(a), old),
                    qualify_member(_strip_array_index(b), new),
                )
            )
    return tuple(moved_pairs)


def _filter_moved_pairs(pairs: Sequence[ArgPair]) -> list[ArgPair]:
    renamed = [
        (old, new) for old, new in pairs if normalize_arg_name(old) != normalize_arg_name(new)
    ]
    vacated = {normalize_arg_name(old) for old, _ in renamed if old.name}
    return [(old, new) for old, new in renamed if normalize_arg_name(new) in vacated]


def _strip_array_index(member: Arg) -> Arg:
    name = member.name or ""
    return replace(member, name=name.rpartition("[")[0] or name) if name.endswith("]") else member


def find_retyped_args(before: Signature, after: Signature) -> list[ArgPair]:
    """Return the pairs in which an integer became a floating-point number, or the reverse."""
    return [
        (old, new)
        for old, new in _list_arg_pairs(before, after)
        if {old.form, new.form} == _NUMERIC_CLASSES
    ]


@cache_by_signature
def find_type_mismatches(
    launch_signature: Signature, kernel_signature: Signature
) -> tuple[ArgPair, ...]:
    """Return the (host, kernel) argument pairs with an integer and a floating-point number.

    Kernels store narrow floating-point types in integers. An unnamed integer is usually the literal
    zero, which has the same bits either way.
    """
    launch_signature, kernel_signature = expand_common_structs(launch_signature, kernel_signature)
    kernel_args = {(arg.offset, arg.size): arg for arg in kernel_signature.args if arg.size > 2}
    pairs = ((arg, kernel_args.get((arg.offset, arg.size))) for arg in launch_signature.args)
    return tuple(
        (host_arg, kernel_arg)
        for host_arg, kernel_arg in pairs
        if kernel_arg and {host_arg.form, kernel_arg.form} == _NUMERIC_CLASSES
        if host_arg.name or host_arg.form is ValueClass.FLOAT
    )


def _list_arg_pairs(before: Signature, after: Signature) -> list[ArgPair]:
    first, second = expand_common_structs(before, after)
    return list(zip(first.args, second.args, strict=True)) if first.layout == second.layout else []


def _expand_shared_structs(signature: Signature, other: Signature) -> Signature:
    structs = {(arg.offset, arg.size): arg for arg in other.args}
    args: list[Arg] = []
    for arg in signature.args:
        members: tuple[Arg, ...] = ()
        if counterpart := structs.get((arg.offset, arg.size)):
            own_scalars, other_scalars = map(list_scalars, mask_unions(arg, counterpart))
            members = own_scalars if other_scalars else ()
        args.extend([qualify_member(member, arg) for member in members] or [arg])
    return Signature(tuple(args))
