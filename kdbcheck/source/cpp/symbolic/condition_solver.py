"""Conditions as decision diagrams: their satisfiability, and the possible values of integers.

A condition is converted to a diagram only when a launch depends on it. Integers are split into
ranges, so `rank == 2` and `rank > 3` are mutually exclusive. The literals and prefixes that an
unknown string is tested for are ranges too. A call whose result has a very large diagram is
replaced by a single unknown.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping

from kdbcheck.source.cpp.limits import MAX_PREDICATE_NODES
from kdbcheck.source.cpp.symbolic.diagrams import ALWAYS, NEVER, Diagram, DiagramStore
from kdbcheck.source.cpp.symbolic.types import BOOL, LONG, wrap_integer
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    Const,
    Symbolic,
    SymbolicTerm,
    Value,
    as_integer,
    expand_once,
    force_value,
    is_pending,
    match_operands,
)
from kdbcheck.support.c_integers import fold_binary

GuardedIntegers = dict[int, Diagram]
Comparison = tuple[str, Value, Value]

_MAX_NUMBERS = 32
ARITHMETIC_OPERATORS = frozenset(("+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "min", "max"))
_STRUCTURAL_OPERATORS = ARITHMETIC_OPERATORS | {
    "field",
    "element",
    "size",
    "deref",
    "opaque",
    "format",
    "round",
}


def strip_casts(value: Value) -> Value:
    """Evaluate pending calls in `value`, and drop casts, which are assumed to preserve it."""
    value = force_value(value)
    while inner := match_operands(value, "cast"):
        value = force_value(inner[0])
    return value


class ConditionSolver:
    """Decides symbolic conditions. It is unrelated to MIOpen's solvers."""

    def __init__(
        self, text_comparisons: Mapping[str, Callable[[ConditionSolver, Value, Value], Diagram]]
    ) -> None:
        """Initialise the solver. `text_comparisons` has the string comparisons, by operator."""
        self.diagrams = DiagramStore()
        self._text_comparisons = text_comparisons
        self._conditions: dict[Value, Diagram] = {}
        self._predicates: dict[Diagram, Diagram] = {}
        self._numbers: dict[Value, GuardedIntegers | None] = {}
        self._comparisons: dict[tuple[str, Value, int], Diagram] = {}
        self._identities: dict[Value, int] = {}
        self._shapes: dict[Hashable, int] = {}
        self._representatives: dict[int, Value] = {}
        self.subjects: dict[int, tuple[Value, ...]] = {}  # the values that each variable refers to
        self.compared: dict[int, set[int]] = {}  # the constants that each is compared with
        self.tests: dict[int, dict[Comparison, Diagram]] = {}  # integer comparisons, by variable

    def to_diagram(self, condition: Value) -> Diagram:
        """Convert a condition to its diagram."""
        if isinstance(condition, Const):
            return ALWAYS if condition.value else NEVER
        if condition not in self._conditions:
            diagram = self._convert_condition(force_value(condition))
            is_call = match_operands(condition, "element") and is_pending(condition)
            self._conditions[condition] = self._limit_size(diagram) if is_call else diagram
        return self._conditions[condition]

    def _limit_size(self, predicate: Diagram) -> Diagram:
        """Replace a large `predicate` by one unknown, as each later condition would traverse it.

        The unknown is not an input, so a launch that depends on its value is uncertain.
        """
        if predicate not in self._predicates:
            is_large = len(self.diagrams.collect_nodes(predicate)) > MAX_PREDICATE_NODES
            self._predicates[predicate] = self.to_diagram(Symbolic(BOOL)) if is_large else predicate
        return self._predicates[predicate]

    def enumerate_integers(self, value: Value) -> GuardedIntegers | None:
        """Return each possible constant of `value` with its condition; None if unconstrained."""
        if value not in self._numbers:
            integers = self._compute_integers(force_value(value))
            self._numbers[value] = None if integers and len(integers) > _MAX_NUMBERS else integers
        return self._numbers[value]

    def iter_cases(self, value: Value, guard: Diagram) -> Iterator[tuple[Value, Diagram]]:
        """Yield each alternative of `value` that is feasible under `guard`, with its condition."""
        if guard == NEVER:
            return
        value = force_value(value)
        if choice := match_operands(value, "choice"):
            taken = self.to_diagram(choice[0])
            for side, side_guard in zip(
                choice[1:], (taken, self.diagrams.negate(taken)), strict=True
            ):
                yield from self.iter_cases(side, self.diagrams.conjoin(guard, side_guard))
        else:
            yield value, guard

    def intern_variable(self, value: Value) -> int:
        identity = self.get_value_number(value)
        self._representatives.setdefault(identity, strip_casts(value))
        variable = self.diagrams.intern_variable(identity)
        self.subjects[variable] = (self._representatives[identity],)
        return variable

    def get_variable_value(self, variable: int) -> Value | None:
        """Return the unknown that `variable` represents; None for a predicate over several."""
        unknown = self.diagrams.unknowns[variable]
        return self._representatives.get(unknown) if isinstance(unknown, int) else None

    def make_predicate(self, name: str, *operands: Value) -> Diagram:
        """Return the uninterpreted predicate `name` over `operands`, known only to equal itself."""
        variable = self.diagrams.intern_variable((name, *map(self.get_value_number, operands)))
        self.subjects.setdefault(variable, operands)
        predicate = self.diagrams.make_less_than(variable, 1)
        if len(operands) == 2 and all(operand.type.is_integer for operand in operands):
            self.tests.setdefault(variable, {(name, operands[0], operands[1]): predicate})
        return predicate

    def get_value_number(self, value: Value) -> int:
        """Return a number shared by values that are computed identically (value numbering).

        Intermediate getters and casts are ignored.
        """
        if value not in self._identities:
            stripped = value
            while isinstance(stripped, SymbolicTerm) and not stripped.costly:
                following = (
                    stripped.operands[0] if stripped.operator == "cast" else expand_once(stripped)
                )
                if following is stripped:
                    break
                stripped = following
            stripped = strip_casts(stripped) if stripped.type.size else stripped
            shape: Hashable = (stripped.value,) if isinstance(stripped, Const) else stripped
            if isinstance(stripped, SymbolicTerm) and stripped.operator in _STRUCTURAL_OPERATORS:
                shape = (stripped.operator, *map(self.get_value_number, stripped.operands))
            self._identities[value] = self._shapes.setdefault(shape, len(self._shapes))
        return self._identities[value]

    def _convert_condition(self, condition: Value) -> Diagram:
        diagrams = self.diagrams
        if isinstance(condition, Const):
            return self.to_diagram(condition)
        if negated := match_operands(condition, "not"):
            return diagrams.negate(self.to_diagram(negated[0]))
        if sides := match_operands(condition, "and"):
            left = self.to_diagram(sides[0])
            return left and diagrams.conjoin(left, self.to_diagram(sides[1]))
        if choice := match_operands(condition, "choice"):
            return diagrams.make_choice(*map(self.to_diagram, choice))
        if isinstance(condition, SymbolicTerm) and condition.operator in ("==", "<", "like"):
            return self._compare_values(condition.operator, *condition.operands)
        if condition.type.kind == "bool":
            return diagrams.negate(diagrams.make_less_than(self.intern_variable(condition), 1))
        return diagrams.negate(self._compare_cached("==", condition, 0))

    def _compare_values(self, operator: str, left: Value, right: Value) -> Diagram:
        diagrams = self.diagrams
        if "text" in (left.type.kind, right.type.kind):
            if operator in self._text_comparisons:
                return self._text_comparisons[operator](self, left, right)
        elif (bounds := self.enumerate_integers(right)) is not None:
            cases = (
                (self._compare_cached(operator, left, n), guard) for n, guard in bounds.items()
            )
            return diagrams.disjoin_all(diagrams.conjoin(*case) for case in cases)
        elif (bounds := self.enumerate_integers(left)) is not None:
            flipped = ">" if operator == "<" else operator
            cases = (
                (self._compare_cached(flipped, right, n), guard) for n, guard in bounds.items()
            )
            return diagrams.disjoin_all(diagrams.conjoin(*case) for case in cases)
        if operator == "==":
            if self.get_value_number(left) == self.get_value_number(right):
                return ALWAYS
            left, right = sorted((left, right), key=self.get_value_number)
        return self.make_predicate(operator, left, right)

    def _compare_cached(self, operator: str, value: Value, number: int) -> Diagram:
        key = (operator, value, number)
        if key not in self._comparisons:
            self._comparisons[key] = self._compare_with_number(operator, value, number)
        return self._comparisons[key]

    def _compare_with_number(self, operator: str, value: Value, number: int) -> Diagram:
        diagrams = self.diagrams
        if (integers := self.enumerate_integers(value)) is not None:
            return diagrams.disjoin_all(
                w for n, w in integers.items() if fold_binary(operator, n, number)
            )
        value = strip_casts(value)
        if choice := match_operands(value, "choice"):
            yes, no = (self._compare_cached(operator, side, number) for side in choice[1:])
            return yes if yes == no else diagrams.make_choice(self.to_diagram(choice[0]), yes, no)
        if not value.type.is_integer and (operator != "==" or value.type.kind == "float"):
            return self.make_predicate(f"{operator} {number}", value)
        variable, lowest = self.intern_variable(value), 0 if value.type.kind == "unsigned" else None
        self.compared.setdefault(variable, set()).add(number)

        def make_less_than(bound: int) -> Diagram:
            impossible = lowest is not None and bound <= lowest
            return NEVER if impossible else diagrams.make_less_than(variable, bound)

        if operator == "<":
            result = make_less_than(number)
        elif operator == ">":
            result = diagrams.negate(make_less_than(number + 1))
        else:
            result = diagrams.conjoin(
                make_less_than(number + 1), diagrams.negate(make_less_than(number))
            )
        if value.type.is_integer:
            self.tests.setdefault(variable, {})[operator, value, Const(LONG, number)] = result
        return result

    def _compute_integers(self, value: Value) -> GuardedIntegers | None:
        if isinstance(value, Const):
            number = as_integer(value)
            return {} if value == ABSENT else None if number is None else {number: ALWAYS}
        if value.type.kind == "bool":
            when_true = self.to_diagram(value)
            return self.diagrams.merge_cases([(1, when_true), (0, self.diagrams.negate(when_true))])
        if not isinstance(value, SymbolicTerm) or value.type.kind == "float":
            return None
        if value.operator not in ("choice", "cast") and value.operator not in ARITHMETIC_OPERATORS:
            return None
        sides = []
        for operand in value.operands[-2:]:
            side = self.enumerate_integers(operand)
            if side is None:
                return None
            sides.append(side)
        return self._combine_integers(value, sides)

    def _combine_integers(
        self, value: SymbolicTerm, sides: list[GuardedIntegers]
    ) -> GuardedIntegers | None:
        conjoin = self.diagrams.conjoin
        if value.operator == "cast":
            return self.diagrams.merge_cases(
                [(wrap_integer(n, value.type), guard) for n, guard in sides[0].items()]
            )
        if value.operator == "choice":
            taken = self.to_diagram(value.operands[0])
            branches = zip(sides, (taken, self.diagrams.negate(taken)), strict=True)
            return self.diagrams.merge_cases(
                [(n, conjoin(w, on)) for s, on in branches for n, w in s.items()]
            )
        cases = []
        for left, when_left in sides[0].items():
            for right, when_right in sides[1].items():
                result = fold_binary(value.operator, left, right)
                if result is None:
                    return None
                cases.append((wrap_integer(result, value.type), conjoin(when_left, when_right)))
        return self.diagrams.merge_cases(cases)
