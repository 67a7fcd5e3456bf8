"""Parsing with tree-sitter, and shared accessors for its C++ syntax trees."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, cast

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser, Tree

_CACHE_CLEAR_CALLBACKS: list[Callable[[], None]] = []
_MAX_NODES = 2**13

LANGUAGE = Language(tree_sitter_cpp.language())
_TEMPLATE_IDS = ("template_type", "template_function", "template_method")
_WRAPPER_DECLARATORS = ("reference_declarator", "parenthesized_declarator", "variadic_declarator")
_SPECIFIERS = frozenset(
    [
        "type_qualifier",
        "storage_class_specifier",
        "virtual",
        "virtual_specifier",
        "lambda_specifier",
    ]
)
_WORD_TOKEN = re.compile(r"\w+")
_SEPARATOR_TABLE = {code: " " for code in range(128) if not _WORD_TOKEN.match(chr(code))}
LOOP_KEYWORD = re.compile(rb"\b(?:for|while)\s*\(")
ALTERNATIVE_TOKENS = {
    "and": "&&", "or": "||", "not": "!", "not_eq": "!=", "xor": "^", "compl": "~", "bitand": "&",
    "bitor": "|",
}  # fmt: skip
CLASS_KINDS = ("struct_specifier", "class_specifier", "union_specifier")


class UnsupportedError(Exception):
    """C++ that the interpreter does not model. Whatever depends on it becomes unknown."""


# Errors raised by traversing a tree of unexpected shape. Invalid code can parse to any shape.
MALFORMED_TREE_ERRORS = (
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    ArithmeticError,
    StopIteration,
)


class NamePart(NamedTuple):
    """One component of a qualified name."""

    name: str
    arguments: tuple[Node, ...] | None = None  # template arguments
    decltype: Node | None = None  # the first part of `decltype(x)::y`


def cache_per_node[Reader: Callable[..., object]](function: Reader) -> Reader:
    """Memoise a `function` that depends only on syntax, since the same code runs many times."""
    cached = functools.lru_cache(maxsize=_MAX_NODES)(function)
    _CACHE_CLEAR_CALLBACKS.append(cached.cache_clear)
    return cast(Reader, cached)


def clear_node_caches() -> None:
    """Clear the caches of `cache_per_node`, whose nodes keep their syntax trees alive."""
    for clear_cache in _CACHE_CLEAR_CALLBACKS:
        clear_cache()


def parse_cpp(code: str | bytes) -> Tree:
    return Parser(LANGUAGE).parse(code.encode(errors="replace") if isinstance(code, str) else code)


def get_node_text(node: Node) -> str:
    return (node.text or b"").decode("utf-8", "replace")


def extract_identifiers(code: str) -> set[str]:
    """Return the identifiers and numbers in `code`, including those inside literals."""
    return set(
        code.translate(_SEPARATOR_TABLE).split() if code.isascii() else _WORD_TOKEN.findall(code)
    )


def get_line_number(node: Node) -> int:
    return node.start_point[0] + 1


@cache_per_node
def get_child(node: Node, field: str) -> Node:
    """Return the child `field` of `node`. Raises UnsupportedError if it is missing."""
    child = node.child_by_field_name(field)
    if child is None:
        raise UnsupportedError(f"a {node.type.replace('_', ' ')} with no {field}")
    return child


@cache_per_node
def find_child(node: Node, *kinds: str) -> Node | None:
    return next((child for child in node.children if child.type in kinds), None)


@cache_per_node
def has_specifier(node: Node, *specifiers: bytes) -> bool:
    """Return whether declaration `node` has one of `specifiers`, such as `const` or `static`."""
    return any(child.type in _SPECIFIERS and child.text in specifiers for child in node.children)


def iter_descendants(node: Node) -> Iterator[Node]:
    """Yield `node` and all its named descendants, in source order."""
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(reversed(current.named_children))


@cache_per_node
def split_name(node: Node) -> tuple[NamePart, ...]:
    """Split a qualified name into its parts: three for `a::b<c>::d`.

    A leading `::` produces a first part with an empty name.
    """
    kind = node.type
    if kind == "qualified_identifier":
        scope = node.child_by_field_name("scope")
        head = (NamePart(""),) if scope is None else split_name(scope)
        return head + split_name(node.named_children[-1])
    if kind in _TEMPLATE_IDS:
        arguments = tuple(get_child(node, "arguments").named_children)
        return (NamePart(get_node_text(get_child(node, "name")), arguments),)
    if kind in ("dependent_name", "dependent_type"):
        return split_name(node.named_children[0])
    if kind == "nested_namespace_specifier":
        return tuple(part for child in node.named_children for part in split_name(child))
    return (
        NamePart("".join(get_node_text(node).split()), None, node if kind == "decltype" else None),
    )


def get_inner_declarator(node: Node) -> Node | None:
    if node.type.removeprefix("abstract_") in _WRAPPER_DECLARATORS:
        return node.named_children[-1] if node.named_child_count else None
    if node.type == "attributed_declarator":
        return node.named_children[0]
    return None if node.type == "operator_cast" else node.child_by_field_name("declarator")


@cache_per_node
def get_declarator_chain(node: Node | None) -> tuple[Node, ...]:
    """Return the nodes from the outermost declarator to the declared name, if there is one."""
    chain = []
    while node is not None:
        chain.append(node)
        node = get_inner_declarator(node)
    return tuple(chain)


@cache_per_node
def find_declared_name(declarator: Node | None) -> Node | None:
    chain = get_declarator_chain(declarator)
    if chain and chain[-1].type == "structured_binding_declarator":
        return chain[-1]
    return chain[-1] if chain and not chain[-1].type.endswith("declarator") else None


@cache_per_node
def find_function_declarator(declarator: Node | None) -> Node | None:
    """Return the node with the parameter list, if a function (not a pointer to one) is declared."""
    chain = get_declarator_chain(declarator)
    return chain[-2] if len(chain) > 1 and chain[-2].type == "function_declarator" else None
