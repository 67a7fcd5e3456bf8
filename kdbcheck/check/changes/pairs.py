"""Pair each new launch with the old launch and the old kernel variant that it replaces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kdbcheck.check.changes.keys import may_set_defines, may_share_key, may_share_type
from kdbcheck.check.changes.versions import FileVersion, count_shared_names, have_same_arguments
from kdbcheck.check.matching.variants import WORKING_FITS
from kdbcheck.model.contract.compatibility import classify_launch
from kdbcheck.model.contract.kernel_source.builds import enumerate_define_combinations
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.signature import Signature
from kdbcheck.model.signature.changes import (
    SignatureChangeKind,
    classify_signature_change,
    find_moved_args,
    find_retyped_args,
)


@dataclass(frozen=True)
class LaunchPair:
    """A new launch and the old one that it replaces, with the kernel's signature for each."""

    old: Launch
    new: Launch
    was: Signature | None  # the kernel's old signature, if known
    now: Signature | None


def iter_launch_pairs(
    launch: Launch, kernel: str, old: FileVersion, new: FileVersion
) -> Iterator[LaunchPair]:
    old_launches = old.sites.find_launches(kernel)
    nearest = _find_nearest_launch(launch, old_launches)
    old_signature, new_signature = (
        old.find_called_signature(kernel, nearest),
        new.find_called_signature(kernel, launch),
    )
    if new_signature and (
        not old_signature
        or classify_signature_change(old_signature, new_signature) is SignatureChangeKind.LAYOUT
    ):
        # The launch may have switched to another variant that the old kernel already had.
        variants = filter(None, old.list_signatures(kernel, launch.options))
        old_signature = next(
            (variant for variant in variants if have_same_arguments(variant, new_signature)),
            old_signature,
        )
    yield LaunchPair(nearest, launch, old_signature, new_signature)
    yield from _iter_pairs_by_key(launch, kernel, old, new)


def _find_nearest_launch(launch: Launch, old_launches: Sequence[Launch]) -> Launch:
    def compute_similarity(other: Launch) -> tuple[int, ...]:
        before, after = other.signature, launch.signature
        shared_name_count = count_shared_names(before, after)
        return (
            may_share_type(other, launch),
            may_share_key(other.options, launch.options),
            classify_signature_change(before, after) is not SignatureChangeKind.LAYOUT,
            shared_name_count,
            -len(find_moved_args(before, after)) - len(find_retyped_args(before, after)),
            -len(before.args) if shared_name_count else -abs(len(before.args) - len(after.args)),
            other.options == launch.options,
            other.source.path == launch.source.path,
        )

    return max(old_launches, key=compute_similarity)


def _iter_pairs_by_key(
    launch: Launch, kernel: str, old: FileVersion, new: FileVersion
) -> Iterator[LaunchPair]:
    """Yield a pair for each key under which `kernel` changed, or no longer matches `launch`.

    Pairing with the nearest launch misses the case in which one variant turns into another, as when
    a value that depended on the data type becomes a `float` for all types.
    """
    if old.file is None or new.file is None:
        return
    files, old_launches = (old.file, new.file), old.sites.find_launches(kernel)
    if (
        old.file.digest == new.file.digest
        and len({old_launch.signature.layout for old_launch in old_launches}) == 1
    ):
        return
    option_names = {*old.file.options, *new.file.options}
    define_sets, unknown = enumerate_define_combinations(launch.options, option_names)
    for defines in define_sets:
        old_kernel, new_kernel = (
            file.evaluate(defines, unknown).kernels.get(kernel) for file in files
        )
        old_signature, new_signature = (
            old_kernel and old_kernel.signature,
            new_kernel and new_kernel.signature,
        )
        if not old_signature or not new_signature or not may_set_defines(launch, defines, ()):
            continue
        is_compatible = classify_launch(launch, new_signature) in WORKING_FITS
        if is_compatible == have_same_arguments(old_signature, new_signature):
            continue
        key_launches = [
            old_launch
            for old_launch in old_launches
            if may_set_defines(old_launch, defines, option_names - unknown)
        ]
        working_launches = [
            old_launch
            for old_launch in key_launches
            if classify_launch(old_launch, old_signature) in WORKING_FITS
        ]
        if working_launches and (
            is_compatible
            or _has_line_dropped_variant(
                new_signature,
                launch,
                working_launches,
                old_launches,
                new.sites.find_launches(kernel),
            )
        ):
            yield LaunchPair(
                _find_nearest_launch(launch, working_launches), launch, old_signature, new_signature
            )


def _has_line_dropped_variant(
    variant: Signature,
    launch: Launch,
    working_launches: Sequence[Launch],
    old_launches: Sequence[Launch],
    new_launches: Sequence[Launch],
) -> bool:
    """Return whether the line stopped launching `variant` without another line taking it over."""
    working_lines = {
        other.source for other in new_launches if classify_launch(other, variant) in WORKING_FITS
    }
    if launch.source in working_lines or len(working_lines) >= len(
        {other.source for other in working_launches}
    ):
        return False
    lines_before, lines_after = (
        {other.source for other in side} for side in (old_launches, new_launches)
    )
    return not working_lines or len(lines_before) == len(lines_after)
