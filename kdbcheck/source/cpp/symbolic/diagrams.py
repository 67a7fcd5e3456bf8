"""Decision diagrams over integer unknowns: a canonical form where unsatisfiable is `NEVER`.

A node splits the range of one unknown at some bounds, and has a child for each interval. So `n ==
2`, `n > 1` and `n < 5` are correlated, which separate booleans would not be.
"""

import sys
from collections.abc import Callable, Hashable, Iterable
from operator import eq

from kdbcheck.source.cpp.graphs import find_reachable
from kdbcheck.source.cpp.limits import MAX_BRANCH_STEPS, LimitError

Diagram = int
NEVER, ALWAYS = 0, 1
_TOO_MANY_STEPS = f"it takes more than {MAX_BRANCH_STEPS:,} steps to tell its branches apart"


# A variable, bounds and children: children[i] applies in the range [bounds[i - 1], bounds[i]).
_Node = tuple[int, tuple[int, ...], tuple[Diagram, ...]]


class DiagramStore:
    """A store of shared decision diagrams, each identified by an integer."""

    def __init__(self) -> None:
        self.unknowns: list[Hashable] = []  # by variable number
        self._variables: dict[Hashable, int] = {}
        self._nodes: list[_Node] = [(sys.maxsize, (), ())] * 2
        self._ids: dict[_Node, Diagram] = {}
        self._conjunctions: dict[tuple[Diagram, Diagram], Diagram] = {}
        self._supports: dict[Diagram, set[int]] = {}
        self._negations = {NEVER: ALWAYS, ALWAYS: NEVER}

    def intern_variable(self, unknown: Hashable) -> int:
        if unknown not in self._variables:
            self._variables[unknown] = len(self.unknowns)
            self.unknowns.append(unknown)
        return self._variables[unknown]

    def make_less_than(self, variable: int, bound: int) -> Diagram:
        return self._make_node(variable, (bound,), [ALWAYS, NEVER])

    def make_equal_to(self, variable: int, value: int) -> Diagram:
        return self._make_node(variable, (value, value + 1), [NEVER, ALWAYS, NEVER])

    def negate(self, diagram: Diagram) -> Diagram:
        result = self._negations.get(diagram)
        if result is None:
            variable, bounds, children = self._nodes[diagram]
            result = self._intern_node((variable, bounds, tuple(map(self.negate, children))))
            self._negations[diagram], self._negations[result] = result, diagram
        return result

    def conjoin(self, left: Diagram, right: Diagram) -> Diagram:
        if left > right:
            left, right = right, left
        if left <= ALWAYS or left == right:
            return right if left else NEVER
        result = self._conjunctions.get((left, right))
        if result is None:
            if len(self._conjunctions) >= MAX_BRANCH_STEPS:
                raise LimitError(_TOO_MANY_STEPS)
            result = self._conjunctions[left, right] = self._compute_conjunction(left, right)
        return result

    def disjoin(self, left: Diagram, right: Diagram) -> Diagram:
        if left <= ALWAYS or right <= ALWAYS:
            return ALWAYS if left == ALWAYS or right == ALWAYS else left or right
        return self.negate(self.conjoin(self.negate(left), self.negate(right)))

    def disjoin_all(self, diagrams: Iterable[Diagram]) -> Diagram:
        result = NEVER
        for diagram in diagrams:
            result = self.disjoin(result, diagram)
        return result

    def merge_cases[Key](self, cases: Iterable[tuple[Key, Diagram]]) -> dict[Key, Diagram]:
        """Disjoin the conditions of equal keys in `cases`, and drop the unsatisfiable cases."""
        merged: dict[Key, Diagram] = {}
        for key, guard in cases:
            if guard != NEVER:
                merged[key] = self.disjoin(merged.get(key, NEVER), guard)
        return merged

    def make_choice(self, condition: Diagram, if_true: Diagram, if_false: Diagram) -> Diagram:
        return self.disjoin(
            self.conjoin(condition, if_true), self.conjoin(self.negate(condition), if_false)
        )

    def implies(self, premise: Diagram, conclusion: Diagram) -> bool:
        return self.conjoin(premise, self.negate(conclusion)) == NEVER

    def drop_quantified(self, diagram: Diagram, is_quantified: Callable[[int], bool]) -> Diagram:
        """Existentially quantify the variables of `diagram` that satisfy `is_quantified`."""
        cache = {NEVER: NEVER, ALWAYS: ALWAYS}

        def visit(current: Diagram) -> Diagram:
            if current not in cache:
                variable, bounds, children = self._nodes[current]
                visited = list(map(visit, children))
                drop = is_quantified(variable)
                cache[current] = (
                    self.disjoin_all(visited)
                    if drop
                    else self._make_node(variable, bounds, visited)
                )
            return cache[current]

        return visit(diagram)

    def collect_nodes(self, diagram: Diagram) -> set[Diagram]:
        return find_reachable(diagram, lambda node: self._nodes[node][2]) - {NEVER, ALWAYS}

    def collect_variables(self, diagram: Diagram) -> set[int]:
        if diagram not in self._supports:
            self._supports[diagram] = {self._nodes[node][0] for node in self.collect_nodes(diagram)}
        return self._supports[diagram]

    def enumerate_values(self, variable: int, diagram: Diagram, max_count: int) -> list[int] | None:
        """Return the values that `diagram` allows for `variable`; None if over `max_count`."""
        if variable not in self.collect_variables(diagram):
            return None
        projection = self.drop_quantified(diagram, lambda other: other != variable)
        _, bounds, children = self._nodes[projection]
        if not children or children[0] or children[-1]:
            return None
        allowed = [
            range(*bounds[index : index + 2]) for index, child in enumerate(children[1:-1]) if child
        ]
        if sum(interval.stop - interval.start for interval in allowed) > max_count:
            return None
        return [value for interval in allowed for value in interval]

    def _compute_conjunction(self, left: Diagram, right: Diagram) -> Diagram:
        first, second = self._nodes[left], self._nodes[right]
        if first[0] > second[0]:
            first, second, right = second, first, left
        variable, bounds, children = first
        other, other_bounds, others = second
        if len(children) == 2 and (variable < other or bounds == other_bounds):  # nearly always
            low = self.conjoin(children[0], right if variable < other else others[0])
            high = self.conjoin(children[1], right if variable < other else others[1])
            return low if low == high else self._intern_node((variable, bounds, (low, high)))
        if variable < other:
            return self._make_node(
                variable, bounds, [self.conjoin(child, right) for child in children]
            )
        if bounds == other_bounds:
            return self._make_node(
                variable, bounds, list(map(self.conjoin, children, others, strict=False))
            )
        merged = tuple(sorted({*bounds, *other_bounds}))
        pieces, i, j = [self.conjoin(children[0], others[0])], 0, 0
        for bound in merged:
            i += bound in bounds
            j += bound in other_bounds
            pieces.append(self.conjoin(children[i], others[j]))
        return self._make_node(variable, merged, pieces)

    def _make_node(
        self, variable: int, bounds: tuple[int, ...], children: list[Diagram]
    ) -> Diagram:
        if not any(map(eq, children, children[1:], strict=False)):
            return self._intern_node((variable, bounds, tuple(children)))
        changes = [index for index in range(len(bounds)) if children[index] != children[index + 1]]
        if not changes:
            return children[0]
        kept = (children[0], *[children[index + 1] for index in changes])
        return self._intern_node((variable, tuple([bounds[index] for index in changes]), kept))

    def _intern_node(self, node: _Node) -> Diagram:
        diagram = self._ids.get(node)
        if diagram is None:
            diagram = self._ids[node] = len(self._nodes)
            self._nodes.append(node)
        return diagram
