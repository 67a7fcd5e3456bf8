"""Compare a failing run with a successful one. Steps exclude timestamps and addresses."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from kdbcheck.tools.operations.text import format_operation_id
from kdbcheck.tools.triage.log.process import MAX_STEPS
from kdbcheck.tools.triage.log.state import LogEntry, ProcessState, RunStep

_ABSENT = "not in the log"


@dataclass(frozen=True)
class RunDifference:
    """One property that differs between the successful run and the failing one."""

    what: str
    good: str
    bad: str


@dataclass(frozen=True)
class RunComparison:
    """The differences between a failing run and a successful one."""

    differences: tuple[RunDifference, ...]
    # The first steps that differ. An entry is None if that run has no further step.
    divergence: tuple[LogEntry[RunStep] | None, LogEntry[RunStep] | None] | None
    notes: tuple[str, ...] = ()


def compare_runs(good: ProcessState, bad: ProcessState) -> RunComparison:
    # Logs of different levels contain different kinds of step, so compare only the shared kinds.
    aspects = {step.aspect for step in good.steps} & {step.aspect for step in bad.steps}
    step_lists = [
        [LogEntry(line, step) for step, line in state.steps.items() if step.aspect in aspects]
        for state in (good, bad)
    ]
    with_problem = "problem" in aspects or "implementation" in aspects
    start = 0 if with_problem else 1  # A step's first field is its problem.
    mismatches = (
        (first, second)
        for first, second in zip_longest(*step_lists)
        if not (first and second and first.value[start:] == second.value[start:])
    )
    notes = []
    if not aspects:
        notes.append("The logs share no kind of step to compare: log both runs at the same level.")
    if MAX_STEPS in (len(good.steps), len(bad.steps)):
        notes.append(f"Only the first {MAX_STEPS:,} distinct steps of each run were compared.")
    differences = (
        *_compare_configurations(good, bad),
        *_compare_selections(good, bad, with_problem),
    )
    return RunComparison(differences, next(mismatches, None), tuple(notes))


def _compare_configurations(good: ProcessState, bad: ProcessState) -> Iterator[RunDifference]:
    good_configuration, bad_configuration = (
        _collect_configuration(good),
        _collect_configuration(bad),
    )
    for name in dict.fromkeys([*good_configuration, *bad_configuration]):
        if good_configuration.get(name) != bad_configuration.get(name):
            yield RunDifference(
                name, good_configuration.get(name, _ABSENT), bad_configuration.get(name, _ABSENT)
            )


def _collect_configuration(state: ProcessState) -> dict[str, str]:
    configuration = {
        subject if subject == "device" else f"{subject} version": value
        for subject, value in state.versions.items()
    }
    configuration |= {setting.name: str(setting.value) for setting in state.settings}
    for database in state.databases:
        configuration["system KDB" if database.system else "user cache"] = database.path or "none"
    return configuration


def _compare_selections(
    good: ProcessState, bad: ProcessState, with_problem: bool
) -> Iterator[RunDifference]:
    """Yield the differences in what the two runs selected for the failing problem."""
    problem = format_operation_id(bad.problem.value) if bad.problem and with_problem else None
    steps = [step for step in good.steps if problem in (None, step.problem)]
    if problem and not steps:
        yield RunDifference("problem", "never run", problem)
    unfinished = bad.unfinished[-1].value.primitive if bad.unfinished else None
    selections = {
        "solver": bad.solver and bad.solver.value.name,
        "kernel": bad.kernel and bad.kernel.value.name,
        "implementation": unfinished and unfinished.implementation,
    }
    for aspect, value in selections.items():
        good_values = [step.value for step in steps if step.aspect == aspect]
        if value and good_values and value not in good_values:
            yield RunDifference(aspect, ", ".join(dict.fromkeys(good_values)), value)
    binary = bad.binary
    good_binary = good.loads.get(binary.value.key) if binary else None
    if binary and good_binary and good_binary.value.outcome is not binary.value.outcome:
        yield RunDifference("binary", good_binary.value.outcome.value, binary.value.outcome.value)
