"""Compare the arguments that the host passes with those that a kernel reads, by byte range."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

from kdbcheck.model.signature.align import has_shifted_names, normalize_arg_name
from kdbcheck.model.signature.fields import (
    SCALAR_SIZES,
    expand_structs,
    list_scalars,
    mask_unions,
    qualify_member,
)
from kdbcheck.model.signature.member_offsets import find_shifted_members
from kdbcheck.model.signature.model import (
    Arg,
    ArgKind,
    Signature,
    ValueClass,
    align_up,
    cache_by_signature,
)

ZEROED_TAIL_BYTES = 48  # bytes that a variadic launch clears for the hidden arguments


class DifferenceKind(StrEnum):
    """How the host and the kernel differ at one argument."""

    UNFILLED = "unfilled"  # the kernel reads past the host's last argument
    MISREAD = "misread"  # other width, other kind or other bytes: the value is wrong
    UNTAKEN = "untaken"  # a host argument between two of the kernel's
    EXTRA = "extra"  # a host argument after the kernel's last
    NARROWER = "narrower"  # an integer that zero padding completes
    WIDER = "wider"  # an integer whose extra bytes fall in padding
    INTEGER_FOR_POINTER = "integer-for-pointer"
    MEMBER = "member"  # a struct's member that the other side has elsewhere, or of another type
    SHIFTED_MEMBER = "shifted-member"  # a member that starts at another offset on the other side
    UNREAD_MEMBER = "unread-member"  # a member that lies in the padding of the kernel's struct


class Compatibility(StrEnum):
    """How compatible the host's arguments are with a kernel's."""

    EXACT = "exact"
    SHORT = "short"  # the launch passes a correct prefix of the arguments, followed by zeros
    TOLERABLE = "tolerable"  # harmless, if the kernel matches its source
    MISMATCH = "mismatch"


_TOLERABLE = {
    DifferenceKind.EXTRA,
    DifferenceKind.NARROWER,
    DifferenceKind.WIDER,
    DifferenceKind.INTEGER_FOR_POINTER,
    DifferenceKind.UNREAD_MEMBER,
}


@dataclass(frozen=True)
class Difference:
    """One argument at which the host and the kernel differ."""

    fault: DifferenceKind
    read: Arg | None  # the kernel's argument
    passed: Arg | None  # the host's argument at the same offset


@dataclass(frozen=True)
class Comparison:
    """A compatibility level, and the differences that determine it."""

    fit: Compatibility
    differences: tuple[Difference, ...] = ()


@cache_by_signature
def compare_signatures(
    *,
    host: Signature,
    kernel: Signature,
    by_address: bool = False,
    zeroed_tail: int = ZEROED_TAIL_BYTES,
) -> Comparison:
    """Compare two lists. With `by_address`, a cooperative launch, the kernel sets the offsets.

    The launcher zeroes the padding between arguments, and `zeroed_tail` bytes from the next
    multiple of 8 after them. The padding up to that multiple contains uninitialized stack data.
    """
    if host.layout == kernel.layout:
        differences: tuple[Difference, ...] = ()
    elif by_address:
        differences = tuple(_diff_by_position(host, kernel))
    else:
        differences = tuple(_diff_by_offset(host, kernel))
    differences += tuple(_diff_struct_args(host, kernel, by_address))
    kinds = {difference.fault for difference in differences}
    if not kinds:
        return Comparison(Compatibility.EXACT)
    if kinds <= _TOLERABLE | ({DifferenceKind.UNTAKEN} if _has_reserved_slots(kernel) else set()):
        compatibility = Compatibility.TOLERABLE
    elif kinds == {DifferenceKind.UNFILLED} and not by_address:
        start = align_up(host.bytes, 8)
        unfilled = [difference.read for difference in differences if difference.read]
        zeroed = all(start <= arg.offset and arg.end <= start + zeroed_tail for arg in unfilled)
        compatibility = Compatibility.SHORT if zeroed else Compatibility.MISMATCH
    else:
        compatibility = Compatibility.MISMATCH
    # An insertion or removal in a run of integers looks like a change at the end. Names distinguish
    # the two.
    if kinds & {DifferenceKind.EXTRA, DifferenceKind.UNFILLED} and has_shifted_names(kernel, host):
        compatibility = Compatibility.MISMATCH
    return Comparison(compatibility, differences)


def _has_reserved_slots(kernel: Signature) -> bool:
    """Return whether `kernel` has gaps beyond alignment, as in assembly, for the host to fill."""
    return any(after.offset - arg.end >= after.size for arg, after in pairwise(kernel.args))


def _has_same_shape(first: Arg, second: Arg) -> bool:
    return first.size == second.size and first.kind is second.kind


def _diff_by_offset(original_host: Signature, kernel: Signature) -> Iterator[Difference]:
    host, kernel = expand_structs(original_host, kernel)
    host_by_offset = {arg.offset: arg for arg in host.args}
    host_end, kernel_end = host.bytes, kernel.bytes
    for kernel_arg in kernel.args:
        host_arg = host_by_offset.get(kernel_arg.offset)
        if host_arg is None:
            yield Difference(
                DifferenceKind.UNFILLED
                if kernel_arg.offset >= host_end
                else DifferenceKind.MISREAD,
                kernel_arg,
                None,
            )
        elif not _has_same_shape(kernel_arg, host_arg):
            yield Difference(
                _classify_difference(kernel_arg, host_arg, original_host, kernel),
                kernel_arg,
                host_arg,
            )
    kernel_offsets = {arg.offset for arg in kernel.args}
    for host_arg in host.args:
        if host_arg.offset >= kernel_end:
            yield Difference(DifferenceKind.EXTRA, None, host_arg)
        elif host_arg.offset not in kernel_offsets and not _has_arg_in_range(
            kernel, host_arg.offset, host_arg.end
        ):
            yield Difference(DifferenceKind.UNTAKEN, None, host_arg)


def _classify_difference(
    kernel_arg: Arg, host_arg: Arg, host: Signature, kernel: Signature
) -> DifferenceKind:
    if not _may_be_integer(host_arg):
        return DifferenceKind.MISREAD
    if kernel_arg.kind is not ArgKind.POINTER and not _may_be_integer(kernel_arg):
        return DifferenceKind.MISREAD
    if host_arg.size < kernel_arg.size and (
        kernel_arg.end > host.bytes or _has_arg_in_range(host, host_arg.end, kernel_arg.end)
    ):
        return DifferenceKind.MISREAD
    if host_arg.size > kernel_arg.size and _has_arg_in_range(kernel, kernel_arg.end, host_arg.end):
        return DifferenceKind.MISREAD
    if kernel_arg.kind is ArgKind.POINTER:
        return DifferenceKind.INTEGER_FOR_POINTER
    return DifferenceKind.NARROWER if host_arg.size < kernel_arg.size else DifferenceKind.WIDER


def _may_be_integer(arg: Arg) -> bool:
    return (
        arg.kind is ArgKind.VALUE
        and arg.form in (ValueClass.INTEGER, None)
        and arg.size in SCALAR_SIZES
    )


def _has_arg_in_range(signature: Signature, start: int, end: int) -> bool:
    return any(arg.offset < end and start < arg.end for arg in signature.args)


def _diff_by_position(host: Signature, kernel: Signature) -> Iterator[Difference]:
    for kernel_arg, host_arg in zip(kernel.args, host.args, strict=False):
        if _has_same_shape(kernel_arg, host_arg):
            continue
        if host_arg.size < kernel_arg.size:  # The runtime copies whatever follows the value.
            yield Difference(DifferenceKind.MISREAD, kernel_arg, host_arg)
        else:
            relocated = replace(host_arg, offset=kernel_arg.offset)
            kind = _classify_difference(
                kernel_arg, relocated, Signature((relocated,)), Signature((kernel_arg,))
            )
            yield Difference(kind, kernel_arg, host_arg)
    for kernel_arg in kernel.args[len(host.args) :]:
        yield Difference(DifferenceKind.UNFILLED, kernel_arg, None)
    for host_arg in host.args[len(kernel.args) :]:
        yield Difference(DifferenceKind.EXTRA, None, host_arg)


def _diff_struct_args(host: Signature, kernel: Signature, by_address: bool) -> Iterator[Difference]:
    host_by_offset = {arg.offset: arg for arg in host.args}
    counterparts = (
        host.args if by_address else [host_by_offset.get(arg.offset) for arg in kernel.args]
    )
    for kernel_arg, host_arg in zip(kernel.args, counterparts, strict=False):
        if (
            kernel_arg.fields
            and host_arg
            and host_arg.size == kernel_arg.size
            and host_arg.fields != kernel_arg.fields
        ):
            yield from diff_struct_members(replace(host_arg, offset=kernel_arg.offset), kernel_arg)


def diff_struct_members(host_arg: Arg, kernel_arg: Arg) -> Iterator[Difference]:
    """Compare the members of two structs in the same bytes, if those of both are known."""
    for host_member, kernel_member in find_shifted_members(host_arg, kernel_arg):
        yield Difference(DifferenceKind.SHIFTED_MEMBER, kernel_member, host_member)
    host_scalars, kernel_scalars = map(list_scalars, mask_unions(host_arg, kernel_arg))
    if not host_scalars or not kernel_scalars:
        return
    host_by_offset = {arg.offset: arg for arg in host_scalars}
    moved_members = _find_moved_members(host_scalars, kernel_scalars)
    for member in kernel_scalars:
        counterpart = host_by_offset.get(member.offset)
        if (
            counterpart is None
            or _normalize_member_name(member) in moved_members
            or not _has_same_type(member, counterpart)
        ):
            named = counterpart and qualify_member(counterpart, host_arg)
            yield Difference(DifferenceKind.MEMBER, qualify_member(member, kernel_arg), named)
    offsets, kernel_layout = {arg.offset for arg in kernel_scalars}, Signature(kernel_scalars)
    for member in host_scalars:
        if member.offset not in offsets and not _has_arg_in_range(
            kernel_layout, member.offset, member.end
        ):
            yield Difference(DifferenceKind.UNREAD_MEMBER, None, qualify_member(member, host_arg))


def _has_same_type(first: Arg, second: Arg) -> bool:
    # The host stores narrow floating-point types in integers.
    is_retyped = {first.form, second.form} == {
        ValueClass.INTEGER,
        ValueClass.FLOAT,
    } and first.size > 2
    return _has_same_shape(first, second) and not is_retyped


def _find_moved_members(host_scalars: Sequence[Arg], kernel_scalars: Sequence[Arg]) -> set[str]:
    host_offsets, kernel_offsets = (
        {_normalize_member_name(arg): arg.offset for arg in reversed(side) if arg.name}
        for side in (host_scalars, kernel_scalars)
    )
    moved = {
        name for name, offset in host_offsets.items() if kernel_offsets.get(name, offset) != offset
    }
    # A single moved name can result from renaming `(in, out)` to `(x, in)`.
    return moved if len(moved) > 1 else set()


def _normalize_member_name(member: Arg) -> str:
    return normalize_arg_name(replace(member, name=re.sub(r"\[\d+\]", "", member.name or "")))
