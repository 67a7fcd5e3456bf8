"""The declarations that appear directly in a file, namespace or class."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    CLASS_KINDS,
    MALFORMED_TREE_ERRORS,
    UnsupportedError,
    find_child,
    find_declared_name,
    find_function_declarator,
    get_child,
    get_node_text,
    has_specifier,
    split_name,
)

QualifiedName = tuple[str, ...]

_TRANSPARENT = frozenset(
    (
        *("linkage_specification", "declaration_list", "template_declaration", "ERROR"),
        *("preproc_if", "preproc_elif", "preproc_else"),
    )
)
_WITH_DECLARATORS = ("declaration", "field_declaration", "function_definition", "type_definition")


class DeclKind(StrEnum):
    """What a declaration declares."""

    NAMESPACE = "namespace"
    USING_NAMESPACE = "using namespace"
    IMPORT = "import"  # `using a::b;` and `namespace a = b;`
    CLASS = "class"
    ENUM = "enum"
    ENUMERATOR = "enumerator"
    ALIAS = "alias"
    CONCEPT = "concept"
    FUNCTION = "function"
    VARIABLE = "variable"


class ParsedDeclaration(NamedTuple):
    """A declaration extracted from the syntax tree."""

    kind: DeclKind
    path: QualifiedName
    node: Node  # the declarator, if the declaration has one
    defined: bool = True
    private: bool = False  # other files cannot link to it


def make_subclass_key(class_name: str) -> QualifiedName:
    """Return the path under which the subclasses of `class_name` are indexed."""
    return (":", class_name)


def make_use_key(name: str) -> QualifiedName:
    """Return the path whose fingerprint covers every file that uses `name`."""
    return ("<", name)


def get_declaration_node(kind: DeclKind, node: Node) -> Node:
    """Return the declaration that contains declarator `node`; for other kinds, `node` itself."""
    has_declarator = kind in (DeclKind.FUNCTION, DeclKind.VARIABLE) or (
        kind is DeclKind.ALIAS and node.type != "alias_declaration"
    )
    return (node.parent if has_declarator else None) or node


def get_outermost_node(declaration: Node) -> Node:
    """Return the node of `declaration` including its `template` headers."""
    while (parent := declaration.parent) is not None and parent.type == "template_declaration":
        declaration = parent
    return declaration


def iter_child_declarations(
    parent: Node, scope: QualifiedName = (), private: bool = False
) -> Iterator[ParsedDeclaration]:
    for node in parent.named_children:
        try:
            yield from iter_declarations(node, scope, private)
        except (UnsupportedError, *MALFORMED_TREE_ERRORS):
            continue  # An unsupported declaration is omitted, so its name stays unknown.


def iter_declarations(
    node: Node, scope: QualifiedName = (), private: bool = False
) -> Iterator[ParsedDeclaration]:
    kind = node.type
    if kind in _TRANSPARENT:
        yield from iter_child_declarations(node, scope, private)
    elif kind == "namespace_definition":
        yield from _parse_namespace(node, scope, private)
    elif kind in _WITH_DECLARATORS:
        yield from _parse_declarators(node, scope, private)
    elif kind in CLASS_KINDS or kind == "enum_specifier":
        yield from _parse_named_type(node, scope)
    elif kind == "alias_declaration":
        yield ParsedDeclaration(
            DeclKind.ALIAS, (*scope, get_node_text(get_child(node, "name"))), node
        )
    elif kind == "concept_definition":
        yield ParsedDeclaration(
            DeclKind.CONCEPT, (*scope, get_node_text(get_child(node, "name"))), node
        )
    elif kind == "namespace_alias_definition":
        yield ParsedDeclaration(
            DeclKind.IMPORT,
            (*scope, get_node_text(get_child(node, "name"))),
            node.named_children[-1],
        )
    elif kind == "using_declaration":
        target = node.named_children[-1]
        if find_child(node, "namespace"):
            yield ParsedDeclaration(DeclKind.USING_NAMESPACE, (*scope, ""), target)
        else:
            yield ParsedDeclaration(DeclKind.IMPORT, (*scope, split_name(target)[-1].name), target)


def _parse_namespace(
    node: Node, scope: QualifiedName, private: bool
) -> Iterator[ParsedDeclaration]:
    name = node.child_by_field_name("name")
    if name is not None and not find_child(node, "inline"):
        for part in split_name(name):
            scope = (*scope, part.name)
            yield ParsedDeclaration(DeclKind.NAMESPACE, scope, name)
    yield from iter_child_declarations(get_child(node, "body"), scope, private or name is None)


def _parse_named_type(node: Node, scope: QualifiedName) -> Iterator[ParsedDeclaration]:
    name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
    is_enum = node.type == "enum_specifier"
    if name is not None:
        kind = DeclKind.ENUM if is_enum else DeclKind.CLASS
        yield ParsedDeclaration(
            kind, _build_qualified_name(scope, name), node, defined=body is not None
        )
    if is_enum and body is not None and not find_child(node, "class", "struct"):
        for enumerator in iter_enumerators(body):
            yield ParsedDeclaration(
                DeclKind.ENUMERATOR,
                (*scope, get_node_text(get_child(enumerator, "name"))),
                enumerator,
            )


def iter_enumerators(body: Node) -> Iterator[Node]:
    for child_node in body.named_children:
        if child_node.type == "enumerator":
            yield child_node
        elif child_node.type.startswith("preproc"):
            yield from iter_enumerators(child_node)


def _parse_declarators(
    node: Node, scope: QualifiedName, private: bool
) -> Iterator[ParsedDeclaration]:
    type_node = node.child_by_field_name("type")
    if type_node is not None and type_node.child_by_field_name("body") is not None:
        yield from iter_declarations(type_node, scope)
    for declarator in node.children_by_field_name("declarator"):
        name = find_declared_name(declarator)
        if name is None:
            continue
        path = _build_qualified_name(scope, name)
        if node.type == "type_definition":
            yield ParsedDeclaration(DeclKind.ALIAS, path, declarator)
        elif find_function_declarator(declarator):
            defined = node.child_by_field_name("body") is not None
            is_private = private or has_specifier(node, b"static")
            yield ParsedDeclaration(DeclKind.FUNCTION, path, declarator, defined, is_private)
        else:
            yield ParsedDeclaration(
                DeclKind.VARIABLE, path, declarator, defined=not has_specifier(node, b"extern")
            )


def _build_qualified_name(scope: QualifiedName, name: Node) -> QualifiedName:
    parts = tuple(part.name for part in split_name(name))
    if len(parts) > 1 and parts[0] == "":
        return parts[1:]
    if len(parts) > 1 and parts[0] in scope:  # `void miopen::f()` inside namespace miopen
        return scope[: scope.index(parts[0])] + parts
    return scope + parts
