"""Find kernel names that the new host requests and that old rows or the new source omit."""

from collections.abc import Iterator
from typing import NamedTuple

from kdbcheck.check.changes.keys import (
    KEY_UNPROVEN,
    Overlap,
    compute_key_overlap,
    intersect_options,
)
from kdbcheck.check.changes.model import Change, ChangeKind
from kdbcheck.check.changes.versions import NO_SITES, FileVersion
from kdbcheck.model.contract.launch import Launch, Options
from kdbcheck.support.patterns import is_pattern

_UNLISTED_KERNELS_REASON = (
    "the host asks for a new name, and the old kernel file's names cannot all be listed"
)
_NO_LONGER_LISTED_REASON = "the kernel's source no longer shows this name"


class _OldKey(NamedTuple):
    """Options under which a launch may find a row of the old source."""

    options: Options
    overlap: Overlap
    is_replaced: bool = False  # No new launch has these options, so this launch may replace one.


def find_missing_name(
    kernel_file: str, kernel: str, old: FileVersion, new: FileVersion
) -> Change | None:
    """Return the most severe case in which `kernel` may be requested from an old row without it."""
    changes = [
        change
        for launch in new.sites.find_launches(kernel)
        for key in _iter_old_keys(launch, old, new)
        if (change := _check_name_under_key(kernel_file, kernel, launch, key, old, new))
    ]
    return max(
        changes,
        key=lambda candidate: (candidate.breaking, candidate.kind is ChangeKind.UNDECIDED),
        default=None,
    )


def _iter_old_keys(launch: Launch, old: FileVersion, new: FileVersion) -> Iterator[_OldKey]:
    if old.sites.unresolved:
        yield _OldKey(launch.options, Overlap.UNSURE)
    for options, overlap in old.iter_overlapping_keys(launch.options):
        # If both option sets existed in the old source, the launch's own rows are better evidence.
        if overlap is Overlap.SHARED or launch.options not in old.options:
            shared_options = intersect_options(options, launch.options)
            yield _OldKey(shared_options, overlap, options not in new.options)


def _check_name_under_key(
    kernel_file: str, kernel: str, launch: Launch, key: _OldKey, old: FileVersion, new: FileVersion
) -> Change | None:
    options, is_key_shared = key.options, key.overlap is Overlap.SHARED
    was_defined = old.is_defined(kernel, options)
    if was_defined or new.is_defined(kernel, options) is False or old.file is None:
        return None
    added = Change(
        kernel_file,
        kernel,
        ChangeKind.ADDED,
        after=launch.signature,
        source=launch.source,
        solvers=launch.solvers,
        needs_rebuild=True,
    )
    was_requested = any(
        compute_key_overlap(old_launch.options, options) is not Overlap.NONE
        for old_launch in old.sites.find_launches(kernel)
    )
    if was_defined is None:
        is_new = not (
            was_requested
            or is_pattern(kernel)
            or old.has_same_code_as(new)
            or old.has_kernel_name(kernel)
        )
        return (
            added.as_undecided(_UNLISTED_KERNELS_REASON, old=old.find_cause(kernel, options))
            if is_new
            else None
        )
    if not (is_key_shared or key.is_replaced) or _may_request_old_name(
        launch, kernel, options, old, new
    ):
        return added
    if was_requested and launch.kernel == kernel:
        return added  # The launch failed before too, so the change breaks nothing.
    uncertainty_reason = launch.doubt if is_key_shared else KEY_UNPROVEN
    return added.as_undecided(uncertainty_reason) if uncertainty_reason else added.as_breaking()


def _may_request_old_name(
    launch: Launch, kernel: str, options: Options, old: FileVersion, new: FileVersion
) -> bool:
    """Return whether a name computed at run time may always be one that old rows contain."""
    candidate_names = new.get_builds(launch.options).find_matching_kernels(launch.kernel)
    return launch.kernel != kernel and any(
        old.is_defined(name, options) is not False for name in candidate_names
    )


def find_newly_undefined_names(
    kernel_file: str, old: FileVersion, new: FileVersion
) -> Iterator[Change]:
    """Yield the requested names that `new` does not define, if `old` defined all requested names.

    The lint ignores an undefined name on a line that also has a defined one, since a line may be
    attributed names that it never forms. Here the old source shows that it was attributed none.
    """
    if old.file is None or not old.sites.launches:
        return
    old_undefined_names = {
        old_launch.kernel for old_launch in old.sites.launches if _is_undefined(old_launch, old)
    }
    old_defined_names = {
        old_launch.kernel for old_launch in old.sites.launches
    } - old_undefined_names
    for launch in new.index.find_file_launches(kernel_file).launches:
        if launch.kernel_file != kernel_file or (
            old_undefined_names and launch.kernel not in old_defined_names
        ):
            continue
        uncertainty_reason, cause = launch.doubt, None
        if new.sites is NO_SITES:
            reason = "the host asks for a kernel file that is gone"
        elif _is_undefined(launch, new):
            reason = "the host asks for a name that the kernel's source does not define"
        elif _is_no_longer_listed(launch.kernel, old, new):
            reason = uncertainty_reason = _NO_LONGER_LISTED_REASON
            cause = new.find_cause(launch.kernel, launch.options)
        else:
            continue
        change = Change(
            kernel_file,
            launch.kernel,
            ChangeKind.MISMATCH,
            breaking=True,
            source=launch.source,
            solvers=launch.solvers,
            reason=reason,
        )
        yield change.as_undecided(uncertainty_reason, cause) if uncertainty_reason else change


def _is_no_longer_listed(kernel: str, old: FileVersion, new: FileVersion) -> bool:
    is_readable = new.file is not None and bool(new.file.digest)
    return is_readable and old.has_kernel_name(kernel) and not new.has_kernel_name(kernel)


def _is_undefined(launch: Launch, version: FileVersion) -> bool:
    if is_pattern(launch.kernel):
        return version.is_absent(launch.kernel)
    return version.is_defined(launch.kernel, launch.options) is False
