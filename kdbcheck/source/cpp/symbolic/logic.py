"""Conditions and numbers as terms. Only trivial simplifications are applied here."""

from collections.abc import Iterable

from kdbcheck.source.cpp.symbolic.types import BOOL, Type, wrap_integer
from kdbcheck.source.cpp.symbolic.values import (
    FALSE,
    TRUE,
    ZERO,
    Const,
    Record,
    Value,
    as_integer,
    force_value,
    make_term,
    match_operands,
)
from kdbcheck.support.c_integers import fold_binary


def to_condition(value: Value) -> Value:
    if value.type.kind == "bool":
        return value
    if isinstance(value, Const):
        return FALSE if value.value == 0 else TRUE
    if value.type.name == "optional":
        return _make_engaged_term(value)
    return negate(make_equal(value, ZERO))


def _make_engaged_term(optional: Value) -> Value:
    def expand() -> Value | None:
        evaluated = force_value(optional)
        return evaluated.fields.get("engaged") if isinstance(evaluated, Record) else None

    return make_term(BOOL, "engaged", optional, expand=expand)


def negate(condition: Value) -> Value:
    if isinstance(condition, Const):
        return FALSE if condition.value else TRUE
    inner = match_operands(condition, "not")
    return inner[0] if inner else make_term(BOOL, "not", condition)


def make_and(left: Value, right: Value) -> Value:
    if left == FALSE or right in (TRUE, left):
        return left
    if left == TRUE or right == FALSE:
        return right
    if left in match_operands(right, "not") or right in match_operands(left, "not"):
        return FALSE
    return make_term(BOOL, "and", left, right)


def make_or(left: Value, right: Value) -> Value:
    return negate(make_and(negate(left), negate(right)))


def make_conjunction(conditions: Iterable[Value]) -> Value:
    result: Value = TRUE
    for condition in conditions:
        result = make_and(result, condition)
    return result


def make_equal(left: Value, right: Value) -> Value:
    if left is right:
        return TRUE
    if isinstance(left, Const) and isinstance(right, Const):
        return TRUE if left.value == right.value else FALSE
    return make_term(BOOL, "==", left, right)


def make_less(left: Value, right: Value) -> Value:
    low, high = as_integer(left), as_integer(right)
    if low is not None and high is not None:
        return TRUE if low < high else FALSE
    return make_term(BOOL, "<", left, right)


def make_arithmetic(type_: Type, operator: str, left: Value, right: Value) -> Value:
    first, second = as_integer(left), as_integer(right)
    if first is not None and second is not None and type_.is_integer:
        result = fold_binary(operator, first, second)
        if result is not None:
            return Const(type_, wrap_integer(result, type_))
    if second == 0 and operator in ("+", "-"):
        return cast_value(left, type_)
    return make_term(type_, operator, left, right)


def cast_value(value: Value, type_: Type) -> Value:
    """Convert `value` to the scalar type `type_`."""
    if value.type == type_:
        return value
    if type_.kind == "bool":
        return to_condition(value)
    number = as_integer(value)
    if number is not None and (type_.is_integer or type_.kind == "pointer"):
        return Const(type_, wrap_integer(number, type_))
    exact = (value.type.kind == "float") == (type_.kind == "float")
    return make_term(type_, "cast" if exact else "round", value)
