"""A digest of HIP or OpenCL code that ignores comments, whitespace and parameter names."""

import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence

from kdbcheck.source.kernels.digests.parameters import can_end_type, iter_parameter_names

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.){1,4}'"""
_SPLICE = re.compile(r"\\[ \t]*\n")
_C_COMMENT = re.compile(rf'//.*|/\*[\s\S]*?(?:\*/|\Z)|(R"(\w*)\([\s\S]*?\)\2"|{_QUOTED})')
_DIRECTIVE = re.compile(r"\n[^\S\n]*#(.*)")
# Whitespace before the parenthesis makes a macro object-like.
_FUNCTION_LIKE_MACRO = re.compile(r"\s*define\s+\w+\(")
_C_TOKEN = re.compile(
    rf"\s*(\w+|[(),;\[\]]|{_QUOTED}|\+\+|--|&&|\|\||<<|##|::|->|[-+*/%&|^<>=!]=|\S)"
)
_BRACKETS = frozenset("(){}")
_STATEMENT_KEYWORDS = frozenset({"if", "else", "for", "while", "do", "switch", "constexpr"})


def compute_c_digest(text: str) -> str:
    return hashlib.sha1(_normalize_code(text).encode(), usedforsecurity=False).hexdigest()


def _normalize_code(text: str) -> str:
    """Return the tokens of `text`, with a line break only at the end of a directive."""
    tokens: list[str] = []
    free_names: set[str] = set()
    text = _C_COMMENT.sub(lambda index: index[1] or " ", _SPLICE.sub("", text))
    for match, part in enumerate(_DIRECTIVE.split("\n" + text)):
        part_tokens = _C_TOKEN.findall(part.rstrip())
        if match % 2:
            is_function_like = _FUNCTION_LIKE_MACRO.match(part) is not None
            if part_tokens[:1] == ["define"]:
                free_names |= _find_free_names(part_tokens, is_function_like)
            part_tokens = ["\n", "#()" if is_function_like else "#", *part_tokens, "\n"]
        tokens += part_tokens
    for start, body, end in list(_iter_function_spans(tokens)):
        _normalize_parameters(tokens, start, body, end, free_names)
    return " ".join(tokens)


def _find_free_names(macro: list[str], is_function_like: bool) -> set[str]:
    """Return the tokens of `macro`, except its parameters and those of functions it defines."""
    bound = set(itertools.takewhile(")".__ne__, macro)) if is_function_like else set()
    for start, body, end in _iter_function_spans(macro) if "{" in macro else ():
        bound.update(iter_parameter_names(macro[start:body], macro[body:end]))
    return set(macro) - bound


def _iter_function_spans(tokens: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Yield the indexes of each definition's parameter list, body start and body end."""
    parentheses: list[int] = []
    braces: list[tuple[int, int] | None] = []
    opened = closed = -2  # of the last parentheses
    for index in itertools.compress(itertools.count(), map(_BRACKETS.__contains__, tokens)):
        token = tokens[index]
        if token == "(":
            parentheses.append(index)
        elif token == ")":
            if parentheses:
                opened, closed = parentheses.pop(), index
        elif token == "{":
            is_body = closed == index - 1 and _is_function_head(tokens[max(opened - 2, 0) : opened])
            braces.append((opened, index) if is_body else None)
        elif braces and (function := braces.pop()):
            yield *function, index


def _is_function_head(tokens: Sequence[str]) -> bool:
    """Return whether the two `tokens` before a `(` are the end of a type and a function name."""
    if len(tokens) < 2 or not _STATEMENT_KEYWORDS.isdisjoint(tokens):
        return False
    return tokens[1].isidentifier() and (tokens[0] in ("##", ")") or can_end_type(tokens[0]))


def _normalize_parameters(
    tokens: list[str], start: int, body: int, end: int, free_names: set[str]
) -> None:
    """Replace a function's parameter names with numbers, so that renaming them has no effect.

    A parameter keeps its name if a macro may reference it, or if the body does not use it.
    """
    used = set(tokens[body:end])
    numbers = {
        name: f"${start}.{number}"
        for number, name in enumerate(iter_parameter_names(tokens[start:body], tokens[body:end]))
        if name in used and name not in free_names
    }
    for index in range(start, end) if numbers else ():
        if tokens[index] in numbers and tokens[index - 1] not in (".", "->", "::"):
            tokens[index] = numbers[tokens[index]]
