"""Vectors and arrays."""

from kdbcheck.source.cpp.interpreter.builtin_types import BIT_VECTOR
from kdbcheck.source.cpp.interpreter.calls import FUNCTIONS, METHODS, Call, call_method
from kdbcheck.source.cpp.interpreter.conversions import (
    CONSTRUCTORS,
    Argument,
    BracedList,
    Construction,
    construct_value,
    convert_argument,
)
from kdbcheck.source.cpp.interpreter.lvalues import (
    IteratorValue,
    LValue,
    Operand,
    havoc_operand,
    read_operand,
    select_element,
)
from kdbcheck.source.cpp.interpreter.scope import Scope
from kdbcheck.source.cpp.limits import MAX_UNROLLED
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.logic import cast_value, make_arithmetic, make_equal
from kdbcheck.source.cpp.symbolic.sequences import (
    GeneratedSequence,
    as_items,
    compute_length,
    slice_items,
)
from kdbcheck.source.cpp.symbolic.types import BOOL, LONG, SIZE, Type, make_pointer_type
from kdbcheck.source.cpp.symbolic.values import (
    ONE,
    Const,
    Input,
    Item,
    Items,
    Symbolic,
    Value,
    as_integer,
    make_items,
)

START_INDEX = Const(SIZE, 0)


def _make_method_keys(*names: str) -> list[str]:
    return [f"{owner}.{name}" for owner in ("vector", "array") for name in names]


@CONSTRUCTORS("vector", "array")
def _construct_sequence(request: Construction) -> Value:
    type_, arguments, scope, braces = request
    values = [argument.value for argument in arguments]
    if not type_.arguments and values:  # `std::vector{a, b}`
        if values[0].type == BOOL and type_.name == "vector":
            return Symbolic(BIT_VECTOR)
        type_ = type_._replace(arguments=(values[0].type, Const(SIZE, len(values))))
    if len(values) == 1 and values[0].type.family == type_.family != type_.element.family:
        same = type_.element == values[0].type.element or type_.element.kind == "unknown"
        return values[0] if same else _convert_elements(values[0], type_, scope)
    if len(values) == 2 and isinstance(values[0], IteratorValue):
        items = read_iterator_range(*values)
        return (
            Symbolic(type_)
            if items is None
            else _convert_elements(Items(type_, items), type_, scope)
        )
    if braces is not None:
        return _construct_from_list(type_, braces, scope)
    count = (
        _get_array_length(type_)
        if type_.kind == "array"
        else as_integer(strip_casts(values[0]))
        if values
        else 0
    )
    if count is None or count > MAX_UNROLLED or (values and type_.kind == "array"):
        return Symbolic(type_)
    filler = convert_argument(arguments[1], type_.element, scope) if len(values) > 1 else None
    return make_items(type_, (filler or Symbolic(type_.element) for _ in range(count)))


def _get_array_length(type_: Type) -> int | None:
    length = type_.arguments[-1]
    return as_integer(length) if isinstance(length, Const) else None


def _convert_elements(sequence: Value, type_: Type, scope: Scope) -> Value:
    items = as_items(sequence)
    if items is None:
        return Symbolic(type_)
    converted = (
        Item(
            item.present, convert_argument(Argument.from_operand(item.value), type_.element, scope)
        )
        for item in items.items
    )
    return Items(type_, tuple(converted))


def _construct_from_list(type_: Type, braces: BracedList, scope: Scope) -> Value:
    inner = braces.arguments[0].value if len(braces.arguments) == 1 else None
    if isinstance(inner, BracedList) and type_.name == "array" and not braces.varies:
        return _construct_from_list(type_, inner, scope)  # `std::array<T, 2>{{a, b}}`
    values = [convert_argument(entry, type_.element, scope) for entry in braces.arguments]
    if braces.varies:
        return GeneratedSequence(type_, Input(SIZE), lambda _: values[0])
    if type_.kind == "array" and type_.arguments[-1] is None:
        type_ = type_._replace(arguments=(type_.element, Const(SIZE, len(values))))
    missing = (_get_array_length(type_) or 0) - len(values) if type_.kind == "array" else 0
    if missing > MAX_UNROLLED:
        return Symbolic(type_)
    return make_items(
        type_, values + [construct_value(type_.element, (), scope) for _ in range(missing)]
    )


def read_iterator_range(first: Value, last: Value) -> tuple[Item, ...] | None:
    if not isinstance(first, IteratorValue) or not isinstance(last, IteratorValue):
        return None
    items = as_items(read_operand(first.sequence))
    return None if items is None else slice_items(items, first.index, last.index)


def extend_vector(sequence: Operand, appended: tuple[Item, ...] | None, scope: Scope) -> None:
    """Append `appended` to the vector `sequence`. It is None if the new items are unknown."""
    if sequence.type.element.name in scope.interpreter.profile.kernel_records:
        scope.interpreter.run.kernels_named += 1
    items = as_items(read_operand(sequence))
    if items is None or appended is None:
        havoc_operand(sequence)
    elif isinstance(sequence, LValue):
        added = _convert_elements(Items(items.type, appended), sequence.type, scope)
        sequence.store(Items(items.type, items.items + (as_items(added) or items).items))


def _get_size(call: Call) -> Value:
    length = _get_array_length(call.receiver.type) if call.receiver.type.kind == "array" else None
    if length is not None:
        return Const(SIZE, length)
    is_numeric = call.receiver.type.element.is_number
    return compute_length((None if is_numeric else as_items(call.this)) or call.this)


METHODS(*_make_method_keys("size"))(_get_size)


@METHODS(*_make_method_keys("empty"))
def _is_empty(call: Call) -> Operand:
    return make_equal(_get_size(call), START_INDEX)


@METHODS(*_make_method_keys("operator[]", "at", "front", "back", "operator*"))
def _get_element(call: Call) -> Operand:
    index = call.values[0] if call.values else START_INDEX
    if call.name == "back":
        index = make_arithmetic(SIZE, "-", _get_size(call), ONE)
    return select_element(call.receiver, index, call.receiver.type.element)


@METHODS(*_make_method_keys("begin", "cbegin", "data", "end", "cend"))
def _make_iterator(call: Call) -> Operand:
    sequence = call.this if call.name.startswith("c") else call.receiver
    return IteratorValue(sequence, _get_size(call) if call.name.endswith("end") else START_INDEX)


@METHODS(*_make_method_keys("rbegin", "crbegin", "rend", "crend"))
def _make_reverse_iterator(call: Call) -> Operand:
    result = call.make_opaque(make_pointer_type(call.receiver.type.element))
    havoc_operand(None if call.name.startswith("c") else call.receiver)
    return result


@FUNCTIONS("ssize")
def _get_signed_size(call: Call) -> Operand | None:
    size = _call_as_method(call._replace(name="size"))
    return cast_value(read_operand(size), LONG) if size is not None and size.type == SIZE else None


@FUNCTIONS("begin", "cbegin", "end", "cend", "size", "empty", "data")
def _call_as_method(call: Call) -> Operand | None:
    if len(call.arguments) != 1:
        return None
    return call_method(Call(call.scope, call.node, call.name, receiver=call.arguments[0].operand))
