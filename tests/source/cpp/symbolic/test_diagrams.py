import itertools

from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.source.cpp.symbolic.diagrams import ALWAYS, NEVER, DiagramStore

RANGE = range(-1, 5)
ATOMS = st.tuples(st.sampled_from(["<", "=="]), st.integers(0, 2), st.integers(0, 3))
FORMULAS = st.recursive(
    ATOMS,
    lambda inner: (
        st.tuples(st.just("not"), inner) | st.tuples(st.sampled_from(["and", "or"]), inner, inner)
    ),
    max_leaves=8,
)


def evaluate_formula(formula, values):
    operator, *sides = formula
    if operator in ("<", "=="):
        return values[sides[0]] < sides[1] if operator == "<" else values[sides[0]] == sides[1]
    truths = [evaluate_formula(side, values) for side in sides]
    return not truths[0] if operator == "not" else all(truths) if operator == "and" else any(truths)


def build_diagram(formula, diagrams):
    operator, *sides = formula
    if operator in ("<", "=="):
        return (diagrams.make_less_than if operator == "<" else diagrams.make_equal_to)(*sides)
    combine = {"not": diagrams.negate, "and": diagrams.conjoin, "or": diagrams.disjoin}[operator]
    return combine(*(build_diagram(side, diagrams) for side in sides))


def build_truth_table(formula):
    return [evaluate_formula(formula, values) for values in itertools.product(RANGE, repeat=3)]


@given(FORMULAS, FORMULAS)
def test_diagrams_are_equal_iff_formulas_are_equivalent(first, second):
    diagrams = DiagramStore()
    diagram = build_diagram(first, diagrams)
    assert (diagram == build_diagram(second, diagrams)) == (
        build_truth_table(first) == build_truth_table(second)
    )
    assert (diagram == NEVER) == (not any(build_truth_table(first)))
    assert (diagram == ALWAYS) == all(build_truth_table(first))


@given(FORMULAS)
def test_diagram_variable_values_match_enumeration(formula):
    diagrams = DiagramStore()
    possible = {v[0] for v in itertools.product(RANGE, repeat=3) if evaluate_formula(formula, v)}
    bounded = possible and possible.isdisjoint({RANGE[0], RANGE[-1]})
    values = diagrams.enumerate_values(0, build_diagram(formula, diagrams), max_count=8)
    assert values == (sorted(possible) if bounded else None)
