"""The layout of structs, unions and enums."""

import re
from collections.abc import Sequence

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.c.declarators import Declarator, split_declaration
from kdbcheck.source.kernels.c.expansion import GuardedMacroExpander
from kdbcheck.source.kernels.c.preprocessor import GuardedPreprocessor, Statement
from kdbcheck.source.kernels.c.scopes import DeclarationScope, Entity, split_declarations
from kdbcheck.source.kernels.c.skeleton import SkeletonText, parse_skeleton
from kdbcheck.source.kernels.c.tokens import (
    Token,
    enumerate_configurations,
    get_spellings,
    is_identifier,
    split_at_commas,
)
from kdbcheck.source.kernels.c.type_reader import TypeReader
from kdbcheck.source.kernels.expressions import TokenCursor
from kdbcheck.source.kernels.guards import ALWAYS
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError, quote_tokens

_ACCESS = re.compile(r"\b(?:public|private|protected)\s*:(?!:)")
_NO_STORAGE = frozenset({"static", "using", "typedef", "friend", "operator", "static_assert"})
_ENUM_HEAD = re.compile(r"enum( class| struct)?( [\w$]+)?( : [\w$: ]+)?")
# Tokens that can precede a parenthesis and are not function names.
_NOT_FUNCTION_NAME = re.compile(r"_[_A-Z]\w*|decltype|typeof|alignas|sizeof|\W+")
_AFTER_PARAMETERS = ("", "{}", "const", "noexcept", "=", ":", "-", "&", "&&", "volatile")


def read_record(types: TypeReader, tokens: Sequence[str], outer: DeclarationScope) -> Entity:
    """Lay out a struct, class or union, whose `tokens` extend from the keyword to the body."""
    builder = types.builder
    alignments = _parse_record_head(TokenCursor(tokens[1:-1], builder.source))
    preprocessor = GuardedPreprocessor(types.macros, time=outer.time)
    start = outer.body_source or builder.source
    with builder.use_source(start):
        preprocessor.process_items(
            parse_skeleton(_ACCESS.sub(" ", tokens[-1][1:-1]), start), start.path, ALWAYS
        )
    scope = DeclarationScope(outer, outer.time)
    for statement in preprocessor.statements:
        scope.declare(statement, types.macros)
    if (term := types.unknown_packing) is None:
        try:
            members = []
            for statement in preprocessor.statements:
                with builder.use_source(statement.source):
                    members.append(_parse_members(types, statement, scope))
            op = "union" if tokens[0] == "union" else "struct"
            term = builder.add(op, None, builder.add_argument_list(members))
        except UnsupportedSyntaxError as error:  # Its member types may still be usable.
            term = builder.add_error(error)
    for alignment in alignments:
        term = builder.add("aligned", None, term, types.evaluate_integer(alignment, outer))
    return Entity(term, scope)


def read_enum(types: TypeReader, tokens: Sequence[str], outer: DeclarationScope) -> Entity:
    builder, scope = types.builder, DeclarationScope(outer)
    source = builder.source
    if "#" in tokens[-1] or not _ENUM_HEAD.fullmatch(" ".join(tokens[:-1])):
        raise UnsupportedSyntaxError(
            "an enum with directives or attributes is not supported", source
        )
    body = SkeletonText(tokens[-1][1:-1], (outer.body_source or source).line, True)
    raw_tokens = [Token(spelling, ALWAYS, source.path, line) for spelling, line in body.words]
    conditional = types.add_unknown("the enumerators depend on options")
    (_, expanded), *others = enumerate_configurations(
        GuardedMacroExpander(types.macros, outer.time).expand_tokens(raw_tokens),
        ALWAYS,
        types.guards,
    )
    value, fits_int = builder.add_constant(-1), not others
    for name, *initializer in filter(None, split_at_commas(get_spellings(expanded), source)):
        next_value = builder.add_binary("+", value, builder.true)
        value = types.evaluate_integer(initializer[1:], scope) if initializer else next_value
        scope.known[types.get_source_name(name)] = conditional if others else Entity(value)
        number = builder.get_integer(value)
        fits_int = fits_int and number is not None and abs(number) < 2**31
    if ":" in tokens:
        return Entity(types.parse_type_id(tokens[tokens.index(":") + 1 : -1], outer).term, scope)
    if fits_int or tokens[1] in ("class", "struct"):
        return Entity(builder.add_scalar(4, "integer"), scope)
    return Entity(builder.add_unknown("the enum's values may not fit an `int`"), scope)


def _parse_record_head(cursor: TokenCursor) -> list[Sequence[str]]:
    """Return the alignments in a record's head. Bases and specializations are unsupported."""
    alignments, has_name = [], False
    while token := cursor.peek():
        cursor.consume()
        if token in ("alignas", "__align__"):
            alignments.append(cursor.consume_group("(", ")"))
        elif token == "__attribute__":
            match list(cursor.consume_group("(", ")")):
                case ["(", "aligned" | "__aligned__", "(", *number, ")", ")"]:
                    alignments.append(number)
                case attribute:
                    reason = f"the record attribute {quote_tokens(attribute)} is not supported"
                    raise UnsupportedSyntaxError(reason, cursor.source)
        elif is_identifier(token) and (not has_name or token == "final"):
            has_name = True
        else:
            feature = {":": "a base class", "<": "a specialization"}.get(token, f"`{token}`")
            raise UnsupportedSyntaxError(
                f"{feature} in a record's head is not supported", cursor.source
            )
    return alignments


def _parse_members(types: TypeReader, statement: Statement, scope: DeclarationScope) -> int:
    builder = types.builder
    if len(statement.pieces) == 1:
        head = re.findall(r"\w+", re.split(r"[(=]", statement.pieces[0].text.code)[0])
        has_macro = any(token in types.macros.history for token in head[:1])
        if _has_no_storage(head) and "virtual" not in head and not has_macro:
            return builder.nothing
    cases = []
    for guard, tokens in enumerate_configurations(
        statement.expand_without_attributes(types.macros), statement.guard, types.guards
    ):
        fields = [
            builder.add("arg", name, layout)
            for declaration in split_declarations(get_spellings(tokens))
            for name, layout in _parse_fields(types, declaration, scope)
        ]
        cases.append((guard, builder.add_argument_list(fields)))
    return types.guards.select_term(cases, ALWAYS, builder.nothing)


def _parse_fields(
    types: TypeReader, tokens: Sequence[str], scope: DeclarationScope
) -> list[tuple[str | None, int]]:
    before_initializer = tokens[: tokens.index("=")] if "=" in tokens else tokens
    source = types.builder.source
    for keyword in ("virtual", "alignas", "__attribute__"):
        if keyword in tokens:
            raise UnsupportedSyntaxError(f"`{keyword}` on a member is not supported", source)
    if not tokens or tokens[0] == "{}" or _has_no_storage(before_initializer):
        return []
    if "(" in before_initializer and _is_function(tokens, source):
        return []
    specifiers, declarators = split_declaration(tokens, source)
    if not declarators:
        is_anonymous_member = (
            len(specifiers) == 2 and specifiers[0] != "enum" and specifiers[1].startswith("{")
        )
        return (
            [(None, types.compute_layout(specifiers, None, scope).term)]
            if is_anonymous_member
            else []
        )
    return [
        (
            _get_field_name(types, declarator),
            types.compute_layout(specifiers, declarator, scope).term,
        )
        for declarator in declarators
    ]


def _get_field_name(types: TypeReader, declarator: Declarator) -> str | None:
    name = types.get_source_name(declarator.name or "")
    return name if name and "$" not in name else None


def _has_no_storage(tokens: Sequence[str]) -> bool:
    return list(tokens[:1]) == ["template"] or not _NO_STORAGE.isdisjoint(tokens)


def _is_function(tokens: Sequence[str], source: Location) -> bool:
    """Return whether `tokens` certainly declare a function: a name, parameters, a valid suffix."""
    index = tokens.index("(")
    head, cursor = tokens[:index], TokenCursor(tokens[index:], source)
    parameters = cursor.consume_group("(", ")")
    if not head or _NOT_FUNCTION_NAME.fullmatch(head[-1]) or list(parameters[:1]) in (["*"], ["&"]):
        return False
    # `T (x);` declares a field, and an external macro may declare anything.
    has_type = len([token for token in head if token not in ("const", "unsigned", "long")]) > 1
    if not has_type and len(parameters) == 1 and cursor.peek() not in ("{}", ":"):
        return False
    is_simple_head = "[" not in head and head.count("<") == head.count(">")
    is_named = has_type or "$" not in head[-1] or cursor.peek() in ("{}", ":", "=")
    return is_simple_head and is_named and cursor.peek() in _AFTER_PARAMETERS
