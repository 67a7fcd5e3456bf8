"""Scopes, which map names to their declarations. These are parsed only when a kernel needs them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.c.macros import MacroTable
from kdbcheck.source.kernels.c.preprocessor import Statement
from kdbcheck.source.kernels.c.skeleton import SkeletonText
from kdbcheck.source.kernels.guards import Guard
from kdbcheck.source.kernels.term_builder import TermBuilder

MAX_DECLARATION_LENGTH = 2000  # characters
RECORD_KEYWORDS = frozenset({"struct", "class", "union"})
_DECLARATION_KEYWORDS = RECORD_KEYWORDS | {"typedef", "using", "enum", "constexpr"}
_TAG = re.compile(
    r"\b(?:struct|class|union|enum)\s+(?:(?:class|struct)\s+|\w+\s*\([^;]*\)\s*)?"
    r"((?:\w*\s*::\s*)*)(\w+)\s*(?:final\s*)?(?:<.*|:.*)?$",
    re.DOTALL,
)
_ASSIGNED = re.compile(r"(\w+)\s*(?:<[^=;]*>\s*)?(?:=(?!=)|\{)")
_ENUMERATOR = re.compile(r"[{,]\s*(\w+)")
_UNSCOPED_ENUM = re.compile(r"\benum\b(?!\s+(?:class|struct)\b)")
_TEMPLATE_HEAD = re.compile(r"\s*template\s*<")


class Entity(NamedTuple):
    """A type's layout or a constant's value, and the member scope of a record or namespace."""

    term: int
    scope: DeclarationScope | None = None


@dataclass(eq=False)
class DeclarationScope:
    """The names that a namespace, record or template declares."""

    parent: DeclarationScope | None = None
    time: int = 0  # of the declaration, for the macros in a record's body
    order: int | None = None  # of the declaration, which does not see those after it
    body_source: Location | None = None  # of the `{` of the record that the declaration defines
    known: dict[str, Entity] = field(default_factory=dict)
    declared: dict[str, list[Statement]] = field(default_factory=dict)
    used: list[Statement] = field(default_factory=list)  # `using namespace`
    # In the global scope: names that are defined or specialized outside their own scope.
    reopened: set[str] = field(default_factory=set)
    # Of a name whose declaration depends on options: the entity under each guard.
    alternatives: Sequence[tuple[Guard, Entity]] = ()

    def open_namespace(self, names: Iterable[str], builder: TermBuilder) -> DeclarationScope:
        scope = self
        for name in names:
            if name not in scope.known:
                unknown = builder.add_unknown(f"`{name}` is a namespace, not a type")
                scope.known[name] = Entity(unknown, DeclarationScope(scope))
            scope = scope.known[name].scope or scope
        return scope

    def declare(self, statement: Statement, macros: MacroTable) -> None:
        pieces = statement.pieces
        identifiers = statement.names
        if {"using", "namespace"} <= pieces[0].text.names:
            self.used.append(statement)
            return
        if not macros.find_macros_expanding_to(_DECLARATION_KEYWORDS).isdisjoint(
            identifiers - _DECLARATION_KEYWORDS
        ):
            tokens = [
                macros.builder.get_option_name(t.word) or t.word
                for t in statement.expand_without_attributes(macros)
            ]
            codes = [" ".join(declaration) + ";" for declaration in split_declarations(tokens)]
        elif "const" in identifiers or not _DECLARATION_KEYWORDS.isdisjoint(identifiers):
            codes = [" ".join(piece.text.code + _summarize_body(piece.text) for piece in pieces)]
        else:
            return
        for name in {name for code in codes for name in infer_declared_names(code)}:
            if "::" in name:
                self.top.reopened.add(name.rpartition("::")[2])
            else:
                self.declared.setdefault(name, []).append(statement)

    @property
    def top(self) -> DeclarationScope:
        return self.parent.top if self.parent else self


def _summarize_body(text: SkeletonText) -> str:
    return text.body if "enum" in text.names else text.body and "{}"


def split_declarations(tokens: Sequence[str]) -> Iterator[Sequence[str]]:
    """Split a statement's `tokens` into declarations, since a macro may expand to several."""
    start = depth = 0
    for index, token in enumerate(tokens):
        depth += (token == "{") - (token == "}")
        ends_function = token == "{}" and index and tokens[index - 1] in (")", "const")
        if not depth and (token == ";" or ends_function):
            yield tokens[start : index + (token != ";")]
            start = index + 1
    if start < len(tokens):
        yield tokens[start:]


@lru_cache(maxsize=8192)
def infer_declared_names(code: str) -> frozenset[str]:
    """Guess the names that `code` declares. Extra names are harmless: it is parsed before use."""
    head, brace, rest = _strip_template_head(code).partition("{")
    head = head[:MAX_DECLARATION_LENGTH]
    body, _, tail = rest.rpartition("}")
    names = set(_ENUMERATOR.findall(brace + body)) if _UNSCOPED_ENUM.search(head) else set()
    if brace and (tag := _TAG.search(head)):
        names.add(f"::{tag[2]}" if tag[1] else tag[2])
    if re.search(r"\btypedef\b", head):
        declarators = (tail or head)[:MAX_DECLARATION_LENGTH]
        declarators = re.sub(r"\b__attribute__\s*\(.*\)", "", declarators, flags=re.DOTALL)
        names.update(re.findall(r"(\w+)\s*(?:[\[)][^;]*)?[,;]", declarators))
    elif not brace:
        names.update(_ASSIGNED.findall(head) or re.findall(r"\busing\b.*::\s*(\w+)\s*;", head))
    elif not names and ("(" not in head.partition("=")[0]):
        names.update(_ASSIGNED.findall(head + brace)[:1])
    return frozenset(names)


def _strip_template_head(code: str) -> str:
    if not (start := _TEMPLATE_HEAD.match(code)):
        return code
    depth = 1
    for offset in range(start.end(), len(code)):
        depth += (code[offset] == "<") - (code[offset] == ">")
        if not depth:
            return code[offset + 1 :]
    return code
