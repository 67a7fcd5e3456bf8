"""Track the state of one process from its events, in bounded memory."""

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.tools.operations.model import EnvironmentSetting, Operation
from kdbcheck.tools.triage.log.activity import ThreadActivity
from kdbcheck.tools.triage.log.binaries import BinaryTracker
from kdbcheck.tools.triage.log.events import (
    DatabaseEvent,
    Event,
    KernelEvent,
    KernelState,
    LoadEvent,
    LoadOutcome,
    PrimitiveStage,
    PrimitiveStep,
    ProblemEvent,
    RowKey,
    SolverEvent,
    SolverRole,
    VersionEvent,
)
from kdbcheck.tools.triage.log.key_suffixes import KeySuffixes
from kdbcheck.tools.triage.log.primitives import PrimitiveTracker, is_incidental
from kdbcheck.tools.triage.log.state import LogEntry, ProcessState, RunStep

MAX_HISTORY = 500
MAX_KERNELS = 5_000
MAX_STEPS = 20_000
_MAX_THREADS = 256


class ProcessTracker:
    """Tracks one process's events, and provides a snapshot of its state at any line."""

    def __init__(self, rank: str) -> None:
        self.rank = rank
        self._threads: BoundedDict[str, ThreadActivity] = BoundedDict(_MAX_THREADS)
        self._versions: dict[str, str] = {}
        self._settings: dict[str, EnvironmentSetting] = {}
        self._history: BoundedDict[str, Operation] = BoundedDict(MAX_HISTORY)
        self._suffixes = KeySuffixes(MAX_HISTORY)
        self._launched: BoundedDict[tuple[str, RowKey | None], None] = BoundedDict(MAX_KERNELS)
        self._compiling: LogEntry[LoadEvent] | None = None
        self._binaries = BinaryTracker(MAX_KERNELS)
        self._databases: dict[bool, DatabaseEvent] = {}
        self._just_opened: LogEntry[DatabaseEvent] | None = None
        self._primitives = PrimitiveTracker()
        self._steps: dict[RunStep, int] = {}
        self._overflowed_earlier = False

    @property
    def overflowed(self) -> bool:
        """Whether a size limit evicted data on which the diagnosis depends."""
        containers = (self._threads, self._launched, self._binaries.loads)
        return self._overflowed_earlier or any(container.overflowed for container in containers)

    def has_started(self, thread: str) -> bool:
        return thread in self._threads and self._threads[thread].starts_process

    def record_event(self, line: int, thread: str, event: Event) -> ThreadActivity:
        """Apply `event`, and return the updated activity of `thread`."""
        activity = self._threads.get_or_create(thread, lambda _: ThreadActivity())
        activity.line = line
        self._just_opened = self._compiling = None
        match event:
            case KernelEvent():
                self._record_kernel(activity, event)
            case ProblemEvent():
                self._record_problem(activity, event)
            case PrimitiveStep():
                self._record_primitive(line, event)
            case SolverEvent():
                activity.record_solver(line, event)
                if event.role is not SolverRole.CONSIDERED:
                    self._record_step(line, activity.identity, "solver", event.name)
            case LoadEvent():
                self._associate_binary(activity, event.key)
                self._binaries.record_load(line, event)
                if event.outcome is LoadOutcome.COMPILED and not event.saved:
                    self._compiling = LogEntry(line, event)
            case DatabaseEvent():
                self._just_opened = LogEntry(line, event)
                if not event.path or event.path.endswith("kdb"):
                    self._databases[event.system] = event
            case VersionEvent():
                self._record_version(activity, event)
            case EnvironmentSetting():
                self._settings[event.name] = event
        return activity

    def _record_step(self, line: int, problem: str, aspect: str, value: str) -> None:
        if (problem, aspect, value) not in self._steps and len(self._steps) < MAX_STEPS:
            self._steps[RunStep(problem, aspect, value)] = line

    def _record_kernel(self, activity: ThreadActivity, kernel: KernelEvent) -> None:
        self._associate_binary(activity, None)
        if kernel.state is KernelState.PREPARED:
            activity.prepared = LogEntry(activity.line, kernel)
            activity.awaits_binary, activity.prepared_key = True, None
            return
        activity.kernel = LogEntry(activity.line, kernel)
        key = self._binaries.get_key(kernel.name, activity.identity)
        self._launched.put((kernel.name, key), None)
        self._record_step(activity.line, activity.identity, "kernel", kernel.name)

    def _record_problem(self, activity: ThreadActivity, problem: ProblemEvent) -> None:
        self._associate_binary(activity, None)
        if not problem.has_tensor_strides:
            problem = self._suffixes.apply_to_problem(problem, has_math_type=problem.from_key)
        if problem.from_key:
            self._record_key(activity, problem)
        activity.record_problem(activity.line, problem)
        if activity.problem and len(problem.operations) == 1:
            self._history.put(activity.identity, activity.problem.value.operations[0])
        self._record_step(activity.line, activity.identity, "problem", activity.identity)

    def _record_key(self, activity: ThreadActivity, key: ProblemEvent) -> None:
        """Record `key`, and complete the current problem if `key` is its more detailed form."""
        is_first_key = not self._suffixes.has_key(key.identities[0])
        self._suffixes.record_key(key)
        if (current := activity.problem) is None or current.value.identities == key.identities:
            return
        completed = self._suffixes.apply_to_problem(current.value, has_math_type=False)
        if key.identities[0] in completed.identities:
            if is_first_key:  # The incomplete form never ran.
                self._history.pop(activity.identity, None)
            activity.problem = LogEntry(current.line, completed)

    def _record_primitive(self, line: int, step: PrimitiveStep) -> None:
        self._primitives.record_step(line, step)
        primitive = step.primitive
        if step.stage is not PrimitiveStage.DISPATCHED:
            self._record_step(line, str(primitive), "implementation", primitive.implementation)
        if step.stage is PrimitiveStage.EXECUTED and not is_incidental(step):
            self._history.put(f"{primitive} {primitive.tensors}", step.operation)

    def _associate_binary(self, activity: ThreadActivity, key: RowKey | None) -> None:
        """Associate `key` with the prepared kernel.

        A prepared kernel's cache lookup, if it needs one, is the thread's next event.
        """
        if activity.awaits_binary and activity.prepared:
            self._binaries.associate_key(activity.prepared.value.name, activity.identity, key)
            activity.awaits_binary, activity.prepared_key = False, key

    def _record_version(self, activity: ThreadActivity, version: VersionEvent) -> None:
        if version.subject == "MIOpen":
            if activity.starts_process:  # Another run, appended to the same log.
                self._overflowed_earlier = self.overflowed
                self._binaries = BinaryTracker(MAX_KERNELS)
                self._launched.clear()
                activity.kernel = activity.prepared = activity.solver = None
            activity.starts_process = True
        self._versions[version.subject] = version.value

    def _list_candidate_threads(self, process_id: str) -> list[ThreadActivity]:
        """Return the threads that may belong to the failed process, last writer first."""
        is_known_process = process_id in self._threads and process_id != ""
        return [
            activity
            for thread, activity in reversed(self._threads.items())
            if (activity.kernel or activity.prepared or activity.problem or activity.solver)
            and not (is_known_process and thread != process_id and activity.starts_process)
        ]

    def get_last_kernels(self, process_id: str) -> set[str]:
        """Return the last kernel of each process that shares this rank label."""
        candidates = self._list_candidate_threads(process_id)
        main_threads = [activity for activity in candidates if activity.starts_process]
        considered = candidates if len(main_threads) > 1 else candidates[:1]
        return {activity.kernel.value.name for activity in considered if activity.kernel}

    def take_snapshot(self, process_id: str = "", is_load_failure: bool = False) -> ProcessState:
        activity = next(iter(self._list_candidate_threads(process_id)), ThreadActivity())
        kernel = activity.get_suspect_kernel(is_load_failure)
        solver, solver_caveat = activity.get_last_solver(kernel)
        unfinished = self._primitives.list_unfinished()
        finished = self._primitives.last_finished
        problem, history = None, list(self._history.values())
        if activity.problem:
            *started, current = activity.get_started_operations()
            problem = LogEntry(activity.problem.line, current)
            history = [
                operation for operation in history if operation not in (*started, current)
            ] + started
        if unfinished and unfinished[-1].line > (problem.line if problem else 0):
            problem = LogEntry(unfinished[-1].line, unfinished[-1].value.operation)
            history = list(self._history.values())
        keys = dict(list(self._launched))
        if kernel and kernel is activity.prepared:
            keys[kernel.value.name] = activity.prepared_key
        return ProcessState(
            rank=self.rank,
            versions=dict(self._versions),
            settings=tuple(self._settings.values()),
            problem=problem,
            solver=solver,
            solver_caveat=solver_caveat,
            kernel=kernel,
            launches=tuple(self._launched),
            compiling=self._compiling,
            loads=dict(self._binaries.loads),
            kernel_keys={name: key for name, key in keys.items() if key},
            databases=tuple(self._databases.values()),
            just_opened=self._just_opened,
            unfinished=unfinished,
            last_finished=finished,
            history=tuple(history),
            history_truncated=self._history.overflowed,
            steps=dict(self._steps),
        )
