"""Immutable values: constants, terms over unknowns, structs and sequences.

Terms are hash-consed: the same operation on the same operands is the same object. So a condition
that is written twice is one condition, which keeps branches correlated.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import NamedTuple

from kdbcheck.source.cpp.symbolic.types import (
    BOOL,
    INT,
    TEXT,
    Type,
    make_library_type,
    make_unknown_type,
)


class Const(NamedTuple):
    """A known value."""

    type: Type
    value: Hashable


class Symbolic:
    """Any value but a constant. On its own it is an unknown, equal only to itself."""

    __slots__ = ("may_launch", "terms", "type")

    def __init__(self, type_: Type, may_launch: bool = False) -> None:
        self.type = type_
        # It contains a kernel or a lambda, so passing it to a function may cause a launch.
        self.may_launch = may_launch
        self.terms: dict[Hashable, SymbolicTerm] = {}  # those whose first symbolic operand this is


Value = Const | Symbolic


class Input(Symbolic):
    """An unknown program input, for which every value is feasible."""

    __slots__ = ()


class Indirect(Symbolic):
    """A pointer or iterator. `held` is the value of its target when it was created."""

    __slots__ = ("held",)

    def __init__(self, type_: Type, held: Value) -> None:
        super().__init__(type_, may_any_launch([held]))
        self.held = held


class SymbolicTerm(Symbolic):
    """An operator applied to values."""

    __slots__ = ("costly", "expand", "expansion", "operands", "operator")

    def __init__(
        self,
        type_: Type,
        operator: str,
        operands: tuple[Value, ...],
        expand: Callable[[], Value | None] | None,
    ) -> None:
        self.type, self.may_launch, self.terms = type_, False, {}
        self.operator = operator
        self.operands = operands
        # A call, or a part of its result, is evaluated only if a launch depends on it.
        self.expand = expand
        self.expansion: Value | None = None
        self.costly = False  # Too expensive to evaluate if only a number is needed.


class Record(Symbolic):
    """A struct. The fields that were never set are those of `base`."""

    __slots__ = ("base", "fields")

    def __init__(self, type_: Type, fields: Mapping[str, Value], base: Value) -> None:
        super().__init__(type_, may_any_launch(fields.values()))
        self.fields = fields
        self.base = base


class Item(NamedTuple):
    """An element of a sequence."""

    present: Value  # the condition under which it was added
    value: Value


class Items(Symbolic):
    """A vector, array or tuple whose elements are known."""

    __slots__ = ("items",)

    def __init__(self, type_: Type, items: tuple[Item, ...]) -> None:
        super().__init__(type_, may_any_launch(item.value for item in items))
        self.items = items


TRUE, FALSE = Const(BOOL, 1), Const(BOOL, 0)
ZERO, ONE = Const(INT, 0), Const(INT, 1)
EMPTY_TEXT = Const(TEXT, "")
NO_VALUE = Const(make_library_type("nullopt_t"), 0)
# The result of reading past the end of a sequence. A path that uses it is infeasible.
ABSENT = Const(make_unknown_type("an element past the end of its sequence"), None)


def may_any_launch(values: Iterable[Value]) -> bool:
    for value in values:  # noqa: SIM110  (a generator would double the time)
        if not isinstance(value, Const) and value.may_launch:
            return True
    return False


def make_unknown(reason: str) -> Symbolic:
    return Symbolic(make_unknown_type(reason))


def make_text(literal: str) -> Const:
    return Const(TEXT, literal)


def make_tag(label: Hashable) -> Const:
    """Return an operand that distinguishes terms by `label`, such as a field name."""
    return Const(TEXT, label)


def as_integer(value: Value) -> int | None:
    return value.value if isinstance(value, Const) and isinstance(value.value, int) else None


def make_items(type_: Type, values: Iterable[Value]) -> Items:
    return Items(type_, tuple(Item(TRUE, value) for value in values))


def make_term(
    type_: Type, operator: str, *operands: Value, expand: Callable[[], Value | None] | None = None
) -> SymbolicTerm:
    for owner in operands:
        if not isinstance(owner, Const):
            key = (operator, operands, type_)
            interned = owner.terms.get(key)
            if interned is None:
                interned = owner.terms[key] = SymbolicTerm(type_, operator, operands, expand)
            return interned
    return SymbolicTerm(type_, operator, operands, expand)


def match_operands(value: Value, operator: str) -> tuple[Value, ...]:
    """Return the operands of `value` if it is a term with `operator`, else an empty tuple."""
    return value.operands if isinstance(value, SymbolicTerm) and value.operator == operator else ()


def expand_once(pending: SymbolicTerm) -> Value:
    """Expand `pending` by one step. Return `pending` itself if it has no expansion."""
    if pending.expand is not None:
        expand, pending.expand = pending.expand, None
        pending.expansion = expand()
    return pending if pending.expansion is None else pending.expansion


def force_value(value: Value) -> Value:
    """Evaluate the pending calls at the root of `value`."""
    while isinstance(value, SymbolicTerm):
        following = value.expansion if value.expand is None else expand_once(value)
        if following is None or following is value:
            break
        value = following
    return value


def is_pending(value: Value) -> bool:
    return isinstance(value, SymbolicTerm) and (
        value.expand is not None or value.expansion is not None
    )
