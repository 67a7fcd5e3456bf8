"""Format a diagnosis as plain text that can be pasted into a bug report."""

from collections.abc import Iterator, Sequence
from typing import TextIO

from kdbcheck.model.advice import Advice
from kdbcheck.support.page import Page
from kdbcheck.support.text_format import elide_middle, format_count, format_sentence
from kdbcheck.tools.operations.text import describe_operation, format_operation_id
from kdbcheck.tools.triage.compare import RunComparison
from kdbcheck.tools.triage.diagnosis import Diagnosis
from kdbcheck.tools.triage.log.events import PrimitiveStep
from kdbcheck.tools.triage.log.state import CacheUsage, FaultRole, LogEntry, ProcessState, RunStep
from kdbcheck.tools.triage.symptoms.model import CacheAtFault

_LABEL_WIDTH = 12
_MAX_LISTED_ITEMS = 5
_MAX_QUOTE_LENGTH = 600
_ROLE_LABELS = {
    FaultRole.FAULT: "Fault",
    FaultRole.SURVIVED: "Survived",
    FaultRole.WARNING: "Warning",
}


def write_diagnosis_text(diagnosis: Diagnosis, stream: TextIO) -> None:
    page = Page.from_stream(stream, break_words=False)
    page.add_heading(f"Is the kernel cache at fault? {diagnosis.answer.value}")
    page.add_blank_line()
    for label, text in _format_summary_fields(diagnosis):
        if text:
            page.add_paragraph(text, prefix=(label.ljust(_LABEL_WIDTH), "dim"))
    _write_bulleted_list(page, "Evidence", diagnosis.evidence)
    _write_numbered_list(
        page, "Causes, likeliest first", [Advice(cause) for cause in diagnosis.causes]
    )
    if diagnosis.comparison:
        _write_bulleted_list(page, "Beside the good run", _format_comparison(diagnosis.comparison))
    _write_numbered_list(page, "Next steps", diagnosis.next_steps)
    _write_bulleted_list(page, "Notes", diagnosis.notes)
    stream.write(str(page))


def _write_bulleted_list(page: Page, title: str, items: Sequence[str]) -> None:
    if items:
        page.add_heading(title)
    for item in items:
        page.add_paragraph(item, prefix=("  - ", ""))


def _write_numbered_list(page: Page, title: str, items: Sequence[Advice]) -> None:
    if items:
        page.add_heading(title)
    for number, item in enumerate(items, 1):
        page.add_paragraph(item.text, prefix=(f"  {number}. ", ""))
        for line in item.shell_lines:
            page.add_unwrapped_line(line, indent=7)


def _format_summary_fields(diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    run, state = diagnosis.run, diagnosis.run.state
    if not run.failed and not run.gaps:
        yield "Run", "No fault in this log ended a run."
    for fault in run.listed_faults:
        if fault.role is not FaultRole.ECHO:
            is_primary = fault is run.fault or fault.role is not FaultRole.FAULT
            location = f"line {fault.line}" + (f" of {fault.log.name}" if fault.log else "")
            symptom_suffix = "" if fault.symptom is diagnosis.symptom else f" ({fault.symptom.id})"
            quote = elide_middle(fault.text, _MAX_QUOTE_LENGTH)
            yield (
                _ROLE_LABELS[fault.role] if is_primary else "Also",
                f"{location}{symptom_suffix}: {quote}",
            )
    if diagnosis.symptom:
        yield "Symptom", diagnosis.symptom.id
    yield from _format_usage(run.usage)
    if not run.failed and diagnosis.answer is CacheAtFault.NO:
        return
    yield "Process", state.rank
    yield "Versions", ", ".join(f"{subject} {value}" for subject, value in state.versions.items())
    if state.problem:
        name, description = (
            format_operation_id(state.problem.value),
            describe_operation(state.problem.value),
        )
        yield "Problem", f"{name} (line {state.problem.line})"
        yield "", description if description != name else ""
    yield "Solver", _format_solver(diagnosis)
    if state.kernel:
        kernel = state.kernel.value
        yield "Kernel", f"{kernel.name} (line {state.kernel.line}: {kernel.state.value})"
        yield from _format_binary(state)
    for database in state.databases:
        yield "System KDB" if database.system else "User cache", database.path or "none"
    for index, entry in enumerate(reversed(state.unfinished[-_MAX_LISTED_ITEMS:])):
        yield "" if index else "Unfinished", _format_primitive(entry)
    if state.last_finished:
        yield "Last ran", _format_primitive(state.last_finished)
    yield from _format_history(state)


def _format_usage(usage: CacheUsage) -> Iterator[tuple[str, str]]:
    if usage == CacheUsage():
        return
    parts = [format_count(usage.searches, "search", "searches")]
    if usage.loaded or usage.compiled:
        loaded = format_count(usage.loaded, "binary", "binaries")
        parts.insert(0, f"{loaded} loaded from the cache, {usage.compiled:,} compiled")
    parts += [f"{format_count(usage.tunings, 'solver')} tuned"] * bool(usage.tunings)
    parts.append(f"{format_count(len(usage.naive), 'problem')} on a naive solver")
    yield "Summary", "at least " * usage.capped + "; ".join(parts)
    for index, (problem, solver) in enumerate(usage.naive[:_MAX_LISTED_ITEMS]):
        yield "" if index else "Naive", f"{problem or 'a problem'}: {solver}"


def _format_solver(diagnosis: Diagnosis) -> str:
    state = diagnosis.run.state
    if state.solver is None or state.solver.value.name != diagnosis.solver:
        name = diagnosis.solver
        source = " (the host's one solver for this kernel)" if diagnosis.rows else ""
        return f"{name}{source}" if name else ""
    caveat = f", but {state.solver_caveat}" if state.solver_caveat else ""
    return f"{diagnosis.solver} (line {state.solver.line}: {state.solver.value.role.value}{caveat})"


def _format_binary(state: ProcessState) -> Iterator[tuple[str, str]]:
    binary = state.binary
    if binary is None:
        yield "Binary", "the log does not tie the kernel to a cache look-up"
        return
    load = binary.value
    yield "Binary", f"{load.key.kernel_file} (line {binary.line}: {load.outcome.value})"
    yield "", elide_middle(load.key.options.strip(), _MAX_QUOTE_LENGTH)


def _format_primitive(entry: LogEntry[PrimitiveStep]) -> str:
    primitive = entry.value.primitive
    return (
        f"{primitive}, by {primitive.implementation} (line {entry.line}: {entry.value.stage.value})"
    )


def _format_history(state: ProcessState) -> Iterator[tuple[str, str]]:
    lines = [describe_operation(operation) for operation in state.history[-_MAX_LISTED_ITEMS:]]
    if omitted_count := len(state.history) - len(lines):
        lines.insert(0, f"{format_count(omitted_count, 'other operation')}, then:")
    for index, line in enumerate(lines):
        yield "" if index else "Ran before", line


def _format_comparison(comparison: RunComparison) -> list[str]:
    items = [
        f"{difference.what}: {difference.good} then, {difference.bad} now"
        for difference in comparison.differences
    ]
    items = items or ["No version, solver, kernel or implementation in both logs differs."]
    if comparison.divergence:
        good, bad = map(_format_step, comparison.divergence)
        items.append(
            format_sentence(f"First divergence: the good run has {good}; this run has {bad}")
        )
    elif not comparison.notes:
        items.append("Both logs hold the same steps, in the same order.")
    return [*items, *comparison.notes]


def _format_step(entry: LogEntry[RunStep] | None) -> str:
    if entry is None:
        return "no further step"
    step = entry.value
    problem = f" for {step.problem}" if step.problem not in ("", step.value) else ""
    return f"{step.aspect} {step.value}{problem} (line {entry.line})"
