"""Heuristics that classify how a launch changed."""

from collections.abc import Sequence
from dataclasses import replace

from kdbcheck.check.changes.pairs import LaunchPair
from kdbcheck.check.changes.versions import FileVersion, have_same_arguments
from kdbcheck.check.matching.variants import WORKING_FITS
from kdbcheck.model.contract.compatibility import classify_launch
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.signature import (
    Compatibility,
    Signature,
    ValueClass,
    compare_signatures,
    infer_arg_names,
)
from kdbcheck.model.signature.align import normalize_arg_name
from kdbcheck.model.signature.changes import find_moved_args, find_retyped_args


def is_only_newly_attributed(launch: Launch, old: FileVersion, new: FileVersion) -> bool:
    """Return whether the line of `launch` also calls a kernel that already took its arguments.

    If the interpreter cannot decide a condition, it attributes the kernels of both branches to the
    line.
    """
    before, after = old.index.contract.launches, new.index.contract.launches
    other_kernels = {
        new_launch.kernel for new_launch in after if new_launch.source == launch.source
    } - {launch.kernel}
    return any(
        old_launch.kernel in other_kernels and old_launch.signature == launch.signature
        for old_launch in before
    )


def is_kernel_at_fault(pair: LaunchPair) -> bool:
    """Return whether the new kernel disagrees with the launch, so that a rebuild cannot fix it."""
    launch_signature = pair.new.signature
    if pair.was is None or pair.now is None:
        return False
    if classify_launch(pair.new, pair.now) not in WORKING_FITS:
        return True
    before, after = (
        len(find_moved_args(launch_signature, kernel_signature))
        + len(find_retyped_args(launch_signature, kernel_signature))
        for kernel_signature in (pair.was, pair.now)
    )
    return after > before


def has_shifted_arguments(pair: LaunchPair) -> bool:
    """Return whether the argument names show that an inserted value shifts later ones."""
    old, new = pair.old.signature, pair.new.signature
    return (
        len(new.args) > len(old.args)
        and compare_signatures(host=new, kernel=old).fit is Compatibility.MISMATCH
    )


def is_pointer_integer_swap(pair: LaunchPair) -> bool:
    """Return whether the only change is an address passed as an integer, or the reverse."""
    old, new = pair.old.signature, pair.new.signature
    if [(arg.offset, arg.size) for arg in old.args] != [(arg.offset, arg.size) for arg in new.args]:
        return False
    changed = [
        (old_arg, new_arg)
        for old_arg, new_arg in zip(old.args, new.args, strict=True)
        if old_arg.kind is not new_arg.kind
    ]
    return bool(changed) and all(
        ValueClass.INTEGER in (old_arg.form, new_arg.form)
        and (not old_arg.name or normalize_arg_name(old_arg) == normalize_arg_name(new_arg))
        for old_arg, new_arg in changed
    )


def count_lines_passing(signature: Signature, launches: Sequence[Launch]) -> int:
    """Return the number of source lines in `launches` that pass `signature`."""
    return len(
        {launch.source for launch in launches if have_same_arguments(signature, launch.signature)}
    )


def map_offsets_to_names(offsets: set[int], signature: Signature) -> dict[int, str]:
    return {arg.offset: normalize_arg_name(arg) for arg in signature.args if arg.offset in offsets}


def strip_members(signature: Signature) -> Signature:
    return Signature(tuple(replace(arg, members=(), fields=()) for arg in signature.args))


def fill_missing_names(signature: Signature, other_side: Signature | None) -> Signature:
    """Return `signature` with its missing argument names copied from `other_side`."""
    return signature if other_side is None else infer_arg_names(signature, other_side)
