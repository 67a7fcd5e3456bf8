"""Splitting of a file into directives and the code between them, preserving line numbers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Each alternative starts with a literal character, so that `re` skips the text between matches.
LITERAL = (
    r'R"(?P<mark>\w{0,16})\((?s:.*?)\)(?P=mark)"'
    r'|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
    r"|'(?:\\.|[^'\\\n])'"
)
_REST_OF_LINE = r"[^\n]*(?:(?<=\\)\n[^\n]*)*"
_COMMENT = re.compile(rf"{LITERAL}|//{_REST_OF_LINE}|/\*(?s:.*?)(?:\*/|\Z)")
_HASH = re.compile(r"^[ \t]*#", re.MULTILINE)
_DIRECTIVE = re.compile(rf"\n[ \t]*#[ \t]*(\w*)({_REST_OF_LINE})")


class Directive(NamedTuple):
    """A preprocessor line, as `#word rest`."""

    word: str
    rest: str


Pieces = list[tuple[str, Directive | None]]


def keep_newlines(text: str) -> str:
    return "\n" * text.count("\n")


def split_directives(text: str) -> Iterator[tuple[str, Directive | None]]:
    """Yield each segment of code without its comments, and the directive that ends it."""
    text = "\n" + _COMMENT.sub(_drop_comment, text)
    position, continued = 1, ""
    for match in _DIRECTIVE.finditer(text):
        rest = match[2].replace("\\\n", " ").strip()
        yield continued + text[position : match.start() + 1], Directive(match[1], rest)
        position, continued = match.end(), keep_newlines(match[2])
    yield continued + text[position:], None


def _drop_comment(match: re.Match[str]) -> str:
    token = match[0]
    if token[0] != "/":  # A raw string's line must not be parsed as a directive.
        return _HASH.sub(" ", token) if "\n" in token else token
    line_start = match.string.rfind("\n", 0, match.start()) + 1
    previous_line_end = match.string[max(line_start - 2, 0) : line_start]
    in_directive = (
        previous_line_end == "\\\n" or match.string[line_start : match.start()].lstrip()[:1] == "#"
    )
    return " " + ("\\\n" if in_directive else "\n") * token.count("\n")
