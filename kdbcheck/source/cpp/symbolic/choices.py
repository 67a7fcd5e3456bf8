"""A value that depends on a condition, and strings built from such values."""

from collections.abc import Callable
from itertools import takewhile, zip_longest
from operator import eq

from kdbcheck.source.cpp.limits import MAX_STRING_PIECES, LimitError
from kdbcheck.source.cpp.symbolic.logic import make_and, make_or, negate
from kdbcheck.source.cpp.symbolic.types import CHAR, TEXT, Type, make_unknown_type
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    EMPTY_TEXT,
    FALSE,
    TRUE,
    Const,
    Item,
    Items,
    Record,
    Symbolic,
    SymbolicTerm,
    Value,
    expand_once,
    force_value,
    is_pending,
    make_tag,
    make_term,
    make_text,
    match_operands,
    may_any_launch,
)

_MISSING = Item(FALSE, ABSENT)


def choose_value(condition: Value, if_true: Value, if_false: Value) -> Value:
    if condition == TRUE or if_true == if_false:
        return if_true
    if condition == FALSE:
        return if_false
    if if_true.type.kind == "bool" == if_false.type.kind:
        return make_or(make_and(condition, if_true), make_and(negate(condition), if_false))
    if isinstance(if_true, Items) and isinstance(if_false, Items):
        return _choose_items(condition, if_true, if_false)
    if (
        isinstance(if_true, Record) or isinstance(if_false, Record)
    ) and if_true.type == if_false.type:
        return _choose_record(condition, if_true, if_false)
    if if_true.type.kind == "text" == if_false.type.kind:
        return _choose_text(condition, if_true, if_false)
    return _make_choice_term(condition, if_true, if_false)


def _make_choice_term(condition: Value, if_true: Value, if_false: Value) -> Value:
    type_ = if_false.type if if_true == ABSENT else if_true.type
    if ABSENT not in (if_true, if_false) and (type_.size, type_.kind) != (
        if_false.type.size,
        if_false.type.kind,
    ):
        type_ = make_unknown_type("its type depends on a condition that is not known")
    choice = make_term(type_, "choice", condition, if_true, if_false)
    choice.may_launch = may_any_launch((if_true, if_false))
    return choice


def _choose_items(condition: Value, if_true: Items, if_false: Items) -> Items:
    merged = []
    for left, right in zip_longest(if_true.items, if_false.items, fillvalue=_MISSING):
        if left is _MISSING or right is _MISSING:
            value = right.value if left is _MISSING else left.value
        else:
            value = choose_value(condition, left.value, right.value)
        merged.append(Item(choose_value(condition, left.present, right.present), value))
    return Items(if_true.type, tuple(merged))


def _choose_record(condition: Value, if_true: Value, if_false: Value) -> Record:
    records = [side for side in (if_true, if_false) if isinstance(side, Record)]
    types = {name: value.type for record in records for name, value in record.fields.items()}
    fields = {
        name: choose_value(
            condition, read_member(if_true, name, type_), read_member(if_false, name, type_)
        )
        for name, type_ in types.items()
    }
    first, second = (
        side.base if isinstance(side, Record) else side for side in (if_true, if_false)
    )
    return Record(if_true.type, fields, choose_value(condition, first, second))


def _choose_text(condition: Value, if_true: Value, if_false: Value) -> Value:
    """Choose between strings, factoring out their common prefix so that no `if` duplicates it."""
    left, right = split_concatenation(if_true), split_concatenation(if_false)
    shared = count_common_prefix(left, right)
    rest = _make_choice_term(condition, concatenate(*left[shared:]), concatenate(*right[shared:]))
    return concatenate(*left[:shared], rest)


def count_common_prefix(left: tuple[Value, ...], right: tuple[Value, ...]) -> int:
    return sum(takewhile(bool, map(eq, left, right, strict=False)))


def split_concatenation(string: Value) -> tuple[Value, ...]:
    return () if string == EMPTY_TEXT else match_operands(string, "concat") or (string,)


def concatenate(*strings: Value) -> Value:
    pieces = [piece for string in strings for piece in split_concatenation(string)]
    if len(pieces) > MAX_STRING_PIECES:
        raise LimitError(f"a string has more than {MAX_STRING_PIECES:,} pieces")
    if not pieces:
        return EMPTY_TEXT
    if len(pieces) == 1 and pieces[0].type.kind == "text":
        return pieces[0]
    return make_term(TEXT, "concat", *pieces)


def extract_literal(string: Value) -> str | None:
    """Return the text of `string` if it is the same on every path, else None."""
    string = force_value(string)
    if isinstance(string, Const):
        return string.value if isinstance(string.value, str) else None
    pieces = [extract_literal(piece) for piece in match_operands(string, "concat")]
    return "".join(filter(None, pieces)) if pieces and None not in pieces else None


def format_value(value: Value) -> Value:
    """Return the text that writing `value` to a stream produces."""
    if value.type.kind == "text":
        return value
    if isinstance(value, Const) and isinstance(value.value, int) and value.type.is_integer:
        is_ascii = value.type.name == "char" and 0 <= value.value < 128
        return make_text(chr(value.value) if is_ascii else str(value.value))
    return make_term(TEXT, "format", value)


def read_member(value: Value, name: str, type_: Type) -> Value:
    if isinstance(value, Record):
        field = value.fields.get(name)
        return read_member(value.base, name, type_) if field is None else field
    return select_part(
        value, type_, "field", make_tag(name), lambda aggregate: read_member(aggregate, name, type_)
    )


def replace_member(value: Value, name: str, field: Value) -> Record:
    if isinstance(value, Record):
        return Record(value.type, {**value.fields, name: field}, value.base)
    return Record(value.type, {name: field}, value)


def select_part(
    aggregate: Value, type_: Type, operator: str, selector: Value, extract: Callable[[Value], Value]
) -> Value:
    """Return a part of an `aggregate` that is not evaluated yet.

    `extract` returns the part once `aggregate` is evaluated.
    """
    if aggregate == ABSENT:
        return ABSENT
    if match_operands(aggregate, "choice"):
        if isinstance(aggregate, Symbolic) and aggregate.may_launch:
            return map_alternatives(aggregate, extract)
        return make_term(
            type_,
            operator,
            aggregate,
            selector,
            expand=lambda: map_alternatives(aggregate, extract),
        )
    if not isinstance(aggregate, SymbolicTerm) or not is_pending(aggregate):
        return make_term(type_, operator, aggregate, selector)
    pending = aggregate

    def expand() -> Value | None:
        if type_.size and type_.element != CHAR and pending.costly and pending.expand is not None:
            return None
        expanded = expand_once(pending)
        return None if expanded is pending else extract(expanded)

    part = make_term(type_, operator, aggregate, selector, expand=expand)
    part.costly = part.expand is not None and pending.costly
    return part


def map_alternatives(value: Value, function: Callable[[Value], Value]) -> Value:
    """Apply `function` to each alternative of `value`."""
    if not (isinstance(value, SymbolicTerm) and value.operator == "choice"):
        return ABSENT if value == ABSENT else function(value)
    condition, yes, no = value.operands
    return choose_value(condition, map_alternatives(yes, function), map_alternatives(no, function))
