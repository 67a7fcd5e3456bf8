"""Compare a launch's workgroup size with the limit that its kernel was compiled with."""

from collections.abc import Iterator, Sequence

from kdbcheck.check.matching.model import OversizedWorkgroup, Undecided
from kdbcheck.model.contract.compatibility import find_oversized_workgroup
from kdbcheck.model.contract.kernel_source.kernel_set import SourceKernel
from kdbcheck.model.contract.launch import Launch
from kdbcheck.support.patterns import is_pattern


def find_workgroup_faults(
    kernel: str,
    cached_limit: int | None,
    current: SourceKernel | None,
    launches: Sequence[Launch],
    is_fixed: bool = False,
) -> Iterator[OversizedWorkgroup | Undecided]:
    """Check a cached kernel, and its source, against the `launches` that match the row's options.

    With `is_fixed`, no option changes the source's limit, so every size is checked against it.
    """
    source_limit = current.workgroup_limit if current else None
    limit = min(filter(None, (cached_limit, source_limit)), default=None)
    options_within_limit = {
        launch.options for launch in launches if not find_oversized_workgroup(launch, limit)
    }
    for launch in launches:
        sizes = launch.work_group_sizes
        may_be_other_launch = _has_overapproximated_options(launch) and options_within_limit - {
            launch.options
        }
        size = None if may_be_other_launch else find_oversized_workgroup(launch, limit)
        if is_fixed and source_limit and _get_largest_size(launch) > source_limit:
            size = _get_largest_size(launch)
        if size:
            yield OversizedWorkgroup(kernel, launch, size, cached_limit, current)
        # A source raises its limit because some launch needs it.
        elif (
            cached_limit
            and source_limit
            and cached_limit < min(source_limit, max(sizes, default=source_limit))
        ):
            reason = (
                f"the cached kernel allows work-groups of {cached_limit} and its source "
                f"{source_limit}, and the size that this row is launched with is not known"
            )
            yield Undecided(reason, kernel, launch.source, launch.solvers)


def _get_largest_size(launch: Launch) -> int:
    """Return the largest workgroup size of `launch`.

    Return 0 if the name is computed, since the size may then belong to another kernel.
    """
    is_computed = is_pattern(launch.kernel_file) or is_pattern(launch.kernel)
    return 0 if is_computed else max(launch.work_group_sizes, default=0)


def _has_overapproximated_options(launch: Launch) -> bool:
    """Return whether a row may match the options of `launch` in a combination it never forms."""
    defines = launch.options.defines
    variable_define_count = sum(
        not define.always or len(define.values or ()) > 1 for define in defines
    )
    return variable_define_count > 1 or any(define.values is None for define in defines)
