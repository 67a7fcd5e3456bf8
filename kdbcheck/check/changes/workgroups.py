"""Compare the new host's workgroup sizes with the limit that old rows were built with."""

from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.check.changes.keys import Overlap, intersect_options
from kdbcheck.check.changes.model import Change, ChangeKind, Side
from kdbcheck.check.changes.versions import FileVersion
from kdbcheck.model.contract.compatibility import find_oversized_workgroup
from kdbcheck.model.contract.launch import Launch

_LIMIT_RAISED_REASON = (
    "the kernel's work-group limit rose, and a launch may pass the limit of old rows"
)


def find_workgroup_changes(
    kernel_file: str, kernel: str, old: FileVersion, new: FileVersion
) -> Iterator[Change]:
    """Yield a change for each launch that exceeds the old kernel's limit, if the new one is higher.

    A launch that exceeds both limits disagrees with its own source, which the lint reports.
    """
    if old.has_same_code_as(new):
        return
    for launch in new.sites.find_launches(kernel):
        for options, overlap in old.iter_overlapping_keys(launch.options):
            shared_options = intersect_options(options, launch.options)
            old_limit, new_limit = (
                side.get_workgroup_limit(kernel, shared_options) for side in (old, new)
            )
            if old_limit is None or (new_limit is not None and new_limit <= old_limit):
                continue
            size = find_oversized_workgroup(launch, old_limit)
            change = _build_workgroup_change(kernel_file, kernel, launch)
            if size and overlap is Overlap.SHARED and not launch.doubt:
                reason = f"the host launches work-groups of {size}, and old rows allow {old_limit}"
                yield replace(change, breaking=True, reason=reason)
            elif max(launch.work_group_sizes, default=new_limit or 0) > old_limit:
                yield change.as_undecided(_LIMIT_RAISED_REASON)


def _build_workgroup_change(kernel_file: str, kernel: str, launch: Launch) -> Change:
    return Change(
        kernel_file,
        kernel,
        ChangeKind.WORKGROUP,
        side=Side.BOTH,
        source=launch.source,
        solvers=launch.solvers,
        needs_rebuild=True,
    )
