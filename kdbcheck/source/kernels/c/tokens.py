"""Tokens that are present under a guard."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.guards import NEVER, Guard, GuardManager
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError, quote_tokens

MAX_CONFIGURATIONS = 256
TOO_MANY_CONFIGURATIONS = f"options give one declaration over {MAX_CONFIGURATIONS} forms"
_ATTRIBUTES = frozenset({"__attribute__", "__attribute", "__launch_bounds__", "__declspec"})
# The attributes that change no layout and no name. Any other makes the attributed entity unknown.
_INERT_ATTRIBUTE = re.compile(
    r"(maybe_)?unused|used|deprecated|nodiscard|warn_unused_result|device|host|visibility|weak"
    r"|no(inline|debug|return|throw|escape|nnull)|always_inline|flatten|optnone|const|pure"
    r"|convergent|may_alias|launch_bounds|amdgpu_\w+|reqd_work_group_size|work_group_size_hint"
    r"|vec_type_hint|attribute|gnu|clang|global"
)


class Token(NamedTuple):
    """A token's spelling, and the guard under which it is present."""

    word: str
    guard: Guard
    path: str
    line: int
    hidden: frozenset[str] = frozenset()  # the hide set: macros that it was expanded from

    @property
    def source(self) -> Location:
        return Location(self.path, self.line)

    # These two methods avoid `_replace`, which takes three times as long.
    def replace_spelling(self, spelling: str) -> Token:
        return Token(spelling, self.guard, self.path, self.line, self.hidden)

    def extend_hide_set(self, macros: Iterable[str]) -> Token:
        return Token(self.word, self.guard, self.path, self.line, self.hidden.union(macros))


class Attribute(NamedTuple):
    """An attribute's tokens, and how many other tokens of its statement come before it."""

    position: int
    tokens: Sequence[Token]


def is_identifier(spelling: str) -> bool:
    return spelling[:1].isalpha() or spelling.startswith(("_", "$"))


def enumerate_configurations(
    tokens: Sequence[Token], outer_guard: Guard, guards: GuardManager
) -> list[tuple[Guard, list[Token]]]:
    """Return each unconditional token sequence that some options select, with its guard."""
    configurations: list[tuple[Guard, list[Token]]] = [(outer_guard, [])]
    for token in tokens:
        for index in range(len(configurations)):
            guard, sequence = configurations[index]
            present = guards.and_(guard, token.guard)
            if present == guard:
                sequence.append(token)
            elif present != NEVER:
                configurations[index] = (guards.and_not(guard, present), sequence)
                configurations.append((present, [*sequence, token]))
        if len(configurations) > MAX_CONFIGURATIONS:
            raise UnsupportedSyntaxError(TOO_MANY_CONFIGURATIONS, token.source)
    return configurations


def get_spellings(tokens: Iterable[Token]) -> list[str]:
    return [token.word for token in tokens]


def split_attributes(tokens: Sequence[Token]) -> tuple[list[Token], list[Attribute]]:
    """Separate the attributes that change no layout and no name from the other `tokens`."""
    remaining: list[Token] = []
    attributes = []
    index = 0
    while index < len(tokens):
        end = index + 1
        spelling, next_spelling = tokens[index].word, tokens[end].word if end < len(tokens) else ""
        if spelling in _ATTRIBUTES and next_spelling == "(":
            end = find_group_end(tokens, index + 1, "(", ")")
        elif spelling == next_spelling == "[":
            end = find_group_end(tokens, index, "[", "]")
        names = _find_attribute_names(tokens[index:end]) if end > index + 1 else []
        if names and all(_INERT_ATTRIBUTE.fullmatch(name.word.strip("_")) for name in names):
            attributes.append(Attribute(len(remaining), tokens[index:end]))
            remaining += (
                name._replace(word="__global__")
                for name in names
                if name.word.strip("_") == "global"
            )
        else:
            remaining += tokens[index:end]
        index = end
    return remaining, attributes


def _find_attribute_names(tokens: Sequence[Token]) -> list[Token]:
    """Return the names in an attribute list, without their arguments."""
    level = 2 if tokens[0].word.strip("_") == "attribute" else 0
    depth, names = 0, []
    for token in tokens:
        depth += (token.word == "(") - (token.word == ")")
        if depth <= level and is_identifier(token.word):
            names.append(token)
    return names


def find_group_end(tokens: Sequence[Token], start: int, opening: str, closing: str) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index].word == opening) - (tokens[index].word == closing)
        if not depth:
            return index + 1
    raise UnsupportedSyntaxError(f"an attribute has no closing `{closing}`", tokens[start].source)


def get_nesting_delta(spelling: str) -> int:
    return (spelling in ("(", "[", "<")) - (spelling in (")", "]", ">"))


def split_at_commas(tokens: Sequence[str], source: Location) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    brackets = angles = 0
    for token in tokens:
        if token == "," and not brackets and not angles:
            parts.append([])
            continue
        parts[-1].append(token)
        if token not in ("<", ">"):
            brackets += get_nesting_delta(token)
        elif not brackets:
            angles += get_nesting_delta(token)
    if brackets or angles:
        raise UnsupportedSyntaxError(f"unbalanced brackets in {quote_tokens(tokens)}", source)
    return parts if tokens else []
