"""Models of strings, paths and string streams, which all have the type kind `text`."""

import glob
import re

from kdbcheck.source.cpp.frontend.syntax import get_node_text
from kdbcheck.source.cpp.interpreter.calls import FUNCTIONS, METHODS, Call
from kdbcheck.source.cpp.interpreter.conversions import (
    CONSTRUCTORS,
    Argument,
    Construction,
    assign_argument,
)
from kdbcheck.source.cpp.interpreter.lvalues import (
    Operand,
    havoc_operand,
    is_mutable_lvalue,
    select_element,
)
from kdbcheck.source.cpp.symbolic.choices import (
    choose_value,
    concatenate,
    extract_literal,
    format_value,
)
from kdbcheck.source.cpp.symbolic.logic import cast_value, make_equal, make_or
from kdbcheck.source.cpp.symbolic.types import (
    BOOL,
    CHAR,
    INT,
    SIZE,
    STREAM,
    TEXT,
    make_pointer_type,
)
from kdbcheck.source.cpp.symbolic.values import (
    EMPTY_TEXT,
    ZERO,
    Const,
    Symbolic,
    Value,
    as_integer,
    make_term,
    make_text,
)

_NPOS = Const(SIZE, 2**64 - 1)
_QUERY_RESULT_TYPES = {
    **dict.fromkeys(("size", "length", "rfind", "find_first_of", "find_last_of"), SIZE),
    **dict.fromkeys(("substr", "extension", "filename", "stem", "parent_path"), TEXT),
    **dict.fromkeys(("cbegin", "cend"), make_pointer_type(CHAR)),
    "compare": INT,
}


@CONSTRUCTORS("text")
def _construct_string(request: Construction) -> Value:
    values = [argument.value for argument in request.arguments]
    if not values:
        return EMPTY_TEXT
    modes = (get_node_text(argument.node) for argument in request.arguments[1:] if argument.node)
    appends = re.search(r"\b(?:ate|app)\b", " ".join(modes))
    if request.type == STREAM and values[0] != EMPTY_TEXT and not appends:
        return Symbolic(TEXT)  # Writes overwrite its first characters.
    # The second argument of a stream's constructor is its mode.
    is_copy = len(values) == 1 or not (values[1].type.is_integer or values[1].type.size)
    if is_copy and values[0].type.kind in ("text", "pointer"):
        return format_value(values[0])
    return request.scope.interpreter.make_opaque(TEXT, "constructed", *values)


@FUNCTIONS("to_string")
def _to_string(call: Call) -> Operand | None:
    if len(call.values) != 1:
        return None
    number = call.values[0]
    return format_value(cast_value(number, INT) if number.type == CHAR else number)


@METHODS("text.str", "text.c_str", "text.string", "text.data", "text.native")
def _get_contents(call: Call) -> Operand:
    if call.arguments:
        contents = _construct_string(Construction(STREAM, call.arguments, call.scope))
        return assign_argument(call.receiver, Argument.from_operand(contents), call.scope)
    this = call.this
    if call.name == "data":  # It may be written through.
        havoc_operand(call.receiver if is_mutable_lvalue(call.receiver) else None)
    return this


@METHODS("text.append", "text.push_back", "text.concat")
def _append_text(call: Call) -> Operand | None:
    if len(call.values) != 1 or (call.values[0].type.is_number and call.values[0].type != CHAR):
        return None
    result = concatenate(call.this, format_value(call.values[0]))
    return assign_argument(call.receiver, Argument.from_operand(result), call.scope)


@METHODS("text.assign", "text.clear")
def _replace_contents(call: Call) -> Operand | None:
    contents = _construct_string(Construction(TEXT, call.arguments, call.scope))
    return assign_argument(call.receiver, Argument.from_operand(contents), call.scope)


@METHODS("text.insert")
def _prepend_text(call: Call) -> Operand | None:
    values = call.values
    if len(values) != 2 or as_integer(values[0]) != 0:
        return None
    result = concatenate(format_value(values[1]), call.this)
    return assign_argument(call.receiver, Argument.from_operand(result), call.scope)


@METHODS("text.front", "text.back", "text.at", "text.operator[]")
def _get_character(call: Call) -> Operand:
    """Return a character of the string. Writing to it makes the string unknown."""
    return select_element(call.receiver, call.make_opaque(SIZE), CHAR)


@FUNCTIONS("format")
def _call_format(call: Call) -> Operand | None:
    """Model `std::format` and `fmt::format`, for `{}` fields without a format specification."""
    template = extract_literal(call.values[0]) if call.values else None
    literals = (template or "").split("{}")
    if (
        template is None
        or len(literals) != len(call.values)
        or re.search("[{}%]", "".join(literals))
    ):
        return None
    if any(value.type.kind in ("bool", "enum") for value in call.values):
        return None  # These are formatted as names, not as numbers.
    fields = [*map(format_value, call.values[1:]), EMPTY_TEXT]
    return concatenate(
        *(p for a, b in zip(literals, fields, strict=True) for p in (make_text(a), b))
    )


@METHODS("text.reserve")
def _skip_reserve(call: Call) -> Operand:
    return call.receiver


@METHODS("text.empty")
def _is_empty(call: Call) -> Operand:
    return make_equal(call.this, EMPTY_TEXT)


@METHODS(*(f"text.{name}" for name in _QUERY_RESULT_TYPES))
def _call_query(call: Call) -> Operand:
    return call.make_opaque(_QUERY_RESULT_TYPES[call.name])


def make_pattern_test(string: Value, pattern: str, part: Value) -> Value | None:
    """Test `string` against `pattern`, with `part` at its `{}`; None if `part` is not a literal."""
    literal = extract_literal(part) if isinstance(part, Const) else None
    if literal is None:
        return None
    return make_term(
        BOOL, "like", format_value(string), make_text(pattern.format(glob.escape(literal)))
    )


@METHODS("text.starts_with", "text.ends_with", "text.contains")
def _has_substring(call: Call) -> Operand:
    pattern = {"starts_with": "{}*", "ends_with": "*{}", "contains": "*{}*"}[call.name]
    return (
        call.values and make_pattern_test(call.this, pattern, call.values[0])
    ) or call.make_opaque(BOOL)


@METHODS("text.find")
def _find_substring(call: Call) -> Operand:
    position = call.make_opaque(SIZE)
    part = call.values[0] if len(call.values) == 1 else position
    starts, contains = (
        make_pattern_test(call.this, "{}*", part),
        make_pattern_test(call.this, "*{}*", part),
    )
    if starts is None or contains is None:
        return position
    # A position that is known to be neither 0 nor `npos`, which is what callers compare it with.
    inside = choose_value(
        make_or(make_equal(position, ZERO), make_equal(position, _NPOS)), Const(SIZE, 1), position
    )
    return choose_value(starts, Const(SIZE, 0), choose_value(contains, inside, _NPOS))
