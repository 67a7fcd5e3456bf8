"""Classify a log's errors as fatal, secondary to another error, or recovered."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.tools.triage.log.context_lines import MAX_LINE_DISTANCE
from kdbcheck.tools.triage.log.occurrence import (
    THROWN_ERROR,
    ErrorKind,
    ErrorOccurrence,
    classify_error,
    get_effective_severity,
)
from kdbcheck.tools.triage.log.prefixes import parse_log_level
from kdbcheck.tools.triage.log.state import Fault, FaultRole, ProcessState
from kdbcheck.tools.triage.symptoms import SYMPTOMS
from kdbcheck.tools.triage.symptoms.model import CheckKind, Symptom, SymptomSeverity

MAX_FAULTS = 256
_TRACEBACK = "Traceback (most recent"


class FaultTracker:
    """Collects the faults of every process and run, in bounded memory.

    A rank's error occurrences are pending until it is known whether its process recovered from
    them.
    """

    def __init__(self, max_ranks: int) -> None:
        self._warnings: dict[str, Fault] = {}
        self._pending: BoundedDict[str, dict[ErrorKind, ErrorOccurrence]] = BoundedDict(max_ranks)
        self._resolved: BoundedDict[Hashable, ErrorOccurrence] = BoundedDict(MAX_FAULTS)
        self._run_index = 0
        self._limit_exceeded = False

    @property
    def overflowed(self) -> bool:
        return self._limit_exceeded or self._pending.overflowed or self._resolved.overflowed

    def record_symptom(
        self,
        symptom: Symptom,
        line_number: int,
        line: str,
        rank: str,
        take_snapshot: Callable[[], ProcessState],
    ) -> None:
        level = parse_log_level(line)
        if symptom.severity is SymptomSeverity.FOREIGN and level:
            return
        if symptom.severity is SymptomSeverity.WARNING and not THROWN_ERROR.search(line):
            is_informational = (
                level in ("Info", "Info2", "Trace") and symptom.check is not CheckKind.POINTER
            )
            if symptom.id not in self._warnings and not is_informational:
                fault = Fault(symptom, line_number, line.strip(), ProcessState(), FaultRole.WARNING)
                self._warnings[symptom.id] = fault
            return
        kind, occurrences = (
            classify_error(symptom, line, bool(level)),
            self._refresh_pending(rank, line_number),
        )
        if duplicate := occurrences.get(kind):
            duplicate.last = line_number
            if _TRACEBACK in duplicate.fault.text:  # The final exception line is more specific.
                duplicate.fault = replace(duplicate.fault, line=line_number, text=line.strip())
        elif len(occurrences) < MAX_FAULTS:
            fault = Fault(symptom, line_number, line.strip(), take_snapshot(), kernel=kind.kernel)
            occurrences[kind] = ErrorOccurrence(
                fault,
                rank,
                self._run_index,
                get_effective_severity(symptom),
                kind.logged,
                kind.echo,
                line_number,
            )
        else:
            self._limit_exceeded = True

    def _refresh_pending(self, rank: str, line_number: int) -> dict[ErrorKind, ErrorOccurrence]:
        """Return `rank`'s pending occurrences, first resolving them if all are far behind."""
        occurrences = self._pending.get_or_create(rank, lambda _: {})
        if occurrences and all(
            line_number - occurrence.last > MAX_LINE_DISTANCE for occurrence in occurrences.values()
        ):
            self._resolve_pending(
                rank,
                line_number,
                has_continued=all(occurrence.minor for occurrence in occurrences.values()),
            )
            return self._pending.get_or_create(rank, lambda _: {})
        return occurrences

    def record_work(self, rank: str, line_number: int) -> None:
        """Record that the process `rank` did more work at `line_number`."""
        if rank in self._pending:
            self._resolve_pending(rank, line_number, has_continued=True)

    def record_program_progress(self, rank: str, line_number: int) -> None:
        """Record a progress message of the program, which it also prints after a failed call."""
        if rank in self._pending and all(
            occurrence.logged for occurrence in self._pending[rank].values()
        ):
            self._resolve_pending(rank, line_number, has_continued=True)

    def start_run(self, rank: str, line_number: int) -> None:
        if rank in self._pending:
            self._resolve_pending(rank, line_number, has_continued=False)
        self._run_index += not rank

    def _resolve_pending(self, rank: str, line_number: int, has_continued: bool) -> None:
        occurrences = self._pending.pop(rank)
        has_recovered = has_continued and not any(
            occurrence.final for occurrence in occurrences.values()
        )
        for key, occurrence in occurrences.items():
            occurrence.outlived_at = line_number
            if has_recovered and occurrence.severity is SymptomSeverity.FOREIGN:
                continue
            if has_recovered:
                occurrence.fault = replace(occurrence.fault, role=FaultRole.SURVIVED)
                self._resolved.put(
                    key, self._resolved.get(key, occurrence) if occurrence.logged else occurrence
                )
            else:
                self._resolved.put((key, rank, occurrence.fault.line), occurrence)

    def finalize_faults(self, line_count: int) -> tuple[Fault, ...]:
        """Return every fault with its role, the most likely to have ended a run first."""
        for rank, group in list(self._pending.items()):
            if all(
                line_count - occurrence.last > MAX_LINE_DISTANCE for occurrence in group.values()
            ):
                self.record_program_progress(rank, line_count)
        occurrences = [*self._resolved.values()]
        occurrences += [
            occurrence for group in self._pending.values() for occurrence in group.values()
        ]
        distinct = _drop_duplicate_gpu_faults(occurrences)
        self._limit_exceeded |= len(distinct) > MAX_FAULTS
        roles = _compute_role_changes(distinct[:MAX_FAULTS], occurrences)
        thrown_symptom_ids = {
            occurrence.fault.symptom.id for occurrence in occurrences if not occurrence.logged
        }
        ranked = sorted(
            distinct[:MAX_FAULTS],
            key=lambda occurrence: (
                -occurrence.severity,
                occurrence.fault.symptom.id not in thrown_symptom_ids,
                occurrence.fault.line,
            ),
        )
        faults = [
            replace(
                occurrence.fault,
                role=roles.get(occurrence, occurrence.fault.role),
                logged=occurrence.logged,
            )
            for occurrence in ranked
        ]
        faults += sorted(self._warnings.values(), key=lambda fault: SYMPTOMS.index(fault.symptom))
        return tuple(sorted(faults, key=lambda fault: list(FaultRole).index(fault.role)))


def _compute_role_changes(
    candidates: list[ErrorOccurrence], occurrences: list[ErrorOccurrence]
) -> dict[ErrorOccurrence, FaultRole]:
    """Mark each fault that another error caused as `Role.ECHO`, and a recovered cause as fatal."""
    roles = {}
    for occurrence in (
        occurrence for occurrence in candidates if occurrence.fault.role is FaultRole.FAULT
    ):
        for cause in (
            other
            for other in occurrences
            if other is not occurrence and other.is_cause_of(occurrence)
        ):
            roles[occurrence] = FaultRole.ECHO
            if cause.fault.role is FaultRole.SURVIVED:
                roles[cause] = FaultRole.FAULT
    return roles


def _drop_duplicate_gpu_faults(occurrences: list[ErrorOccurrence]) -> list[ErrorOccurrence]:
    """Drop the GPU faults of ranks that did exactly the same work as an earlier rank."""
    unique: dict[Hashable, ErrorOccurrence] = {}
    for occurrence in sorted(occurrences, key=lambda occurrence: occurrence.fault.line):
        fault, state = occurrence.fault, occurrence.fault.state
        work_key = (
            (fault.symptom.id, fault.kernel, state.kernel and state.kernel.value, state.launches),
            tuple(entry.value for entry in state.loads.values()),
            (state.problem and repr(state.problem.value), state.ambiguous, state.databases),
            tuple(state.versions.items()),
        )
        unique.setdefault(
            work_key if occurrence.severity is SymptomSeverity.GPU_FAULT else occurrence, occurrence
        )
    return list(unique.values())
