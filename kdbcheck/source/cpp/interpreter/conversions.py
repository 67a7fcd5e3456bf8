"""Call arguments, implicit conversions and object construction."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import UnsupportedError
from kdbcheck.source.cpp.interpreter.declarators import decay_type
from kdbcheck.source.cpp.interpreter.escapes import escape_callbacks, escape_reachable
from kdbcheck.source.cpp.interpreter.lookup import is_derived_from
from kdbcheck.source.cpp.interpreter.lvalues import (
    Address,
    IteratorValue,
    LValue,
    Operand,
    ReferenceView,
    Variable,
    as_pointer,
    escape_operand,
    havoc_targets,
    is_mutable_lvalue,
    read_operand,
)
from kdbcheck.source.cpp.interpreter.packs import expand_pack
from kdbcheck.source.cpp.interpreter.scope import AUTO, Registry, Scope
from kdbcheck.source.cpp.interpreter.state import Callback
from kdbcheck.source.cpp.symbolic.choices import format_value
from kdbcheck.source.cpp.symbolic.logic import cast_value
from kdbcheck.source.cpp.symbolic.types import CHAR, Type, make_library_type
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    Const,
    Symbolic,
    Value,
    make_items,
    may_any_launch,
)

BRACED = make_library_type("braced list")


class Argument(NamedTuple):
    """An argument's value, and the operand that it was read from."""

    value: Value
    operand: Operand
    node: Node | None = None

    @classmethod
    def from_operand(cls, operand: Operand, node: Node | None = None) -> Argument:
        return cls(operand.load() if isinstance(operand, LValue) else operand, operand, node)

    @property
    def type(self) -> Type:
        """Its static type. The value may be of a class that derives from it."""
        return self.operand.type if isinstance(self.operand, ReferenceView) else self.value.type


class BracedList(Symbolic):
    """An initialiser list `{a, b}`, which has no type until it is converted."""

    __slots__ = ("arguments", "designators", "varies")

    def __init__(self, arguments: Sequence[Argument], designators: Sequence[str] = ()) -> None:
        super().__init__(BRACED, may_any_launch(argument.value for argument in arguments))
        self.arguments = arguments
        self.designators = designators
        self.varies = False  # Set for a long table, whose one argument is a representative row.


class Construction(NamedTuple):
    """A request to construct an object, as passed to a handler."""

    type: Type
    arguments: Sequence[Argument]
    scope: Scope
    braces: BracedList | None = None


# By the name of the type, or else by its kind.
CONSTRUCTORS: Registry[Callable[[Construction], Value]] = Registry()


def evaluate_arguments(argument_list: Node, scope: Scope) -> list[Argument]:
    arguments: list[Argument] = []
    for node in argument_list.named_children:
        pattern = node.named_children[0] if node.type == "parameter_pack_expansion" else None
        if pattern is not None:
            scopes = expand_pack(pattern, scope)
            if scopes is None:
                raise UnsupportedError("the expansion of a pack")
            arguments += (
                Argument.from_operand(inner.evaluate_operand(pattern)) for inner in scopes
            )
        else:
            arguments.append(Argument.from_operand(scope.evaluate_operand(node), node))
    return arguments


def construct_value(
    type_: Type, arguments: Sequence[Argument], scope: Scope, braces: BracedList | None = None
) -> Value:
    constructor = CONSTRUCTORS.get(type_.name) or CONSTRUCTORS.get(type_.kind)
    if constructor is not None:
        return constructor(Construction(type_, arguments, scope, braces))
    if len(arguments) == 1 and type_.size:
        return convert_argument(arguments[0], type_, scope)
    if len(arguments) == 1 and arguments[0].value.type.family == type_.family:
        return arguments[0].value
    if not arguments and type_.size:
        return cast_value(Const(CHAR, 0), type_)
    if len(arguments) == 1 and may_any_launch([arguments[0].value]):
        escape_callbacks(arguments[0].value)
        return arguments[0].value
    return construct_opaque(type_, arguments, scope)


def construct_opaque(type_: Type, arguments: Sequence[Argument], scope: Scope) -> Value:
    """Construct an object by unanalysed code, which may keep references, as `std::span` does."""
    for value, operand, _ in arguments:
        if value.type.kind != "class":
            escape_operand(operand)
        escape_reachable(value)
    return scope.interpreter.make_opaque(
        type_, "constructed", *(argument.value for argument in arguments)
    )


def convert_argument(argument: Argument, target: Type, scope: Scope) -> Value:
    """Convert `argument` as when it initialises, or is assigned to, an object of type `target`."""
    value, source = argument.value, argument.value.type
    if isinstance(value, BracedList):
        if target == AUTO:
            return make_items(
                make_library_type("vector"), (element.value for element in value.arguments)
            )
        return construct_value(target, value.arguments, scope, value)
    if target == AUTO:
        target = decay_type(argument.type)
    if isinstance(value, Callback) and isinstance(argument.operand, LValue):
        value = value.copy()
    if value == ABSENT:
        return Symbolic(target) if target.size else value
    if source == target or target.kind == "void":
        return value
    if target.kind == "text" and source.kind in ("text", "pointer"):
        return format_value(value)
    if source.kind == "text" and target.kind == "array" and target.element == CHAR:
        return value
    if target.size:
        decays = target.kind == "pointer" and source.kind == "array"
        return _to_scalar(read_operand(as_pointer(argument.operand)) if decays else value, target)
    if target.kind == "class" and is_derived_from(source, target):
        return value
    if target.family == "function":
        return construct_value(target, [Argument.from_operand(value)], scope)
    if target.kind == "unknown":
        return cast_value(value, target) if source.size else value
    if source.kind == "unknown" and target.name not in CONSTRUCTORS:
        return value if may_any_launch([value]) else cast_value(value, target)
    return construct_value(target, [argument], scope)


def _to_scalar(value: Value, target: Type) -> Value:
    if target.kind == "pointer":
        is_c_string = value.type.kind == "text" and target.element == CHAR
        to_class = target.element.kind == "class"
        if to_class and isinstance(value, Address) and value.type != target:
            is_base = is_derived_from(value.held.type, target.element)
            return Address(as_class_view(value.target, target.element)) if is_base else value
        if is_c_string or (to_class and isinstance(value, IteratorValue)):
            return value
    return cast_value(value, target)


def as_class_view(operand: Operand, class_: Type) -> Operand:
    """Return `operand` as seen through a reference to `class_`, one of its classes."""
    target = operand.target if isinstance(operand, ReferenceView) else operand
    return (
        target
        if target.type == class_
        else ReferenceView(target, class_, is_mutable_lvalue(operand))
    )


def assign_argument(target: Operand, argument: Argument, scope: Scope) -> Operand:
    if isinstance(target, LValue):
        value = convert_argument(argument, target.type, scope)
        if isinstance(value, Address) and not isinstance(target, Variable):
            may_change = value.held.type.kind != "class" or is_mutable_lvalue(value.target)
            escape_operand(value.target if may_change else None)
        target.store(value)
        return target
    havoc_targets(target)
    escape_reachable(argument.value)  # It is stored in an untracked location, such as a global.
    return convert_argument(argument, target.type, scope)
