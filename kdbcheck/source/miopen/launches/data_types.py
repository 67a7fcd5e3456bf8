"""For launches of one kernel that differ in layout, the data types that each is for."""

from collections.abc import Sequence

from kdbcheck.source.cpp.interpreter.variables import evaluate_enumerators
from kdbcheck.source.cpp.symbolic.condition_solver import ConditionSolver
from kdbcheck.source.cpp.symbolic.diagrams import NEVER, Diagram
from kdbcheck.source.cpp.symbolic.values import as_integer
from kdbcheck.source.miopen.profile import DATA_TYPE


def infer_data_types(
    condition_solver: ConditionSolver, conditions: Sequence[Diagram]
) -> list[tuple[str, ...]]:
    """Return the data types of each of `conditions`; empty unless a type distinguishes them."""
    diagrams = condition_solver.diagrams
    best: list[tuple[str, ...]] = [()] * len(conditions)
    for variable in sorted(
        {v for condition in conditions for v in diagrams.collect_variables(condition)}
    ):
        value = condition_solver.get_variable_value(variable)
        if value is None or value.type.name != DATA_TYPE:
            continue
        numbers = {
            name: as_integer(enumerator)
            for name, enumerator in evaluate_enumerators(value.type).items()
        }
        by_name = {
            name: diagrams.make_equal_to(variable, number)
            for name, number in sorted(numbers.items())
            if number is not None
        }
        allowed = [
            tuple(
                name
                for name, is_type in by_name.items()
                if diagrams.conjoin(condition, is_type) != NEVER
            )
            for condition in conditions
        ]
        if len(set(allowed)) > len(set(best)):
            best = allowed
    return best
