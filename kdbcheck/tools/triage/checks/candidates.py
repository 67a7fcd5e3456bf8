"""Find the rows from which a run may have loaded a kernel. No log line names the database."""

from collections.abc import Sequence

from kdbcheck.kdb.store.keys import parse_options
from kdbcheck.model.contract.options import get_enabled_data_types
from kdbcheck.model.data_types import convert_type_enumerators
from kdbcheck.tools.operations.model import UnmodelledOperation
from kdbcheck.tools.triage.checks.rows import CheckedRow
from kdbcheck.tools.triage.log.events import LoadEvent, LoadOutcome, RowKey
from kdbcheck.tools.triage.log.state import ProcessState


def filter_reachable_rows(rows: Sequence[CheckedRow], state: ProcessState) -> list[CheckedRow]:
    """Return the `rows` for the run's device, except those that a user cache row shadows."""
    device = state.versions.get("device", "").partition(":")[0]
    is_system_kdb_missing = any(
        database.system and not database.path for database in state.databases
    )
    user_keys = {row.key for row in rows if row.in_user_cache}
    return [
        row
        for row in rows
        if (not device or parse_options(row.key.options).processor in (device, None))
        and (row.in_user_cache or not (is_system_kdb_missing or row.key in user_keys))
    ]


def find_kernel_loads(
    kernel: str, rows: Sequence[CheckedRow], state: ProcessState
) -> list[LoadEvent]:
    """Return the run's lookups of the files that contain `kernel`.

    A search performs these lookups in advance.
    """
    files = {row.key.kernel_file for row in rows if kernel in (row.kernels or ())}
    return [entry.value for key, entry in state.loads.items() if key.kernel_file in files]


def find_source_rows(
    kernel: str, rows: Sequence[CheckedRow], state: ProcessState
) -> list[CheckedRow]:
    """Return the `rows` that contain `kernel` and that the log does not exclude."""
    kernel_rows = [row for row in rows if kernel in (row.kernels or ())]
    if kernel in state.kernel_keys:
        return [row for row in kernel_rows if is_same_key(row.key, state.kernel_keys[kernel])]
    loads = find_kernel_loads(kernel, rows, state)
    if not loads:
        return kernel_rows
    cached_keys = [load.key for load in loads if load.outcome is not LoadOutcome.COMPILED]
    return [row for row in kernel_rows if any(is_same_key(row.key, key) for key in cached_keys)]


def find_alternative_builds(
    kernel: str, rows: Sequence[CheckedRow], state: ProcessState
) -> list[LoadEvent]:
    """Return the builds that the run may have launched instead and that `rows` do not represent."""
    if kernel in state.kernel_keys:
        return []
    return [
        load
        for load in find_kernel_loads(kernel, rows, state)
        if is_key_for_problem(load.key, state)
        and (
            load.outcome is LoadOutcome.COMPILED
            or not any(is_same_key(row.key, load.key) for row in rows)
        )
    ]


def is_key_for_problem(key: RowKey, state: ProcessState) -> bool:
    """Return whether `key` is for the problem's data type.

    The build for each data type may contain every kernel.
    """
    problem, kernel = state.problem, state.kernel
    if (
        not (problem and kernel)
        or kernel.line < problem.line
        or isinstance(problem.value, UnmodelledOperation)
    ):
        return True
    types = get_enabled_data_types(parse_options(key.options).defines)
    return not types or not convert_type_enumerators(types).isdisjoint(problem.value.types)


def is_same_key(stored: RowKey, logged: RowKey) -> bool:
    """Compare two keys, ignoring whitespace differences.

    MIOpen compares keys exactly, but pasting a log collapses its spaces.
    """
    same_file = stored.kernel_file == logged.kernel_file
    return same_file and stored.options.split() == logged.options.split()
