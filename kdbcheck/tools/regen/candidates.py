"""Find the problems in a find-db that may rebuild a row."""

from collections.abc import Iterable
from dataclasses import dataclass

from kdbcheck.model.kdb_name import KdbName
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.grouping import group_by
from kdbcheck.tools.operations.finddb import read_find_records
from kdbcheck.tools.operations.findkey import parse_find_key
from kdbcheck.tools.operations.model import Convolution
from kdbcheck.tools.operations.names import get_solver_class
from kdbcheck.tools.regen.filters import ProblemFilter
from kdbcheck.tools.regen.locate import FindDb


@dataclass(frozen=True)
class Candidate:
    """A problem that matches the filters of some rows, with the solvers for which it matches."""

    problem: Convolution
    device: KdbName | None
    solvers: tuple[str, ...]  # as the find-db names them
    filters: frozenset[ProblemFilter]


def find_candidates(
    find_dbs: Iterable[FindDb], filters: Iterable[ProblemFilter]
) -> tuple[list[Candidate], int]:
    """Return the candidates, and the number of keys that could not be parsed."""
    by_solver = group_by(filters, lambda problem_filter: problem_filter.solver)
    candidates, invalid_key_count = [], 0
    for find_db in find_dbs:
        for entry in read_find_records(find_db.data, find_db.name):
            pairs = [
                (solver, problem_filter)
                for solver in entry.solvers
                for problem_filter in by_solver.get(get_solver_class(solver), ())
            ]
            if not pairs:
                continue
            try:
                problem = parse_find_key(entry.key)
            except KdbcheckError:
                invalid_key_count += 1
                continue
            if matching := [
                (solver, problem_filter)
                for solver, problem_filter in pairs
                if problem_filter.is_matching_problem(problem)
            ]:
                solvers = tuple(sorted({solver for solver, _ in matching}))
                covered = frozenset(problem_filter for _, problem_filter in matching)
                candidates.append(Candidate(problem, find_db.device, solvers, covered))
    return candidates, invalid_key_count
