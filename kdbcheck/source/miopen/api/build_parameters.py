"""`KernelBuildParameters`, represented as the text of the options that it generates."""

from collections.abc import Sequence

from kdbcheck.source.cpp.interpreter.builtin_types import MODELLED_TYPES
from kdbcheck.source.cpp.interpreter.calls import METHODS, Call
from kdbcheck.source.cpp.interpreter.conversions import (
    CONSTRUCTORS,
    Argument,
    BracedList,
    Construction,
    assign_argument,
)
from kdbcheck.source.cpp.interpreter.lvalues import Operand
from kdbcheck.source.cpp.symbolic.choices import concatenate, format_value
from kdbcheck.source.cpp.symbolic.types import TEXT, Type
from kdbcheck.source.cpp.symbolic.values import Symbolic, Value, make_text

_PARAMETERS = Type("text", "KernelBuildParameters")
MODELLED_TYPES[_PARAMETERS.name] = _PARAMETERS


def _format_option(parts: Sequence[Argument]) -> Value:
    """Format one option as `-D`: an assembler symbol would have the same name and value."""
    values = [part.value for part in parts]
    if values and values[0].type.name == "Option":  # a flag, not a define
        tokens = (token for value in values[1:] for token in (format_value(value), make_text(" ")))
        return concatenate(make_text(" -"), *tokens)
    if not 1 <= len(values) <= 2:
        return Symbolic(TEXT)
    return concatenate(
        make_text(" -D"),
        format_value(values[0]),
        make_text("="),
        *map(format_value, values[1:]),
        make_text(" "),
    )


@CONSTRUCTORS(_PARAMETERS.name)
def _construct_parameters(request: Construction) -> Value:
    values = (argument.value for argument in request.arguments)
    return concatenate(
        *(
            _format_option(v.arguments) if isinstance(v, BracedList) else format_value(v)
            for v in values
        )
    )


@METHODS("text.Define")
def _append_define(call: Call) -> Operand:
    extended = concatenate(call.this, _format_option(call.arguments))
    return assign_argument(call.receiver, Argument.from_operand(extended), call.scope)


@METHODS("text.GenerateFor")
def _generate_options(call: Call) -> Operand:
    return call.this
