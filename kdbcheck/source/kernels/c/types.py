"""Resolve the names of types and constants to terms."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from kdbcheck.source.kernels.c.declarators import (
    Declarator,
    get_integer_range,
    normalize_integer_type,
    split_declaration,
    strip_qualifiers,
)
from kdbcheck.source.kernels.c.language import Language
from kdbcheck.source.kernels.c.lookup import find_declaring_scope
from kdbcheck.source.kernels.c.macros import MacroTable
from kdbcheck.source.kernels.c.records import read_enum, read_record
from kdbcheck.source.kernels.c.scopes import (
    RECORD_KEYWORDS,
    DeclarationScope,
    Entity,
    infer_declared_names,
    split_declarations,
)
from kdbcheck.source.kernels.c.templates import (
    TemplateArguments,
    bind_template_arguments,
    instantiate_standard_template,
)
from kdbcheck.source.kernels.c.tokens import (
    enumerate_configurations,
    get_spellings,
    is_identifier,
    split_at_commas,
)
from kdbcheck.source.kernels.expressions import C, ExpressionParser, TokenCursor
from kdbcheck.source.kernels.guards import ALWAYS, NEVER, Guard
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError, quote_tokens

MAX_DECLARATIONS_READ = 20_000
MAX_NESTING = 32
_STORAGE = frozenset({"static", "inline", "constexpr", "__device__", "__constant", "constant"})
_UNDECLARED = "`{}` is not declared in the kernel sources"
_STANDARD_NAMESPACES = ("std", "__hip_internal")


class TypeResolver:
    """Resolves names to layouts and integer values, parsing declarations on demand."""

    def __init__(
        self,
        macros: MacroTable,
        language: Language,
        global_scope: DeclarationScope,
        unknown_packing: int | None,
    ) -> None:
        self.macros, self.guards, self.builder = macros, macros.guards, macros.builder
        self.language, self.unknown_packing, self._global_scope = (
            language,
            unknown_packing,
            global_scope,
        )
        self._cache: dict[tuple[DeclarationScope, str], Entity] = {}
        self._in_progress: list[tuple[DeclarationScope, str]] = []
        self._budget = MAX_DECLARATIONS_READ

    def add_unknown(self, reason: str) -> Entity:
        return Entity(self.builder.add_unknown(reason))

    def compute_layout(
        self, specifiers: Sequence[str], declarator: Declarator | None, scope: DeclarationScope
    ) -> Entity:
        if not (declarator and declarator.is_pointer):
            entity = self._parse_type(specifiers, scope)
        elif self.language.is_opencl:
            entity = self.add_unknown(
                "the size of this OpenCL pointer depends on its address space"
            )
        else:
            entity = Entity(self.builder.add_pointer())
        for bound in reversed(declarator.bounds if declarator else []):
            entity = Entity(
                self.builder.add("array", None, entity.term, self.evaluate_integer(bound, scope))
            )
        return entity

    def parse_type_id(self, tokens: Sequence[str], scope: DeclarationScope) -> Entity:
        """Parse a type without a declarator name, as after `using X =`."""
        try:
            specifiers, declarators = split_declaration(tokens, self.builder.source)
            if not any(declarator.name for declarator in declarators):
                return self.compute_layout(
                    specifiers, declarators[0] if declarators else None, scope
                )
        except UnsupportedSyntaxError as error:
            return Entity(self.builder.add_error(error))
        return self.add_unknown(f"{quote_tokens(tokens)} is not a type")

    def evaluate_integer(self, tokens: Sequence[str], scope: DeclarationScope) -> int:
        return ExpressionParser(
            self.builder, C, lambda cursor: self._parse_operand(cursor, scope)
        ).parse(tokens)

    def _parse_operand(self, cursor: TokenCursor, scope: DeclarationScope) -> int:
        builder, token = self.builder, cursor.peek()
        if token in ("true", "false"):
            return builder.add_constant(int(cursor.consume() == "true"))
        if cursor.accept("static_cast"):
            specifiers = cursor.consume_group("<", ">")
            return self.convert_integer(
                specifiers, self.evaluate_integer(cursor.consume_group("(", ")"), scope), scope
            )
        if "$" in token and not find_declaring_scope(
            builder.get_option_name(token) or "", scope, self.guards
        ):
            return builder.convert_to_integer(
                builder.add_text(cursor.consume()), unset_is_zero=False
            )
        entity = self._parse_qualified_name(cursor, scope)
        while cursor.accept("."):
            entity = self._resolve_member(
                entity, self.get_source_name(cursor.consume()), None, static_only=True
            )
        return entity.term

    def _resolve_member(
        self,
        owner: Entity,
        name: str,
        arguments: TemplateArguments | None,
        static_only: bool = False,
    ) -> Entity:
        """Resolve `owner::name` in each declaration of `owner` that options can select."""
        if (scope := owner.scope) is None:
            if self.builder.is_unknown(owner.term):
                return owner
            return self.add_unknown(f"`{name}` is a member of a type whose members are not known")
        if scope.alternatives:
            cases = [
                (guard, self._resolve_member(alternative, name, arguments, static_only))
                for guard, alternative in scope.alternatives
            ]
            return self._merge_alternatives(name, cases, self.add_unknown(_UNDECLARED.format(name)))
        statements = scope.declared.get(name, [])
        if static_only and any(
            "static" not in statement.pieces[0].text.names for statement in statements
        ):
            return self.add_unknown(f"`{name}` is not a static member")
        return self._resolve_in_scope(scope, name, arguments)

    def convert_integer(
        self, specifiers: Sequence[str], number: int, scope: DeclarationScope
    ) -> int:
        """Convert `number` to the type `specifiers`; unknown if that may change its value."""
        builder, specifiers = (
            self.builder,
            [token for token in strip_qualifiers(specifiers) if token not in _STORAGE],
        )
        if specifiers == ["auto"]:
            return number
        if specifiers == ["bool"]:
            return builder.add_binary("!=", number, builder.false)
        if limits := get_integer_range(specifiers):
            return builder.add_range_check(number, *limits)
        return builder.add("converted", None, number, self.parse_type_id(specifiers, scope).term)

    def _parse_type(self, tokens: Sequence[str], scope: DeclarationScope) -> Entity:
        if name := normalize_integer_type(tokens):
            if self.language.is_opencl and list(tokens).count("long") > 1:
                raise UnsupportedSyntaxError(
                    "`long long` has no fixed size in OpenCL", self.builder.source
                )
            return self._resolve_builtin(name)
        if tokens[-1].startswith("{"):
            read = read_enum if tokens[0] == "enum" else read_record
            return read(self, tokens, scope)
        has_tag = tokens[0] in (*RECORD_KEYWORDS, "enum")
        cursor = TokenCursor(tokens[1:] if has_tag else tokens, self.builder.source)
        entity = self._parse_qualified_name(cursor, scope)
        cursor.expect("")
        return entity

    def _parse_qualified_name(self, cursor: TokenCursor, scope: DeclarationScope) -> Entity:
        start = self._global_scope if cursor.accept("::") else scope
        token, arguments = self._parse_name_component(cursor, scope)
        name = self.builder.get_option_name(token) or token
        if name in _STANDARD_NAMESPACES and cursor.accept("::"):
            name, arguments = self._parse_name_component(cursor, scope)
            entity = (
                instantiate_standard_template(self, name, arguments)
                if arguments
                else self._resolve_builtin(name)
            )
        elif owner_scope := find_declaring_scope(name, start, self.guards):
            entity = self._resolve_in_scope(owner_scope, name, arguments)
        elif arguments or cursor.peek() == "::":
            entity = self.add_unknown(_UNDECLARED.format(name))
        else:
            entity = (
                self._resolve_builtin(name)
                if name in self.language.types
                else self._resolve_option_type(token)
            )
        while cursor.accept("::"):
            token, arguments = self._parse_name_component(cursor, scope)
            entity = self._resolve_member(entity, self.get_source_name(token), arguments)
        return entity

    def _parse_name_component(
        self, cursor: TokenCursor, scope: DeclarationScope
    ) -> tuple[str, TemplateArguments | None]:
        cursor.accept("template")
        if not is_identifier(cursor.peek()):
            raise UnsupportedSyntaxError(cursor.describe_error(), cursor.source)
        token = cursor.consume()
        if cursor.peek() == "<" and ">" in cursor.get_remaining():
            return token, TemplateArguments(
                split_at_commas(cursor.consume_group("<", ">"), cursor.source), scope
            )
        return token, None

    def _resolve_builtin(self, name: str) -> Entity:
        builtin = self.language.types.get(name)
        if builtin is None:
            return self.add_unknown(_UNDECLARED.format(name))
        return Entity(self.builder.add_scalar(*builtin))

    def _resolve_option_type(self, token: str) -> Entity:
        """Return the type that the option `token` names."""
        builder = self.builder
        text = builder.add_text(token) if "$" in token else builder.add("spelling", token)
        if (self._global_scope, "") in self._in_progress:
            return self.add_unknown(
                f"an option names an alias of `{token}`, which an option also names"
            )
        names = self._nameable_types
        return Entity(builder.add("select", ",".join(names), text, *names.values()))

    @cached_property
    def _nameable_types(self) -> dict[str, int]:
        self._in_progress.append((self._global_scope, ""))
        saved_cache = dict(self._cache)  # In here, a type named by an option is unknown.
        aliases = (
            name
            for name, statements in self._global_scope.declared.items()
            if not statements[0].pieces[0].text.names.isdisjoint(("typedef", "using"))
        )
        terms = {
            name: self._resolve_in_scope(self._global_scope, name, None).term
            for name in (*self.language.types, *sorted(aliases))
            if name not in self.macros.history
        }
        self._in_progress.pop()
        self._cache = saved_cache
        return {name: term for name, term in terms.items() if not self.builder.is_unknown(term)}

    def _resolve_in_scope(
        self, scope: DeclarationScope, name: str, arguments: TemplateArguments | None
    ) -> Entity:
        key = (scope, name)
        if name in scope.known:
            return (
                self.add_unknown(f"`{name}` is not a template") if arguments else scope.known[name]
            )
        if name in self._global_scope.reopened:
            return self.add_unknown(f"`{name}` is defined or specialized outside its scope")
        if not arguments and key in self._cache:
            return self._cache[key]
        # A system header may declare a name that this source declares only conditionally.
        fallback = (
            self._resolve_builtin(name)
            if scope is self._global_scope
            else self.add_unknown(_UNDECLARED.format(name))
        )
        if key in self._in_progress and not arguments:
            return fallback
        if len(self._in_progress) > MAX_NESTING:
            return self.add_unknown(f"declarations are nested over {MAX_NESTING} levels deep")
        self._in_progress.append(key)
        try:
            entity = self._merge_alternatives(
                name, list(self._iter_alternatives(scope, name, arguments)), fallback
            )
        except UnsupportedSyntaxError as error:
            entity = Entity(self.builder.add_error(error))
        finally:
            self._in_progress.pop()
        if not arguments:
            self._cache[key] = entity
        return entity

    def _merge_alternatives(
        self, name: str, cases: list[tuple[Guard, Entity]], fallback: Entity
    ) -> Entity:
        covered = NEVER
        for index, (guard, entity) in enumerate(cases):
            covered = self.guards.or_(covered, guard)
            for other_guard, other in cases[:index]:
                if other.term != entity.term and self.guards.and_(guard, other_guard) != NEVER:
                    reason = f"`{name}` has several declarations or specializations that differ"
                    raise UnsupportedSyntaxError(reason, self.builder.source)
        # Code that uses a name which is not declared does not compile.
        care_set = covered if self.builder.is_unknown(fallback.term) else ALWAYS
        term = self.guards.select_term(((g, m.term) for g, m in cases), care_set, fallback.term)
        if len(cases) > 1 and any(entity.scope for _, entity in cases):
            return Entity(term, DeclarationScope(alternatives=cases))
        return Entity(term, cases[0][1].scope if cases else None)

    def _iter_alternatives(
        self, scope: DeclarationScope, name: str, arguments: TemplateArguments | None
    ) -> Iterator[tuple[Guard, Entity]]:
        for statement in scope.declared.get(name, ()):
            time = statement.pieces[0].time
            for guard, tokens in enumerate_configurations(
                statement.expand_without_attributes(self.macros), statement.guard, self.guards
            ):
                self._budget -= 1
                if self._budget < 0:
                    reason = f"the file needs over {MAX_DECLARATIONS_READ} declarations"
                    raise UnsupportedSyntaxError(reason, statement.source)
                for declaration in self._find_declarations(name, get_spellings(tokens)):
                    inner_scope = DeclarationScope(
                        scope, time, statement.order, statement.body_source
                    )
                    try:
                        with self.builder.use_source(statement.source):
                            entity = self._parse_declaration(
                                name, declaration, inner_scope, arguments
                            )
                    except UnsupportedSyntaxError as error:
                        entity = Entity(self.builder.add_error(error))
                    yield guard, entity

    def _find_declarations(self, name: str, tokens: Sequence[str]) -> list[Sequence[str]]:
        """Return the declarations of `name` among the `tokens` of one statement."""
        declarations = list(split_declarations(tokens))
        if len(declarations) == 1:
            return declarations
        codes = (
            " ".join(map(self.get_source_name, declaration)) + ";" for declaration in declarations
        )
        return [
            declaration
            for declaration, code in zip(declarations, codes, strict=True)
            if name in infer_declared_names(code)
        ]

    def _parse_declaration(
        self,
        name: str,
        tokens: Sequence[str],
        scope: DeclarationScope,
        arguments: TemplateArguments | None,
    ) -> Entity:
        source = self.builder.source
        cursor = TokenCursor(tokens, source)
        if cursor.accept("template") != (arguments is not None):
            problem = "is not a template" if arguments else "is used without template arguments"
            raise UnsupportedSyntaxError(f"`{name}` {problem}", source)
        if arguments:
            scope = bind_template_arguments(
                self, split_at_commas(cursor.consume_group("<", ">"), source), arguments, scope
            )
        tokens = list(cursor.get_remaining())
        body_index = next(
            (index for index, token in enumerate(tokens) if token.startswith("{")), None
        )
        if "enum" in tokens and body_index and name not in map(self.get_source_name, tokens):
            enum = read_enum(self, tokens[tokens.index("enum") : body_index + 1], scope)
            enumerator = enum.scope.known.get(name) if enum.scope else None
            return enumerator or self.add_unknown(_UNDECLARED.format(name))
        if "typedef" in tokens:
            specifiers, declarators = split_declaration(
                [token for token in tokens if token != "typedef"], source
            )
            for declarator in declarators:
                if self.get_source_name(declarator.name or "") == name:
                    return self.compute_layout(specifiers, declarator, scope)
            return self._parse_type(specifiers, scope)
        if "=" not in tokens:
            return self._parse_type(tokens[1:] if cursor.peek() == "using" else tokens, scope)
        left, right = tokens[: tokens.index("=")], tokens[tokens.index("=") + 1 :]
        if not left or self.get_source_name(left[-1]) != name:
            raise UnsupportedSyntaxError(
                f"the declaration {quote_tokens(tokens)} is not supported", source
            )
        if left[0] == "using":
            return self.parse_type_id(right, scope)
        if "constexpr" not in left and "const" not in left:
            raise UnsupportedSyntaxError(f"`{name}` is not a constant", source)
        if "auto" in left and right[-1:] == ["{}"]:  # An object with known static members.
            unknown = self.builder.add_unknown(f"`{name}` is an object, not an integer")
            return Entity(unknown, self.parse_type_id(right[:-1], scope).scope)
        return Entity(self.convert_integer(left[:-1], self.evaluate_integer(right, scope), scope))

    def get_source_name(self, token: str) -> str:
        """Undo the placeholder substitution of a declared name that looked like an option."""
        return self.builder.get_option_name(token) or token
