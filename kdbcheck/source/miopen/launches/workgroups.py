"""The possible workgroup sizes of a launch."""

from kdbcheck.source.cpp.symbolic.condition_solver import ConditionSolver
from kdbcheck.source.cpp.symbolic.diagrams import Diagram
from kdbcheck.source.cpp.symbolic.sequences import as_items
from kdbcheck.source.cpp.symbolic.values import Value

Sizes = dict[int | None, Diagram]  # None represents an unknown size

_MAX_SIZE = 2**32 - 1


def compute_workgroup_sizes(
    condition_solver: ConditionSolver, dimensions: Value, when: Diagram
) -> Sizes:
    """Return each product of the dimensions, with the condition under which it is the size."""
    diagrams = condition_solver.diagrams
    cases: list[tuple[int | None, Diagram]] = []
    for sequence, condition in condition_solver.iter_cases(dimensions, when):
        items = as_items(sequence)
        sizes: Sizes = {1 if items and items.items else None: condition}
        for item in items.items if items else ():
            present = diagrams.conjoin(condition, condition_solver.to_diagram(item.present))
            factors = [
                *_enumerate_lengths(condition_solver, item.value, present),
                (1, diagrams.negate(present)),
            ]
            sizes = diagrams.merge_cases(
                (_compute_product(size, factor), diagrams.conjoin(size_condition, factor_condition))
                for size, size_condition in sizes.items()
                for factor, factor_condition in factors
            )
        cases += sizes.items()
    return diagrams.merge_cases(cases)


def _enumerate_lengths(
    condition_solver: ConditionSolver, length: Value, when: Diagram
) -> list[tuple[int | None, Diagram]]:
    numbers = condition_solver.enumerate_integers(length)
    if numbers is None:
        return [(None, when)]
    cases = [
        (number, condition_solver.diagrams.conjoin(when, condition))
        for number, condition in numbers.items()
    ]
    otherwise = condition_solver.diagrams.negate(
        condition_solver.diagrams.disjoin_all(numbers.values())
    )
    return [*cases, (None, condition_solver.diagrams.conjoin(when, otherwise))]


def _compute_product(size: int | None, factor: int | None) -> int | None:
    if size is None or factor is None:
        return None
    return size * factor if 0 < size * factor <= _MAX_SIZE else None
