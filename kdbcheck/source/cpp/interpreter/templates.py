"""Template parameters: binding, deducing, and choosing among a class's specialisations."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    cache_per_node,
    find_child,
    find_declared_name,
    get_node_text,
    split_name,
)
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.packs import expand_pack, make_type_pack
from kdbcheck.source.cpp.interpreter.scope import TYPES, Binding, Scope, make_lookup_scope
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.logic import cast_value
from kdbcheck.source.cpp.symbolic.types import (
    CONST_REFERENCE,
    MUTABLE_REFERENCE,
    Type,
    make_unknown_type,
    strip_qualifiers,
)
from kdbcheck.source.cpp.symbolic.values import Const, Symbolic, Value

TemplateArgument = Type | Value
Bindings = dict[str, Binding]
_QUALIFIER = re.compile(r"\b(?:const|volatile|decltype)\b|&(?!&?\s*[\w(!])")


class TemplateParameter(NamedTuple):
    """A type or value parameter of a template."""

    name: str
    value_type: Node | None  # None for a parameter that is a type
    default: Node | None
    is_pack: bool = False


def make_placeholder(name: str) -> Type:
    return Type("unknown", f"the template parameter `{name}` is not deduced", origin=name)


@cache_per_node
def parse_template_parameters(parameter_list: Node) -> list[TemplateParameter]:
    parameters = []
    for node in parameter_list.named_children:
        if node.type == "template_template_parameter_declaration":
            node = node.named_children[-1]
        if "type_parameter" in node.type:
            name = node.child_by_field_name("name") or find_child(node, "type_identifier")
            default = node.child_by_field_name("default_type")
            name, value_type = None if name == default else name, None
        else:
            name = find_declared_name(node.child_by_field_name("declarator"))
            default = node.child_by_field_name("default_value")
            value_type = node.child_by_field_name("type")
        is_pack = node.type.startswith("variadic")
        parameters.append(
            TemplateParameter(get_node_text(name) if name else "", value_type, default, is_pack)
        )
    return parameters


def evaluate_template_argument(node: Node, scope: Scope) -> TemplateArgument:
    """Evaluate a template argument. A name parses as a type, but may be a constant."""
    if node.type in ("type_descriptor", "type_identifier") or (
        node.type in TYPES and node.type != "qualified_identifier"
    ):
        type_ = scope.evaluate_marked_type(node)
        return type_.origin if isinstance(type_.origin, Const | Symbolic) else type_
    return strip_casts(scope.evaluate_value(node))


def evaluate_template_arguments(
    nodes: Iterable[Node], scope: Scope
) -> tuple[TemplateArgument, ...]:
    arguments: list[TemplateArgument] = []
    for node in nodes:
        pattern = node.named_children[0] if node.type == "parameter_pack_expansion" else node
        scopes = [scope] if pattern is node else expand_pack(pattern, scope)
        if scopes is None:
            arguments.append(make_unknown_type("what a pack holds is not known"))
        arguments += (evaluate_template_argument(pattern, inner) for inner in scopes or ())
    return tuple(arguments)


def bind_template_parameters(
    parameters: Sequence[TemplateParameter],
    explicit: Sequence[TemplateArgument],
    scope: Scope,
    deduced: Bindings | None = None,
) -> list[TemplateArgument]:
    """Declare `parameters` in `scope`, and return their values in order."""
    values: list[TemplateArgument] = []
    for index, (name, value_type, default, is_pack) in enumerate(parameters):
        if is_pack:
            pack = (
                make_type_pack(explicit[index:]) if explicit[index:] else (deduced or {}).get(name)
            )
            is_empty = explicit and deduced is None  # A class's arguments are all explicit.
            scope.names[name] = pack or (make_type_pack(()) if is_empty else make_placeholder(name))
            values, explicit = [*values, *explicit[index:]], ()
            continue
        argument = explicit[index] if index < len(explicit) else (deduced or {}).get(name)
        if argument is None and default is not None and name:
            argument = evaluate_template_argument(default, scope)
        if not isinstance(argument, Type | Const | Symbolic):
            argument = make_placeholder(name)
        # In `template <std::integral T>`, the concept parses as the type of a value.
        if value_type is not None and (
            not isinstance(argument, Type) or strip_qualifiers(argument).kind == "unknown"
        ):
            argument = _as_value(argument, scope.evaluate_type(value_type), name, scope)
        is_reference = isinstance(argument, Type) and argument.name == MUTABLE_REFERENCE
        scope.names[name] = make_unknown_type(MUTABLE_REFERENCE) if is_reference else argument
        values.append(argument)
    return values


def _as_value(argument: TemplateArgument, type_: Type, name: str, scope: Scope) -> Value:
    if isinstance(argument, Type):
        interpreter = scope.interpreter
        return interpreter.make_opaque(type_, (name, argument), interpreter.instantiation)
    return cast_value(argument, type_) if type_.is_integer else argument


def deduce_arguments(pattern: Hashable, actual: Hashable, bindings: Bindings) -> bool:
    """Return whether `actual` matches `pattern`, recording its placeholders in `bindings`."""
    if not isinstance(pattern, Type):
        if isinstance(pattern, Const) and isinstance(actual, Const):
            return pattern.value == actual.value
        return pattern == actual
    if pattern.kind == "unknown" and isinstance(pattern.origin, str):
        if not isinstance(actual, Type | Const | Symbolic):
            return True
        earlier = bindings.setdefault(pattern.origin, actual)
        return (
            has_unknown_part(earlier)
            or has_unknown_part(actual)
            or deduce_arguments(earlier, actual, {})
        )
    if not isinstance(actual, Type) or pattern[:3] != actual[:3]:
        return False
    if not pattern.arguments:
        return pattern.origin == actual.origin
    pairs = zip(pattern.arguments, actual.arguments, strict=False)
    has_same_length = pattern.name != "tuple" or len(pattern.arguments) == len(actual.arguments)
    return has_same_length and all(deduce_arguments(left, right, bindings) for left, right in pairs)


def has_unknown_part(argument: object, placeholders: bool = True) -> bool:
    """Return whether part of a template `argument` is unknown.

    Placeholders count as unknown only if `placeholders` is true.
    """
    if not isinstance(argument, Type):
        return isinstance(argument, Symbolic)
    if argument.kind == "unknown":
        return placeholders or not isinstance(argument.origin, str)
    return any(has_unknown_part(part, placeholders) for part in argument.arguments)


def is_same_argument(one: TemplateArgument, other: TemplateArgument) -> bool | None:
    """Whether two template arguments are the same; None if that is not known."""
    if (
        isinstance(one, Type)
        and isinstance(other, Type)
        and CONST_REFERENCE == one.name == other.name
    ):
        one, other = one.element, other.element
    return (
        None
        if has_unknown_part(one) or has_unknown_part(other)
        else deduce_arguments(one, other, {})
    )


def get_specialisation_arguments(name: Node | None) -> tuple[Node, ...] | None:
    """Return the template arguments after the `name` of a specialisation."""
    return None if name is None else split_name(name)[-1].arguments


def instantiate_class(
    declarations: Sequence[Declaration],
    enclosing: Scope | None,
    explicit: Sequence[TemplateArgument],
    use_scope: Scope,
) -> Type:
    defined = [declaration for declaration in declarations if declaration.defined]
    if not defined:
        return make_unknown_type(
            f"`{declarations[0].name}` is declared but not defined in the tree"
        )
    key = ("class", defined[0], enclosing, tuple(explicit))
    return use_scope.interpreter.cache_per_program(
        key, lambda: _build_instance(declarations, enclosing, explicit, use_scope)
    )


def _build_instance(
    declarations: Sequence[Declaration],
    enclosing: Scope | None,
    explicit: Sequence[TemplateArgument],
    use_scope: Scope,
) -> Type:
    primaries = sorted(
        (entry for entry in declarations if _get_specialisation_pattern(entry) is None),
        key=lambda entry: not entry.defined,
    )
    chosen = (primaries or declarations)[0]
    scope = make_lookup_scope(chosen, use_scope.interpreter, enclosing)
    arguments = bind_template_parameters(_list_own_parameters(chosen), explicit, scope)
    arguments += explicit[len(arguments) :]
    specialisations = [
        entry
        for entry in declarations
        if entry.defined and _get_specialisation_pattern(entry) is not None
    ]
    try:
        special = _select_specialisation(chosen, specialisations, arguments, scope)
    except UnsupportedError:
        return make_unknown_type(f"which specialisation of `{chosen.name}` applies is not known")
    if special is not None:
        chosen, scope = special[0], make_lookup_scope(special[0], use_scope.interpreter, enclosing)
        bind_template_parameters(_list_own_parameters(chosen), (), scope, special[1])
    if not chosen.defined or _is_ambiguous(chosen, primaries):
        return make_unknown_type(f"`{chosen.name}` has no single definition")
    scope.declaration = chosen
    scope.owner = use_scope.interpreter.cache_per_program(
        ("instance", chosen, enclosing, tuple(arguments)),
        lambda: Type("class", chosen.name, 0, tuple(arguments), scope),
    )
    return scope.owner


def _get_specialisation_pattern(declaration: Declaration) -> tuple[Node, ...] | None:
    return get_specialisation_arguments(declaration.node.child_by_field_name("name"))


def _list_own_parameters(declaration: Declaration) -> list[TemplateParameter]:
    return [
        parameter
        for parameter_list in declaration.template_lists[-1:]
        for parameter in parse_template_parameters(parameter_list)
    ]


def _select_specialisation(
    primary: Declaration,
    specialisations: list[Declaration],
    arguments: list[TemplateArgument],
    scope: Scope,
) -> tuple[Declaration, Bindings] | None:
    """Return the one specialisation that applies, if any. Raises UnsupportedError if unsure."""
    if specialisations and any(map(has_unknown_part, arguments)):
        raise UnsupportedError("its arguments")
    tried = (
        (entry, _match_specialisation(entry, primary, arguments, scope))
        for entry in specialisations
    )
    matching = [(entry, deduced) for entry, deduced in tried if deduced is not None]
    matching = [entry for entry in matching if not _list_own_parameters(entry[0])] or matching
    if len(matching) > 1 or any(entry.is_constrained for entry, _ in matching):
        raise UnsupportedError("several may apply")
    return matching[0] if matching else None


def strip_marks(arguments: Iterable[TemplateArgument]) -> tuple[TemplateArgument, ...]:
    return tuple(
        strip_qualifiers(argument) if isinstance(argument, Type) else argument
        for argument in arguments
    )


def _match_specialisation(
    specialisation: Declaration,
    primary: Declaration,
    arguments: list[TemplateArgument],
    scope: Scope,
) -> Bindings | None:
    """Match the pattern of `specialisation` against `arguments`; return None on a mismatch."""
    trial, nodes = (
        make_lookup_scope(specialisation, scope.interpreter, scope.parent),
        list(_get_specialisation_pattern(specialisation) or ()),
    )
    trial.names.update(
        {
            parameter.name: make_placeholder(parameter.name)
            for parameter in _list_own_parameters(specialisation)
        }
    )
    deduced: Bindings = {}
    if nodes and nodes[-1].type == "parameter_pack_expansion":
        rest = get_node_text(nodes.pop().named_children[0])
        if rest not in trial.names:
            raise UnsupportedError("a pattern for a pack")
        deduced[rest], arguments = make_type_pack(arguments[len(nodes) :]), arguments[: len(nodes)]
    expected = list(evaluate_template_arguments(nodes, trial))
    defaults = make_lookup_scope(primary, scope.interpreter, scope.parent)
    expected += bind_template_parameters(_list_own_parameters(primary), expected, defaults)[
        len(expected) : len(arguments)
    ]
    is_qualified = _QUALIFIER.search(" ".join(map(get_node_text, nodes)))  # as in `const T`
    if is_qualified or any(has_unknown_part(argument, placeholders=False) for argument in expected):
        raise UnsupportedError("its pattern")
    pairs = zip(expected, arguments, strict=False)
    matches = len(expected) == len(arguments) and all(
        deduce_arguments(*pair, deduced) for pair in pairs
    )
    return deduced if matches else None


def _is_ambiguous(chosen: Declaration, others: list[Declaration]) -> bool:
    """Whether one file defines the class twice, as in the branches of an undecided `#if`."""
    definitions = [other for other in others if other.defined and other.unit is chosen.unit]
    return chosen in definitions and len(definitions) > 1
