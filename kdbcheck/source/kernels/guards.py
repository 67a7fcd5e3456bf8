"""The conditions under which code is compiled, as binary decision diagrams.

Equivalent conditions have the same id, so a branch that no options reach is detected immediately,
and `#if` groups cause no combinatorial growth.
"""

from collections.abc import Iterable

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.term_builder import TermBuilder, UnsupportedSyntaxError

type Guard = int
NEVER, ALWAYS = 0, 1
MAX_STEPS = 200_000
UNTERMINATED_IF = "a conditional directive has no `endif`"
UNMATCHED_BRANCH = "an `else` or `endif` directive has no matching `if`"
_LEAF = 2**62


class GuardManager:
    """A manager of reduced, ordered binary decision diagrams whose variables are terms."""

    def __init__(self, builder: TermBuilder) -> None:
        self.builder = builder
        # A node is the term that it tests, then the guards for true and for false.
        self._nodes = [(_LEAF, NEVER, NEVER), (_LEAF, ALWAYS, ALWAYS)]
        self._unique_table: dict[tuple[int, Guard, Guard], Guard] = {}
        self._ite_cache: dict[tuple[Guard, Guard, Guard], Guard] = {}
        self._restrict_cache: dict[tuple[Guard, Guard], Guard] = {}
        self._guard_by_term: dict[int, Guard] = {}
        self._term_by_guard = {NEVER: builder.false, ALWAYS: builder.true}

    def and_(self, first: Guard, second: Guard) -> Guard:
        if first in (ALWAYS, second):
            return second
        if second == ALWAYS:
            return first
        return self._apply_ite(first, second, NEVER)

    def or_(self, first: Guard, second: Guard) -> Guard:
        return self._apply_ite(first, ALWAYS, second)

    def and_not(self, guard: Guard, excluded: Guard) -> Guard:
        return NEVER if guard == excluded else self._apply_ite(excluded, NEVER, guard)

    def from_term(self, term: int) -> Guard:
        """Return the guard that is true when `term` is nonzero."""
        if term not in self._guard_by_term:
            self._guard_by_term[term] = self._translate_term(term)
        return self._guard_by_term[term]

    def to_term(self, guard: Guard) -> int:
        if guard not in self._term_by_guard:
            variable, high, low = self._nodes[guard]
            self._term_by_guard[guard] = self.builder.add_conditional(
                variable, self.to_term(high), self.to_term(low)
            )
        return self._term_by_guard[guard]

    def select_term(
        self, cases: Iterable[tuple[Guard, int]], care_set: Guard, otherwise: int
    ) -> int:
        """Return the term that selects among the exclusive `cases`, valid under `care_set`."""
        merged: dict[int, Guard] = {}
        for guard, term in cases:
            if guard in (care_set, ALWAYS):
                return term
            merged[term] = self.or_(merged.get(term, NEVER), guard)
        tests = []
        for term, guard in merged.items():
            if self.and_(care_set, guard) != NEVER:
                tests.append((self.to_term(self._restrict(guard, care_set)), term))
                care_set = self.and_not(care_set, guard)
        for condition, term in reversed(tests):
            otherwise = self.builder.add_conditional(condition, term, otherwise)
        return otherwise

    def _translate_term(self, term: int) -> Guard:
        op, literal, operands = self.builder.terms[term]
        if op == "const":
            return ALWAYS if literal else NEVER
        if op == "not":
            return self.and_not(ALWAYS, self.from_term(operands[0]))
        if op in ("and", "or", "if"):
            parts = [self.from_term(operand) for operand in operands]
            if op == "if":
                return self._apply_ite(*parts)
            return self.and_(*parts) if op == "and" else self.or_(*parts)
        return self._intern_node(term, ALWAYS, NEVER)

    def _intern_node(self, variable: int, high: Guard, low: Guard) -> Guard:
        if high == low:
            return high
        node = (variable, high, low)
        if node not in self._unique_table:
            self._unique_table[node] = len(self._nodes)
            self._nodes.append(node)
        return self._unique_table[node]

    def _get_cofactors(self, guard: Guard, variable: int) -> tuple[Guard, Guard]:
        top_variable, high, low = self._nodes[guard]
        return (high, low) if top_variable == variable else (guard, guard)

    def _apply_ite(self, condition: Guard, then: Guard, otherwise: Guard) -> Guard:
        if condition == ALWAYS or then == otherwise:
            return then
        if condition == NEVER:
            return otherwise
        if then == ALWAYS and otherwise == NEVER:
            return condition
        key = (condition, then, otherwise)
        if (result := self._ite_cache.get(key)) is None:
            if len(self._ite_cache) >= MAX_STEPS:
                reason = f"the file's conditions need over {MAX_STEPS} steps"
                raise UnsupportedSyntaxError(reason, self.builder.source)
            # The cofactors are inlined, since this is the reader's innermost loop.
            first, second, third = self._nodes[condition], self._nodes[then], self._nodes[otherwise]
            variable = min(first[0], second[0], third[0])
            _, if_high, if_low = first if first[0] == variable else (0, condition, condition)
            _, then_high, then_low = second if second[0] == variable else (0, then, then)
            _, else_high, else_low = third if third[0] == variable else (0, otherwise, otherwise)
            result = self._ite_cache[key] = self._intern_node(
                variable,
                self._apply_ite(if_high, then_high, else_high),
                self._apply_ite(if_low, then_low, else_low),
            )
        return result

    def _restrict(self, guard: Guard, care_set: Guard) -> Guard:
        """Simplify `guard`, preserving its value under `care_set` (Coudert and Madre)."""
        if care_set == ALWAYS or guard in (NEVER, ALWAYS):
            return guard
        if self.and_not(care_set, guard) == NEVER:
            return ALWAYS
        if (guard, care_set) not in self._restrict_cache:
            variable = min(self._nodes[guard][0], self._nodes[care_set][0])
            high, low = self._get_cofactors(guard, variable)
            if_true, if_false = self._get_cofactors(care_set, variable)
            if high == low:
                result = self._restrict(guard, self.or_(if_true, if_false))
            elif NEVER in (if_true, if_false):
                result = self._restrict(*((low, if_false) if if_false else (high, if_true)))
            else:
                children = self._restrict(high, if_true), self._restrict(low, if_false)
                result = self._intern_node(variable, *children)
            self._restrict_cache[guard, care_set] = result
        return self._restrict_cache[guard, care_set]


class ConditionalStack:
    """The open `#if` or `.if` groups, and the guard of the code inside them."""

    def __init__(self, guards: GuardManager, outer: Guard) -> None:
        self._guards = guards
        self.current = outer
        # For each group: the enclosing guard, the guard that remains for later branches, and its
        # location.
        self._stack: list[tuple[Guard, Guard, Location]] = []

    @property
    def untaken(self) -> Guard:
        self._require_open_group()
        return self._stack[-1][1]

    def open_group(self) -> None:
        self._stack.append((self.current, self.current, self._guards.builder.source))

    def enter_branch(self, condition: Guard) -> None:
        self.current = self._guards.and_(self.untaken, condition)
        outer, untaken, source = self._stack[-1]
        self._stack[-1] = (outer, self._guards.and_not(untaken, condition), source)

    def close_group(self) -> None:
        self._require_open_group()
        self.current = self._stack.pop()[0]

    def check_terminated(self) -> None:
        if self._stack:
            raise UnsupportedSyntaxError(UNTERMINATED_IF, self._stack[-1][2])

    def _require_open_group(self) -> None:
        if not self._stack:
            raise UnsupportedSyntaxError(UNMATCHED_BRANCH, self._guards.builder.source)
