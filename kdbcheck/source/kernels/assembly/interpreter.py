"""Interpret an assembly file's conditionals, includes and macros to find its metadata.

If the metadata is at the end of the file, as in thousands of generated kernels, the code before it
is skipped.
"""

from collections.abc import Callable, Mapping, Sequence

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.assembly.lines import (
    AssemblyLine,
    AssemblyStatement,
    Block,
    Metadata,
    split_line,
)
from kdbcheck.source.kernels.assembly.macros import (
    AssemblyMacro,
    AssemblyMacros,
    Effects,
    substitute_arguments,
)
from kdbcheck.source.kernels.assembly.metadata import read_metadata
from kdbcheck.source.kernels.assembly.symbols import AssemblySymbolTable
from kdbcheck.source.kernels.collector import KernelCollector
from kdbcheck.source.kernels.guards import ALWAYS, NEVER, ConditionalStack, Guard
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError, make_placeholder

MAX_DEPTH = 40
MAX_STEPS = 200_000
_ZERO_COMPARISONS = {".ifeq": "==", ".ifgt": ">", ".ifge": ">=", ".iflt": "<", ".ifle": "<="}
# Maps an include name and the including file to a path and its statements.
IncludeLoader = Callable[[str, str], tuple[str, Sequence[AssemblyStatement]] | None]


class AssemblyInterpreter:
    """Runs the directives of one file under all options at once."""

    def __init__(
        self, collector: KernelCollector, implicit: frozenset[str], load_include: IncludeLoader
    ) -> None:
        self._collector, self._load_include = collector, load_include
        self._guards, self._builder = collector.guards, collector.builder
        self._symbols = AssemblySymbolTable(collector.guards, implicit)
        self._macros = AssemblyMacros(collector.builder)
        self._has_metadata = NEVER
        self._steps = 0

    def execute_file(self, statements: Sequence[AssemblyStatement], path: str) -> None:
        self._execute_statements(statements, path, ALWAYS, {}, 0)
        unknown = self._builder.add_unknown("no metadata block is assembled", Location(path, 1))
        self._collector.mark_incomplete(self._guards.and_not(ALWAYS, self._has_metadata), unknown)

    def _execute_statements(
        self,
        statements: Sequence[AssemblyStatement],
        path: str,
        guard: Guard,
        arguments: Mapping[str, str],
        depth: int,
    ) -> None:
        self._steps += len(statements) + 1
        if depth > MAX_DEPTH or self._steps > MAX_STEPS:
            reason = f"macros and includes exceed {MAX_DEPTH} levels or {MAX_STEPS} statements"
            raise UnsupportedSyntaxError(reason, self._builder.source)
        conditionals = ConditionalStack(self._guards, guard)
        for statement in statements:
            first_line = statement.opening if isinstance(statement, Block) else statement
            self._builder.source = Location(path, first_line.number)
            if isinstance(statement, AssemblyLine):
                line = _substitute_line(statement, arguments)
                if (
                    not self._handle_conditional(line, conditionals)
                    and conditionals.current != NEVER
                ):
                    self._execute_line(line, path, conditionals.current, depth)
            elif conditionals.current == NEVER:
                continue
            elif isinstance(statement, Metadata):
                self._record_metadata(
                    substitute_arguments(statement.text, arguments), conditionals.current
                )
            elif statement.opening.head == ".macro" and not arguments:
                name = split_line(statement.opening.rest, 0).head
                self._macros.define(name, AssemblyMacro(conditionals.current, statement, path))
            elif statement.opening.head == ".macro":
                self._apply_effects(
                    self._macros.get_effects(statement).to_volatile(),
                    arguments,
                    conditionals.current,
                )
            else:
                self._apply_effects(
                    self._macros.get_effects(statement), arguments, conditionals.current
                )
        conditionals.check_terminated()

    def _handle_conditional(self, line: AssemblyLine, conditionals: ConditionalStack) -> bool:
        """Update `conditionals` if `line` is a conditional directive; return whether it is."""
        if line.head == ".endif":
            conditionals.close_group()
        elif line.head.startswith((".if", ".else")):
            if line.head.startswith(".if"):
                conditionals.open_group()
            conditionals.enter_branch(
                ALWAYS if conditionals.untaken == NEVER else self._evaluate_condition(line)
            )
        else:
            return False
        return True

    def _evaluate_condition(self, line: AssemblyLine) -> Guard:
        guards = self._guards
        if line.head == ".else":
            return ALWAYS
        if line.head in (".if", ".elseif", ".ifne"):
            return guards.from_term(self._symbols.evaluate_expression(line.rest))
        if line.head in _ZERO_COMPARISONS:
            value, zero = self._symbols.evaluate_expression(line.rest), self._builder.false
            return guards.from_term(
                self._builder.add_binary(_ZERO_COMPARISONS[line.head], value, zero)
            )
        if line.head == ".ifdef":
            return self._symbols.compute_defined_guard(line.rest)
        if line.head in (".ifndef", ".ifnotdef"):
            return guards.and_not(ALWAYS, self._symbols.compute_defined_guard(line.rest))
        return guards.from_term(self._builder.add_fresh_unknown(f"`{line.head}` is not supported"))

    def _execute_line(self, line: AssemblyLine, path: str, guard: Guard, depth: int) -> None:
        source = self._builder.source
        if line.head == "=":
            name, _, value = line.rest.partition(",")
            self._symbols.assign(name.strip(), value, guard)
        elif line.head == ".include":
            if (included := self._load_include(line.rest.strip('"'), path)) is None:
                raise UnsupportedSyntaxError(f"cannot read the included file {line.rest}", source)
            self._execute_statements(included[1], included[0], guard, {}, depth + 1)
        elif line.head in (".exitm", ".purgem"):
            raise UnsupportedSyntaxError(f"`{line.head}` is not supported", source)
        elif line.head == ".end" and guard == ALWAYS and self._has_metadata == NEVER:
            # Under a condition it does not assemble.
            raise UnsupportedSyntaxError("`.end` precedes the metadata", source)
        for macro in self._macros.get_definitions(line.head):
            if (call_guard := self._guards.and_(guard, macro.guard)) == NEVER:
                continue
            if self._macros.get_effects(macro.block).has_metadata or macro.gives_default:
                arguments = macro.bind_arguments(line.rest, self._evaluate_argument)
                self._execute_statements(
                    macro.block.body, macro.path, call_guard, arguments, depth + 1
                )
            else:
                self._apply_effects(
                    self._macros.compute_call_effects(macro, line.rest), {}, call_guard
                )

    def _apply_effects(self, effects: Effects, arguments: Mapping[str, str], guard: Guard) -> None:
        if effects.has_metadata:
            reason = "a loop or a nested macro may emit metadata, and is not expanded"
            self._collector.mark_incomplete(guard, self._builder.add_unknown(reason))
        for symbol in sorted(effects.assigns):
            self._symbols.havoc(substitute_arguments(symbol, arguments), guard)

    def _evaluate_argument(self, text: str) -> str:
        """Evaluate an argument in the alternate syntax: `%x` is a number, `<x>` literal text."""
        if not text.startswith("%"):
            return text[1:-1] if text.startswith("<") and text.endswith(">") else text
        term = self._symbols.evaluate_expression(text[1:])
        number = self._builder.get_integer(term)
        return (
            make_placeholder(self._builder.add("digits", None, term))
            if number is None
            else str(number)
        )

    def _record_metadata(self, text: str, guard: Guard) -> None:
        self._has_metadata = self._guards.or_(self._has_metadata, guard)
        try:
            for name, parameters, limit in read_metadata(text, self._builder):
                self._collector.add_kernel(name, guard, parameters, limit, self._builder.source)
        except UnsupportedSyntaxError as error:
            self._collector.mark_incomplete(guard, self._builder.add_error(error))


def _substitute_line(line: AssemblyLine, arguments: Mapping[str, str]) -> AssemblyLine:
    if not arguments:
        return line
    return AssemblyLine(
        substitute_arguments(line.head, arguments),
        substitute_arguments(line.rest, arguments),
        line.number,
    )
