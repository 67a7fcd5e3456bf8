"""Models of vector insertion and removal. A declined call makes the vector unknown."""

from kdbcheck.source.cpp.interpreter.calls import METHODS, Call
from kdbcheck.source.cpp.interpreter.conversions import (
    Argument,
    BracedList,
    assign_argument,
    construct_value,
    convert_argument,
)
from kdbcheck.source.cpp.interpreter.library.vectors import (
    START_INDEX,
    extend_vector,
    read_iterator_range,
)
from kdbcheck.source.cpp.interpreter.lvalues import IteratorValue, LValue, Operand, select_element
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE
from kdbcheck.source.cpp.limits import MAX_UNROLLED
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.logic import make_arithmetic
from kdbcheck.source.cpp.symbolic.sequences import as_items, compute_length, slice_items
from kdbcheck.source.cpp.symbolic.types import SIZE, Type
from kdbcheck.source.cpp.symbolic.values import (
    ONE,
    TRUE,
    Item,
    Items,
    Value,
    as_integer,
    make_items,
)


def _construct_element(call: Call, arguments: list[Argument]) -> Item:
    type_ = call.receiver.type.element
    if len(arguments) == 1:
        return Item(TRUE, convert_argument(arguments[0], type_, call.scope))
    return Item(TRUE, construct_value(type_, arguments, call.scope))


@METHODS("vector.push_back", "vector.emplace_back")
def _push_back(call: Call) -> Operand:
    extend_vector(call.receiver, (_construct_element(call, list(call.arguments)),), call.scope)
    if call.name == "push_back" or (call.node.parent or call.node).type == "expression_statement":
        return VOID_VALUE
    last = make_arithmetic(SIZE, "-", compute_length(call.this), ONE)
    return select_element(call.receiver, last, call.receiver.type.element)


def _splice_items(
    call: Call, start: Value, stop: Value, inserted: tuple[Item, ...] | None
) -> Operand | None:
    """Replace the elements from `start` to `stop` with `inserted`."""
    items = as_items(call.this)
    if items is None or inserted is None or not isinstance(call.receiver, LValue):
        return None
    size = compute_length(items)
    after = () if stop == size else slice_items(items, stop, size)
    call.receiver.store(Items(items.type, slice_items(items, START_INDEX, start)))
    if inserted or after:
        extend_vector(call.receiver, inserted + after, call.scope)
    return IteratorValue(call.receiver, start)


def _build_inserted_items(call: Call, arguments: list[Argument]) -> tuple[Item, ...] | None:
    """Return the items in `arguments`: a range, a count and value, a braced list, or one item."""
    values, type_ = [arg.value for arg in arguments], call.receiver.type
    if len(values) == 2 and (count := as_integer(strip_casts(values[0]))) is not None:
        return (_construct_element(call, arguments[1:]),) * count if count <= MAX_UNROLLED else None
    if len(values) != 1:
        return read_iterator_range(*values) if len(values) == 2 else None
    if isinstance(values[0], BracedList) and _is_element_list(values[0], type_.element):
        items = as_items(convert_argument(arguments[0], type_, call.scope))
        return None if items is None else items.items
    return (_construct_element(call, arguments),)


def _is_element_list(braces: BracedList, element: Type) -> bool:
    """Return whether `braces` lists several elements, and not the fields of one."""
    return element.kind != "class" or all(entry.value.type == element for entry in braces.arguments)


@METHODS("vector.insert", "vector.emplace")
def _insert_items(call: Call) -> Operand | None:
    if not call.values or not isinstance(position := call.values[0], IteratorValue):
        return None
    arguments = list(call.arguments[1:])
    inserted = (
        _build_inserted_items(call, arguments)
        if call.name == "insert"
        else (_construct_element(call, arguments),)
    )
    return _splice_items(call, position.index, position.index, inserted)


@METHODS("vector.erase")
def _erase_items(call: Call) -> Operand | None:
    bounds = [value.index for value in call.values if isinstance(value, IteratorValue)]
    if not bounds or len(bounds) != len(call.values):
        return None
    stop = bounds[1] if len(bounds) > 1 else make_arithmetic(SIZE, "+", bounds[0], ONE)
    return _splice_items(call, bounds[0], stop, ())


@METHODS("vector.pop_back")
def _pop_back(call: Call) -> Operand | None:
    size = compute_length(as_items(call.this) or call.this)
    return _splice_items(call, make_arithmetic(SIZE, "-", size, ONE), size, ())


@METHODS("vector.clear", "vector.assign")
def _replace_contents(call: Call) -> Operand:
    inserted = _build_inserted_items(call, list(call.arguments)) if call.arguments else ()
    assign_argument(
        call.receiver, Argument.from_operand(make_items(call.receiver.type, ())), call.scope
    )
    if inserted != ():
        extend_vector(call.receiver, inserted, call.scope)
    return VOID_VALUE


@METHODS("vector.reserve", "vector.shrink_to_fit")
def _skip_capacity_change(call: Call) -> Operand:
    return VOID_VALUE
