"""Macro definitions and their expansion."""

import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from kdbcheck.source.cpp.frontend.directives import LITERAL, keep_newlines
from kdbcheck.source.cpp.frontend.syntax import extract_identifiers
from kdbcheck.source.cpp.limits import MAX_MACRO_DEPTH, MAX_MACRO_GROWTH, Budget, LimitError

_DEFINITION = re.compile(r"((?!\d)\w+)(?:\(([^)]*)\))?\s*(.*)", re.DOTALL)
_OPENING_PARENTHESIS = re.compile(r"\s*\(")
_PUNCTUATION = re.compile(rf"{LITERAL}|[(),]")
_VARIADIC_OPTIONAL = re.compile(r",\s*##\s*__VA_ARGS__|__VA_OPT__\(([^()]+)\)")
_BODY_TOKEN = re.compile(rf"{LITERAL}|\s*##\s*|#\s*\w+|\w+|(?s:.)")


class Macro(NamedTuple):
    """The definition of an object-like or function-like macro."""

    body: str | None  # None if the value is known only at build time
    parameters: tuple[str, ...] | None = None


UNDEFINED = Macro("", ("undefined",))
DISCARD = Macro("", ("__VA_ARGS__",))
Macros = Mapping[str, Macro]


def parse_definition(text: str) -> tuple[str, Macro] | None:
    match = _DEFINITION.match(text)
    if match is None:
        return None
    name, parameter_list, body = match.groups()
    if parameter_list is None:
        return name, Macro(body)
    names = (
        parameter.strip().replace("...", "__VA_ARGS__") for parameter in parameter_list.split(",")
    )
    return name, Macro(body, tuple(parameter for parameter in names if parameter))


class MacroExpander:
    """Expands macros in text, within one budget for output growth."""

    def __init__(self, macros: Macros) -> None:
        self._macros = macros
        self._growth_budget = Budget(MAX_MACRO_GROWTH, "characters of macro expansion")

    def expand(self, text: str, active_names: frozenset[str] = frozenset(), depth: int = 0) -> str:
        """Expand the macros in `text`, except `active_names`, which are already being expanded."""
        if depth > MAX_MACRO_DEPTH:
            raise LimitError(f"its macros nest more than {MAX_MACRO_DEPTH} deep")
        initials = frozenset(
            identifier[0] for identifier in extract_identifiers(text) if identifier in self._macros
        )
        if not initials:
            return text
        pieces: list[str] = []
        copied_end = 0
        for match in _compile_identifier_pattern(initials).finditer(text):
            macro = self._macros.get(match[0])
            if macro is None or macro is UNDEFINED or match.start() < copied_end:
                continue
            if macro.body is None or match[0] in active_names:
                continue
            aliased = self._macros.get(macro.body) if macro.parameters is None else None
            if aliased and aliased is not UNDEFINED and aliased.parameters is not None:
                macro = aliased  # Its arguments are in the text that follows.
            body, end = macro.body or "", match.end()
            if macro.parameters is not None:
                call = _parse_arguments(text, end)
                if call is None:
                    continue
                body = body and self._substitute_arguments(
                    body, macro.parameters, call[0], active_names, depth
                )
                end = call[1]
            body = self.expand(body, active_names | {match[0]}, depth + 1).replace("\n", " ")
            self._growth_budget.spend(len(body) + 1)
            pieces += (
                text[copied_end : match.start()],
                body,
                keep_newlines(text[match.start() : end]),
            )
            copied_end = end
        return "".join(pieces) + text[copied_end:]

    def _substitute_arguments(
        self,
        body: str,
        parameters: tuple[str, ...],
        arguments: list[str],
        active_names: frozenset[str],
        depth: int,
    ) -> str:
        values = dict(zip(parameters, (argument.strip() for argument in arguments), strict=False))
        if parameters[-1:] == ("__VA_ARGS__",):
            values["__VA_ARGS__"] = ",".join(arguments[len(parameters) - 1 :]).strip()
            has_variadic = bool(values["__VA_ARGS__"])
            body = _VARIADIC_OPTIONAL.sub(
                lambda match: (match[1] or ", __VA_ARGS__") * has_variadic, body
            )
        tokens, paste_indices = _tokenize_body(body)
        output_tokens = []
        for index, token in enumerate(tokens):
            if index in paste_indices:
                continue
            if token[0] == "#" and (quoted := values.get(token[1:].strip())) is not None:
                token = '"' + quoted.replace("\\", "\\\\").replace('"', '\\"') + '"'
            elif token in values:
                token = values[token]
                if index - 1 not in paste_indices and index + 1 not in paste_indices:
                    token = self.expand(token, active_names, depth + 1)
            output_tokens.append(token)
        return "".join(output_tokens)


@functools.lru_cache(maxsize=256)
def _compile_identifier_pattern(initials: frozenset[str]) -> re.Pattern[str]:
    """Compile a pattern for literals and for identifiers that start with one of `initials`.

    Iterating over the other identifiers would be most of the cost.
    """
    return re.compile(
        "|".join([LITERAL, *(rf"{initial}(?<!\w.)\w*" for initial in sorted(initials))])
    )


@functools.lru_cache(maxsize=256)
def _tokenize_body(body: str) -> tuple[list[str], set[int]]:
    """Return the tokens of a macro `body`, and the indices of its `##` operators."""
    tokens = [match[0] for match in _BODY_TOKEN.finditer(body)]
    return tokens, {index for index, token in enumerate(tokens) if token.strip() == "##"}


def _parse_arguments(text: str, position: int) -> tuple[list[str], int] | None:
    """Return the arguments in the parentheses that open at `position`, and their end offset."""
    opening = _OPENING_PARENTHESIS.match(text, position)
    if opening is None:
        return None
    arguments, start, depth = [], opening.end(), 1
    for delimiter in _PUNCTUATION.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(delimiter[0], 0)
        if depth == 0 or (depth == 1 and delimiter[0] == ","):
            arguments.append(text[start : delimiter.start()])
            start = delimiter.end()
        if depth == 0:
            return arguments, start
    return None
