"""Preprocessing of one file, preserving line numbers.

An `#if` that the tree does not decide stays in the text, and the interpreter executes both
branches.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from kdbcheck.source.cpp.frontend.conditionals import evaluate_directive
from kdbcheck.source.cpp.frontend.directives import Directive, keep_newlines
from kdbcheck.source.cpp.frontend.macros import (
    DISCARD,
    UNDEFINED,
    Macro,
    MacroExpander,
    Macros,
    parse_definition,
)
from kdbcheck.source.cpp.profile import Profile

# An included file may contain statements or members, which are not copied in. This marks its
# position.
INCLUDED_FRAGMENT = "#pragma included"
_ALIGN = re.compile(r"(?:options\s+)?align\b")
_POP_MACRO = re.compile(r'pop_macro\s*\(\s*"(\w+)"')
_PRAGMA_OPERATOR = re.compile(r'_Pragma\s*\(\s*"((?:\\.|[^"\\])*)"\s*\)')


@dataclass
class _Conditional:
    active: bool = False
    settled: bool = False  # an earlier branch is definitely taken
    undecided: bool = False


class Preprocessor:
    """Tracks macros and open conditionals through one file."""

    def __init__(
        self,
        profile: Profile,
        get_included_macros: Callable[[str], Macros],
        external_macros: Macros | None = None,
    ) -> None:
        """Initialise the state. `get_included_macros` returns what an included file defines."""
        self.defined: dict[str, Macro] = {}
        self._visible_macros = {
            **profile.predefined,
            **(external_macros or {}),
            **profile.overrides,
        }
        self._profile, self._get_included_macros = profile, get_included_macros
        self._conditionals: list[_Conditional] = []

    def preprocess_pieces(self, pieces: Iterable[tuple[str, Directive | None]]) -> str:
        expander = MacroExpander(self._visible_macros)
        output = []
        for code, directive in pieces:
            output.append(expander.expand(code) if self._active else keep_newlines(code))
            if directive is not None:
                output.append(self.process_directive(directive))
        return _PRAGMA_OPERATOR.sub(_rewrite_pragma_operator, "".join(output))

    def process_directive(self, directive: Directive) -> str:
        """Apply `directive`, and return its replacement text."""
        if directive.word in ("if", "ifdef", "ifndef"):
            self._conditionals.append(_Conditional(settled=not self._active))
            return self._enter_branch(directive)
        if self._conditionals and directive.word.startswith("el"):
            return self._enter_branch(directive)
        if self._conditionals and directive.word == "endif":
            return "#endif" if self._conditionals.pop().undecided else ""
        if not self._active:
            return ""
        self._update_macros(directive)
        if directive.word == "include":
            return INCLUDED_FRAGMENT
        is_pack = directive.word == "pragma" and directive.rest.startswith("pack")
        is_align = directive.word == "pragma" and _ALIGN.match(directive.rest)
        if is_align or (
            is_pack and any(conditional.undecided for conditional in self._conditionals)
        ):
            return "#pragma pack"  # a form that consumers treat as unsupported
        return f"#pragma {directive.rest}" if is_pack else ""

    @property
    def _active(self) -> bool:
        return not self._conditionals or self._conditionals[-1].active

    def _enter_branch(self, directive: Directive) -> str:
        current = self._conditionals[-1]
        truth = False if current.settled else evaluate_directive(directive, self._visible_macros)
        current.active = truth is not False
        current.settled = current.settled or truth is True
        if truth is None:
            keyword, current.undecided = "elif" if current.undecided else "if", True
            return f"#{keyword} " + "_".join(["IF", *(f"{ord(c):x}" for c in directive.rest)])
        return "#else" if truth and current.undecided else ""

    def _update_macros(self, directive: Directive) -> None:
        changes: Macros = {}
        overrides = self._profile.overrides
        if directive.word == "include":
            changes = self._get_included_macros(directive.rest)
        elif directive.word == "undef":
            changes = {directive.rest: UNDEFINED}
        elif directive.word == "pragma" and (popped := _POP_MACRO.match(directive.rest)):
            changes = {popped[1]: Macro(None)}
        elif directive.word == "define" and (parsed := parse_definition(directive.rest)):
            name, macro = parsed
            silenced = macro.parameters is not None and self._profile.silenced.fullmatch(name)
            changes = {name: DISCARD if silenced else overrides.get(name, macro)}
        if directive.word != "include" and any(
            conditional.undecided for conditional in self._conditionals
        ):
            changes = {name: overrides.get(name, Macro(None)) for name in changes}
        self.defined.update(changes)
        self._visible_macros.update(changes)


def decode_undecided_conditions(text: str) -> list[str]:
    """Return the source spelling of the conditions that remain in preprocessed `text`."""
    encoded = re.findall(r"\bIF((?:_[\da-f]{1,5})+)\b", text)
    return ["".join(chr(int(code, 16)) for code in name.split("_")[1:]) for name in encoded]


def _rewrite_pragma_operator(pragma: re.Match[str]) -> str:
    """Keep a `_Pragma("pack...")` in a form that parses within a line, and drop any other."""
    is_pack = pragma[1].lstrip().startswith("pack")
    return f'static_assert(1, "#pragma {pragma[1].strip()}");' * is_pack + keep_newlines(pragma[0])
