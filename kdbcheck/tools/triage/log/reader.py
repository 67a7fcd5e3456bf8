"""Parse a log in one pass into its faults and the process state before each."""

import functools
import sys
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.triage.log.buffered import is_buffered_log, merge_buffered_logs
from kdbcheck.tools.triage.log.context_lines import CONTEXT_KEYWORDS, ContextLines, ContextPattern
from kdbcheck.tools.triage.log.events import (
    Event,
    KernelEvent,
    LoadEvent,
    Milestone,
    PrimitiveStep,
    SolverEvent,
    SolverRole,
    VersionEvent,
)
from kdbcheck.tools.triage.log.faults import FaultTracker
from kdbcheck.tools.triage.log.lines import LogLines
from kdbcheck.tools.triage.log.patterns import PATTERNS
from kdbcheck.tools.triage.log.prefixes import parse_process_id, parse_rank, parse_thread_id
from kdbcheck.tools.triage.log.process import ProcessTracker
from kdbcheck.tools.triage.log.state import Fault, LoggedRun, ProcessState
from kdbcheck.tools.triage.log.usage import UsageCounter
from kdbcheck.tools.triage.symptoms import TRIGGER_KEYWORDS, match_symptom
from kdbcheck.tools.triage.symptoms.model import CheckKind, SymptomSeverity

STANDARD_INPUT = "-"
MAX_RANKS = 4_096
_SYMPTOM_KEYWORDS = frozenset(TRIGGER_KEYWORDS)
_KEYWORDS = tuple(
    dict.fromkeys([*(pattern.word for pattern in PATTERNS), *TRIGGER_KEYWORDS, *CONTEXT_KEYWORDS])
)
_PATTERNS_BY_KEYWORD = {
    keyword: [pattern for pattern in PATTERNS if pattern.word == keyword] for keyword in _KEYWORDS
}


def read_log(name: str, rank: str | None = None) -> LoggedRun:
    """Read the log at path `name`, or standard input if `name` is `-`.

    With `rank`, the returned state is that of this process at the end of the log.
    """
    run = _read_file(name, rank)
    return run if rank is not None else merge_buffered_logs(run, _read_file)


def _read_file(name: str, rank: str | None = None) -> LoggedRun:
    if name == STANDARD_INPUT:
        return read_stream(sys.stdin.buffer, name, rank)
    try:
        stream = Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise KdbcheckError(
            f"cannot read the log {name}: {error.strerror}", "Check the path and its permissions"
        ) from error
    with stream:
        return read_stream(stream, name, rank)


def read_stream(stream: BinaryIO, name: str, rank: str | None = None) -> LoggedRun:
    display_name = "on standard input" if name == STANDARD_INPUT else name
    lines = LogLines(stream, display_name)
    reader = _LogReader()
    for line_number, line, keywords in lines.find_lines(_KEYWORDS):
        reader.process_line(line_number, line, keywords)
    if not lines.count:
        raise KdbcheckError(
            f"the log {display_name} is empty",
            "MIOpen logs to standard error: run again with MIOPEN_LOG_LEVEL=6 and `> run.log 2>&1`",
        )
    faults = tuple(
        _add_faulting_kernel(fault, reader.clues)
        for fault in reader.faults.finalize_faults(lines.count)
    )
    gaps = [*lines.gaps, *reader.list_gaps()]
    state = reader.take_snapshot(rank if rank and rank in reader.processes else "")
    notes = (*lines.notes, *reader.notes)
    run = LoggedRun(
        name, faults, state, notes, (), reader.clues, reader.usage.compute_totals(), lines.last
    )
    if is_buffered_log(name) and not run.failed:
        gaps.append("This is MIOpen's buffer of the lines before an error: give the run's own log.")
    run = replace(run, gaps=tuple(gaps), worked=reader.worked)
    return run.select_fault(faults[0]) if rank is None and run.failed else run


def _add_faulting_kernel(fault: Fault, context_lines: ContextLines) -> Fault:
    """Add to `fault` the kernel that the runtime names in a nearby queue dump."""
    if fault.kernel or fault.symptom.severity is not SymptomSeverity.GPU_FAULT:
        return fault
    kernel_line = context_lines.find_nearest(
        ContextPattern.FAULTING_KERNEL, fault.line, max_distance=12
    )
    return replace(fault, kernel=kernel_line[1]) if kernel_line else fault


def _is_work_event(event: Event) -> bool:
    if isinstance(event, SolverEvent):
        return event.role is not SolverRole.CONSIDERED
    return isinstance(event, KernelEvent | LoadEvent | PrimitiveStep) or event is Milestone.WENT_ON


@functools.lru_cache(maxsize=2048)  # Without timestamps, most lines of a long run are duplicates.
def _parse_line(line: str, *keywords: str) -> tuple[str, str, list[Event]]:
    """Return the rank and thread that wrote `line`, and the events that it reports."""
    events = [
        event
        for keyword in keywords
        for pattern in _PATTERNS_BY_KEYWORD[keyword]
        if (match := pattern.regex.search(line))
        for event in pattern.events(*match.groups())
    ]
    return (parse_rank(line), parse_thread_id(line), events) if events else ("", "", events)


class _LogReader:
    def __init__(self) -> None:
        self.processes: BoundedDict[str, ProcessTracker] = BoundedDict(MAX_RANKS)
        self.faults = FaultTracker(MAX_RANKS)
        self.clues = ContextLines()
        self.usage = UsageCounter()
        self.notes: list[str] = []
        self.worked = False

    def process_line(self, line_number: int, line: str, keywords: list[str]) -> None:
        try:
            rank, thread, events = _parse_line(line, *keywords)
        except KdbcheckError as error:
            if len(self.notes) < 3:
                self.notes.append(f"Line {line_number} was skipped: {error.cause}.")
        else:
            for event in events:
                self._record_event(line_number, rank, thread, event)
        if not CONTEXT_KEYWORDS.isdisjoint(keywords):
            self.clues.record_line(line_number, line, keywords)
        if not _SYMPTOM_KEYWORDS.isdisjoint(keywords) and (symptom := match_symptom(line)):
            rank, is_load_failure = (
                parse_rank(line),
                symptom.check in (CheckKind.SYMBOL, CheckKind.BLOB, CheckKind.MODULE),
            )
            take_snapshot = functools.partial(
                self.take_snapshot, rank, parse_process_id(line), is_load_failure
            )
            self.faults.record_symptom(symptom, line_number, line, rank, take_snapshot)

    def _record_event(self, line_number: int, rank: str, thread: str, event: Event) -> None:
        if event is Milestone.PROGRESS:
            self.faults.record_program_progress(rank, line_number)
            return
        process = self.processes.get_or_create(rank, ProcessTracker)
        is_version = isinstance(event, VersionEvent) and event.subject == "MIOpen"
        if event is Milestone.STARTED or (is_version and process.has_started(thread)):
            self.faults.start_run(rank, line_number)
        elif _is_work_event(event):
            self.faults.record_work(rank, line_number)
            self.worked = True
        if not isinstance(event, Milestone):
            self.usage.record_event(event, process.record_event(line_number, thread, event))

    def list_gaps(self) -> list[str]:
        gaps = [
            f"Line {line} says that output was cut."
            for line, _ in self.clues.list_matches(ContextPattern.CUT)
        ]
        if self.faults.overflowed:
            gaps.insert(0, "The log has more faults than kdbcheck keeps.")
        if self.processes.overflowed or any(
            process.overflowed for process in self.processes.values()
        ):
            gaps.insert(0, "The log has more processes, threads or kernels than kdbcheck keeps.")
        return gaps[:3]

    def take_snapshot(
        self, rank: str, process_id: str = "", is_load_failure: bool = False
    ) -> ProcessState:
        candidates = list(reversed(self.processes.values()))
        if rank:
            # Some launchers label only Python's output, and leave library output unlabelled.
            rank_process = self.processes.get(rank) or self.processes.get("")
            candidates = [rank_process] if rank_process else []
        states = (process.take_snapshot(process_id, is_load_failure) for process in candidates)
        state = next(
            (
                snapshot
                for snapshot in states
                if snapshot.kernel or snapshot.problem or snapshot.last_finished
            ),
            None,
        )
        if state is None:
            return (
                candidates[0].take_snapshot(process_id, is_load_failure)
                if candidates
                else ProcessState()
            )
        kernels = set().union(*(process.get_last_kernels(process_id) for process in candidates))
        return replace(state, ambiguous=len(kernels) > 1)
