"""Call dispatch, and the registries of modelled functions and methods."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import UnsupportedError, get_node_text
from kdbcheck.source.cpp.interpreter.builtin_types import find_builtin_type, resolve_external_type
from kdbcheck.source.cpp.interpreter.conversions import (
    CONSTRUCTORS,
    Argument,
    Construction,
    construct_value,
    convert_argument,
)
from kdbcheck.source.cpp.interpreter.declarators import FUNCTION, FUNCTION_POINTER, QualType
from kdbcheck.source.cpp.interpreter.deferred_calls import call_function
from kdbcheck.source.cpp.interpreter.escapes import escape_callbacks, escape_reachable
from kdbcheck.source.cpp.interpreter.function_lookup import lookup_associated
from kdbcheck.source.cpp.interpreter.functions import bind_argument
from kdbcheck.source.cpp.interpreter.lambdas import Closure
from kdbcheck.source.cpp.interpreter.lookup import lookup_member
from kdbcheck.source.cpp.interpreter.lvalues import (
    LValue,
    Operand,
    dereference_pointer,
    havoc_operand,
    havoc_targets,
    read_operand,
)
from kdbcheck.source.cpp.interpreter.names import (
    Entity,
    External,
    Namespace,
    Overloads,
    TemplateArguments,
    to_entity,
)
from kdbcheck.source.cpp.interpreter.overloads import Function, resolve_overload
from kdbcheck.source.cpp.interpreter.scope import Registry, Scope
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE, Callback
from kdbcheck.source.cpp.symbolic.types import Type, make_unknown_type, strip_qualifiers
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    Record,
    Symbolic,
    Value,
    force_value,
    match_operands,
    may_any_launch,
)


class Call(NamedTuple):
    """A call with its evaluated arguments, as passed to a handler."""

    scope: Scope
    node: Node
    name: str
    arguments: Sequence[Argument] = ()
    template: TemplateArguments = ()
    receiver: Operand = VOID_VALUE
    outer: External | Type | None = None  # `numeric_limits<int>` of `numeric_limits<int>::max`
    is_qualified: bool = False  # `Base::f()` is never an override

    @property
    def values(self) -> list[Value]:
        return [argument.value for argument in self.arguments]

    @property
    def this(self) -> Value:
        return read_operand(self.receiver)

    def get_template_type(self) -> Type | None:
        first = self.template[0] if self.template else None
        return strip_qualifiers(first) if isinstance(first, Type) else None

    def make_opaque(self, type_: Type) -> Value:
        """Return a call result of which only `type_` is known."""
        label = (self.name, self.template, self.outer)
        return self.scope.interpreter.make_opaque(type_, label, self.this, *self.values)


# A handler that returns None declines the call.
Handler = Callable[[Call], Operand | None]
FUNCTIONS: Registry[Handler] = Registry()  # for names that the tree does not declare
REPLACED_FUNCTIONS: Registry[Handler] = Registry()  # used in place of the tree's own
METHODS: Registry[Handler] = Registry()  # by "type.method"; the type is a name or a kind
_RETAINING_PREFIXES = ("bind", "async", "make_")  # The other standard functions keep no pointer.
_SIGNATURES = ("function", "unknown")  # families of a `std::function` argument
_MODELLED_SCOPES = ("std", "boost", "fmt", "numeric_limits")


class FunctionName(Symbolic):
    """An overload set used as a value."""

    __slots__ = ("overloads",)

    def __init__(self, overloads: Overloads) -> None:
        super().__init__(FUNCTION)
        self.overloads = overloads


def dereference(operand: Operand, node: Node, scope: Scope) -> Operand:
    if operand.type.kind in ("pointer", "unknown"):
        return dereference_pointer(read_operand(operand))
    return call_method(Call(scope, node, "operator*", receiver=operand))


def call_entity(entity: Entity, call: Call, this: Operand | None) -> Operand:
    if isinstance(entity, Type):
        return construct_value(entity, call.arguments, call.scope)
    if isinstance(entity, Overloads):
        return call_overloads(entity, this if entity.enclosing else None, call)
    if isinstance(entity, External):
        return _call_external(call._replace(template=entity.template, outer=entity.outer))
    if isinstance(entity, Namespace):
        return call_unknown_function(call)
    return call_operand(call._replace(receiver=entity))


def call_overloads(overloads: Overloads, this: Operand | None, call: Call) -> Operand:
    interpreter = call.scope.interpreter
    if interpreter.intercept and interpreter.intercept(call.values):
        return VOID_VALUE
    function = resolve_overload(overloads, call.arguments, interpreter, this)
    if function is None:
        havoc_operand(this)
        return call_unknown_function(call, f"no overload of `{call.name}` takes these arguments")
    if function.is_overridable and this is not None and _has_known_dynamic_type(this):
        final = None if call.is_qualified else _find_override(function, this, call)
        function = replace(final or function, is_overridable=False)
    for value in () if function.is_readable else call.values:
        if may_any_launch([value]):
            call.scope.pass_to_unknown_code(value, call.node)
        escape_reachable(value)
    return call_function(function, this, call.arguments)


def _find_override(function: Function, this: Operand, call: Call) -> Function | None:
    member = lookup_member(read_operand(this).type, function.declaration.name)
    entity = member and to_entity(member, (), call.scope, this)
    if not isinstance(entity, Overloads):
        return None
    return resolve_overload(entity, call.arguments, call.scope.interpreter, this)


def _has_known_dynamic_type(this: Operand) -> bool:
    """Return whether the dynamic type of `this` is known, and not only a base class."""
    return isinstance(force_value(read_operand(this)), Record)


def _call_external(call: Call) -> Operand:
    type_ = resolve_external_type(call.name, call.template)
    if find_builtin_type(call.name) or type_.size or type_.name in CONSTRUCTORS:
        return construct_value(type_, call.arguments, call.scope)
    outer = call.outer.name if isinstance(call.outer, External) else "std"
    handler = FUNCTIONS.get(call.name if outer in _MODELLED_SCOPES else f"{outer}::{call.name}")
    if handler is not None and (result := handler(call)) is not None:
        return result
    types = [argument.type for argument in call.arguments] if call.outer is None else []
    associated = [
        function for type_ in types for function in lookup_associated(type_, call.name, call.scope)
    ]
    if associated:
        return call_overloads(
            Overloads(tuple(dict.fromkeys(associated)), None, call.template), None, call
        )
    if call.name.isupper() and (call.node.parent or call.node).type == "expression_statement":
        _havoc_locals(call.scope)  # An unknown macro can access any local, not only its arguments.
    return call_unknown_function(call, _explain_undeclared_owner(call.outer))


def _explain_undeclared_owner(owner: External | Type | None) -> str | None:
    """Return why a static method of `owner` is unknown, if that class is not declared."""
    if not isinstance(owner, Type) or owner.kind not in ("unknown", "library"):
        return None
    return owner.name if owner.kind == "unknown" else f"`{owner.name}` is not declared in the tree"


def _havoc_locals(scope: Scope) -> None:
    for outer in scope.walk_outward():
        for binding in outer.names.values():
            havoc_operand(binding if isinstance(binding, LValue) else None)


def call_method(call: Call) -> Operand:
    type_ = call.receiver.type
    for owner in (type_.name, type_.kind):
        handler = METHODS.get(f"{owner}.{call.name}")
        if handler is not None and (result := handler(call)) is not None:
            return result
    member = lookup_member(type_, call.name)
    if member is not None:
        entity = to_entity(member, call.template, call.scope, call.receiver)
        return call_entity(entity, call, call.receiver)
    reason = type_.name if type_.kind == "unknown" else None
    result = call_unknown_function(call, reason)
    havoc_targets(this := call.this)
    if isinstance(this, Callback):
        this.simulate_unknown_calls()
    havoc_operand(call.receiver if type_.kind != "unknown" else None)
    return result


def call_operand(call: Call) -> Operand:
    """Call `call.receiver`: a lambda, a function's address, or an object with `operator()`."""
    if call.receiver.type.family not in ("function", "unknown"):
        return call_method(call._replace(name="operator()", template=()))
    callee = force_value(call.this)
    if isinstance(callee, _FunctionWrapper):
        return callee.call(call)
    if isinstance(callee, Closure):
        return callee.call(call.arguments)
    if isinstance(callee, FunctionName):
        return call_overloads(callee.overloads, None, call)
    if choice := match_operands(callee, "choice"):
        return call.scope.interpreter.execute_branches(
            choice[0],
            lambda: read_operand(call_operand(call._replace(receiver=choice[1]))),
            lambda: read_operand(call_operand(call._replace(receiver=choice[2]))),
        )
    if callee == ABSENT:
        return ABSENT
    return call_unknown_function(call, f"what `{get_node_text(call.node)[:40]}` calls is not known")


def call_unknown_function(call: Call, reason: str | None = None) -> Value:
    """Call code outside the tree, which may change its arguments and call a lambda."""
    interpreter = call.scope.interpreter
    result = call.make_opaque(
        make_unknown_type(reason or f"`{call.name}` is not declared in the tree")
    )
    if interpreter.intercept:
        interpreter.intercept(call.values)
    is_standard = isinstance(call.outer, External) and call.outer.name in ("std", "ranges")
    may_retain = not is_standard or call.name.startswith(_RETAINING_PREFIXES)
    for argument in call.arguments:
        call.scope.pass_to_unknown_code(argument.value, call.node)
        if may_retain:
            escape_reachable(argument.value)
        havoc_operand(argument.operand if not isinstance(argument.value, Callback) else None)
    return result


class _FunctionWrapper(Callback):
    """The target of a `std::function`, whose signature converts the arguments and the result."""

    __slots__ = ("_target",)

    def __init__(self, type_: Type, target: Value) -> None:
        super().__init__(type_, may_any_launch([target]))
        self._target = target

    def call(self, call: Call) -> Value:
        scope, signature, arguments = call.scope, self.type.element, call.arguments
        qualtypes = [qualtype for qualtype in signature.arguments if isinstance(qualtype, QualType)]
        if len(qualtypes) != len(arguments):
            raise UnsupportedError("the signature of a `std::function`")
        pairs = zip(qualtypes, arguments, strict=True)
        converted = [
            Argument.from_operand(bind_argument(qualtype, arg, scope), arg.node)
            for qualtype, arg in pairs
        ]
        result = call_operand(call._replace(arguments=converted, receiver=self._target))
        return convert_argument(Argument.from_operand(result), signature.element, scope)

    def simulate_unknown_calls(self) -> None:
        if isinstance(self._target, Callback):
            self._target.simulate_unknown_calls()

    def mark_escaped(self) -> None:
        escape_callbacks(self._target)

    def copy(self) -> Callback:
        target = self._target.copy() if isinstance(self._target, Callback) else self._target
        return _FunctionWrapper(self.type, target)


def _is_overloaded(callee: Value) -> bool:
    """Return whether `callee` is a template or overload set, resolved by a pointer's signature."""
    if isinstance(callee, FunctionName):
        declared = callee.overloads.declarations
        counts = Counter(entry.defined for entry in declared).values()
        return max(counts, default=0) > 1 or any(entry.template_lists for entry in declared)
    sides = match_operands(callee, "choice")[1:]
    return (isinstance(callee, Closure) and callee.is_generic) or any(map(_is_overloaded, sides))


@CONSTRUCTORS("function")
def _construct_function(request: Construction) -> Value:
    type_, arguments = request.type, request.arguments
    if len(arguments) != 1:
        return Symbolic(type_)
    target, signature = arguments[0].value, type_.element
    if type_ == FUNCTION_POINTER or (type_.arguments and signature.family not in _SIGNATURES):
        return Symbolic(type_) if _is_overloaded(target) else target
    if signature.kind == "unknown" and type_.arguments:
        return _FunctionWrapper(type_, target)
    converts = signature.family == "function" and any(
        not part.is_reference or part.type.size if isinstance(part, QualType) else part.size
        for part in signature.arguments
        if isinstance(part, QualType | Type)
    )
    return _FunctionWrapper(type_, target) if converts else target
