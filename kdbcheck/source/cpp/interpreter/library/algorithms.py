"""Models of range algorithms. An unmodelled algorithm makes its sequence arguments unknown."""

from kdbcheck.source.cpp.interpreter.calls import FUNCTIONS, Call, FunctionName, call_operand
from kdbcheck.source.cpp.interpreter.conversions import Argument, assign_argument
from kdbcheck.source.cpp.interpreter.escapes import iter_callbacks
from kdbcheck.source.cpp.interpreter.lambdas import Closure
from kdbcheck.source.cpp.interpreter.library.vectors import extend_vector, read_iterator_range
from kdbcheck.source.cpp.interpreter.lvalues import (
    Address,
    IteratorValue,
    LValue,
    Operand,
    ReferenceView,
    escape_operand,
    havoc_operand,
    havoc_targets,
    read_operand,
    write_bytes,
)
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE
from kdbcheck.source.cpp.symbolic.types import BOOL, LONG, POINTER, SIZE, make_library_type
from kdbcheck.source.cpp.symbolic.values import Item, Value, make_term, match_operands

_INSERTER = make_library_type("back_inserter")
_QUERY_RESULT_TYPES = {
    **dict.fromkeys(("all_of", "any_of", "none_of", "equal", "is_sorted"), BOOL),
    **dict.fromkeys(("distance", "count", "count_if"), LONG),
}


@FUNCTIONS(*_QUERY_RESULT_TYPES)
def _call_query(call: Call) -> Operand:
    _apply_predicate_side_effects(call)
    return call.make_opaque(_QUERY_RESULT_TYPES[call.name])


def _apply_predicate_side_effects(call: Call) -> None:
    """Let a predicate change its captures, and the elements if it may take them by reference."""
    for value in call.values:
        for callback in iter_callbacks(value):
            callback.simulate_unknown_calls()
    if not all(map(_cannot_modify_arguments, call.values)):
        for value in call.values:
            havoc_targets(value)


def _cannot_modify_arguments(value: Value) -> bool:
    if isinstance(value, Closure):
        return not any(parameter.qualtype.is_writable for parameter in value.parameters)
    return value.type.family not in ("function", "class")


@FUNCTIONS("find", "find_if", "max_element", "min_element", "accumulate", "reduce", "inner_product")
def _call_search_or_reduction(call: Call) -> Operand | None:
    index = {"accumulate": 2, "reduce": 2, "inner_product": 3}.get(call.name, 0)
    _apply_predicate_side_effects(call)
    if index >= len(call.values):
        return None
    first = call.values[index]
    if isinstance(first, IteratorValue):  # The element found may then be written.
        return IteratorValue(first.sequence, call.make_opaque(SIZE))
    return call.make_opaque(first.type)


@FUNCTIONS("back_inserter")
def _make_back_inserter(call: Call) -> Operand | None:
    return (
        make_term(_INSERTER, "cast", Address(call.arguments[0].operand)) if call.arguments else None
    )


@FUNCTIONS("for_each", "transform", "copy")
def _call_elementwise(call: Call) -> Operand | None:
    expected = 4 if call.name == "transform" else 3
    items = read_iterator_range(*call.values[:2]) if len(call.values) == expected else None
    target = match_operands(call.values[2], "cast") if items is not None else ()
    appends = bool(target) and call.values[2].type == _INSERTER
    if items is None or not (appends or call.name == "for_each"):
        return None

    def apply_function(item: Item) -> Value:
        element_call = call._replace(
            receiver=call.values[-1], arguments=[Argument.from_operand(item.value)]
        )
        return call.scope.interpreter.execute_branches(
            item.present, lambda: read_operand(call_operand(element_call)), lambda: item.value
        )

    if call.name != "copy":
        items = tuple(Item(item.present, apply_function(item)) for item in items)
    if appends and isinstance(target[0], Address):
        extend_vector(target[0].target, items, call.scope)
    return VOID_VALUE


@FUNCTIONS("swap")
def _call_swap(call: Call) -> Operand | None:
    if len(call.arguments) != 2:
        return None
    for target, source in zip(call.arguments, reversed(call.arguments), strict=True):
        assign_argument(target.operand, source, call.scope)
    return VOID_VALUE


@FUNCTIONS("exchange")
def _call_exchange(call: Call) -> Operand | None:
    if len(call.arguments) != 2:
        return None
    assign_argument(call.arguments[0].operand, call.arguments[1], call.scope)
    return call.values[0]


@FUNCTIONS("move", "forward", "as_const")
def _pass_through_argument(call: Call) -> Operand | None:
    if len(call.arguments) != 1:
        return None
    value, operand, _ = call.arguments[0]
    if call.name == "move" and operand.type.family in ("vector", "text"):
        havoc_operand(operand)  # It may be left empty.
        return value
    return ReferenceView(operand, operand.type) if isinstance(operand, LValue) else value


@FUNCTIONS("ref", "cref")
def _escape_wrapped_references(call: Call) -> None:
    for argument in call.arguments:
        escape_operand(argument.operand)


@FUNCTIONS("memcpy")
def _copy_bytes(call: Call) -> Operand | None:
    if len(call.arguments) != 3:
        return None
    write_bytes(
        call.arguments[0].operand, make_term(make_library_type("bytes"), "copy", *call.values[1:])
    )
    return call.make_opaque(POINTER)


@FUNCTIONS("invoke")
def _call_invoke(call: Call) -> Operand | None:
    if not call.arguments:
        return None
    callee, *arguments = call.arguments
    if isinstance(callee.value, FunctionName) and callee.value.overloads.enclosing is not None:
        return None  # Its first argument may be the object.
    return call_operand(call._replace(receiver=callee.operand, arguments=arguments))
