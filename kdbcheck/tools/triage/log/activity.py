"""The current problem, solver and kernel of one thread."""

from dataclasses import dataclass, field

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.tools.operations.model import Operation
from kdbcheck.tools.operations.names import infer_direction
from kdbcheck.tools.triage.log.events import (
    KernelEvent,
    KernelState,
    ProblemEvent,
    RowKey,
    SolverEvent,
    SolverRole,
)
from kdbcheck.tools.triage.log.state import LogEntry

_MAX_CANDIDATES = 256


@dataclass
class ThreadActivity:
    """The last problem, solver and kernel of one thread."""

    line: int = 0  # of its last event
    starts_process: bool = False  # each process prints MIOpen's version once
    problem: LogEntry[ProblemEvent] | None = None
    solver: LogEntry[SolverEvent] | None = None
    kernel: LogEntry[KernelEvent] | None = None  # the last that ran
    prepared: LogEntry[KernelEvent] | None = None
    prepared_key: RowKey | None = None
    awaits_binary: bool = False  # whether the next load is the prepared kernel's
    untimed: BoundedDict[str, int] = field(default_factory=lambda: BoundedDict(_MAX_CANDIDATES))

    @property
    def identity(self) -> str:
        return self.problem.value.identities[-1] if self.problem else ""

    def record_problem(self, line: int, problem: ProblemEvent) -> None:
        if self.problem is None or self.problem.value.identities != problem.identities:
            self.problem = LogEntry(line, problem)
            self.untimed.clear()
        elif not problem.from_key:
            self.problem = LogEntry(self.problem.line, problem)

    def record_solver(self, line: int, solver: SolverEvent) -> None:
        if solver.role is SolverRole.CONSIDERED:
            self.untimed.put(solver.name, line)
            last_solver = self.solver.value if self.solver else None
            if last_solver and (last_solver.name, last_solver.role) == (
                solver.name,
                SolverRole.CHOSEN,
            ):
                return
        else:
            self.untimed.pop(solver.name, None)
        self.solver = LogEntry(line, solver)
        if solver.kernels and (solver.role is SolverRole.TIMED or self.kernel is None):
            self.kernel = LogEntry(line, KernelEvent(solver.kernels[-1], KernelState.FINISHED))

    def get_suspect_kernel(self, is_load_failure: bool) -> LogEntry[KernelEvent] | None:
        """Return the suspect kernel: the prepared one if `is_load_failure`, else the launched."""
        is_launched = self.kernel is not None and self.kernel.value.state is KernelState.LAUNCHED
        if is_launched and not is_load_failure:
            return self.kernel
        entries = filter(None, (self.kernel, self.prepared))
        return max(entries, key=lambda entry: entry.line, default=None)

    def get_last_solver(
        self, kernel: LogEntry[KernelEvent] | None
    ) -> tuple[LogEntry[SolverEvent] | None, str]:
        """Return the last solver, and any reason why it may not be the one that was running."""
        if self.solver is None:
            return None, ""
        role = self.solver.value.role
        precedes_problem = self.problem is not None and self.solver.line < self.problem.line
        if role in (SolverRole.CHOSEN, SolverRole.RUNNING):
            return self.solver, "it was named before this problem began" * precedes_problem
        # A search lists its candidates first, and names each again only after it has run.
        has_search_advanced = role is SolverRole.TIMED and kernel and kernel.line > self.solver.line
        if len(self.untimed) == 1 and (has_search_advanced or role is SolverRole.CONSIDERED):
            ((name, line),) = self.untimed.items()
            return LogEntry(line, SolverEvent(name, SolverRole.CONSIDERED)), ""
        if len(self.untimed) > 1:
            return self.solver, f"the search had yet to finish {', '.join(self.untimed)}"
        if precedes_problem:
            return self.solver, "it was named before this problem began"
        return (
            self.solver,
            "the search had moved on to another solver" if has_search_advanced else "",
        )

    def get_started_operations(self) -> tuple[Operation, ...]:
        """Return the problem's operations, up to the running one if it has several directions."""
        if self.problem is None:
            return ()
        operations = self.problem.value.operations
        later_entries = [
            entry
            for entry in (self.kernel, self.solver)
            if entry and entry.line > self.problem.line
        ]
        for entry in later_entries:
            for count, operation in enumerate(operations, 1):
                direction = infer_direction(entry.value.name)
                if direction and direction is getattr(operation, "direction", None):
                    return operations[:count]
        return operations
