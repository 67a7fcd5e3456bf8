"""Distinguish parameter names from type names without a symbol table.

In `f(MACRO Word)`, `Word` counts as a parameter name unless the function visibly uses it as a type.
"""

import re
from collections.abc import Iterator, Sequence

_KEYWORD = re.compile(r"char|short|int|long|float|double|bool|(un)?signed|void|auto")
_BUILT_IN = re.compile(rf"u?({_KEYWORD.pattern}|half)\d*|_Float\d+|\w+_t")
# Tokens that may appear in a parameter without specifying its type.
_QUALIFIER = re.compile(
    r"const|volatile|restrict|register|struct|class|union|enum|typename|template|pipe|__\w+"
    r"|global|local|constant|private|generic|read_only|write_only|read_write"
)
_BEFORE_TYPES = frozenset({"sizeof", "alignof", "return", "else"})


def iter_parameter_names(parameters: Sequence[str], body: Sequence[str]) -> Iterator[str]:
    """Yield the last token of each parameter, if a type precedes it. Uppercase names are macros.

    `parameters` includes the parentheses around the list.
    """
    for *before, name in _split_parameters(parameters):
        if not name.isidentifier() or name.isupper() or _QUALIFIER.fullmatch(name):
            continue
        types = [token for token in before if not _QUALIFIER.fullmatch(token)]
        if not types or not can_end_type(before[-1]) or _KEYWORD.fullmatch(name):
            continue
        # Any other token before it may be a macro that expands to a qualifier.
        is_typed = any(token in ("*", "&", ">") or _BUILT_IN.fullmatch(token) for token in types)
        if is_typed or not (_BUILT_IN.fullmatch(name) or _is_used_as_type(name, body)):
            yield name


def can_end_type(token: str) -> bool:
    return token in ("*", "&", ">") or token.isidentifier()


def _split_parameters(parameters: Sequence[str]) -> Iterator[list[str]]:
    """Split `parameters` at the commas, up to the first default value, which may contain commas."""
    declaration: list[str] = []
    parentheses = angles = 0
    for token in parameters[1:]:
        if token == "=":
            return
        if not parentheses and not angles and token in (",", ")"):
            if declaration:
                yield declaration
            declaration = []
            continue
        parentheses += (token == "(") - (token == ")")
        if not parentheses:
            angles += (token == "<") - (token == ">")
            declaration.append(token)


def _is_used_as_type(name: str, body: Sequence[str]) -> bool:
    """Return whether `body` uses `name` in a declaration, cast, `sizeof` or template argument."""
    padded = ["", "", *body, "", ""]
    for index in (index for index, token in enumerate(padded) if token == name):
        outer, before, _, after, following = padded[index - 2 : index + 3]
        is_called = outer.isidentifier() and outer not in _BEFORE_TYPES
        if (
            after.isidentifier()
            or after in ("(", "{", "::")
            or (before == "<" and after in (">", ","))
            or ((before, after) == (",", ">") and following in ("(", "{", "::", ">"))
            or (after in ("*", "&") and (before in (";", "{", "}") or following in (")", ">", "*")))
            or ((before, after) == ("(", ")") and not is_called)
            or _QUALIFIER.fullmatch(before)
        ):
            return True
    return False
