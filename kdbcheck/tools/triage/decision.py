"""Select the fault that determines the result, and check that the log suffices for a `no`."""

from dataclasses import replace
from typing import NamedTuple

from kdbcheck.model.advice import Advice
from kdbcheck.support.text_format import format_count
from kdbcheck.tools.triage.advice import RERUN_WITHOUT_CACHE
from kdbcheck.tools.triage.checks import CHECKS, keys, launch
from kdbcheck.tools.triage.checks.model import CheckContext, CheckResult, create_unknown_result
from kdbcheck.tools.triage.log.events import LoadOutcome
from kdbcheck.tools.triage.log.state import Fault, FaultRole
from kdbcheck.tools.triage.symptoms import SYMPTOMS
from kdbcheck.tools.triage.symptoms.calls import NO_SOLVER
from kdbcheck.tools.triage.symptoms.databases import UNUSED_KERNELS
from kdbcheck.tools.triage.symptoms.model import CacheAtFault, Symptom, SymptomSeverity
from kdbcheck.tools.triage.symptoms.warnings import NAIVE_SOLVER

_WORST_FIRST = (CacheAtFault.YES, CacheAtFault.UNKNOWN, CacheAtFault.NO)
_NO_FAULT = CheckResult(CacheAtFault.NO, ("The log holds no fault.",))


class Decision(NamedTuple):
    """A check result, with the symptom that produced it and the run's state at that symptom."""

    context: CheckContext
    symptom: Symptom | None
    result: CheckResult


def decide_cache_fault(context: CheckContext) -> Decision:
    decision = _decide_failed_run(context) if context.run.failed else _decide_faultless_run(context)
    result = decision.result
    if result.answer is not CacheAtFault.NO or not context.run.gaps:
        return decision
    message = "A fault may lie in what was not read, so the cache is not cleared."
    full_log_advice = Advice(
        "Give the whole log, saved in one encoding. Split a very large one by process."
    )
    result = replace(result, answer=CacheAtFault.UNKNOWN, evidence=(*result.evidence, message))
    return decision._replace(result=replace(result, advice=(full_log_advice, *result.advice)))


def _check_fault(context: CheckContext, fault: Fault) -> Decision:
    context, symptom = replace(context, run=context.run.select_fault(fault)), fault.symptom
    is_conclusive = symptom.answer is not CacheAtFault.UNKNOWN
    message = "The message alone decides it." if is_conclusive else "The message does not say why."
    if fault.role is FaultRole.WARNING and symptom.answer is CacheAtFault.NO:
        message = f"MIOpen goes on after such a line as line {fault.line}."
    result = CHECKS[symptom.check](context) or CheckResult(symptom.answer, (message,))
    if fault.role is FaultRole.SURVIVED:
        evidence = (f"The run went on after line {fault.line}.", *result.evidence)
        result = replace(result, evidence=evidence)
    return Decision(context, symptom, result)


def _select_worst(decisions: list[Decision]) -> Decision:
    return min(decisions, key=lambda decision: _WORST_FIRST.index(decision.result.answer))


def _decide_failed_run(context: CheckContext) -> Decision:
    """Check every fatal fault, and each recovered error that the cache may have caused."""
    faults = context.run.faults
    # A search logs each candidate's error and continues. Its final error reports only that no
    # candidate remains.
    is_search_exhausted = any(
        fault.role is FaultRole.FAULT and fault.symptom is NO_SOLVER for fault in faults
    )
    decisions = []
    for fault in faults:
        is_recovered_error = (
            fault.role is FaultRole.SURVIVED and fault.symptom.severity is SymptomSeverity.ERROR
        )
        if fault.role is FaultRole.FAULT or (
            is_recovered_error and (is_search_exhausted or not fault.logged)
        ):
            decisions.append(_check_fault(context, fault))
            if decisions[-1].result.answer is CacheAtFault.YES:
                break
    return _select_worst(decisions)


def _decide_faultless_run(context: CheckContext) -> Decision:
    """Check a run without a fatal fault, which may still be slow, incorrect or truncated."""
    decision = _decide_from_warnings(context)
    if decision.result.answer is CacheAtFault.YES:
        return decision
    state = context.state
    if (
        context.caches.paths
        and (launch_result := launch.check_launch(context)).cause
        and launch_result.rows
    ):
        return Decision(context, None, launch_result)
    if _is_last_event_cached_kernel(context):
        message = "The log stops at a kernel that was not checked: the run may have hung or died."
        steps = (
            RERUN_WITHOUT_CACHE,
            *([] if context.caches.paths else [context.suggest_kdb_option()]),
        )
        return decision._replace(result=create_unknown_result(message, advice=steps))
    if keys.list_cache_misses(state):
        keys_result = keys.check_missed_keys(context)
        if keys_result.answer is not CacheAtFault.NO or decision.symptom is None:
            return Decision(context, UNUSED_KERNELS, keys_result)
    return decision


def _decide_from_warnings(context: CheckContext) -> Decision:
    run = context.run
    reportable_faults = [fault for fault in run.faults if _is_reportable(fault)]
    decisions = [_check_fault(context, fault) for fault in reportable_faults]
    if run.usage.naive:
        message = f"{format_count(len(run.usage.naive), 'problem')} fell to a naive solver."
        insert_index = sum(
            fault.role is FaultRole.SURVIVED
            or SYMPTOMS.index(fault.symptom) < SYMPTOMS.index(NAIVE_SOLVER)
            for fault in reportable_faults
        )
        decisions.insert(
            insert_index, Decision(context, NAIVE_SOLVER, CheckResult(CacheAtFault.NO, (message,)))
        )
    if decisions:
        return _select_worst(decisions)
    if not run.worked:
        message = (
            "The log holds no fault, but shows too little of MIOpen or oneDNN to clear anything."
        )
        return Decision(context, None, create_unknown_result(message))
    if context.state.unfinished:
        return Decision(
            context, None, create_unknown_result("The log holds no fault, but may be cut short.")
        )
    return Decision(context, None, _NO_FAULT)


def _is_reportable(fault: Fault) -> bool:
    """Return whether `fault`, which did not end a run, is worth reporting."""
    return not (fault.logged and fault.symptom.severity is SymptomSeverity.VAGUE)


def _is_last_event_cached_kernel(context: CheckContext) -> bool:
    state, last_line = context.state, context.run.last_line
    if state.kernel and state.kernel.line == last_line and state.launches:
        return not launch.are_launches_verified(context)
    final_outcomes = [
        entry.value.outcome for entry in state.loads.values() if entry.line == last_line
    ]
    return any(outcome is not LoadOutcome.COMPILED for outcome in final_outcomes)
