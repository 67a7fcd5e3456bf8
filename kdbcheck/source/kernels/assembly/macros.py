"""Assembler macros: argument binding, and the side effects of a call that is not expanded."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.assembly.lines import AssemblyLine, Block, Metadata, split_line
from kdbcheck.source.kernels.guards import Guard
from kdbcheck.source.kernels.term_builder import TermBuilder, UnsupportedSyntaxError

MAX_ASSIGNED_SYMBOLS = 10_000
_REFERENCE = re.compile(r"\\(\(\)|\w+)")
_PARAMETER = re.compile(r"(\w+)(?::\w+)?(?:\s*=\s*([^\s,]*))?")
_ARGUMENT = re.compile(r"<[^<>]*>(?=\s*(?:,|$))|(?:\([^()]*\)|[^,])+|(?<=,)(?=,)")
_KEYWORD = re.compile(r"(\w+)\s*=(?!=)\s*(.*)")


class AssemblyMacro(NamedTuple):
    """One definition of a macro, with its guard."""

    guard: Guard
    block: Block
    path: str

    @property
    def gives_default(self) -> bool:
        """Whether the macro only assigns a symbol that is not yet defined."""
        heads = [
            statement.head if isinstance(statement, AssemblyLine) else ""
            for statement in self.block.body
        ]
        return heads in ([".ifndef", "=", ".endif"], [".ifnotdef", "=", ".endif"])

    def bind_arguments(self, call: str, convert: Callable[[str], str] = str) -> dict[str, str]:
        """Map each parameter to its argument text in `call`."""
        bindings = dict(_PARAMETER.findall(split_line(self.block.opening.rest, 0).rest))
        arguments = [argument.strip() for argument in _ARGUMENT.findall(call)]
        if len(arguments) < len(bindings) and not re.search(r"[-+*/(<|&=]", call):
            arguments = call.replace(",", " ").split()  # Whitespace separates arguments too.
        if len(arguments) > len(bindings) and "vararg" not in self.block.opening.rest:
            reason = (
                f"a call passes {len(arguments)} arguments to a macro with "
                f"{len(bindings)} parameters"
            )
            raise UnsupportedSyntaxError(reason, Location(self.path, self.block.opening.number))
        for name, argument in zip(list(bindings), arguments, strict=False):
            keyword = _KEYWORD.fullmatch(argument)
            name, argument = keyword.groups() if keyword else (name, argument)
            bindings[name] = convert(argument) or bindings.get(name, "")
        return bindings


class Effects(NamedTuple):
    """The possible side effects of a block, used when it is not interpreted."""

    assigns: frozenset[str] = frozenset()  # may refer to the parameters of enclosing macros
    has_metadata: bool = False  # whether it may contain metadata
    calls_argument: bool = False  # whether it may call a macro passed as an argument

    def to_volatile(self) -> Effects:
        """Return these effects for code whose calls are not tracked.

        Each assigned symbol is treated as a name with a pending token paste.
        """
        return self._replace(assigns=frozenset(f"{name}$" for name in self.assigns))


class AssemblyMacros:
    """The macros defined so far, and their effects."""

    def __init__(self, builder: TermBuilder) -> None:
        self._builder = builder
        self._by_name: dict[str, list[AssemblyMacro]] = {}
        self._effects: dict[Block, Effects] = {}

    def define(self, name: str, macro: AssemblyMacro) -> None:
        self._by_name.setdefault(name, []).append(macro)
        self._effects.clear()

    def get_definitions(self, name: str) -> list[AssemblyMacro]:
        return self._by_name.get(name, [])

    def compute_call_effects(self, macro: AssemblyMacro, call: str) -> Effects:
        effects = self.get_effects(macro.block)
        if any("\\" in name for name in effects.assigns):
            arguments = macro.bind_arguments(call)
            assigns = frozenset(substitute_arguments(name, arguments) for name in effects.assigns)
            effects = effects._replace(assigns=assigns)
        return (
            _merge_effects([effects, *self._collect_argument_effects(call)])
            if effects.calls_argument
            else effects
        )

    def _collect_argument_effects(self, call: str) -> list[Effects]:
        """Return the effects of the macros that `call` passes as arguments, which may be called."""
        names = (name for name in re.findall(r"[\w.]+", call) if name in self._by_name)
        return [self.get_effects(macro.block) for name in names for macro in self._by_name[name]]

    def get_effects(self, block: Block) -> Effects:
        if block not in self._effects:
            self._effects[block] = Effects()  # Macros may recurse.
            self._effects[block] = self._compute_effects(block)
        return self._effects[block]

    def _compute_effects(self, block: Block) -> Effects:
        parts = []
        for statement in block.body:
            if isinstance(statement, Block):
                inner = self.get_effects(statement)
                parts.append(inner.to_volatile() if statement.opening.head == ".macro" else inner)
            elif isinstance(statement, Metadata) or statement.head == ".include":
                parts.append(Effects(has_metadata=True))
            elif statement.head == "=":
                parts.append(Effects(frozenset({statement.rest.partition(",")[0].strip()})))
            elif statement.head.startswith("\\"):
                parts.append(Effects(calls_argument=True))
            elif "\\" in statement.head:
                prefix = statement.head.partition("\\")[0]
                names = (name for name in self._by_name if name.startswith(prefix))
                parts += (
                    self.get_effects(macro.block)
                    for name in names
                    for macro in self.get_definitions(name)
                )
            else:
                parts += (
                    self.compute_call_effects(macro, statement.rest)
                    for macro in self.get_definitions(statement.head)
                )
        if block.opening.head != ".macro" and any(part.calls_argument for part in parts):
            parts += self._collect_argument_effects(block.opening.rest)
        effects = _merge_effects(parts)
        assigns = set(effects.assigns)
        if block.opening.head == ".irp":
            variable, *values = block.opening.rest.replace(",", " ").split() or [""]
            assigns = {
                substitute_arguments(name, {variable: value})
                for name in assigns
                for value in values
            }
        if len(assigns) > MAX_ASSIGNED_SYMBOLS:
            reason = f"a macro or loop assigns over {MAX_ASSIGNED_SYMBOLS} symbols"
            raise UnsupportedSyntaxError(reason, self._builder.source)
        return effects._replace(assigns=frozenset(assigns))


def _merge_effects(parts: list[Effects]) -> Effects:
    assigns = frozenset().union(*(part.assigns for part in parts))
    return Effects(
        assigns,
        any(part.has_metadata for part in parts),
        any(part.calls_argument for part in parts),
    )


def substitute_arguments(text: str, arguments: Mapping[str, str]) -> str:
    if "\\" not in text:
        return text
    return _REFERENCE.sub(
        lambda match: "" if match[1] == "()" else arguments.get(match[1], match[0]), text
    )
