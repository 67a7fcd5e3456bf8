"""The state of a process at one line of a log, and the result of parsing the entire log."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from kdbcheck.tools.operations.model import EnvironmentSetting, Operation
from kdbcheck.tools.triage.log.context_lines import ContextLines
from kdbcheck.tools.triage.log.events import (
    DatabaseEvent,
    KernelEvent,
    KernelState,
    LoadEvent,
    PrimitiveStep,
    RowKey,
    SolverEvent,
)
from kdbcheck.tools.triage.symptoms.model import Symptom, SymptomSeverity


@dataclass(frozen=True, slots=True)
class LogEntry[Value]:
    """A value, with the number of the log line that reported it."""

    line: int
    value: Value


class RunStep(NamedTuple):
    """One step of a run, without timestamps or addresses."""

    problem: str
    aspect: str  # "problem", "solver", "kernel" or "implementation"
    value: str


@dataclass(frozen=True)
class ProcessState:
    """The state of one process."""

    rank: str = ""
    versions: Mapping[str, str] = field(default_factory=dict)
    settings: tuple[EnvironmentSetting, ...] = ()
    problem: LogEntry[Operation] | None = None
    solver: LogEntry[SolverEvent] | None = None
    solver_caveat: str = ""  # why the last solver may not be the one that was running
    kernel: LogEntry[KernelEvent] | None = None
    # Each kernel once, with its binary's key if known, ordered by its last launch.
    launches: tuple[tuple[str, RowKey | None], ...] = ()
    compiling: LogEntry[LoadEvent] | None = None  # a cache miss that is the last event
    loads: Mapping[RowKey, LogEntry[LoadEvent]] = field(default_factory=dict)
    kernel_keys: Mapping[str, RowKey] = field(default_factory=dict)
    databases: tuple[DatabaseEvent, ...] = ()  # the kernel databases: system, user or both
    just_opened: LogEntry[DatabaseEvent] | None = None  # of any kind, if it is the last event
    unfinished: tuple[LogEntry[PrimitiveStep], ...] = ()  # the most likely to have failed is last
    last_finished: LogEntry[PrimitiveStep] | None = None
    history: tuple[Operation, ...] = ()  # before `problem`; deduplicated, by last execution
    history_truncated: bool = False
    steps: Mapping[RunStep, int] = field(default_factory=dict)  # the line of each first occurrence
    ambiguous: bool = False  # several processes were at different kernels, and any may have failed
    log: str = ""  # the buffered log that the line numbers refer to, if not the input log

    @property
    def binary(self) -> LogEntry[LoadEvent] | None:
        """The cache lookup of the last kernel's binary, if the log associates the two."""
        if self.kernel is None:
            return None
        name = self.kernel.value.name
        if name in self.kernel_keys:
            return self.loads.get(self.kernel_keys[name])
        matching_loads = [
            load for key, load in self.loads.items() if key.kernel_file.startswith(f"{name}.")
        ]
        return matching_loads[0] if len(matching_loads) == 1 else None

    @property
    def uses_onednn(self) -> bool:
        return bool(self.unfinished or self.last_finished or "oneDNN" in self.versions)


class FaultRole(Enum):
    """The role of an error in its run."""

    FAULT = "fault"
    ECHO = "echo"  # a consequence of a fault
    SURVIVED = "survived"  # the run continued after it
    WARNING = "warning"


@dataclass(frozen=True)
class Fault:
    """A line that shows a symptom, and the state of its process just before."""

    symptom: Symptom
    line: int
    text: str
    state: ProcessState
    role: FaultRole = FaultRole.FAULT
    kernel: str | None = None  # the faulting kernel, as reported by the runtime
    logged: bool = (
        False  # by MIOpen's logger or as a warning, which does not show that a call failed
    )
    log: LoggedRun | None = None  # the buffered log that contains the line, if not the input log


@dataclass(frozen=True)
class CacheUsage:
    """The cache usage totals of a log."""

    loaded: int = 0  # binaries that came from a cache
    compiled: int = 0
    searches: int = 0  # for the best solver of a problem
    tunings: int = 0  # for the best parameters of a solver
    naive: tuple[tuple[str, str], ...] = ()  # each problem, with its solver
    capped: bool = False  # the counts are lower bounds


@dataclass(frozen=True)
class LoggedRun:
    """The result of parsing one log."""

    name: str
    faults: tuple[Fault, ...]  # the most likely to have ended a run first, warnings last
    state: ProcessState  # at the first fault, or at the end of the log if no run failed
    notes: tuple[str, ...] = ()
    gaps: tuple[str, ...] = ()  # why a fault may have been missed
    clues: ContextLines = field(default_factory=ContextLines)
    usage: CacheUsage = CacheUsage()
    last_line: int = 0  # the number of the last non-blank line
    worked: bool = False  # whether the log shows MIOpen or oneDNN activity

    @property
    def fault(self) -> Fault | None:
        return self.faults[0] if self.faults else None

    @property
    def listed_faults(self) -> list[Fault]:
        """The highest-ranked fault of each symptom, and of each kernel that faulted."""
        unique: dict[object, Fault] = {}
        for fault in self.faults:
            on_gpu = fault.symptom.severity is SymptomSeverity.GPU_FAULT
            last_kernel = fault.state.kernel.value.name if fault.state.kernel else None
            faulting_kernel = (
                (fault.kernel or last_kernel) if on_gpu and fault.role is FaultRole.FAULT else None
            )
            if faulting_kernel or all(
                other.symptom is not fault.symptom for other in unique.values()
            ):
                unique.setdefault((fault.symptom.id, faulting_kernel), fault)
        return list(unique.values())

    @property
    def failed(self) -> bool:
        return any(fault.role is FaultRole.FAULT for fault in self.faults)

    @property
    def shows_miopen(self) -> bool:
        state = self.state
        has_activity = state.kernel or state.solver or state.loads or state.databases
        mentions_miopen = "MIOpen" in state.versions or any(
            "MIOpen" in fault.text for fault in self.faults
        )
        return bool(has_activity or mentions_miopen or (state.problem and not state.uses_onednn))

    @property
    def onednn_alone(self) -> bool:
        return self.state.uses_onednn and not self.shows_miopen

    def select_fault(self, fault: Fault) -> LoggedRun:
        """Return a copy of the run with `fault` first, and with the process state at that fault."""
        others = tuple(other for other in self.faults if other is not fault)
        # oneDNN writes to standard output, which may have been saved after standard error.
        is_reordered = fault.state == ProcessState() and self.state.uses_onednn
        keeps_state = is_reordered or fault.role is FaultRole.WARNING
        state = self.state if keeps_state else fault.state
        if fault.kernel:
            faulting_kernel = KernelEvent(fault.kernel, KernelState.FAULTED)
            if not state.kernel or state.kernel.value.name != fault.kernel:
                # The last problem and solver then belong to another kernel.
                history = (*state.history, *([state.problem.value] if state.problem else []))
                state = replace(state, problem=None, solver=None, history=history)
            state = replace(state, kernel=LogEntry(fault.line, faulting_kernel))
        return replace(self, faults=(fault, *others), state=state)
