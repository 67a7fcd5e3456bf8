"""After a GPU fault, check whether the last kernel came from a row that mismatches the host."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kdbcheck.model.advice import Advice
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict
from kdbcheck.support.text_format import format_sentence
from kdbcheck.tools.triage import advice
from kdbcheck.tools.triage.checks.candidates import (
    filter_reachable_rows,
    find_alternative_builds,
    find_kernel_loads,
    find_source_rows,
    is_key_for_problem,
)
from kdbcheck.tools.triage.checks.model import (
    CheckContext,
    CheckResult,
    create_unknown_result,
    format_row_label,
)
from kdbcheck.tools.triage.checks.rows import CheckedRow
from kdbcheck.tools.triage.log.events import KernelEvent, KernelState, LoadOutcome
from kdbcheck.tools.triage.log.state import LogEntry, ProcessState
from kdbcheck.tools.triage.symptoms.model import CacheAtFault, SymptomSeverity
from kdbcheck.tools.triage.symptoms.names import FOREIGN_KERNELS

_RUN_DOCTOR = Advice.from_command(
    "A row in a user's cache would hide this one. Check every cache:", "kdbcheck", "doctor"
)
_MISSING_START_NOTE = (
    "The log lacks the line with MIOpen's version, which a run prints at its start. The answer "
    "holds only if no launches were cut from the front."
)


def check_launch(context: CheckContext) -> CheckResult:
    state = context.state
    if state.kernel is None:
        return create_unknown_result("The log names no kernel before the fault.")
    kernel = state.kernel.value
    rows = _find_launched_rows(context, kernel.name)
    result = _check_kernel(context, kernel.name, rows)
    if result.answer is not CacheAtFault.YES:
        result = check_earlier_kernels(context, result, rows)
    if result.answer is CacheAtFault.UNKNOWN:
        return result
    caveat = _explain_uncertainty(context, kernel.state, result.rows)
    if caveat is None and result.answer is CacheAtFault.NO and not state.launches:
        caveat = "The log shows no launches, so a cached kernel may have run before this one."
    if caveat is not None:
        return _downgrade_to_unknown(result, caveat)
    if result.answer is CacheAtFault.NO and "MIOpen" not in state.versions:
        return replace(result, notes=(*result.notes, _MISSING_START_NOTE))
    return result


def are_launches_verified(context: CheckContext) -> bool:
    """Return whether it is proven that no launched kernel is stale."""
    return check_earlier_kernels(context, CheckResult(CacheAtFault.NO)).answer is CacheAtFault.NO


def _find_launched_rows(context: CheckContext, *extra_kernels: str) -> list[CheckedRow]:
    names = {*extra_kernels, *(name for name, _ in context.state.launches)}
    rows = context.find_rows(lambda _, row_kernels: not names.isdisjoint(row_kernels or ()))
    return filter_reachable_rows(rows, context.state)


def _downgrade_to_unknown(result: CheckResult, caveat: str) -> CheckResult:
    return replace(
        result, answer=CacheAtFault.UNKNOWN, proven=False, evidence=(*result.evidence, caveat)
    )


def _explain_uncertainty(
    context: CheckContext, kernel_state: KernelState, rows: Sequence[CheckedRow]
) -> str | None:
    """Return why the log does not prove that the last kernel faulted, or None if it does."""
    fault = context.run.fault
    if fault is None or fault.symptom.severity is not SymptomSeverity.GPU_FAULT:
        return "The log holds no fault after that kernel."
    if context.state.ambiguous and kernel_state is not KernelState.FAULTED:
        return "Several processes share the log, and the fault does not say whose it is."
    if kernel_state is KernelState.PREPARED:
        return "The log does not show that this kernel was launched."
    if kernel_state is KernelState.FINISHED:
        return "That kernel ran to its end, so the fault may be a later one's."
    if not context.caches.request.given and (
        version_mismatch := _describe_version_mismatch(context.state, rows)
    ):
        return version_mismatch
    return None


def _describe_version_mismatch(state: ProcessState, rows: Sequence[CheckedRow]) -> str | None:
    logged_version = state.versions.get("MIOpen")
    for row in rows:
        host_version = row.host.contract.miopen_version if row.host.contract else None
        if (
            logged_version
            and host_version
            and _parse_major_minor(logged_version) != _parse_major_minor(host_version)
        ):
            return (
                f"The log is of MIOpen {logged_version}, but {row.host.description} is MIOpen "
                f"{host_version}."
            )
    return None


def _parse_major_minor(version: str) -> list[str]:
    return [number.lstrip("0") for number in version.split(".")[:2]]


def _check_kernel(context: CheckContext, kernel: str, rows: Sequence[CheckedRow]) -> CheckResult:
    state, binary = context.state, context.state.binary
    library = next(
        (name for name, prefix in FOREIGN_KERNELS.items() if re.match(prefix, kernel)), None
    )
    if library and not any(kernel in (row.kernels or ()) for row in rows):
        message = f"`{kernel}` is not a kernel of MIOpen's cache: another library holds it."
        if state.kernel and state.kernel.value.state is KernelState.FAULTED:
            return CheckResult(
                CacheAtFault.NO, (message,), f"The runtime blames `{kernel}`, of {library}."
            )
        return CheckResult(CacheAtFault.NO, (message,))
    if binary and binary.value.outcome is LoadOutcome.COMPILED:
        return CheckResult(
            CacheAtFault.NO, (f"Line {binary.line}: this run compiled `{kernel}` itself.",)
        )
    if not context.caches.paths:
        return create_unknown_result(
            "No KDB was given, so the kernel's arguments were not compared with the host's.",
            advice=[context.suggest_kdb_option()],
        )
    # MIOpen prints its version first, so a log that contains it is not an excerpt that may be
    # missing a load.
    outcomes = {load.outcome for load in find_kernel_loads(kernel, rows, state)}
    if outcomes == {LoadOutcome.COMPILED} and "MIOpen" in state.versions:
        return CheckResult(
            CacheAtFault.NO, (f"This run compiled every binary that holds `{kernel}`.",)
        )
    source_rows = find_source_rows(kernel, rows, state)
    if binary is None:
        source_rows = [row for row in source_rows if is_key_for_problem(row.key, state)]
    if not source_rows:
        return create_unknown_result(
            f"No row of {', '.join(map(str, context.caches.paths))} holds `{kernel}` under a key "
            "that this run can have used: its binary came from somewhere else.",
            advice=[_RUN_DOCTOR],
        )
    result = _check_rows(context, kernel, source_rows)
    alternative_builds = find_alternative_builds(kernel, rows, state)
    # A build that this run compiled cannot be stale, so it makes only a `yes` uncertain.
    if any(
        result.answer is CacheAtFault.YES or load.outcome is not LoadOutcome.COMPILED
        for load in alternative_builds
    ):
        result = _downgrade_to_unknown(
            result, "The run has another build of the kernel, and may have used it."
        )
    notes = [note for row in source_rows for note in row.host.notes]
    if context.caches.request.given and (
        version_mismatch := _describe_version_mismatch(state, source_rows)
    ):
        notes.append(f"{version_mismatch} The answer holds only if that is the MIOpen that ran.")
    return replace(result, rows=tuple(source_rows), notes=tuple(dict.fromkeys(notes)))


def _check_rows(context: CheckContext, kernel: str, rows: Sequence[CheckedRow]) -> CheckResult:
    stale = [
        (row, finding)
        for row in rows
        if (finding := _find_mismatch(row, kernel, Remedy.REGENERATE))
    ]
    if stale:
        return _create_stale_result(context, kernel, stale, proven=len(stale) == len(rows))
    for row in rows:
        if finding := _find_mismatch(row, kernel, Remedy.FIX_SOURCE):
            return CheckResult(
                CacheAtFault.NO,
                (_format_evidence(row, "agrees with its kernel's source, but not with", finding),),
                cause=f"MIOpen's source has a bug: `{kernel}` and its launch disagree.",
                advice=(Advice("Fix the launch or update MIOpen: a rebuild would not help."),),
            )
    for row in rows:
        if row.host.contract is None:
            step = advice.suggest_host_option(context.run.name, context.state, str(row.path))
            return create_unknown_result(
                f"{format_row_label(row)} holds the kernel, but there is no contract to compare it "
                f"with ({row.host.description}).",
                advice=[Advice(f"{row.host.next_step}.") if context.caches.request.given else step],
            )
        if reason := _explain_undecided_row(row, kernel):
            return create_unknown_result(
                f"{format_row_label(row)} holds the kernel. {format_sentence(reason)}"
            )
    return CheckResult(
        CacheAtFault.NO,
        tuple(
            f"In {row}, `{kernel}` takes the arguments that {row.host.description} "
            + ("would compile it with." if row.host.embedded else "passes.")
            for row in rows[:3]
        ),
        advice=() if any(row.in_user_cache for row in rows) else (_RUN_DOCTOR,),
    )


def _create_stale_result(
    context: CheckContext,
    kernel: str,
    stale_rows: Sequence[tuple[CheckedRow, Finding]],
    proven: bool,
) -> CheckResult:
    evidence = [
        _format_evidence(row, "is stale against", finding) for row, finding in stale_rows[:3]
    ]
    if not proven:
        evidence.append(
            "Other rows hold the kernel too, and the log does not say which was loaded."
        )
    return CheckResult(
        CacheAtFault.YES if proven else CacheAtFault.UNKNOWN,
        tuple(evidence),
        cause=f"The cached `{kernel}` is stale: {format_sentence(stale_rows[0][1].cause)}",
        proven=proven,
        advice=context.suggest_repairs(row for row, _ in stale_rows),
    )


def _format_evidence(row: CheckedRow, relation: str, finding: Finding) -> str:
    source_reference = f" See {finding.source}." if finding.source else ""
    return (
        f"{format_row_label(row)} {relation} {row.host.description}. "
        f"{format_sentence(finding.message)}{source_reference}"
    )


def _find_mismatch(row: CheckedRow, kernel: str, remedy: Remedy) -> Finding | None:
    for finding in row.findings:
        is_proven = finding.severity is Severity.ERROR and finding.cached and finding.expected
        if is_proven and (finding.kernel, finding.remedy) == (kernel, remedy):
            return finding
    return None


def _explain_undecided_row(row: CheckedRow, kernel: str) -> str | None:
    """Return why `row`, which has no mismatch, still does not verify `kernel`, or None."""
    for finding in row.findings:
        is_relevant = finding.severity is not Severity.WARNING or row.verdict is Verdict.UNUSED
        if is_relevant and finding.kernel in (kernel, None):
            return finding.message
    if row.host.embedded is None and not row.host.index.find_file_launches(
        row.key.kernel_file
    ).find_launches(kernel):
        return f"No launch of it is known in {row.host.description}, which may not be what ran"
    return None


def check_earlier_kernels(
    context: CheckContext, result: CheckResult, rows: Sequence[CheckedRow] | None = None
) -> CheckResult:
    """Downgrade `result` to unknown unless every earlier kernel is verified.

    Launches are asynchronous, so an earlier kernel may be the one that faulted.
    """
    state = context.state
    last_kernel = state.kernel.value.name if state.kernel and rows is not None else ""
    rows = _find_launched_rows(context) if rows is None else rows
    unchecked: list[tuple[str, CheckResult]] = []
    for kernel, key in reversed(state.launches):
        if kernel == last_kernel and key in (None, state.kernel_keys.get(last_kernel)):
            continue
        earlier_state = replace(
            state,
            kernel=LogEntry(0, KernelEvent(kernel, KernelState.LAUNCHED)),
            kernel_keys={kernel: key} if key else {},
            problem=None,
        )
        earlier_result = _check_kernel(context.replace_state(earlier_state), kernel, rows)
        if earlier_result.answer is not CacheAtFault.NO and earlier_result.cause:
            message = f"`{kernel}` was launched earlier, and may have been running still."
            is_faulting_kernel = (
                state.kernel is not None and state.kernel.value.state is KernelState.FAULTED
            )
            return CheckResult(
                CacheAtFault.UNKNOWN,
                (*result.evidence, message, *earlier_result.evidence),
                result.cause if is_faulting_kernel and result.cause else earlier_result.cause,
                advice=earlier_result.advice,
                rows=(*result.rows, *earlier_result.rows),
                notes=result.notes,
            )
        if earlier_result.answer is not CacheAtFault.NO:
            unchecked.append((kernel, earlier_result))
    if not unchecked or result.answer is not CacheAtFault.NO:
        return result
    kernel, earlier_result = unchecked[0]
    count_suffix = f", nor {len(unchecked) - 1} more" if len(unchecked) > 1 else ""
    message = (
        f"`{kernel}` was launched earlier and may be from the cache. It was not "
        f"checked{count_suffix}."
    )
    return replace(_downgrade_to_unknown(result, message), advice=earlier_result.advice)
