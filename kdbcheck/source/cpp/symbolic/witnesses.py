"""Concrete sampling of comparisons, since the solver treats any arithmetic result as feasible."""

import random
from collections.abc import Iterator

from kdbcheck.source.cpp.symbolic.condition_solver import (
    ARITHMETIC_OPERATORS,
    ConditionSolver,
    strip_casts,
)
from kdbcheck.source.cpp.symbolic.diagrams import ALWAYS, Diagram
from kdbcheck.source.cpp.symbolic.types import wrap_integer
from kdbcheck.source.cpp.symbolic.values import SymbolicTerm, Value, as_integer
from kdbcheck.support.c_integers import fold_binary

_COMMON_VALUES = (0, 1, 2, 3, 64, -1, 2**15, 2**31 - 1)
_RANDOM_TRIALS = 200


def compute_witnessed_condition(variable: int, condition_solver: ConditionSolver) -> Diagram:
    """Return the condition that each comparison of `variable` has an outcome seen in sampling."""
    diagrams, result = condition_solver.diagrams, ALWAYS
    for comparison, when_true in list(condition_solver.tests.get(variable, {}).items()):
        seen = (
            when_true if x else diagrams.negate(when_true)
            for x in _collect_outcomes(*comparison, condition_solver)
        )
        result = diagrams.conjoin(result, diagrams.disjoin_all(seen))
    return result


def _collect_outcomes(
    operator: str, left: Value, right: Value, condition_solver: ConditionSolver
) -> set[int | None]:
    sides, outcomes = (strip_casts(left), strip_casts(right)), set()
    steps = _sort_subterms(sides)
    leaves = {
        x: condition_solver.get_value_number(x)
        for x in steps
        if as_integer(x) is None and not steps[x]
    }
    constants = {number for step in steps if (number := as_integer(step)) is not None}
    for trial in _generate_assignments(sorted(set(leaves.values())), sorted(constants)):
        numbers: dict[Value, int] = {}
        for step, operands in steps.items():
            number = trial[leaves[step]] if step in leaves else as_integer(step)
            if operands and isinstance(step, SymbolicTerm):
                number = fold_binary(step.operator, numbers[operands[0]], numbers[operands[1]])
            if number is None:
                break
            numbers[step] = (
                number if as_integer(step) is not None else wrap_integer(number, step.type)
            )
        else:
            outcomes.add(fold_binary(operator, numbers[sides[0]], numbers[sides[1]]))
            if len(outcomes) > 1:
                break
    return outcomes


def _sort_subterms(values: tuple[Value, ...]) -> dict[Value, tuple[Value, ...]]:
    """Return the integer subterms of `values` with their operands, in topological order."""
    steps: dict[Value, tuple[Value, ...]] = {}

    def visit(value: Value) -> None:
        operands: tuple[Value, ...] = ()
        if isinstance(value, SymbolicTerm) and value.operator in ARITHMETIC_OPERATORS:
            operands = tuple(map(strip_casts, value.operands)) if value.type.is_integer else ()
        for operand in operands:
            if operand not in steps:
                visit(operand)
        steps[value] = operands

    for root in values:
        visit(root)
    return steps


def _generate_assignments(unknowns: list[int], constants: list[int]) -> Iterator[dict[int, int]]:
    """Yield sample assignments for `unknowns`.

    They assign one value to all, or a value to one and 0 or 1 to the rest, or random values.
    """
    near = [constant + step for constant in constants for step in (0, 1, -1)]
    mixed = [x for a in constants for b in constants for x in (a * b, a + b, a - b)]
    for number in dict.fromkeys((*near, *_COMMON_VALUES, *mixed)):
        yield dict.fromkeys(unknowns, number)
        for unknown in unknowns if len(unknowns) > 1 else ():
            for rest in (1, 0):
                yield {**dict.fromkeys(unknowns, rest), unknown: number}
    generator = random.Random(0)
    for _ in range(_RANDOM_TRIALS):
        yield {variable: generator.getrandbits(generator.randint(1, 12)) for variable in unknowns}
