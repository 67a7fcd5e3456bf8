"""Enumerate the values that terms can have, by trying the relevant option settings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kdbcheck.model.contract.kernel_source.terms import (
    DEVICE_OPTIONS,
    OPTION_OPS,
    UNSET,
    Setting,
    Term,
    Value,
    apply_settings,
    evaluate_terms,
    list_reachable_terms,
)

_MAX_TRIALS = 1024
_EXAMPLE_TYPE_COUNT = 2
_GENERATIONS = ("9", "10", "11", "12")
_PASS_THROUGH_OPS = (
    "within",
    "converted",
    "decayed",
)  # These return their first operand, or no value.
_COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">="})


def enumerate_outcomes(
    terms: tuple[Term, ...], roots: tuple[int, ...], when: int | None = None
) -> tuple[Mapping[int, Value], ...]:
    """Return the distinct values of `roots` for which `when` may be true.

    An unknown value represents any value that is not listed.
    """
    watched = roots if when is None else (*roots, when)
    order = list_reachable_terms(terms, watched)
    choices = _choose_trial_settings(terms, order)
    initial_values = evaluate_terms(terms, order)
    distinct_outcomes: dict[tuple[Value, ...], None] = {}
    # Settings that leave the same unknown terms with the same inputs have the same outcomes.
    seen: set[tuple[object, ...]] = set()
    pending: list[tuple[set[str], dict[int, Value]]] = [(set(), initial_values)]
    while pending and len(seen) < _MAX_TRIALS:
        assigned, values = pending.pop()
        if when is not None and values[when] == 0:
            continue
        needed = list(_iter_dependencies(terms, values, watched))
        options = {str(terms[index].literal) for index in needed if terms[index].op in OPTION_OPS}
        new_values = (values[index] for index in needed if initial_values[index] is None)
        state = (tuple(needed), *new_values, frozenset(options.intersection(assigned)))
        if state in seen:
            continue
        seen.add(state)
        unknown_terms = (
            terms[index]
            for index in _iter_dependencies(terms, values, roots)
            if values[index] is None
        )
        names = (str(term.literal) for term in unknown_terms if term.op in OPTION_OPS)
        name = next((name for name in names if name not in assigned), None)
        if name is None:
            distinct_outcomes[tuple(values[root] for root in roots)] = None
            continue
        unknown_indices = sorted(index for index in needed if values[index] is None)
        for choice in reversed(choices[name]):
            next_values = apply_settings(terms, unknown_indices, values, {name: choice})
            pending.append(({*assigned, name}, next_values))
    if pending:
        distinct_outcomes[tuple(initial_values[root] for root in roots)] = None
    return tuple(dict(zip(roots, outcome, strict=True)) for outcome in distinct_outcomes)


def _iter_dependencies(
    terms: Sequence[Term], values: Mapping[int, Value], roots: Sequence[int]
) -> Iterator[int]:
    """Yield the unknown terms that `roots` depend on, and their inputs, conditions first."""
    pending, seen = list(reversed(roots)), set()
    while pending:
        index = pending.pop()
        if index in seen:
            continue
        seen.add(index)
        yield index
        if values[index] is not None:
            continue
        op, _, operands = terms[index]
        if op == "if" and len(operands) == 3 and values[operands[0]] is not None:
            operands = (operands[0], operands[1 if values[operands[0]] else 2])
        pending += reversed(operands)


def _choose_trial_settings(terms: Sequence[Term], order: Sequence[int]) -> dict[str, list[Setting]]:
    """Return each option's settings that together cover every branch, or else examples and None."""
    trials: dict[str, dict[Setting, None]] = defaultdict(lambda: {UNSET: None})
    # The options whose value a term may propagate unchanged, as opposed to a derived result.
    propagated: dict[int, set[str]] = {}
    for index in order:
        op, literal, operands = terms[index]
        sources = (
            operands[1:] if op == "if" else operands[:1] if op in _PASS_THROUGH_OPS else operands
        )
        names = {name for operand in sources for name in propagated[operand]}
        if op in OPTION_OPS:
            names = {str(literal)}
        propagated[index] = (
            names if op in ("if", "value", "spelling", *_PASS_THROUGH_OPS) else set()
        )
        for name in names:
            trials[name].update(dict.fromkeys(_list_distinguishing_settings(terms, index, name)))
    return {
        name: [*settings, *(["1"] if len(settings) == 1 else [])]
        for name, settings in trials.items()
    }


def _list_distinguishing_settings(terms: Sequence[Term], index: int, name: str) -> list[Setting]:
    """List the settings of option `name` that term `index` distinguishes; [None] if unlistable."""
    op, literal, operands = terms[index]
    if op in ("defined", "if", "not", "and", "or", *_PASS_THROUGH_OPS):
        return []
    if op == "value":
        return list(_GENERATIONS) if name == DEVICE_OPTIONS[0] else ["0", "1"]
    if op == "select":
        return list(str(literal).split(",")[:_EXAMPLE_TYPE_COUNT])
    for bound in (terms[operand] for operand in operands):
        if op in _COMPARISONS and bound.op == "const" and isinstance(bound.literal, int):
            return [str(bound.literal + step) for step in (-1, 0, 1)]
    return [None]
