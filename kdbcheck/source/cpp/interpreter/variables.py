"""Initial values of variables and enumerators."""

from collections.abc import Iterable, Sequence

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.attributes import find_attributes
from kdbcheck.source.cpp.frontend.declarations import iter_enumerators
from kdbcheck.source.cpp.frontend.syntax import find_child, get_child, get_node_text
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.conversions import (
    Argument,
    BracedList,
    construct_value,
    convert_argument,
    evaluate_arguments,
)
from kdbcheck.source.cpp.interpreter.declarators import evaluate_qualtype
from kdbcheck.source.cpp.interpreter.scope import AUTO, Scope, get_type_scope, make_lookup_scope
from kdbcheck.source.cpp.interpreter.templates import (
    TemplateArgument,
    bind_template_parameters,
    parse_template_parameters,
)
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.logic import cast_value, make_arithmetic
from kdbcheck.source.cpp.symbolic.types import (
    INT,
    LONG,
    SIZE,
    Type,
    make_integer_type,
    make_unknown_type,
    wrap_integer,
)
from kdbcheck.source.cpp.symbolic.values import (
    ONE,
    ZERO,
    Const,
    Symbolic,
    Value,
    as_integer,
    make_unknown,
)


def find_initialiser(declarator: Node) -> Node | None:
    if declarator.type == "init_declarator":
        return get_child(declarator, "value")
    after = declarator.next_named_sibling  # In a class, it is a sibling of the declarator.
    defaults = (
        declarator.parent.children_by_field_name("default_value") if declarator.parent else []
    )
    return after if after in defaults else None


def evaluate_initialiser(type_: Type, initialiser: Node | None, scope: Scope) -> Value:
    if initialiser is None:
        return Symbolic(type_) if type_.size else construct_value(type_, (), scope)
    if initialiser.type == "argument_list":
        arguments = evaluate_arguments(initialiser, scope)
        if type_ == AUTO and arguments:
            return convert_argument(arguments[0], type_, scope)
        return construct_value(type_, arguments, scope)
    value = scope.evaluate_value(initialiser)
    if type_ == AUTO and isinstance(value, BracedList) and len(value.arguments) == 1:
        return convert_argument(value.arguments[0], type_, scope)
    return convert_argument(Argument(value, value, initialiser), type_, scope)


def evaluate_static_variable(
    declarations: Sequence[Declaration],
    enclosing: Scope | None,
    template: tuple[TemplateArgument, ...],
    use_scope: Scope,
) -> Value:
    """Evaluate a namespace-scope variable or static member. Only constants have known values."""
    interpreter = use_scope.interpreter
    declaration = next((d for d in declarations if find_initialiser(d.node)), declarations[0])
    key = ("static", declaration, enclosing, template)

    def evaluate() -> Value:
        scope = make_lookup_scope(declaration, interpreter, enclosing)
        if template and declaration.template_lists:
            if len(declarations) > 1:
                return make_unknown(
                    f"which specialisation of `{declaration.name}` applies is not known"
                )
            bind_template_parameters(
                parse_template_parameters(declaration.template_lists[-1]), template, scope
            )
        qualtype = evaluate_qualtype(declaration.whole, declaration.node, scope)
        initialiser = find_initialiser(declaration.node)
        others = [other for other in declarations if declaration.is_alternative_to(other)]
        if any(
            qualtype.type == AUTO or other.type_text != declaration.type_text for other in others
        ):
            return make_unknown(f"`{declaration.name}` has no single definition")
        if others or any(other.specialises_a_member for other in declarations):
            return interpreter.make_opaque(qualtype.type, key)
        if (
            (qualtype.is_const or qualtype.type == AUTO)
            and initialiser
            and key not in interpreter.calls
        ):
            interpreter.calls.append(key)
            try:
                with interpreter.isolate_execution():
                    value = evaluate_initialiser(qualtype.type, initialiser, scope)
            finally:
                interpreter.calls.pop()
            return value if qualtype.is_const else interpreter.make_opaque(value.type, key)
        return interpreter.make_opaque(qualtype.type, key)

    return interpreter.cache_per_evaluation(key, evaluate)


def evaluate_enum_type(declaration: Declaration, enclosing: Scope | None, use_scope: Scope) -> Type:
    node, name = declaration.node, _get_enum_name(declaration)
    unknown_enum = make_unknown_type(
        f"the underlying type of `{name or declaration.name}` is not known"
    )

    def make_enum(underlying: Type) -> Type:
        scope = make_lookup_scope(declaration, use_scope.interpreter, enclosing)
        scope.declaration = declaration
        return Type("enum", name, underlying.size, (underlying,), scope)

    def compute_type() -> Type:
        underlying: Type | None = INT
        if base := node.child_by_field_name("base"):
            underlying = make_lookup_scope(
                declaration, use_scope.interpreter, enclosing
            ).evaluate_type(base)
        elif not is_scoped(declaration):
            underlying = _infer_underlying_type(evaluate_enumerators(make_enum(LONG)).values())
        is_known = underlying and underlying.is_integer and not find_attributes(node)
        return make_enum(underlying) if underlying and is_known else unknown_enum

    key = ("enum", declaration.unit, node.byte_range)
    return use_scope.interpreter.cache_per_program(key, compute_type, on_cycle=unknown_enum)


def is_scoped(enum: Declaration) -> bool:
    return find_child(enum.node, "class", "struct") is not None


def _infer_underlying_type(values: Iterable[Value]) -> Type | None:
    """Return the first type that can represent all `values` of an enum with no fixed type."""
    numbers = []
    for value in map(strip_casts, values):
        if (number := as_integer(value)) is not None:
            numbers.append(number)
        elif not 0 < value.type.size <= INT.size:
            return None
    types = (INT, make_integer_type(4, signed=False), LONG, SIZE)
    return next(
        (type_ for type_ in types if all(wrap_integer(n, type_) == n for n in numbers)), None
    )


def _get_enum_name(declaration: Declaration) -> str:
    node = declaration.node
    name = node.child_by_field_name("name")
    if name is None and node.parent is not None and node.parent.type == "type_definition":
        name = node.parent.child_by_field_name("declarator")
    return "" if name is None else get_node_text(name)


def evaluate_enumerators(type_: Type) -> dict[str, Value]:
    scope = get_type_scope(type_)
    if scope is None or scope.declaration is None:
        return {}
    body = scope.declaration.node.child_by_field_name("body")

    def compute_values() -> dict[str, Value]:
        values: dict[str, Value] = {}
        next_value: Value = ZERO
        for node in iter_enumerators(body) if body else ():
            initialiser, name = (
                node.child_by_field_name("value"),
                get_node_text(get_child(node, "name")),
            )
            if node.parent != body or (node.prev_named_sibling or node).type != "enumerator":
                next_value = Symbolic(INT)  # An undecided `#if` may have added some.
            raw_value = (
                next_value
                if initialiser is None
                else strip_casts(scope.evaluate_value(initialiser))
            )
            value = cast_value(raw_value, type_)
            values[name] = scope.names[name] = value
            is_known = isinstance(value, Const)
            next_value = (
                make_arithmetic(type_.element, "+", value, ONE)
                if is_known
                else Symbolic(raw_value.type)
            )
        return values

    return scope.interpreter.cache_per_program(("enumerators", scope), compute_values, on_cycle={})
