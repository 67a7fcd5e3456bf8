"""Assumptions about every run of a solver that its invoker does not test.

A solver selects kernels on one condition and its invoker selects arguments on another. Without a
link between the two, every kernel would be paired with every argument list. Three heuristics drop
the pairs that no real run produces. Each returns `ALWAYS` if it would exclude every run.
"""

from collections.abc import Iterable, Sequence

from kdbcheck.source.cpp.graphs import find_reachable
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.interpreter.variables import evaluate_enumerators
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.diagrams import ALWAYS, NEVER, Diagram
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    Items,
    SymbolicTerm,
    Value,
    as_integer,
    match_operands,
)
from kdbcheck.source.miopen.api.model import KernelCall, KernelHandle, KernelIdentity
from kdbcheck.source.miopen.profile import DATA_TYPE

_MAX_NODES = 400  # A larger precondition would cost more time than it saves alternatives.


def has_alternatives(
    kernels: Items | None, calls: Sequence[KernelCall], interpreter: Interpreter
) -> bool:
    """Return whether names or launches vary.

    This also registers the conditions that they depend on with the condition solver.
    """
    condition_solver = interpreter.prover
    pending: list[Value] = []
    for present, kernel in kernels.items if kernels else ():
        if isinstance(kernel, KernelHandle) and isinstance(kernel.origin, KernelIdentity):
            condition_solver.to_diagram(present)
            pending += (kernel.origin.file, kernel.origin.name)
    seen, varies = set(), len({condition_solver.to_diagram(call.condition) for call in calls}) > 1
    while pending:
        string = strip_casts(pending.pop())
        if string not in seen:
            seen.add(string)
            pending += match_operands(string, "concat") + match_operands(string, "choice")[1:]
            for condition in match_operands(string, "choice")[:1]:
                condition_solver.to_diagram(condition)
                varies = True
    return varies


def build_applicability_assumption(
    preconditions: Iterable[Value], interpreter: Interpreter
) -> Diagram:
    """Assume that `IsApplicable` is true, projected onto the unknowns that launches used."""
    condition_solver, diagrams = interpreter.prover, interpreter.prover.diagrams
    relevant_count = len(diagrams.unknowns)

    def drop_irrelevant_variables(diagram: Diagram) -> Diagram:
        return diagrams.drop_quantified(diagram, lambda variable: variable >= relevant_count)

    result = ALWAYS
    for precondition in map(condition_solver.to_diagram, preconditions):
        if min(diagrams.collect_variables(precondition), default=relevant_count) >= relevant_count:
            continue
        # Other unknowns are kept up to `_MAX_NODES`, since two preconditions may share one.
        narrower = diagrams.conjoin(result, precondition)
        if len(diagrams.collect_nodes(narrower)) > _MAX_NODES:
            narrower = drop_irrelevant_variables(narrower)
        # A solver that rejects every problem is disabled, but its launches are still extracted.
        if narrower != NEVER and len(diagrams.collect_nodes(narrower)) <= _MAX_NODES:
            result = narrower
    return drop_irrelevant_variables(result)


def build_kernel_use_assumption(
    kernels: Items, calls: Sequence[KernelCall], interpreter: Interpreter
) -> Diagram:
    """Assume that each built kernel is run: the build and launch loops have equal trip counts."""
    condition_solver, diagrams = interpreter.prover, interpreter.prover.diagrams
    result = condition_solver.to_diagram(
        interpreter.path_condition
    )  # Longer runs of the loops were dropped.
    launched: dict[object, Diagram] = {}
    for call in calls:
        for kernel, when in condition_solver.iter_cases(
            call.kernel, condition_solver.to_diagram(call.condition)
        ):
            if kernel == ABSENT:
                result = diagrams.conjoin(result, diagrams.negate(when))
            elif isinstance(kernel, KernelHandle):
                launched[kernel.origin] = diagrams.disjoin(launched.get(kernel.origin, NEVER), when)
    for present, kernel in kernels.items:
        if isinstance(kernel, KernelHandle):
            used = launched.get(kernel.origin, NEVER)
            result = diagrams.conjoin(
                result, diagrams.make_choice(condition_solver.to_diagram(present), used, ALWAYS)
            )
    return ALWAYS if result == NEVER else result


def build_settings_assumption(parameters: Value, interpreter: Interpreter) -> Diagram:
    """Assume that an enum field of the problem equals the same-named field of `parameters`."""
    condition_solver, diagrams = interpreter.prover, interpreter.prover.diagrams
    settings: dict[object, list[tuple[int, Value]]] = {}
    for variable in range(len(diagrams.unknowns)):
        value = condition_solver.get_variable_value(variable)
        # Tensors of one problem may differ in their data types, so those are not paired.
        if value is not None and value.type.kind == "enum" and value.type.name != DATA_TYPE:
            for field in match_operands(value, "field")[1:]:
                settings.setdefault((value.type, field), []).append((variable, value))
    result = ALWAYS
    for pair in settings.values():
        if sorted(_derives_from(value, parameters) for _, value in pair) == [False, True]:
            (first, value), (second, _) = pair
            numbers = map(as_integer, evaluate_enumerators(value.type).values())
            equalities = (
                diagrams.conjoin(
                    diagrams.make_equal_to(first, number), diagrams.make_equal_to(second, number)
                )
                for number in numbers
                if number is not None
            )
            result = diagrams.conjoin(result, diagrams.disjoin_all(equalities))
    return ALWAYS if result == NEVER else result


def _derives_from(value: Value, source: Value) -> bool:
    return source in find_reachable(
        value, lambda v: v.operands if isinstance(v, SymbolicTerm) else ()
    )
