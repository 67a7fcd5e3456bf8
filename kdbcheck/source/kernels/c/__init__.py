"""The kernels of an OpenCL or HIP file, under all options at once.

A syntax tree is not usable here: macros paste the names, and `#if` splits parameter lists.
"""

import re
from collections.abc import Sequence

from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.location import Location
from kdbcheck.source.kernels.c.declarators import GLOBAL_SPACES, LOCAL_SPACES, split_declaration
from kdbcheck.source.kernels.c.instantiation import count_tokens, may_be_instantiated
from kdbcheck.source.kernels.c.kernels import KernelDefinition, KernelFinder
from kdbcheck.source.kernels.c.language import HIP, OPENCL
from kdbcheck.source.kernels.c.macros import MacroTable
from kdbcheck.source.kernels.c.preprocessor import GuardedPreprocessor
from kdbcheck.source.kernels.c.scopes import DeclarationScope
from kdbcheck.source.kernels.c.skeleton import (
    Item,
    SkeletonDirective,
    parse_skeleton,
    strip_comments,
)
from kdbcheck.source.kernels.c.types import TypeResolver
from kdbcheck.source.kernels.c.workgroups import compute_workgroup_limit
from kdbcheck.source.kernels.collector import KernelCollector
from kdbcheck.source.kernels.files import MISSING_CONTENT, KernelSources
from kdbcheck.source.kernels.guards import ALWAYS
from kdbcheck.source.kernels.term_builder import (
    UnsupportedSyntaxError,
    make_placeholder,
    quote_tokens,
    split_at_placeholders,
)

# The generic, global and constant address spaces.
_EIGHT_BYTE_SPACE = re.compile(r"__attribute__ \( \( address_space \( [014] \) \) \)")
_MANGLED = 'the kernel is a template or lacks `extern "C"`, so its name may be mangled'
_OPENS_C_BLOCK = re.compile(r'"C"[\s\\]*\{')


class CReader:
    """Reads the OpenCL and HIP kernel files of one tree."""

    def __init__(self, sources: KernelSources, unkeyed_defines: frozenset[str]) -> None:
        self._sources, self._unkeyed_defines = sources, unkeyed_defines
        self._skeletons: dict[str, list[Item]] = {}

    def read(self, path: str, text: str, digest: str, included: Sequence[str]) -> KernelFile:
        collector, language = KernelCollector(path), OPENCL if path.endswith(".cl") else HIP
        builder, guards = collector.builder, collector.guards
        macros = MacroTable(guards, language, self._unkeyed_defines)
        unit = GuardedPreprocessor(macros, self._load_header)
        unit.process_items(parse_skeleton(strip_comments(text), Location(path, 1)), path, ALWAYS)
        for guard, unknown in unit.unread:
            collector.mark_incomplete(guard, unknown)

        global_scope, kernel_keywords = (
            DeclarationScope(),
            macros.find_macros_expanding_to(language.kernel_words),
        )
        kernels: list[tuple[KernelDefinition, DeclarationScope]] = []
        relabelled, attributed, c_linkage_names = set[str](), set[str](), set[str]()
        for statement in unit.statements:
            builder.source = statement.source
            scope = global_scope.open_namespace(statement.context.namespaces, builder)
            try:
                scope.declare(statement, macros)
            except UnsupportedSyntaxError as error:
                unit.unread.append((statement.guard, builder.add_error(error)))
            if kernel_keywords.isdisjoint(statement.names):
                continue
            try:
                finder = KernelFinder(statement, language, collector)
                inner_scope = DeclarationScope(scope, order=statement.order)
                kernels += (
                    (kernel, inner_scope)
                    for kernel in finder.find_kernels(statement.expand_macros(macros))
                )
                relabelled |= finder.relabelled
                attributed |= finder.attributed
                c_linkage_names |= finder.declared_in_c
            except UnsupportedSyntaxError as error:
                collector.mark_incomplete(statement.guard, builder.add_error(error))

        if any(kernel.is_template for kernel, _ in kernels):
            token_counts = count_tokens(
                [text, *(self._sources.read_include(header) or "" for header in included)]
            )
            kernels = [
                (kernel, scope)
                for kernel, scope in kernels
                if not kernel.is_template or may_be_instantiated(kernel.name, token_counts)
            ]

        types = TypeResolver(macros, language, global_scope, unit.unknown_packing)
        parser = _ParameterParser(types)
        for kernel, scope in kernels:
            source = builder.source = kernel.source
            if kernel.is_mangled:
                is_certain = not _may_have_c_linkage(
                    kernel.name, c_linkage_names | relabelled, macros
                )
                unknown = builder.add_unknown(_MANGLED)
                collector.add_kernel(
                    "_Z" * is_certain + make_placeholder(unknown),
                    kernel.when,
                    unknown,
                    unknown,
                    source,
                )
                continue
            # Unread code may change any condition or type.
            cases = unit.unread
            signature = guards.select_term(
                cases, kernel.when, parser.parse_parameters(kernel, scope)
            )
            if kernel.name in attributed:
                limit = builder.add_unknown("a prototype of the kernel sets a work-group limit")
            else:
                limit = guards.select_term(
                    cases, kernel.when, compute_workgroup_limit(types, kernel, scope)
                )
            name = kernel.name
            if name in relabelled:
                name = make_placeholder(
                    builder.add_unknown("a prototype of the kernel may rename it")
                )
            elif _may_be_macro(name, macros):
                name = make_placeholder(
                    builder.add_unknown(f"the kernel name `{name}` may expand as a macro")
                )
            collector.add_kernel(name, kernel.when, signature, limit, source)
        return collector.build_kernel_file(self._sources.tree.prefix, digest)

    def _load_header(self, name: str, includer: str) -> tuple[str, list[Item]] | None:
        path = self._sources.resolve_include(name, includer)
        if path is None:
            # A copy of a system header is treated as that header is: it is not read.
            return (name, []) if name in self._sources.tree.external_headers else None
        if path not in self._skeletons:
            if (text := self._sources.read_include(path)) is None:
                raise UnsupportedSyntaxError(MISSING_CONTENT, Location(path, 1))
            self._skeletons[path] = parse_skeleton(strip_comments(text), Location(path, 1))
        return path, self._skeletons[path]


class _ParameterParser:
    def __init__(self, types: TypeResolver) -> None:
        self._types, self._builder = types, types.builder
        self._cache: dict[tuple[Sequence[str], DeclarationScope], int] = {}

    def parse_parameters(self, kernel: KernelDefinition, scope: DeclarationScope) -> int:
        empty = self._builder.nothing
        return self._builder.add_argument_list(
            self._types.guards.select_term(
                ((guard, self._parse_cached(tokens, scope)) for guard, tokens in cases),
                kernel.when,
                empty,
            )
            for cases in kernel.parameters
        )

    def _parse_cached(self, tokens: tuple[str, ...], scope: DeclarationScope) -> int:
        if tokens in ((), ("void",)):
            return self._builder.nothing
        if (tokens, scope) not in self._cache:
            try:
                self._cache[tokens, scope] = self._parse_parameter(tokens, scope)
            except UnsupportedSyntaxError as error:
                self._cache[tokens, scope] = self._builder.add_error(error)
        return self._cache[tokens, scope]

    def _parse_parameter(self, tokens: Sequence[str], scope: DeclarationScope) -> int:
        types, builder = self._types, self._builder
        pointer, source = builder.add_pointer(), builder.source
        if types.language.is_opencl and ("*" in tokens or "[" in tokens):
            if LOCAL_SPACES.isdisjoint(tokens) == GLOBAL_SPACES.isdisjoint(tokens):
                reason = f"the parameter {quote_tokens(tokens)} does not name one address space"
                raise UnsupportedSyntaxError(reason, source)
            if not LOCAL_SPACES.isdisjoint(tokens):
                pointer = builder.add_scalar(
                    4, "integer"
                )  # The host passes a size, not an address.
            tokens = [token for token in tokens if token not in LOCAL_SPACES | GLOBAL_SPACES]
        if "__attribute__" in tokens:
            tokens = _EIGHT_BYTE_SPACE.sub("", " ".join(tokens)).split()
        if "*" in tokens and (tokens[tokens.index("*") - 1] == "::" or "__attribute__" in tokens):
            # A pointer to a member, or perhaps into another address space.
            raise UnsupportedSyntaxError(
                f"the pointer {quote_tokens(tokens)} may not be 8 bytes", source
            )
        if "*" in tokens and "(" not in tokens and "<" not in tokens and "=" not in tokens:
            # The pointee type is irrelevant, and may consist of several tokens.
            tokens = ["void", *tokens[tokens.index("*") :]]
        specifiers, declarators = split_declaration(tokens, source)
        declarator = declarators[0] if declarators else None
        if declarator and (declarator.is_pointer or declarator.bounds):
            layout = pointer
        else:
            layout = types.compute_layout(specifiers, None, scope).term
            if builder.terms[layout].op not in ("scalar", "pointer", "struct", "unknown"):
                if types.language.is_opencl:
                    pointer = builder.add_unknown("an array parameter names no address space")
                layout = builder.add("decayed", None, layout, pointer)
        name = types.get_source_name(declarator.name) if declarator and declarator.name else None
        return builder.add("arg", None if name and "$" in name else name, layout)


def _may_have_c_linkage(name: str, declared: set[str], macros: MacroTable) -> bool:
    """Return whether a prototype, or a block that a macro opens, may give `name` C linkage."""
    definitions = (
        definition for changes in macros.history.values() for _, _, definition in changes
    )
    texts = [
        definition.rest for definition in definitions if isinstance(definition, SkeletonDirective)
    ]
    if any(other == name or "$" in other + name for other in declared):
        return True
    # One macro may contain the linkage string, and another open the block.
    has_unclosed_brace = any(text.count("{") > text.count("}") for text in texts)
    return any(
        '"C"' in text if has_unclosed_brace else _OPENS_C_BLOCK.search(text) for text in texts
    )


def _may_be_macro(name: str, macros: MacroTable) -> bool:
    """Return whether options can make the pasted `name` a macro, which would then expand."""
    parts = split_at_placeholders(name)
    if len(parts) == 1 or not any(parts):
        return False
    pattern = re.compile(r"\w+".join(map(re.escape, parts)))
    return any(pattern.fullmatch(macro) for macro in macros.history)
