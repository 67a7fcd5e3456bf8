"""The kernels that a statement defines.

Commas and entire function heads may be under `#if`, so the statement is parsed by a small automaton
that is in several states at once, each under its guard. States merge at each comma.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.c.language import Language
from kdbcheck.source.kernels.c.preprocessor import Statement
from kdbcheck.source.kernels.c.tokens import (
    MAX_CONFIGURATIONS,
    TOO_MANY_CONFIGURATIONS,
    Attribute,
    Token,
    get_nesting_delta,
    is_identifier,
    split_attributes,
)
from kdbcheck.source.kernels.collector import KernelCollector
from kdbcheck.source.kernels.guards import NEVER, Guard
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError, quote_tokens

# The tokens that may precede a kernel's name. Any other may rename or omit the kernel.
_HEAD_TOKENS = frozenset({"extern", '"C"', "void", "__noinline__"})
MAX_TOKENS = 500  # in a head or a parameter


class _Head(NamedTuple):
    name: str
    position: int  # distinguishes a prototype from the definition
    is_mangled: bool = False
    is_template: bool = False


class _State(NamedTuple):
    head: _Head | None = None  # set from a kernel's opening parenthesis on
    words: tuple[str, ...] = ()  # of the head, or of the current parameter
    depth: int = 0  # -1 after the parameter list


class KernelDefinition(NamedTuple):
    """A kernel whose parameters are still unparsed tokens."""

    name: str
    when: Guard
    # For each comma, the possible token sequences of the parameter before it.
    parameters: list[list[tuple[Guard, tuple[str, ...]]]]
    source: Location
    attributes: list[Token]
    is_mangled: bool  # according to its own head; a prototype may still declare C linkage
    is_template: bool


class KernelFinder:
    """The automaton that finds the kernels in one statement."""

    def __init__(
        self, statement: Statement, language: Language, collector: KernelCollector
    ) -> None:
        self._statement, self._language = statement, language
        self._collector, self._guards = collector, collector.guards
        self._parameters: dict[_Head, dict[int, list[tuple[Guard, tuple[str, ...]]]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._sources: dict[_Head, Location] = {}
        self._defined: dict[_Head, Guard] = {}
        self._external_macros: dict[_Head, list[Token]] = {}
        self._prototypes: dict[_Head, Guard] = {}
        # A definition inherits from its prototype. These are the names of those that have...
        self.relabelled: set[str] = set()  # something after their parameters, such as `asm("x")`
        self.attributed: set[str] = set()  # attributes
        self.declared_in_c: set[str] = set()  # C linkage

    def find_kernels(self, expanded: Sequence[Token]) -> list[KernelDefinition]:
        guards = self._guards
        tokens, attributes = split_attributes(expanded)
        states = {_State(): self._statement.guard}
        for index, token in enumerate(tokens):
            next_states: dict[_State, Guard] = {}
            for state, guard in states.items():
                present = guards.and_(token.guard, guard)
                transitions = (
                    self._compute_transitions(state, present, tokens, index)
                    if present != NEVER
                    else []
                )
                if present != guard:
                    transitions.append((state, guards.and_not(guard, present)))
                for next_state, when in transitions:
                    if next_state in next_states:
                        when = guards.or_(next_states[next_state], when)
                    if when != NEVER:
                        next_states[next_state] = when
            if len(states := next_states) > MAX_CONFIGURATIONS:
                raise UnsupportedSyntaxError(TOO_MANY_CONFIGURATIONS, token.source)
        for state, guard in states.items():
            if state.head or self._is_kernel(state.words):
                self._mark_incomplete(guard, "a kernel declaration is incomplete", tokens[-1])
        for head, when in self._prototypes.items():
            if not head.is_mangled:
                self.declared_in_c.add(head.name)
            if any(
                is_workgroup_attribute(token.word)
                for token in self._collect_attributes(head, when, tokens, attributes)
            ):
                self.attributed.add(head.name)
        return [
            KernelDefinition(
                head.name,
                when,
                list(self._parameters[head].values()),
                self._sources[head],
                self._collect_attributes(head, when, tokens, attributes),
                head.is_mangled,
                head.is_template,
            )
            for head, when in self._defined.items()
        ]

    def _collect_attributes(
        self, head: _Head, when: Guard, tokens: Sequence[Token], attributes: Sequence[Attribute]
    ) -> list[Token]:
        """Return the attributes in the same declaration as `head`.

        One macro may expand to several declarations.
        """
        attribute_tokens = list(self._external_macros[head])
        for position, attribute in attributes:
            guard = when
            for token in tokens[min(position, head.position) : max(position, head.position)]:
                if (
                    token.word[0] in ";{"
                    and (guard := self._guards.and_not(guard, token.guard)) == NEVER
                ):
                    break
            else:
                attribute_tokens += [
                    t._replace(guard=self._guards.and_(t.guard, guard)) for t in attribute
                ]
        return attribute_tokens

    def _mark_incomplete(self, guard: Guard, reason: str, token: Token) -> None:
        """Record that under `guard` the statement may define a kernel that was not found."""
        if guard != NEVER:
            unknown = self._collector.builder.add_unknown(reason, token.source)
            self._collector.mark_incomplete(guard, unknown)

    def _is_kernel(self, spellings: Sequence[str]) -> bool:
        return not self._language.kernel_words.isdisjoint(spellings)

    def _compute_transitions(
        self, state: _State, guard: Guard, tokens: Sequence[Token], index: int
    ) -> list[tuple[_State, Guard]]:
        head, spellings, depth = state
        spelling = tokens[index].word
        if len(spellings) > MAX_TOKENS:
            reason = f"a function head or a parameter has over {MAX_TOKENS} tokens"
            raise UnsupportedSyntaxError(reason, tokens[index].source)
        if head is None:
            if spelling == "(" and not depth and self._is_kernel(spellings):
                return self._begin_parameters(spellings, guard, tokens, index)
            if spelling == ";" or spelling.startswith("{"):
                if self._is_kernel(spellings):
                    reason = f"the kernel {quote_tokens(spellings)} has no parameter list"
                    self._mark_incomplete(guard, reason, tokens[index])
                return [(_State(), guard)]
            depth += (spelling == "(") - (spelling == ")")
            # The parameters of a function that is not a kernel are ignored.
            return [(_State(None, spellings if depth else (*spellings, spelling), depth), guard)]
        if depth < 0:
            if spelling.startswith("{"):
                self._defined[head] = self._guards.or_(self._defined.get(head, NEVER), guard)
            elif spelling == "noexcept":
                return [(state, guard)]
            elif spelling == ";":
                self._prototypes[head] = self._guards.or_(self._prototypes.get(head, NEVER), guard)
            else:
                self.relabelled.add(head.name)
                reason = f"`{spelling}` after a kernel's parameters is not supported"
                self._mark_incomplete(guard, reason, tokens[index])
            return [(_State(), guard)]
        if not depth and spelling in (",", ")"):
            self._parameters[head][index].append((guard, spellings))
            return [(_State(head, (), 0 if spelling == "," else -1), guard)]
        return [
            (
                _State(
                    head, (*spellings, spelling), _update_depth(spellings, tokens[index], depth)
                ),
                guard,
            )
        ]

    def _begin_parameters(
        self, spellings: tuple[str, ...], guard: Guard, tokens: Sequence[Token], index: int
    ) -> list[tuple[_State, Guard]]:
        guards, is_hip = self._guards, not self._language.is_opencl
        unmangled, mangled = guard, NEVER
        extra_tokens = set(spellings[:-1]) - _HEAD_TOKENS - self._language.kernel_words
        is_named = is_identifier(spellings[-1]) and not spellings[-1].startswith("__attribute")
        if is_template := is_hip and spellings[0] == "template":
            unmangled, mangled = NEVER, guard
        elif (
            "void" not in spellings[:-1]
            or not is_named
            or any("$" not in spelling for spelling in extra_tokens)
        ):
            unmangled = NEVER
        elif is_hip and '"C"' not in spellings:
            unmangled = guards.and_(guard, self._statement.context.c_linkage)
            mangled = NEVER if extra_tokens else guards.and_not(guard, unmangled)
        unnamed = guards.and_not(guard, guards.or_(unmangled, mangled))
        reason = f"the kernel head {quote_tokens(spellings)} is not supported"
        self._mark_incomplete(unnamed, reason, tokens[index])
        transitions = [(_State(depth=1), unnamed)]
        unknown = [
            tokens[index]._replace(word=spelling, guard=guard) for spelling in sorted(extra_tokens)
        ]
        # `template <>` and `template void` define the kernel, with no further use of its name.
        is_template = is_template and spellings[1:2] == ("<",) and spellings[2:3] != (">",)
        mangled_head = _Head(spellings[-1], index, True, is_template)
        for head, when in ((_Head(spellings[-1], index), unmangled), (mangled_head, mangled)):
            self._external_macros.setdefault(head, []).extend(unknown)
            self._sources[head] = tokens[index - 1].source
            transitions.append((_State(head), when))
        return transitions


def is_workgroup_attribute(name: str) -> bool:
    """Return whether `name` is an attribute that limits the workgroup size."""
    return name.strip("_") in (
        "launch_bounds",
        "amdgpu_flat_work_group_size",
        "reqd_work_group_size",
    )


def _update_depth(spellings: Sequence[str], token: Token, depth: int) -> int:
    spelling = token.word
    is_comparison = spelling in ("<", ">") and spellings.count("(") > spellings.count(")")
    depth += 0 if is_comparison else get_nesting_delta(spelling)
    if depth < 0:
        raise UnsupportedSyntaxError(
            f"unbalanced `{spelling}` in a kernel's parameters", token.source
        )
    return depth
