"""One error occurrence in a log: its classification, and which other lines it causes."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from kdbcheck.tools.triage.log.context_lines import MAX_LINE_DISTANCE
from kdbcheck.tools.triage.log.state import Fault, FaultRole
from kdbcheck.tools.triage.symptoms.model import CheckKind, Symptom, SymptomSeverity
from kdbcheck.tools.triage.symptoms.terminations import HOST_CRASH, KILLED

THROWN_ERROR = re.compile(r"MIOpen Error: |what\(\): ")
_MAX_ADJACENT_DISTANCE = 3  # lines
# A warning, or a compiler's line, which MIOpen logs whether or not the call then fails.
_CAUGHT_ERROR = re.compile(r"Warning: |\bWARN(?:ING)?\b|:[0-9]+: (?:fatal )?error: ")
_INVOLUNTARY_TERMINATION = re.compile(f"{HOST_CRASH}|{KILLED}")
_NAMED_KERNEL = re.compile(r"[\[,] ?kernel: (.+)\]")
_NUMBERS = re.compile(r"0x[0-9a-f]+|[0-9]+")


class ErrorKind(NamedTuple):
    """The properties of a line that can affect the diagnosis. Lines of one kind are duplicates."""

    symptom: str
    logged: bool  # MIOpen logs many errors that it catches; only a thrown one fails the call
    echo: bool  # the line only propagates an earlier error
    kernel: str | None
    gist: Hashable


def get_effective_severity(symptom: Symptom) -> SymptomSeverity:
    """Return the severity of a line that is more than a warning: a thrown warning is an error."""
    is_warning = symptom.severity is SymptomSeverity.WARNING
    return SymptomSeverity.ERROR if is_warning else symptom.severity


def classify_error(symptom: Symptom, line: str, has_level: bool) -> ErrorKind:
    severity = get_effective_severity(symptom)
    is_caught = has_level or (
        severity is SymptomSeverity.ERROR and bool(_CAUGHT_ERROR.search(line))
    )
    is_logged = (
        is_caught and severity is not SymptomSeverity.DEATH and not THROWN_ERROR.search(line)
    )
    is_propagated = bool(symptom.echo and re.search(symptom.echo, line))
    kernel_match = _NAMED_KERNEL.search(line) if severity is SymptomSeverity.GPU_FAULT else None
    return ErrorKind(
        symptom.id,
        is_logged,
        is_propagated,
        kernel_match[1] if kernel_match else None,
        _compute_deduplication_key(symptom, line),
    )


def _compute_deduplication_key(symptom: Symptom, line: str) -> Hashable:
    if symptom.check is CheckKind.DEATH:
        return bool(_INVOLUNTARY_TERMINATION.search(line))
    depends_on_text = symptom.check in (
        CheckKind.FILE,
        CheckKind.JOURNAL,
        CheckKind.INTEGRITY,
        CheckKind.SYMBOL,
    )
    return _NUMBERS.sub("", line) if depends_on_text else None


@dataclass(eq=False)
class ErrorOccurrence:
    """A fault with its repetitions and its position in the run."""

    fault: Fault
    rank: str
    run: int
    severity: SymptomSeverity
    logged: bool
    echo: bool
    last: int  # the line number of its last repetition
    outlived_at: int | None = None  # the line at which the process resumed work

    @property
    def minor(self) -> bool:
        """Whether a long stretch of later output shows that the run recovered from this error."""
        return self.logged or self.severity is SymptomSeverity.FOREIGN

    @property
    def final(self) -> bool:
        """Whether this error counts as fatal even if the log continues."""
        is_propagated = self.echo and self.severity is SymptomSeverity.VAGUE and not self.logged
        is_terminal = self.severity in (SymptomSeverity.DEATH, SymptomSeverity.GPU_FAULT)
        return is_terminal or (is_propagated and not self._thrown)

    def is_cause_of(self, other: ErrorOccurrence) -> bool:
        """Return whether `other` is only a consequence of this error."""
        if self.run != other.run or (self.rank and other.rank and self.rank != other.rank):
            return False
        distance, is_contiguous = other.fault.line - self.last, self._is_contiguous_with(other)
        if other.severity is SymptomSeverity.GPU_FAULT:
            is_more_specific = bool(self.fault.kernel and not other.fault.kernel)
            return is_more_specific and is_contiguous and distance <= MAX_LINE_DISTANCE
        if other.severity is SymptomSeverity.ERROR or self._weight <= other._weight:
            return False
        if (
            self.fault.role is FaultRole.SURVIVED
        ):  # Other threads continue while an error propagates.
            return (
                other.final
                and other.echo
                and not self.logged
                and 0 <= distance <= MAX_LINE_DISTANCE
            )
        if other.echo:
            return is_contiguous or self.fault.line <= other.fault.line
        if self.severity is SymptomSeverity.GPU_FAULT or other.logged:
            return is_contiguous
        is_near = (
            0 <= distance <= _MAX_ADJACENT_DISTANCE
            if other._involuntary
            else distance <= MAX_LINE_DISTANCE
        )
        return is_contiguous and is_near and not self.logged

    def _is_contiguous_with(self, other: ErrorOccurrence) -> bool:
        """Return whether the process did no work between this error and `other`."""
        pairs = ((self, other), (other, self))
        return all(
            not first.outlived_at or second.fault.line <= first.outlived_at
            for first, second in pairs
        )

    @property
    def _involuntary(self) -> bool:
        return self.severity is SymptomSeverity.DEATH and bool(
            _INVOLUNTARY_TERMINATION.search(self.fault.text)
        )

    @property
    def _thrown(self) -> bool:
        return bool(THROWN_ERROR.search(self.fault.text))

    @property
    def _weight(self) -> tuple[int, bool, bool, bool, int]:
        return self.severity, not self.echo, not self.logged, self._thrown, -self.fault.line
