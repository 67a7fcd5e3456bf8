"""Objects of the tree's classes: their fields, and how they are constructed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declarations import DeclKind
from kdbcheck.source.cpp.frontend.syntax import find_child, split_name
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.conversions import (
    CONSTRUCTORS,
    Argument,
    BracedList,
    Construction,
    construct_opaque,
    construct_value,
    convert_argument,
    evaluate_arguments,
)
from kdbcheck.source.cpp.interpreter.declarators import evaluate_qualtype
from kdbcheck.source.cpp.interpreter.deferred_calls import call_function
from kdbcheck.source.cpp.interpreter.escapes import escape_callbacks
from kdbcheck.source.cpp.interpreter.lookup import (
    find_out_of_line_definitions,
    get_base_types,
    has_destructor,
    is_derived_from,
)
from kdbcheck.source.cpp.interpreter.lvalues import (
    LValue,
    Variable,
    escape_operand,
    iter_pointer_targets,
)
from kdbcheck.source.cpp.interpreter.names import Overloads, evaluate_field_type, resolve_parts
from kdbcheck.source.cpp.interpreter.overloads import Function, resolve_overload
from kdbcheck.source.cpp.interpreter.scope import Scope, get_type_scope
from kdbcheck.source.cpp.interpreter.variables import evaluate_initialiser, find_initialiser
from kdbcheck.source.cpp.symbolic.choices import read_member, replace_member
from kdbcheck.source.cpp.symbolic.types import Type
from kdbcheck.source.cpp.symbolic.values import Record, Symbolic, Value, may_any_launch


class Field(NamedTuple):
    """A non-static data member."""

    name: str
    type: Type
    declaration: Declaration
    enclosing: Scope


def list_own_fields(type_: Type) -> list[Field]:
    scope = get_type_scope(type_)
    if scope is None or scope.declaration is None:
        return []
    members = scope.declaration.members

    def collect_fields() -> Iterator[Field]:
        for name, declared in members.items():
            variables = [member for member in declared if member.kind is DeclKind.VARIABLE]
            if variables and not variables[0].is_static:
                yield Field(name, evaluate_field_type(variables, scope), variables[0], scope)

    return scope.interpreter.cache_per_program(("fields", scope), lambda: list(collect_fields()))


def list_all_fields(type_: Type) -> list[Field]:
    return [
        field for base in get_base_types(type_) for field in list_all_fields(base)
    ] + list_own_fields(type_)


@CONSTRUCTORS("class")
def _construct_object(request: Construction) -> Value:
    type_, arguments, scope, braces = request
    if len(arguments) == 1 and is_derived_from(source := arguments[0].value.type, type_):
        return arguments[0].value if source == type_ else Record(type_, {}, arguments[0].value)
    _escape_borrowed_arguments(type_, arguments)
    names = [field.name for field in list_all_fields(type_)]
    if len(set(names)) < len(names):  # A field hides one of a base.
        return construct_opaque(type_, arguments, scope)
    constructors = _find_constructors(type_)
    if constructors is None:
        return _construct_aggregate(type_, arguments, braces.designators if braces else (), scope)
    function = resolve_overload(constructors, arguments, scope.interpreter)
    if braces is not None and arguments:
        list_constructor = _find_list_constructor(constructors, braces, scope)
        # The list constructor wins if its elements match, which is not checked.
        if function and list_constructor:
            return construct_opaque(type_, arguments, scope)
        if list_constructor:
            function, arguments = list_constructor, [Argument.from_operand(braces)]
    if function is None:
        return construct_opaque(type_, arguments, scope)
    if find_child(function.declaration.whole, "default_method_clause"):
        return _construct_aggregate(type_, (), (), scope)
    this = Variable(scope.interpreter, scope.interpreter.make_opaque(type_, "unset"))
    enclosing = constructors.enclosing.owner if constructors.enclosing else None
    definition = function.declaration.whole
    call_function(
        function,
        this,
        arguments,
        lambda inner: _run_member_initialisers(enclosing or type_, definition, inner),
    )
    return this.load()


def _find_list_constructor(
    constructors: Overloads, braces: BracedList, scope: Scope
) -> Function | None:
    """Return the constructor that accepts all elements of `braces` as one initialiser list."""
    candidates = tuple(x for x in constructors.declarations if b"initializer_list" in x.heading)
    overloads = constructors._replace(declarations=candidates)
    return (
        resolve_overload(overloads, [Argument.from_operand(braces)], scope.interpreter)
        if candidates
        else None
    )


def _escape_borrowed_arguments(type_: Type, arguments: Sequence[Argument]) -> None:
    """Mark as escaped each variable that the new object may keep a reference to."""
    for value, operand, _ in arguments:
        if may_any_launch([value]) and has_destructor(type_):
            escape_callbacks(value)
        for borrowed in (operand, *iter_pointer_targets(value)):
            if isinstance(borrowed, LValue) and any(
                _may_refer_to(x, borrowed.type) for x in list_all_fields(type_)
            ):
                escape_operand(borrowed)


def _may_refer_to(field: Field, type_: Type) -> bool:
    """Return whether `field` may modify a variable of `type_`, or observe a numeric one."""
    if field.declaration.node.type not in ("reference_declarator", "pointer_declarator"):
        return False
    qualtype = evaluate_qualtype(field.declaration.whole, field.declaration.node, field.enclosing)
    if qualtype.is_reference:
        return is_derived_from(type_, qualtype.type) and (type_.is_number or not qualtype.is_const)
    is_target = (
        is_derived_from(type_, qualtype.type.element) or qualtype.type.element == type_.element
    )
    return is_target and (type_.is_number or not qualtype.points_to_const)


def _find_constructors(type_: Type) -> Overloads | None:
    """Return a class's constructors; None for an aggregate."""
    scope = get_type_scope(type_)
    if scope is None or scope.declaration is None:
        return None
    members = scope.declaration.members
    own = [member for member in members.get(type_.name, []) if member.kind is DeclKind.FUNCTION]
    if own:
        return Overloads((*own, *find_out_of_line_definitions(scope, type_.name)), scope)
    inherited = (_find_constructors(base) for base in get_base_types(type_) if base.name in members)
    return next(filter(None, inherited), None)


def _construct_aggregate(
    type_: Type, arguments: Sequence[Argument], designators: Sequence[str], scope: Scope
) -> Value:
    bases, own = get_base_types(type_), list_own_fields(type_)
    names = designators or [*(base.name for base in bases), *(field.name for field in own)]
    initialisers = dict(zip(names, arguments, strict=False))
    if len(initialisers) < len(arguments):  # Brace elision around a nested member.
        return construct_opaque(type_, arguments, scope)
    fields: dict[str, Value] = {}
    for base in bases:
        part = initialisers.get(base.name)
        fields |= _read_fields(
            convert_argument(part, base, scope) if part else construct_value(base, (), scope), base
        )
    for field in own:
        part = initialisers.get(field.name)
        fields[field.name] = (
            convert_argument(part, field.type, scope) if part else _make_default_value(field)
        )
    return scope.interpreter.make_struct(type_, fields)


def _read_fields(value: Value, type_: Type) -> dict[str, Value]:
    return {
        field.name: read_member(value, field.name, field.type) for field in list_all_fields(type_)
    }


def _make_default_value(field: Field) -> Value:
    """Return a field's default as a lazy value, since most fields never matter."""
    interpreter, initialiser = field.enclosing.interpreter, find_initialiser(field.declaration.node)

    def expand() -> Value:
        with interpreter.isolate_execution():
            return evaluate_initialiser(field.type, initialiser, field.enclosing)

    if initialiser is None and field.type.size:
        return Symbolic(field.type)
    return interpreter.make_opaque(
        field.type, ("default", field.declaration, field.enclosing), expand=expand
    )


def _run_member_initialisers(type_: Type, constructor: Node, scope: Scope) -> None:
    """Initialise the bases, then the fields in declaration order, before a constructor's body."""
    this = scope.this
    if not isinstance(this, LValue):
        return
    own = {field.name: field for field in list_own_fields(type_)}
    initialiser_list = find_child(constructor, "field_initializer_list")
    initialisers: dict[str | Type, Node] = {}
    for entry in initialiser_list.named_children if initialiser_list else ():
        if entry.type == "field_initializer":
            parts = split_name(entry.named_children[0])
            target = parts[0].name if parts[0].name in own else resolve_parts(parts, scope)
            if isinstance(target, str | Type):
                initialisers[target] = entry.named_children[-1]
    for part in [type_] if type_ in initialisers else get_base_types(type_):
        arguments = evaluate_arguments(initialisers[part], scope) if part in initialisers else ()
        for name, value in _read_fields(construct_value(part, arguments, scope), part).items():
            this.store(replace_member(this.load(), name, value))
    for name, field in own.items() if type_ not in initialisers else ():
        value = (
            evaluate_initialiser(field.type, initialisers[name], scope)
            if name in initialisers
            else _make_default_value(field)
        )
        this.store(replace_member(this.load(), name, value))
