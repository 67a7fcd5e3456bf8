"""Check the row of a binary that failed to load or is missing a kernel."""

import re

from kdbcheck.model.advice import Advice
from kdbcheck.model.results.finding import Severity, Verdict
from kdbcheck.support.text_format import format_sentence
from kdbcheck.tools.triage import advice
from kdbcheck.tools.triage.checks.candidates import filter_reachable_rows, is_same_key
from kdbcheck.tools.triage.checks.model import (
    CheckContext,
    CheckResult,
    create_unknown_result,
    format_row_label,
)
from kdbcheck.tools.triage.checks.rows import CheckedRow
from kdbcheck.tools.triage.log.events import LoadEvent, LoadOutcome
from kdbcheck.tools.triage.log.state import LogEntry
from kdbcheck.tools.triage.symptoms.model import CacheAtFault

_MISSING_FUNCTION = re.compile(r"Failed to get function: ([\w.$]+)")


def check_symbol(context: CheckContext) -> CheckResult | None:
    state = context.state
    match = _MISSING_FUNCTION.search(context.run.faults[0].text)
    kernel = match[1] if match else state.kernel.value.name if state.kernel else None
    if kernel is None:
        return None
    binary = state.binary if state.kernel and state.kernel.value.name == kernel else None
    if binary and binary.value.outcome is LoadOutcome.COMPILED:
        return _create_compiled_result(binary)
    rows = (
        _find_loaded_rows(context, binary) if binary else _find_rows_missing_kernel(context, kernel)
    )
    if not rows or any(row.kernels is None for row in rows):
        return _create_unchecked_result(context, binary)
    if any(kernel in (row.kernels or ()) for row in rows):
        return CheckResult(
            CacheAtFault.NO, (f"{format_row_label(rows[0])} holds `{kernel}`.",), rows=tuple(rows)
        )
    evidence = tuple(f"{format_row_label(row)} has no kernel `{kernel}`." for row in rows[:3])
    is_stale = all(row.verdict is Verdict.STALE for row in rows)
    return CheckResult(
        CacheAtFault.YES if binary else CacheAtFault.UNKNOWN,
        evidence,
        cause=f"The cached {rows[0].key.kernel_file} lacks the kernel that the host asks for.",
        proven=binary is not None,
        # `prune` drops a row only when the host shows it to be stale.
        advice=context.suggest_repairs(rows) if is_stale else _suggest_removal(context, rows[0]),
        rows=tuple(rows),
    )


def check_blob(context: CheckContext) -> CheckResult | None:
    load = _get_last_load(context)
    rows = context.find_rows(
        lambda key, row_kernels: (
            row_kernels is None and (load is None or is_same_key(key, load.value.key))
        )
    )
    corrupt_rows = [row for row in rows if row.verdict is Verdict.UNREADABLE]
    return _create_unloadable_result(context, corrupt_rows) if corrupt_rows else None


def check_module(context: CheckContext) -> CheckResult | None:
    load = _get_last_load(context)
    if load is None:
        return None
    if load.value.outcome is LoadOutcome.COMPILED:
        return _create_compiled_result(load)
    unloadable = [row for row in _find_loaded_rows(context, load) if _list_load_errors(row)]
    return (
        _create_unloadable_result(context, unloadable)
        if unloadable
        else _create_unchecked_result(context, load)
    )


def _get_last_load(context: CheckContext) -> LogEntry[LoadEvent] | None:
    return next(reversed(list(context.state.loads.values())), None)


def _find_loaded_rows(context: CheckContext, load: LogEntry[LoadEvent]) -> list[CheckedRow]:
    return filter_reachable_rows(
        context.find_rows(lambda key, _: is_same_key(key, load.value.key)), context.state
    )


def _find_rows_missing_kernel(context: CheckContext, kernel: str) -> list[CheckedRow]:
    """Return the stale rows of the files in which the host expects `kernel`.

    This is the fallback for a log that shows no load.
    """
    rows = context.find_rows(
        lambda _, row_kernels: row_kernels is not None and kernel not in row_kernels
    )
    return [
        row
        for row in filter_reachable_rows(rows, context.state)
        if any(
            finding.severity is Severity.ERROR and finding.cached is None
            for finding in row.findings
        )
        and row.host.index.find_file_launches(row.key.kernel_file).find_launches(kernel)
    ]


def _list_load_errors(row: CheckedRow) -> list[str]:
    """Return the errors that prevent a load. Those with a host source line apply only after it."""
    return [
        finding.message
        for finding in row.findings
        if finding.severity is Severity.ERROR and finding.source is None
    ]


def _create_unloadable_result(context: CheckContext, rows: list[CheckedRow]) -> CheckResult:
    return CheckResult(
        CacheAtFault.YES,
        tuple(
            f"{format_row_label(row)} is {row.verdict.value}. "
            f"{format_sentence(_list_load_errors(row)[0])}"
            for row in rows[:3]
        ),
        cause=f"The cached {rows[0].key.kernel_file} cannot be loaded.",
        proven=True,
        advice=context.suggest_repairs(rows),
        rows=tuple(rows),
    )


def _create_compiled_result(load: LogEntry[LoadEvent]) -> CheckResult:
    return CheckResult(
        CacheAtFault.NO,
        (f"Line {load.line}: this run compiled {load.value.key.kernel_file} itself.",),
    )


def _create_unchecked_result(
    context: CheckContext, load: LogEntry[LoadEvent] | None
) -> CheckResult | None:
    if load is None:
        return None
    evidence = f"Line {load.line}: {load.value.key.kernel_file} was {load.value.outcome.value}."
    if context.caches.paths:
        return create_unknown_result(
            evidence, "The given databases show nothing wrong under that key."
        )
    return create_unknown_result(evidence, advice=[context.suggest_kdb_option()])


def _suggest_removal(context: CheckContext, row: CheckedRow) -> tuple[Advice, ...]:
    move_advice = Advice(f"Move {row.path} away, so that MIOpen compiles its kernels again.")
    if context.caches.request.given:
        return (move_advice,)
    return move_advice, advice.suggest_host_option(context.run.name, context.state, str(row.path))
