"""The assembler's symbol table under all options at once. Values are evaluated lazily."""

import re
import string
from functools import partial
from typing import NamedTuple

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.expressions import ASSEMBLER, ExpressionParser, TokenCursor
from kdbcheck.source.kernels.guards import ALWAYS, NEVER, Guard, GuardManager
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError

MAX_ASSIGNMENTS = 200
_TOKEN = re.compile(r"[\w.$]+|&&|\|\||<<|[<>=!]=|\S")
_PASTE_MARKER = re.compile(r"[\\%$]")
_UNTRACKED = "a macro or loop that is not expanded may assign `{}`"
_PREDEFINED = (".amdgcn.", ".option.", ".kernel.")


class _Assignment(NamedTuple):
    time: int
    guard: Guard
    expression: str | None  # None if unexpanded code may have assigned it
    source: Location


class AssemblySymbolTable:
    """The history of each symbol's assignments, with their guards."""

    def __init__(self, guards: GuardManager, implicit: frozenset[str]) -> None:
        self._guards, self._builder, self._implicit = guards, guards.builder, implicit
        self._now = 0
        self._history: dict[str, list[_Assignment]] = {}
        self._values: dict[tuple[str, int], int] = {}
        self._volatile_prefixes: tuple[
            str, ...
        ] = ()  # prefixes of names that may change on any line

    def assign(self, name: str, expression: str | None, guard: Guard) -> None:
        history = self._history.setdefault(name, [])
        if len(history) < MAX_ASSIGNMENTS:
            history.append(_Assignment(self._now, guard, expression, self._builder.source))
        elif name not in self._volatile_prefixes:
            self._volatile_prefixes += (name,)
        self._now += 1

    def havoc(self, name: str, guard: Guard) -> None:
        """Make `name` unknown; if it has a pending token paste, every symbol with its prefix."""
        prefix = _PASTE_MARKER.split(name)[0]
        if prefix == name:
            self.assign(name, None, guard)
            return
        is_numbered = name.startswith("\\@", len(prefix))  # by the count of macro calls
        prefixes = [prefix + digit for digit in string.digits] if is_numbered else [prefix]
        self._volatile_prefixes += tuple(
            candidate for candidate in prefixes if candidate not in self._volatile_prefixes
        )

    def evaluate_expression(self, expression: str, time: int | None = None) -> int:
        operand = partial(self._parse_operand, self._now if time is None else time)
        return ExpressionParser(self._builder, ASSEMBLER, operand).parse(_TOKEN.findall(expression))

    def compute_defined_guard(self, name: str) -> Guard:
        guards, builder = self._guards, self._builder
        defined = guards.from_term(builder.add("defined", name))
        maybe_defined = (
            ALWAYS if self._is_implicit(name) or name.startswith(self._volatile_prefixes) else NEVER
        )
        for _, guard, expression, _ in self._history.get(name, ()):
            if expression is None:
                maybe_defined = guards.or_(maybe_defined, guard)
            else:
                defined = guards.or_(defined, guard)
        reason = f"the assembler, or a macro that is not expanded, may define `{name}`"
        return guards.or_(
            defined, guards.and_(maybe_defined, guards.from_term(builder.add_fresh_unknown(reason)))
        )

    def _is_implicit(self, name: str) -> bool:
        return name.startswith(_PREDEFINED) or name in self._implicit

    def _parse_operand(self, time: int, cursor: TokenCursor) -> int:
        name, builder = cursor.consume(), self._builder
        if "$" in name:
            op, _, operands = builder.terms[builder.add_text(name)]
            if op == "digits":
                return operands[0]
            return builder.add_fresh_unknown(f"the symbol name `{name}` depends on options")
        if not (name[0].isalpha() or name[0] in "._"):
            raise UnsupportedSyntaxError(
                f"expected a symbol or an integer, found `{name}`", cursor.source
            )
        if name.startswith(self._volatile_prefixes):
            return builder.add_fresh_unknown(_UNTRACKED.format(name))
        earlier = [
            assignment for assignment in self._history.get(name, ()) if assignment.time < time
        ]
        key = (name, len(earlier))
        if key not in self._values:
            self._values[key] = self._evaluate_assignments(name, earlier)
        return self._values[key]

    def _evaluate_assignments(self, name: str, assignments: list[_Assignment]) -> int:
        cases, remaining = [], ALWAYS
        for time, guard, expression, source in reversed(assignments):
            if (guard := self._guards.and_(guard, remaining)) != NEVER:
                with self._builder.use_source(source):
                    if expression:
                        value = self.evaluate_expression(expression, time)
                    else:
                        value = self._builder.add_fresh_unknown(_UNTRACKED.format(name))
                cases.append((guard, value))
                remaining = self._guards.and_not(remaining, guard)
        return self._guards.select_term(cases, ALWAYS, self._builder.add_option_value(name))
