"""Cache usage statistics of a run: loads, compilations, searches and solver fallbacks."""

import re

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.tools.triage.log.activity import ThreadActivity
from kdbcheck.tools.triage.log.events import (
    Event,
    KernelEvent,
    KernelState,
    LoadEvent,
    LoadOutcome,
    SearchEvent,
    SolverEvent,
    SolverRole,
)
from kdbcheck.tools.triage.log.state import CacheUsage
from kdbcheck.tools.triage.symptoms.names import REFERENCE_SOLVER

MAX_COUNTED = 20_000


class UsageCounter:
    """Counts usage over all processes of a log. Each binary or problem is counted once."""

    def __init__(self) -> None:
        self._binaries: BoundedDict[int, LoadOutcome] = BoundedDict(MAX_COUNTED)
        self._solvers: BoundedDict[str, tuple[str, bool]] = BoundedDict(MAX_COUNTED)
        self._search_count = self._tuning_count = 0

    def record_event(self, event: Event, activity: ThreadActivity) -> None:
        match event:
            case LoadEvent(key, outcome) if outcome is not LoadOutcome.ASKED:
                if self._binaries.get(hash(key)) is not LoadOutcome.COMPILED:
                    self._binaries.put(hash(key), outcome)
            case SearchEvent(tuning):
                self._tuning_count += tuning
                self._search_count += not tuning
            # A choice that lists kernels is only the best for one algorithm of a search; another
            # algorithm may be faster.
            case SolverEvent(name, SolverRole.CHOSEN, ()):
                self._solvers.put(activity.identity, (name, True))
            case KernelEvent(_, KernelState.PREPARED) if activity.solver and activity.problem:
                _, is_chosen = self._solvers.get(activity.identity, ("", False))
                if not is_chosen:
                    is_only_candidate = len(activity.untimed) == 1 and not self._search_count
                    name = activity.solver.value.name if is_only_candidate else ""
                    self._solvers.put(activity.identity, (name, False))

    def compute_totals(self) -> CacheUsage:
        outcomes = list(self._binaries.values())
        return CacheUsage(
            loaded=outcomes.count(LoadOutcome.CACHED),
            compiled=outcomes.count(LoadOutcome.COMPILED),
            searches=self._search_count,
            tunings=self._tuning_count,
            naive=tuple(
                (problem, solver)
                for problem, (solver, _) in self._solvers.items()
                if re.search(REFERENCE_SOLVER, solver)
            ),
            capped=self._binaries.overflowed or self._solvers.overflowed,
        )
