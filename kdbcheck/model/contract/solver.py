"""A solver as the source declares it."""

from collections.abc import Sequence
from dataclasses import dataclass

from kdbcheck.support.patterns import is_pattern_match


@dataclass(frozen=True)
class SolverClass:
    """A solver's class, and its id in a find-db or perf-db."""

    name: str  # as in `Launch.solvers`
    db_id: str  # shell-style pattern, with no template arguments
    tunable: bool


def find_solver_by_id(solvers: Sequence[SolverClass], db_id: str) -> SolverClass | None:
    """Find the class that `db_id` names. An exact id takes precedence over a pattern."""
    base_id = db_id.partition("<")[0]
    matching = [solver for solver in solvers if is_pattern_match(solver.db_id, base_id)]
    return min(matching, key=lambda solver: solver.db_id != base_id, default=None)
