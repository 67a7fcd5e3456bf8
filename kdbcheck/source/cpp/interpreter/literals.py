"""Evaluation of literals and braced initialiser lists."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    find_child,
    get_child,
    get_node_text,
)
from kdbcheck.source.cpp.interpreter.conversions import Argument, BracedList, evaluate_arguments
from kdbcheck.source.cpp.interpreter.scope import EXPRESSIONS, Scope
from kdbcheck.source.cpp.symbolic.choices import choose_value, concatenate
from kdbcheck.source.cpp.symbolic.types import (
    BOOL,
    CHAR,
    DOUBLE,
    FLOAT,
    LONG_LONG,
    POINTER,
    make_integer_type,
    wrap_integer,
)
from kdbcheck.source.cpp.symbolic.values import FALSE, TRUE, Const, Input, Value, make_text
from kdbcheck.support.c_integers import parse_integer_literal

_ESCAPE = re.compile(r"\\(?:x([\da-fA-F]{1,2})|([0-7]{1,3})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_MAX_TABLE_ROWS = 40  # A longer list is summarised by one representative row.
_MAX_COLUMN_CHOICES = 4


@EXPRESSIONS("number_literal")
def _evaluate_number(node: Node, scope: Scope) -> Value:
    spelling = get_node_text(node).lower()
    if (constant := _parse_integer(spelling)) is not None:
        return constant
    if spelling[-1] not in "f.0123456789":
        raise UnsupportedError(f"the literal {spelling[:20]}")
    return scope.interpreter.make_float_literal(
        FLOAT if spelling.endswith("f") else DOUBLE, spelling
    )


@lru_cache(maxsize=1024)
def _parse_integer(spelling: str) -> Const | None:
    if (value := parse_integer_literal(spelling)) is None:
        return None
    suffix = spelling[len(spelling.rstrip("ulz")) :]
    is_decimal = not spelling.lstrip("+-").startswith("0")
    signs = (False,) if "u" in suffix else (True,) if is_decimal else (True, False)
    sizes = (8,) if suffix.strip("u") else (4, 8)
    types = [make_integer_type(size, signed) for size in sizes for signed in signs]
    type_ = next(
        (candidate for candidate in types if wrap_integer(abs(value), candidate) == abs(value)),
        types[-1],
    )
    return Const(
        type_._replace(name=LONG_LONG) if "ll" in suffix else type_, wrap_integer(value, type_)
    )


def _decode_literal(quoted: str) -> str:
    body = quoted[quoted.index(quoted[-1]) + 1 : -1]
    return _ESCAPE.sub(_decode_escape, body) if "\\" in body else body


def _decode_escape(match: re.Match[str]) -> str:
    hexadecimal, octal, character = match.groups()
    if character is not None:
        return _ESCAPED.get(character, character)
    return chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))


@EXPRESSIONS("user_defined_literal")
def _evaluate_user_defined_literal(node: Node, scope: Scope) -> Value:
    literal, suffix = node.named_children
    if get_node_text(suffix) not in ("s", "sv") or "string" not in literal.type:
        raise UnsupportedError(f"the literal {get_node_text(node)[:20]}")
    return scope.evaluate_value(literal)


@EXPRESSIONS("string_literal")
def _evaluate_string(node: Node, scope: Scope) -> Value:
    quoted = get_node_text(node)
    if not quoted.startswith('"'):
        raise UnsupportedError("a wide string")
    return make_text(_decode_literal(quoted))


@EXPRESSIONS("raw_string_literal")
def _evaluate_raw_string(node: Node, scope: Scope) -> Value:
    content = find_child(node, "raw_string_content")
    return make_text("" if content is None else get_node_text(content))


@EXPRESSIONS("concatenated_string")
def _evaluate_adjacent_strings(node: Node, scope: Scope) -> Value:
    return concatenate(*map(scope.evaluate_value, node.named_children))


@EXPRESSIONS("char_literal")
def _evaluate_character(node: Node, scope: Scope) -> Value:
    character = _decode_literal(get_node_text(node))
    if len(character) != 1 or not get_node_text(node).startswith("'"):
        raise UnsupportedError("a wide character")
    return Const(CHAR, wrap_integer(ord(character), CHAR))


@EXPRESSIONS("true", "false", "null")
def _evaluate_keyword_literal(node: Node, scope: Scope) -> Value:
    return {"true": TRUE, "false": FALSE}.get(node.type, Const(POINTER, 0))


@EXPRESSIONS("initializer_list")
def _evaluate_initializer_list(node: Node, scope: Scope) -> Value:
    entries = node.named_children
    if entries and all(entry.type == "initializer_pair" for entry in entries):
        values = [get_child(entry, "value") for entry in entries]
        names = [get_node_text(get_child(entry, "designator")).lstrip(". ") for entry in entries]
        return BracedList(
            [Argument.from_operand(scope.evaluate_operand(entry), entry) for entry in values], names
        )
    if any(entry.type.startswith("preproc") or entry.is_error for entry in entries):
        raise UnsupportedError("a list that is not plain")
    if len(entries) > _MAX_TABLE_ROWS and all(
        entry.type == "initializer_list" for entry in entries
    ):
        rows = [entry.named_children for entry in entries]
        if len(rows[0]) > 2 and all(len(row) == len(rows[0]) for row in rows):
            columns = zip(*rows, strict=True)
            row = BracedList(
                [Argument.from_operand(_summarize_column(column, scope)) for column in columns]
            )
            table = BracedList([Argument.from_operand(row)])
            table.varies = True
            return table
    return BracedList(evaluate_arguments(node, scope))


def _summarize_column(column: Sequence[Node], scope: Scope) -> Value:
    """Return a value that represents `column`: one of its strings or names, or any number."""
    first = scope.evaluate_value(column[0])
    if isinstance(first, BracedList):
        return BracedList(
            [Argument.from_operand(Input(cell.value.type)) for cell in first.arguments]
        )
    distinct = {cell.text: cell for cell in column}
    if len(distinct) > _MAX_COLUMN_CHOICES or (len(distinct) > 1 and first.type.kind == "signed"):
        return Input(first.type)
    for node in list(distinct.values())[1:]:
        first = choose_value(Input(BOOL), scope.evaluate_value(node), first)
    return first
