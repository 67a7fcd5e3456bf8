"""Diagnose a run against the available caches: the result, its causes and the next steps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kdbcheck.model.advice import Advice
from kdbcheck.model.results.status import Policy, Status
from kdbcheck.tools.operations.model import Convolution
from kdbcheck.tools.operations.text import explain_asymmetry
from kdbcheck.tools.triage import advice
from kdbcheck.tools.triage.checks.host_failures import describe_unfinished_primitive
from kdbcheck.tools.triage.checks.model import CheckContext, CheckResult
from kdbcheck.tools.triage.checks.rows import CheckedRow
from kdbcheck.tools.triage.compare import RunComparison
from kdbcheck.tools.triage.decision import decide_cache_fault
from kdbcheck.tools.triage.log.state import LoggedRun, ProcessState
from kdbcheck.tools.triage.symptoms.fields import extract_fields, fill_template
from kdbcheck.tools.triage.symptoms.model import (
    CacheAtFault,
    Cause,
    CheckKind,
    Symptom,
    SymptomSeverity,
)

_STATUSES = {
    CacheAtFault.YES: Status.ERROR_FOUND,
    CacheAtFault.NO: Status.OK,
    CacheAtFault.UNKNOWN: Status.UNDECIDED,
}
_OVERRIDE_VARIABLE = "HSA_OVERRIDE_GFX_VERSION"
_KERNEL_CHECKS = (
    CheckKind.LAUNCH,
    CheckKind.SYMBOL,
    CheckKind.MODULE,
    CheckKind.DEATH,
    CheckKind.RERUN,
)


@dataclass(frozen=True)
class Diagnosis:
    """Whether the kernel cache is at fault, with the evidence, causes and next steps."""

    run: LoggedRun
    symptom: Symptom | None
    answer: CacheAtFault
    solver: str | None
    evidence: tuple[str, ...]
    causes: tuple[str, ...]  # the most likely first
    next_steps: tuple[Advice, ...]
    rows: tuple[CheckedRow, ...]
    notes: tuple[str, ...]
    comparison: RunComparison | None = None
    inputs: tuple[str, ...] = ()  # the files that a report must not overwrite

    def get_exit_status(self, policy: Policy) -> Status:
        is_allowed = self.answer is CacheAtFault.UNKNOWN and policy.allow_undecided
        return Status.OK if is_allowed else _STATUSES[self.answer]


def diagnose_run(context: CheckContext) -> Diagnosis:
    context, symptom, result = decide_cache_fault(context)
    run, state = context.run, context.state
    causes = [result.cause] if result.cause else []
    evidence = list(result.evidence)
    on_gpu = symptom is not None and symptom.severity is SymptomSeverity.GPU_FAULT
    if on_gpu and not result.proven:
        causes += _infer_causes_from_state(state)
    if on_gpu and any(setting.name == _OVERRIDE_VARIABLE for setting in state.settings):
        evidence.append(f"{_OVERRIDE_VARIABLE} is set, which proves nothing by itself.")
    message = run.fault.text if run.fault and run.fault.symptom is symptom else ""
    fields = extract_fields(result.quote) | extract_fields(message)
    if not run.failed and run.usage.naive and not message:
        fields["solver"] = run.usage.naive[-1][1]
    match_text = f"{message} {result.quote}"
    if run.shows_miopen:
        match_text += f" MIOpen {state.versions.get('MIOpen', '')}"
    possible_causes = _list_possible_causes(symptom, result, match_text)
    remedies = [Advice(fill_template(cause.remedy, fields)) for cause in possible_causes]
    notes = [*run.gaps, *run.notes, *result.notes]
    if state.log:
        notes.append(f"The lines of the problem, solver and kernel are those of {state.log}.")
    if context.caches.request.given and not context.caches.paths:
        notes.append("A host is used only with --kdb, to check a row against it.")
    return Diagnosis(
        run=run,
        symptom=symptom,
        answer=result.answer,
        solver=fields.get("solver") or _identify_solver(state, result),
        evidence=tuple(evidence),
        causes=(*causes, *(fill_template(cause.text, fields) for cause in possible_causes)),
        next_steps=tuple(dict.fromkeys(_suggest_next_steps(context, symptom, result, remedies))),
        rows=result.rows,
        notes=tuple(dict.fromkeys(notes)),
    )


def _infer_causes_from_state(state: ProcessState) -> Iterator[str]:
    problem = state.problem.value if state.problem else None
    if isinstance(problem, Convolution) and problem.asymmetric:
        solver = state.solver.value.name if state.solver else "the kernel"
        yield f"{explain_asymmetry(problem)} If {solver} does not support that, it overruns."
    if state.unfinished:
        yield describe_unfinished_primitive(state)


def _list_possible_causes(
    symptom: Symptom | None, result: CheckResult, match_text: str
) -> list[Cause]:
    if symptom is None or result.proven:
        return []
    causes = [cause for cause in symptom.causes if re.search(cause.only_if, match_text)]
    if result.answer is CacheAtFault.UNKNOWN:
        return [cause for cause in causes if not (result.cause and cause.in_cache)]
    return [cause for cause in causes if cause.in_cache == (result.answer is CacheAtFault.YES)]


def _suggest_next_steps(
    context: CheckContext, symptom: Symptom | None, result: CheckResult, remedies: list[Advice]
) -> Iterator[Advice]:
    """Yield the steps that confirm or fix the fault first, then those that only add information."""
    run, state = context.run, context.state
    is_undecided = result.answer is CacheAtFault.UNKNOWN
    is_kernel_suspect = symptom is not None and symptom.check in _KERNEL_CHECKS
    on_gpu = symptom is not None and symptom.severity is SymptomSeverity.GPU_FAULT
    is_onednn_fault = run.onednn_alone or (
        on_gpu and symptom is not None and symptom.answer is CacheAtFault.NO
    )
    if is_undecided and is_kernel_suspect and not is_onednn_fault:
        yield advice.RERUN_WITHOUT_CACHE
    yield from result.advice
    if not (is_kernel_suspect or is_onednn_fault):
        yield from remedies
    if is_undecided or (is_onednn_fault and run.failed and state.problem is None):
        yield from advice.suggest_verbose_logging(run, is_onednn_fault)
    if (on_gpu or is_kernel_suspect) and state.problem and (is_onednn_fault or not result.proven):
        yield advice.suggest_repro(run.name)
    yield from remedies


def _identify_solver(state: ProcessState, result: CheckResult) -> str | None:
    """Return the solver's name.

    Use the logged solver, unless it is missing or uncertain and the kernel has exactly one solver.
    """
    if state.solver and not state.solver_caveat:
        return state.solver.value.name
    kernel = state.kernel.value.name if state.kernel else ""
    solvers = {
        solver
        for row in result.rows
        for launch in row.host.index.find_file_launches(row.key.kernel_file).find_launches(kernel)
        for solver in launch.solvers
    }
    if len(solvers) == 1:
        return solvers.pop()
    return state.solver.value.name if state.solver else None
