"""The definitions that each macro may have, at each point of a translation unit."""

import re
from enum import Enum

from kdbcheck.source.kernels.c.language import RESERVED, Language
from kdbcheck.source.kernels.c.skeleton import SkeletonDirective
from kdbcheck.source.kernels.guards import ALWAYS, NEVER, Guard, GuardManager
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError

MAX_CHANGES = 500
MAX_MACRO_DEPTH = 64


class NoDefinition(Enum):
    """The state of a macro that has no definition in the source."""

    OUTSIDE = "whatever the options and the compiler say"
    UNDEFINED = "undefined"


type MacroDefinition = SkeletonDirective | NoDefinition
type Cases = tuple[tuple[Guard, MacroDefinition], ...]
_INITIAL_CASES: Cases = ((ALWAYS, NoDefinition.OUTSIDE),)
_OPTION_LIKE = re.compile(r"_?[A-Z][A-Z0-9]*(_\w*)?")


class MacroTable:
    """The history of each `#define` and `#undef`, with its guard."""

    def __init__(
        self, guards: GuardManager, language: Language, unkeyed_defines: frozenset[str]
    ) -> None:
        self.guards, self.builder = guards, guards.builder
        self._language, self._unkeyed_defines = language, unkeyed_defines
        self.now = 0
        # Changes as (time, guard, definition). Most macros are never used, so cases are computed
        # lazily.
        self.history: dict[str, list[tuple[int, Guard, MacroDefinition]]] = {}
        self._cases: dict[tuple[str, int], Cases] = {}
        self._tested: set[str] = set()
        self._pushed: dict[str, list[tuple[Guard, Cases]]] = {}
        self._expansion_cache: dict[frozenset[str], frozenset[str]] = {}

    def set_definition(self, name: str, definition: MacroDefinition, guard: Guard) -> None:
        self.now += 1
        self.history.setdefault(name, []).append((self.now, guard, definition))
        if len(self.history[name]) > MAX_CHANGES:
            reason = f"the macro `{name}` is redefined over {MAX_CHANGES} times"
            raise UnsupportedSyntaxError(reason, self.builder.source)

    def push_macro(self, name: str, guard: Guard) -> None:
        self._pushed.setdefault(name, []).append((guard, self.get_definitions(name, self.now)))

    def pop_macro(self, name: str, pop_guard: Guard) -> None:
        pushed = self._pushed.get(name)
        if not pushed or pushed[-1][0] != pop_guard:
            reason = f"`pop_macro` of `{name}` has no `push_macro` under the same condition"
            raise UnsupportedSyntaxError(reason, self.builder.source)
        for guard, definition in pushed.pop()[1]:
            self.set_definition(name, definition, self.guards.and_(guard, pop_guard))

    def get_definitions(self, name: str, time: int) -> Cases:
        """List the definitions that the macro `name` may have at `time`, each with its guard."""
        changes = self.history.get(name)
        if changes is None:
            return _INITIAL_CASES
        changes = [change for change in changes if change[0] <= time]
        key = (name, len(changes))
        if key not in self._cases:
            definitions: dict[MacroDefinition, Guard] = {}
            remaining = ALWAYS
            for _, change_guard, definition in [
                *reversed(changes),
                (0, ALWAYS, NoDefinition.OUTSIDE),
            ]:
                if (guard := self.guards.and_(remaining, change_guard)) != NEVER:
                    definitions[definition] = self.guards.or_(
                        definitions.get(definition, NEVER), guard
                    )
                    remaining = self.guards.and_not(remaining, change_guard)
            self._cases[key] = tuple(
                (guard, definition) for definition, guard in definitions.items()
            )
        return self._cases[key]

    def compute_defined_guard(self, name: str, time: int) -> Guard:
        self._tested.add(name)
        defined = NEVER
        for guard, definition in self.get_definitions(name, time):
            if definition is NoDefinition.OUTSIDE:
                guard = self.guards.and_(guard, self._compute_external_guard(name))
            if definition is not NoDefinition.UNDEFINED:
                defined = self.guards.or_(defined, guard)
        return defined

    def evaluate_external_macro(self, name: str) -> int:
        """Return the value in `#if` of a macro `name` that the source does not define."""
        if self._language.foreign.fullmatch(name):
            return self.builder.false
        if self.may_be_implicit(name):
            return self.builder.add_option_value(name)
        return self.builder.add("value", name)

    def may_be_option(self, name: str) -> bool:
        """Return whether `name` is uppercase, or the source defines or tests it."""
        return name in self.history or name in self._tested or bool(_OPTION_LIKE.fullmatch(name))

    def find_macros_expanding_to(self, tokens: frozenset[str]) -> frozenset[str]:
        """Return `tokens` and the macros that may expand to one of them.

        Call this only after all macros are defined.
        """
        if tokens not in self._expansion_cache:
            self._expansion_cache[tokens] = self._add_referencing_macros(tokens)
        return self._expansion_cache[tokens]

    def _add_referencing_macros(self, closure: frozenset[str]) -> frozenset[str]:
        for _ in range(MAX_MACRO_DEPTH):
            referencing = {
                name
                for name, changes in self.history.items()
                for _, _, definition in changes
                if isinstance(definition, SkeletonDirective)
                and not closure.isdisjoint(definition.names)
            }
            if referencing <= closure:
                return closure
            closure |= referencing
        raise UnsupportedSyntaxError(
            f"macros are nested over {MAX_MACRO_DEPTH} levels deep", self.builder.source
        )

    def may_be_implicit(self, name: str) -> bool:
        return name in self._unkeyed_defines or RESERVED.fullmatch(name) is not None

    def _compute_external_guard(self, name: str) -> Guard:
        if name in self._language.defined:
            return ALWAYS
        if self._language.foreign.fullmatch(name):
            return NEVER
        by_option = self.guards.from_term(self.builder.add("defined", name))
        if not self.may_be_implicit(name):
            return by_option
        reason = f"the compiler or MIOpen's compile step may define `{name}`"
        implicitly = self.guards.from_term(
            self.builder.add_keyed_unknown(f"defined {name}", reason)
        )
        return self.guards.or_(by_option, implicitly)
