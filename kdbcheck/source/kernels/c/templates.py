"""Templates: the source's own, and the few standard library ones that determine a layout."""

from typing import NamedTuple

from kdbcheck.source.kernels.c.declarators import strip_qualifiers
from kdbcheck.source.kernels.c.scopes import DeclarationScope, Entity
from kdbcheck.source.kernels.c.type_reader import TypeReader
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError, quote_tokens


class TemplateArguments(NamedTuple):
    """A template's arguments, with the scope in which their names are looked up."""

    words: list[list[str]]
    written_in: DeclarationScope


def bind_template_arguments(
    types: TypeReader,
    parameters: list[list[str]],
    arguments: TemplateArguments,
    outer: DeclarationScope,
) -> DeclarationScope:
    """Return a scope in which the template's `parameters` are bound to `arguments`."""
    source = types.builder.source
    if len(arguments.words) > len(parameters):
        raise UnsupportedSyntaxError(
            "a template is given more arguments than it has parameters", source
        )
    scope = DeclarationScope(outer, outer.time, body_source=outer.body_source)
    for index, tokens in enumerate(parameters):
        equals_index = tokens.index("=") if "=" in tokens else len(tokens)
        if "..." in tokens or not equals_index:
            raise UnsupportedSyntaxError(
                f"the template parameter {quote_tokens(tokens)} is not supported", source
            )
        value, lookup_scope = tokens[equals_index + 1 :], scope
        if index < len(arguments.words):
            value, lookup_scope = arguments.words[index], arguments.written_in
        if tokens[0] in ("typename", "class") and equals_index <= 2:
            entity = types.parse_type_id(value, lookup_scope)
        else:
            specifiers = tokens[: max(equals_index - 1, 1)]
            entity = Entity(
                types.convert_integer(
                    specifiers, types.evaluate_integer(strip_qualifiers(value), lookup_scope), scope
                )
            )
        scope.known[types.get_source_name(tokens[equals_index - 1])] = entity
    return scope


def instantiate_standard_template(
    types: TypeReader, name: str, arguments: TemplateArguments
) -> Entity:
    builder, scope = types.builder, arguments.written_in
    match name, arguments.words:
        case "conditional" | "conditional_t", [condition, then, otherwise]:
            branches = (
                types.parse_type_id(then, scope).term,
                types.parse_type_id(otherwise, scope).term,
            )
            selected = Entity(
                builder.add_conditional(types.evaluate_integer(condition, scope), *branches)
            )
            if name == "conditional":
                unknown = builder.add_unknown("`std::conditional` is used without `::type`")
                return Entity(unknown, DeclarationScope(known={"type": selected}))
            return selected
        case "array", [element, count]:
            parts = types.parse_type_id(element, scope).term, types.evaluate_integer(count, scope)
            elements = builder.add("arg", None, builder.add("array", None, *parts))
            return Entity(builder.add("struct", None, elements))
    return types.add_unknown(f"the template `std::{name}` is not supported")
