"""A translation unit's statements, each with the guard under which it is compiled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.c.expansion import GuardedMacroExpander
from kdbcheck.source.kernels.c.macros import MacroTable, NoDefinition
from kdbcheck.source.kernels.c.skeleton import (
    ELSE_DIRECTIVES,
    IF_DIRECTIVES,
    Item,
    ScopeEnd,
    ScopeStart,
    SkeletonDirective,
    SkeletonText,
)
from kdbcheck.source.kernels.c.tokens import (
    Token,
    enumerate_configurations,
    get_spellings,
    is_identifier,
    split_attributes,
)
from kdbcheck.source.kernels.expressions import PREPROCESSOR, ExpressionParser, TokenCursor
from kdbcheck.source.kernels.guards import ALWAYS, NEVER, ConditionalStack, Guard
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError, quote_tokens

MAX_INCLUDE_DEPTH = 64
MAX_INCLUDES = 10_000
# Maps an include name and the including file to a path and its skeleton, or to None if there is no
# such file. Raises UnsupportedSyntaxError for a file that cannot be read.
IncludeLoader = Callable[[str, str], tuple[str, Sequence[Item]] | None]


class StatementFragment(NamedTuple):
    """The part of a statement between two directives."""

    text: SkeletonText
    guard: Guard
    path: str
    time: int


class DeclarationContext(NamedTuple):
    """The namespaces and linkage around a statement."""

    namespaces: tuple[str, ...] = ()
    c_linkage: Guard = NEVER


class Statement(NamedTuple):
    """A declaration or definition, before macro expansion."""

    pieces: Sequence[StatementFragment]
    guard: Guard
    context: DeclarationContext
    order: int  # its index among the statements of its file or record

    @property
    def source(self) -> Location:
        return Location(self.pieces[0].path, self.pieces[0].text.first_line)

    @property
    def body_source(self) -> Location | None:
        """The location of the `{` of the record that it defines."""
        bodies = (piece for piece in self.pieces if piece.text.body)
        return next((Location(piece.path, piece.text.words[-1][1]) for piece in bodies), None)

    @property
    def names(self) -> frozenset[str]:
        first, *others = self.pieces
        names = first.text.names
        return names.union(*(piece.text.names for piece in others)) if others else names

    def expand_without_attributes(self, macros: MacroTable) -> list[Token]:
        """Expand the macros, and drop the attributes that change no layout."""
        return split_attributes(self.expand_macros(macros))[0]

    def expand_macros(self, macros: MacroTable) -> list[Token]:
        tokens: list[Token] = []
        for text, guard, path, time in self.pieces:
            if (guard := macros.guards.and_(guard, self.guard)) != NEVER:
                raw_tokens = [Token(spelling, guard, path, line) for spelling, line in text.words]
                tokens += GuardedMacroExpander(macros, time).expand_tokens(raw_tokens)
        return tokens


class GuardedPreprocessor:
    """Follows every branch of every `#if`, and collects the statements."""

    def __init__(
        self, macros: MacroTable, load_include: IncludeLoader | None = None, time: int | None = None
    ) -> None:
        """Initialize. With `time`, read a record's body as of that time, and change no macro."""
        self._macros, self._guards, self._load_include, self._time = (
            macros,
            macros.guards,
            load_include,
            time,
        )
        self.statements: list[Statement] = []
        self._builder = macros.builder
        # The guard of each header or directive that could not be read, with its `unknown` term.
        self.unread: list[tuple[Guard, int]] = []
        self.unknown_packing: int | None = None  # an `unknown` term if `#pragma pack` may appear
        self._pending: list[StatementFragment] = []
        self._contexts = [DeclarationContext()]
        self._once: dict[str, Guard] = {}
        self._include_guards: dict[str, str | None] = {}
        self._include_count = 0

    def process_items(self, items: Sequence[Item], path: str, guard: Guard, depth: int = 0) -> None:
        conditionals = ConditionalStack(self._guards, guard)
        if path not in self._include_guards:
            self._include_guards[path] = _find_include_guard(items)
        if guard_macro := self._include_guards[path]:
            if guard_macro not in self._macros.history:  # No option defines it.
                self._macros.set_definition(guard_macro, NoDefinition.UNDEFINED, ALWAYS)
            elif (
                self._guards.and_not(
                    guard, self._macros.compute_defined_guard(guard_macro, self._now)
                )
                == NEVER
            ):
                return
        for item in items:
            if isinstance(item, SkeletonDirective | ScopeEnd):
                self._builder.source = Location(path, item.line)
            if isinstance(item, SkeletonText):
                if conditionals.current != NEVER:
                    self._add_fragment(
                        StatementFragment(item, conditionals.current, path, self._now)
                    )
            elif not isinstance(item, SkeletonDirective):
                self._update_context(item, conditionals.current)
            elif item.name in IF_DIRECTIVES or item.name in ELSE_DIRECTIVES:
                if item.name in IF_DIRECTIVES:
                    conditionals.open_group()
                conditionals.enter_branch(self._evaluate_condition(item, conditionals.untaken))
            elif item.name == "endif":
                conditionals.close_group()
            elif conditionals.current != NEVER:
                self._execute_directive(item, path, conditionals.current, depth)
        conditionals.check_terminated()
        if not depth and self._pending:
            self._finish_statement(guard)

    @property
    def _now(self) -> int:
        return self._macros.now if self._time is None else self._time

    def _finish_statement(self, guard: Guard) -> None:
        order = len(self.statements)
        self.statements.append(Statement(self._pending, guard, self._contexts[-1], order))

    def _add_fragment(self, fragment: StatementFragment) -> None:
        self._pending.append(fragment)
        if fragment.text.last:
            self._finish_statement(fragment.guard)
            self._pending = [
                earlier._replace(guard=remaining)
                for earlier in self._pending[:-1]
                if (remaining := self._guards.and_not(earlier.guard, fragment.guard)) != NEVER
            ]

    def _update_context(self, item: Item, guard: Guard) -> None:
        if guard == NEVER:
            return
        outer = self._contexts[-1]
        if isinstance(item, ScopeStart):
            combine = self._guards.or_ if item.linkage == "C" else self._guards.and_not
            linkage = combine(outer.c_linkage, guard) if item.linkage else outer.c_linkage
            self._contexts.append(DeclarationContext(outer.namespaces + item.namespaces, linkage))
        elif len(self._contexts) > 1:
            self._contexts.pop()
        else:
            raise UnsupportedSyntaxError("a `}` has no matching `{`", self._builder.source)

    def _execute_directive(
        self, directive: SkeletonDirective, path: str, guard: Guard, depth: int
    ) -> None:
        builder = self._builder
        if self._time is not None:
            raise UnsupportedSyntaxError(
                f"`#{directive.name}` in a record is not supported", builder.source
            )
        match directive.name, directive.words:
            case "include", [_, *_]:
                self._include_file(directive.rest.strip(" \t\n\\"), path, guard, depth)
            case "define", [name, *_]:
                self._macros.set_definition(name, directive, guard)
            case "undef", [name]:
                self._macros.set_definition(name, NoDefinition.UNDEFINED, guard)
            case "pragma", ["once"]:
                self._once[path] = self._guards.or_(self._once.get(path, NEVER), guard)
            case "pragma" | "_Pragma", ["pack", *_]:
                self.unknown_packing = builder.add_unknown("`#pragma pack` is not supported")
            case "_Pragma", []:  # Macros generate its text, usually to unroll a loop.
                reason = "a `_Pragma` with computed text may change struct packing"
                self.unknown_packing = builder.add_unknown(reason)
            case "pragma" | "_Pragma", ["redefine_extname", *_]:
                raise UnsupportedSyntaxError(
                    "`#pragma redefine_extname` is not supported", builder.source
                )
            case "pragma", ["push_macro", "(", name, ")"]:
                self._macros.push_macro(name.strip('"'), guard)
            case "pragma", ["pop_macro", "(", name, ")"]:
                self._macros.pop_macro(name.strip('"'), guard)
            case _:
                text = quote_tokens([f"#{directive.name}", *directive.words])
                self.unread.append((guard, builder.add_unknown(f"{text} is not supported")))

    def _include_file(self, header_name: str, includer: str, guard: Guard, depth: int) -> None:
        self._include_count += 1
        if depth >= MAX_INCLUDE_DEPTH or self._include_count > MAX_INCLUDES:
            reason = f"includes exceed {MAX_INCLUDE_DEPTH} levels or {MAX_INCLUDES} files"
            raise UnsupportedSyntaxError(reason, self._builder.source)
        try:
            header = self._load_include(header_name[1:-1], includer) if self._load_include else None
        except UnsupportedSyntaxError as error:
            self.unread.append((guard, self._builder.add_error(error)))
            return
        if header is None and (header_name.startswith("<") or "/" in header_name):
            return  # A system header: its macros count as implicitly defined.
        if header is None:
            reason = f"the included file {header_name} is not among the kernel sources"
            self.unread.append((guard, self._builder.add_unknown(reason)))
        elif (guard := self._guards.and_not(guard, self._once.get(header[0], NEVER))) != NEVER:
            self.process_items(header[1], header[0], guard, depth + 1)

    def _evaluate_condition(self, directive: SkeletonDirective, outer_guard: Guard) -> Guard:
        guards, builder = self._guards, self._macros.builder
        if directive.name == "else" or outer_guard == NEVER:
            return ALWAYS
        if directive.name.endswith("def") and directive.words:
            defined = self._macros.compute_defined_guard(directive.words[0], self._now)
            return guards.and_not(ALWAYS, defined) if directive.name.endswith("ndef") else defined
        path, line = builder.source.path, directive.line
        try:
            expander = GuardedMacroExpander(self._macros, self._now, in_condition=True)
            tokens = expander.expand_tokens(
                [Token(spelling, outer_guard, path, line) for spelling in directive.words]
            )
            parser, condition = ExpressionParser(builder, PREPROCESSOR, self._parse_operand), NEVER
            for guard, sequence in enumerate_configurations(tokens, outer_guard, guards):
                is_nonzero = guards.from_term(parser.parse(get_spellings(sequence)))
                condition = guards.or_(condition, guards.and_(guard, is_nonzero))
            return condition
        except UnsupportedSyntaxError as error:
            return guards.from_term(
                builder.add_fresh_unknown(error.cause.reason, error.cause.source)
            )

    def _parse_operand(self, cursor: TokenCursor) -> int:
        token, builder = cursor.consume(), self._macros.builder
        if "$" in token:
            return builder.convert_to_integer(builder.add_text(token), unset_is_zero=True)
        if not is_identifier(token):
            raise UnsupportedSyntaxError(
                f"expected a macro or an integer, found `{token}`", cursor.source
            )
        if token in ("true", "false"):
            return builder.add_constant(int(token == "true"))
        if token in self._macros.history and not self._macros.may_be_implicit(token):
            return builder.false
        return self._macros.evaluate_external_macro(token)


def _find_include_guard(items: Sequence[Item]) -> str | None:
    """Return the include guard macro of the file that consists of `items`, if it has one."""
    match items:
        case [
            SkeletonDirective("ifndef") as test,
            SkeletonDirective("define") as definition,
            _,
            _,
            *_,
        ]:
            if len(test.words) != 1 or test.words != definition.words:
                return None
        case _:
            return None
    depth = 0
    for item in items[:-1]:
        if isinstance(item, SkeletonDirective):
            depth += (item.name in IF_DIRECTIVES) - (item.name == "endif")
            if not depth or (depth == 1 and item.name in ELSE_DIRECTIVES):
                return None
    return test.words[0]
