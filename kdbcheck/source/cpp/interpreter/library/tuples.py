"""Tuples and pairs, and unpacking them with `std::tie`."""

from kdbcheck.source.cpp.interpreter.calls import FUNCTIONS, Call, call_operand
from kdbcheck.source.cpp.interpreter.conversions import (
    CONSTRUCTORS,
    Argument,
    Construction,
    assign_argument,
    convert_argument,
)
from kdbcheck.source.cpp.interpreter.declarators import decay_type
from kdbcheck.source.cpp.interpreter.locals import get_element_type
from kdbcheck.source.cpp.interpreter.lvalues import LValue, Operand, read_operand, select_element
from kdbcheck.source.cpp.interpreter.scope import Scope
from kdbcheck.source.cpp.symbolic.sequences import read_element
from kdbcheck.source.cpp.symbolic.types import SIZE, Type, make_library_type
from kdbcheck.source.cpp.symbolic.values import Const, Symbolic, Value, as_integer, make_items


class _Tie(LValue):
    holds_references = True

    def __init__(self, targets: list[Operand], scope: Scope) -> None:
        self.type = make_library_type("tuple", *(target.type for target in targets))
        self._targets, self._scope = targets, scope

    def load(self) -> Value:
        return make_items(self.type, map(read_operand, self._targets))

    def store(self, value: Value) -> None:
        for index, target in enumerate(self._targets):
            assign_argument(target, _read_tuple_element(value, index), self._scope)


def _read_tuple_element(value: Value, index: int) -> Argument:
    return Argument.from_operand(
        read_element(value, Const(SIZE, index), get_element_type(value.type, index))
    )


@CONSTRUCTORS("tuple", "pair")
def _construct_tuple(request: Construction) -> Value:
    type_, arguments, scope, _ = request
    if not type_.arguments:
        type_ = type_._replace(
            arguments=tuple(decay_type(argument.value.type) for argument in arguments)
        )
    count = len(type_.arguments)
    if len(arguments) == 1 and count > 1 and type(arguments[0].value) is Symbolic:
        return Symbolic(type_)
    if len(arguments) == 1 and (count > 1 or arguments[0].value.type.name == type_.name):
        arguments = [_read_tuple_element(arguments[0].value, index) for index in range(count)]
    if len(arguments) != count:
        return Symbolic(type_)
    return make_items(
        type_,
        (
            convert_argument(a, type_.get_argument(index), scope)
            for index, a in enumerate(arguments)
        ),
    )


@FUNCTIONS("make_tuple", "make_pair")
def _make_tuple(call: Call) -> Operand:
    type_ = make_library_type("pair" if call.name == "make_pair" else "tuple")
    return _construct_tuple(Construction(type_, call.arguments, call.scope))


def _flatten_tuples(tuples: list[Value]) -> list[Argument] | None:
    """Return the concatenated elements of `tuples`."""
    if not all(value.type.name in ("tuple", "pair") and value.type.arguments for value in tuples):
        return None
    return [
        _read_tuple_element(value, index)
        for value in tuples
        for index in range(len(value.type.arguments))
    ]


@FUNCTIONS("tuple_cat")
def _concatenate_tuples(call: Call) -> Operand | None:
    parts = _flatten_tuples(call.values)
    return (
        None
        if parts is None
        else _construct_tuple(Construction(make_library_type("tuple"), parts, call.scope))
    )


@FUNCTIONS("apply")
def _call_apply(call: Call) -> Operand | None:
    parts = _flatten_tuples(call.values[1:]) if len(call.values) == 2 else None
    if parts is None:
        return None
    return call_operand(call._replace(receiver=call.arguments[0].operand, arguments=parts))


@FUNCTIONS("tie", "forward_as_tuple")
def _make_tie(call: Call) -> Operand:
    return _Tie([argument.operand for argument in call.arguments], call.scope)


@FUNCTIONS("get")
def _get_element(call: Call) -> Operand | None:
    if len(call.arguments) != 1 or not call.template:
        return None
    operand, selector = call.arguments[0].operand, call.template[0]
    if isinstance(selector, Type):
        return call.make_opaque(selector)
    index = as_integer(selector)
    return (
        None
        if index is None
        else select_element(operand, Const(SIZE, index), get_element_type(operand.type, index))
    )
