"""One host file, whose preprocessed text, macros and syntax tree are computed lazily."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declaration_index import IndexEntry
from kdbcheck.source.cpp.frontend.declarations import (
    DeclKind,
    ParsedDeclaration,
    QualifiedName,
    get_declaration_node,
    get_outermost_node,
    iter_child_declarations,
)
from kdbcheck.source.cpp.frontend.directives import Directive, Pieces, keep_newlines
from kdbcheck.source.cpp.frontend.macros import Macro, Macros
from kdbcheck.source.cpp.frontend.preprocess import Preprocessor
from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    clear_node_caches,
    find_child,
    find_declared_name,
    get_child,
    has_specifier,
    parse_cpp,
    split_name,
)
from kdbcheck.source.cpp.graphs import find_reachable
from kdbcheck.source.cpp.limits import LimitError
from kdbcheck.source.cpp.profile import Profile

# A key of `Unit.outside`, present when another file's `#pragma pack` may apply to the file.
PRAGMA_PACK_KEY = "#pragma pack"
# tree-sitter-cpp misreads the explicit instantiation of a class, which declares nothing.
_INSTANTIATION = re.compile(r"template +(?:struct|class)\s[^;{}]*;")
_ANY_INSTANTIATION = re.compile(rf"(?:extern +)?{_INSTANTIATION.pattern}")  # slow to search for
_CONSTRAINT = re.compile(
    rb"\b(?:requires|enable_if\w*|void_t|decltype(?!\(auto\)))\b|\btypename\s+\w+\s*(?:<|::)"
    rb"|[(,]\s*(?:const\s+)?(?!const\b)[\w:]+(?:<[^()]*>)?\s+auto\b"
)
_ATTRIBUTE = re.compile(rb"__attribute|__declspec|\[\[(?!(?:maybe_unused|nodiscard)\]\])")
_INTEGER = re.compile(rb"(?:(?:std::)?(?:unsigned|int|long|short|bool|size_t|u?int\d+_t)\s*)+")


def compute_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:24]


def _replace_keeping_lines(replacement: str, match: re.Match[str]) -> str:
    return replacement + keep_newlines(match[0])


@dataclass(eq=False)
class Unit:
    """A source file or header, preprocessed and parsed on its own."""

    profile: Profile
    path: str
    content_id: str
    directives: tuple[Directive, ...]
    read: Callable[[], Pieces]
    includes: dict[str, Unit] = field(default_factory=dict)  # by the directive's text
    outside: dict[str, Macro] = field(default_factory=dict)  # from the build, or an includer
    twin: Unit | None = None  # a unit of another tree with the same preprocessed text
    _macros: Macros | None = None

    @property
    def is_header(self) -> bool:
        return not self.path.endswith(".cpp")

    @cached_property
    def visible(self) -> frozenset[Unit]:
        """This file and all that it includes."""
        return frozenset(find_reachable(self, lambda unit: unit.includes.values()))

    def may_use_types_of(self, other: Unit) -> bool:
        """Return whether this file may use the types of `other`.

        The types of a source file are local to that file.
        """
        is_included = not self.is_header and self in other.visible
        return other.is_header or other in self.visible or is_included

    @cached_property
    def directives_digest(self) -> str:
        return compute_digest(self.path, self.directives, sorted(self.outside.items()))

    @cached_property
    def key(self) -> str:
        """A cache key that changes whenever the preprocessed text may change."""
        return compute_digest(
            self.content_id, sorted(unit.directives_digest for unit in self.visible)
        )

    @property
    def macros(self) -> Macros:
        if self._macros is None:
            preprocessor = Preprocessor(self.profile, self._get_included_macros, self.outside)
            self._macros = preprocessor.defined  # Set first: headers may include each other.
            for directive in self.directives:
                preprocessor.process_directive(directive)
        return self._macros

    @property
    def has_unread_code(self) -> bool:
        """Whether `code` contains a replacement text of `Profile.unread`."""
        return any(replacement.encode() in self.code for _, replacement in self.profile.unread)

    @property
    def complete_text(self) -> str:
        """The preprocessed text, including what `Profile.unread` lists."""
        return self._preprocess() if self.has_unread_code else self.code.decode(errors="replace")

    def _preprocess(self) -> str:
        return Preprocessor(
            self.profile, self._get_included_macros, self.outside
        ).preprocess_pieces(self.read())

    @cached_property
    def code(self) -> bytes:
        """The preprocessed text, with line numbers preserved."""
        text = self._preprocess()
        if _INSTANTIATION.search(text):
            text = _ANY_INSTANTIATION.sub(lambda match: keep_newlines(match[0]), text)
        for pattern, replacement in self.profile.unread:
            text = pattern.sub(partial(_replace_keeping_lines, replacement), text)
        return text.encode(errors="replace")

    @cached_property
    def root(self) -> Node:
        return self.twin.root if self.twin else parse_cpp(self.code).root_node

    def free_syntax_tree(self) -> None:
        """Free the syntax tree, thirty times the size of the text. It is reparsed on demand."""
        self.__dict__.pop("root", None)
        clear_node_caches()

    @cached_property
    def has_attributes(self) -> bool:
        """False if the file definitely has no type-changing attribute, as for most files."""
        return bool(_ATTRIBUTE.search(self.code))

    def _get_included_macros(self, header_name: str) -> Macros:
        included = self.includes.get(header_name)
        try:
            return {} if included is None or included is self else included.macros
        except LimitError:
            return {}


@dataclass(eq=False)
class Declaration:
    """A declaration in a unit, whose syntax node is found on first use."""

    unit: Unit
    kind: DeclKind
    path: QualifiedName
    defined: bool
    private: bool
    find_node: Callable[[], Node]
    bases: tuple[str, ...] = ()  # by name, if its file's index lists it

    @classmethod
    def from_index_entry(cls, unit: Unit, entry: IndexEntry) -> Declaration:
        def find_node() -> Node:
            node = unit.root.descendant_for_byte_range(*entry.span)
            while node is not None and node.type != entry.node_kind:
                node = node.parent
            if node is None:
                raise UnsupportedError(f"{unit.path} changed while it was read")
            return node

        return cls(
            unit, entry.kind, entry.path, entry.defined, entry.private, find_node, entry.bases
        )

    @classmethod
    def from_parsed(cls, unit: Unit, parsed: ParsedDeclaration) -> Declaration:
        return cls(
            unit, parsed.kind, parsed.path, parsed.defined, parsed.private, lambda: parsed.node
        )

    @property
    def name(self) -> str:
        return self.path[-1]

    @cached_property
    def node(self) -> Node:
        return self.find_node()

    @cached_property
    def whole(self) -> Node:
        """The declaration node that contains the declarator; for other kinds, `node` itself."""
        return get_declaration_node(self.kind, self.node)

    @cached_property
    def is_static(self) -> bool:
        return has_specifier(self.whole, b"static")

    @cached_property
    def has_c_linkage(self) -> bool:
        """Whether it is inside `extern "C"`."""
        outer = self.whole.parent if b'"C"' in self.unit.code else None
        while outer is not None and outer.type != "linkage_specification":
            outer = outer.parent
        return outer is not None and get_child(outer, "value").text == b'"C"'

    @property
    def type_text(self) -> bytes:
        """The text before the declared name, without whitespace."""
        name = find_declared_name(self.node) or self.node
        return b"".join((self.whole.text or b"")[: name.start_byte - self.whole.start_byte].split())

    def is_alternative_to(self, other: Declaration) -> bool:
        """Return whether an undecided `#if` or a constraint selects between this and `other`."""
        return other is not self and other.unit is self.unit and self.is_constrained

    @cached_property
    def is_constrained(self) -> bool:
        """Whether `#if`, a concept or SFINAE may exclude it even though its types match."""
        outer: Node | None = self.whole
        while outer is not None and not outer.type.startswith("preproc"):
            outer = outer.parent
        value_types = (
            parameter.child_by_field_name("type")
            for parameter_list in self.template_lists
            for parameter in parameter_list.named_children
        )
        return (
            outer is not None
            or bool(_CONSTRAINT.search(self.heading))
            or not all(
                _INTEGER.fullmatch(type_node.text or b"") for type_node in value_types if type_node
            )
        )

    @cached_property
    def specialises_a_member(self) -> bool:
        """Whether it specialises one instance's member, as `template <> int A<int>::f()` does."""
        is_full = bool(self.template_lists) and not self.template_lists[0].named_child_count
        name = find_declared_name(self.node) if is_full else None
        return name is not None and any(part.arguments for part in split_name(name)[:-1])

    @cached_property
    def outermost(self) -> Node:
        """The declaration including its `template` headers."""
        return get_outermost_node(self.whole)

    @property
    def heading(self) -> bytes:
        """The text before the body or the member initialiser list."""
        start, declaration = self.outermost, self.whole
        rest = find_child(declaration, "field_initializer_list") or declaration.child_by_field_name(
            "body"
        )
        return (start.text or b"")[: rest.start_byte - start.start_byte if rest else None]

    @cached_property
    def template_lists(self) -> tuple[Node, ...]:
        """The `template <...>` lists in front of it, outermost first."""
        lists, outer = [], self.whole.parent
        while outer is not None and outer.type == "template_declaration":
            lists += outer.children_by_field_name("parameters")
            outer = outer.parent
        return tuple(reversed(lists))

    @cached_property
    def virtual_methods(self) -> frozenset[str]:
        """The names that a class declares `virtual`."""
        members = self.members.items()
        return frozenset(
            name
            for name, overloads in members
            if any(has_specifier(x.whole, b"virtual") for x in overloads)
        )

    @cached_property
    def members(self) -> dict[str, list[Declaration]]:
        """The member declarations of a class, by name, in source order."""
        members: dict[str, list[Declaration]] = {}
        body = self.node.child_by_field_name("body")
        for parsed in iter_child_declarations(body, self.path) if body else ():
            members.setdefault(parsed.path[-1], []).append(
                Declaration.from_parsed(self.unit, parsed)
            )
        return members
