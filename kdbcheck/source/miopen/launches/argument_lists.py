"""The argument lists that one call may pass, each with the condition under which it does."""

from kdbcheck.source.cpp.frontend.syntax import UnsupportedError
from kdbcheck.source.cpp.limits import MAX_LAYOUTS
from kdbcheck.source.cpp.symbolic.condition_solver import ConditionSolver
from kdbcheck.source.cpp.symbolic.diagrams import NEVER, Diagram
from kdbcheck.source.cpp.symbolic.sequences import as_items
from kdbcheck.source.cpp.symbolic.types import POINTER, Type
from kdbcheck.source.cpp.symbolic.values import ABSENT, Const, Item, Value
from kdbcheck.source.miopen.api.model import PassedArgument

ArgumentList = tuple[PassedArgument, ...]


def enumerate_argument_lists(
    condition_solver: ConditionSolver, vector: Value, when: Diagram
) -> list[tuple[ArgumentList, Diagram]]:
    if vector.type.kind == "unknown":
        raise UnsupportedError(vector.type.name)
    results = []
    for case, condition in condition_solver.iter_cases(vector, when):
        items = as_items(case)
        if items is None and case != ABSENT:
            raise UnsupportedError(
                "the vector of arguments is filled in a way that is not modelled"
            )
        lists: list[tuple[ArgumentList, Diagram]] = [((), condition)] if items else []
        for item in items.items if items else ():
            lists = [
                (prefix + suffix, list_condition)
                for prefix, prefix_condition in lists
                for suffix, list_condition in _enumerate_item_cases(
                    condition_solver, item, prefix_condition
                )
            ]
            if len(lists) > MAX_LAYOUTS:
                raise UnsupportedError(f"it may pass more than {MAX_LAYOUTS} lists of arguments")
        results += lists
    return results


def _enumerate_item_cases(
    condition_solver: ConditionSolver, item: Item, when: Diagram
) -> list[tuple[ArgumentList, Diagram]]:
    diagrams, present = condition_solver.diagrams, condition_solver.to_diagram(item.present)
    by_type: dict[Type, tuple[ArgumentList, Diagram]] = {}
    for value, condition in condition_solver.iter_cases(
        item.value, diagrams.conjoin(when, present)
    ):
        if value == ABSENT:
            continue
        if not isinstance(value, Const) or not isinstance(value.value, PassedArgument):
            raise UnsupportedError("an element of the vector of arguments is not known")
        # Alternatives of one type have one layout. The last, which is the default case, supplies
        # the name.
        key = POINTER if value.value.type.kind == "pointer" else value.value.type
        by_type[key] = (
            (value.value,),
            diagrams.disjoin(condition, by_type.get(key, ((), NEVER))[1]),
        )
    missing = diagrams.conjoin(when, diagrams.negate(present))
    return [*by_type.values(), *([((), missing)] if missing != NEVER else [])]
