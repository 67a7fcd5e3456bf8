"""Sizes and alignments according to the Itanium ABI on 64-bit Linux."""

import re
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.model.signature.model import align_up
from kdbcheck.source.cpp.frontend.attributes import AttributeUse, find_attributes
from kdbcheck.source.cpp.frontend.syntax import (
    CLASS_KINDS,
    UnsupportedError,
    find_child,
    find_function_declarator,
    get_child,
    has_specifier,
)
from kdbcheck.source.cpp.frontend.unit import PRAGMA_PACK_KEY
from kdbcheck.source.cpp.interpreter.lookup import find_redeclarations, get_base_types
from kdbcheck.source.cpp.interpreter.names import resolve_name
from kdbcheck.source.cpp.interpreter.objects import list_all_fields, list_own_fields
from kdbcheck.source.cpp.interpreter.scope import Scope, get_type_scope
from kdbcheck.source.cpp.interpreter.templates import evaluate_template_argument
from kdbcheck.source.cpp.symbolic.types import POINTER, Type, strip_qualifiers
from kdbcheck.source.cpp.symbolic.values import Const, as_integer

_MAX_BYTES = 2**16  # Far larger than any kernel's arguments.
_MAX_DEPTH = 32
_C_STRUCT = re.compile(rb"struct\s*\w*\s*\{(?:[\w\s,;*<>\[\]]|::)*\}")
_PRAGMA_PACK = re.compile(rb"#pragma pack(\s*\(\s*(push|pop)?[\s,]*(\d*)\s*\))?")
_MACRO = re.compile(rb"(?:__[a-z_]+|[A-Z\d]*_[A-Z\d_]+)\b(?!\s*[=\[{])")
_MACRO_CALL = re.compile(rb"[^({=]*\b[A-Z\d]*_[A-Z\d_]+\s*\(")
_MEMBER_KINDS = frozenset(
    (
        *("field_declaration", "declaration", "function_definition", "template_declaration"),
        *("access_specifier", "alias_declaration", "type_definition", "using_declaration"),
        *("friend_declaration", "static_assert_declaration"),
    )
)


class Scalar(NamedTuple):
    """A number or pointer inside an object."""

    offset: int
    type: Type
    name: str


class ObjectLayout(NamedTuple):
    """An object's size and alignment, and the offsets of its scalars."""

    size: int
    alignment: int
    scalars: tuple[Scalar, ...]
    offsets: tuple[tuple[str, int], ...] = ()  # of a class's own fields, by name


def compute_layout(type_: Type, depth: int = 0) -> ObjectLayout:
    """Compute the layout of `type_`. Raises UnsupportedError, with the reason, if it is unknown."""
    if type_.size:
        return ObjectLayout(type_.size, type_.size, (Scalar(0, type_, ""),))
    if type_.kind == "unknown":
        raise UnsupportedError(type_.name)
    if depth > _MAX_DEPTH:
        raise UnsupportedError(f"`{type_.name}` nests more than {_MAX_DEPTH} deep")
    if type_.kind == "array":
        return _compute_array_layout(type_, depth)
    scope = get_type_scope(type_)
    if scope is None or scope.declaration is None:
        raise UnsupportedError(f"the size of `{type_.name or type_.kind}` is not known")
    node = scope.declaration.node
    return scope.interpreter.cache_per_program(
        ("layout", scope), lambda: _compute_class_layout(type_, node, scope, depth)
    )


def _compute_array_layout(type_: Type, depth: int) -> ObjectLayout:
    element, count = compute_layout(type_.element, depth + 1), type_.arguments[-1]
    if not isinstance(count, Const) or not isinstance(count.value, int):
        raise UnsupportedError("the length of an array is not known")
    if not 0 < count.value * element.size <= _MAX_BYTES:
        raise UnsupportedError(f"an array of {count.value} elements is no kernel argument")
    scalars = tuple(
        Scalar(index * element.size + offset, inner, f"[{index}]{name}")
        for index in range(count.value)
        for offset, inner, name in element.scalars
    )
    return ObjectLayout(count.value * element.size, element.alignment, scalars)


def _compute_class_layout(type_: Type, node: Node, scope: Scope, depth: int) -> ObjectLayout:
    _reject_unmodelled_class(type_, node)
    _reject_hidden_attributes(type_, node, scope)
    alignment, is_packed = _evaluate_layout_attributes(find_attributes(node), scope)
    limit, parts = _compute_pack_limit(node, scope), []
    for base in _list_nonempty_bases(type_, depth):
        inner = compute_layout(base, depth + 1)
        parts.append(("", inner, inner.alignment))
    for field in list_own_fields(type_):
        declared = field.declaration
        is_reference = declared.node.type == "reference_declarator"
        inner = compute_layout(POINTER if is_reference else field.type, depth + 1)
        requested, is_field_packed = _evaluate_layout_attributes(
            find_attributes(declared.whole, declared.node), scope
        )
        if is_packed and not _is_c_compatible(field.type):
            raise UnsupportedError(f"whether `{type_.name}` packs `{field.name}` is not known")
        natural = 1 if is_packed or is_field_packed else inner.alignment
        parts.append((f".{field.name}", inner, max(natural, requested)))
    end, offsets = 0, []
    scalars: list[Scalar] = []
    for prefix, inner, required in parts:
        effective = min(required, limit)
        start = 0 if node.type == "union_specifier" else align_up(end, effective)
        scalars += (
            Scalar(start + offset, scalar_type, prefix + name)
            for offset, scalar_type, name in inner.scalars
        )
        offsets.append((prefix[1:], start))
        end, alignment = max(end, start + inner.size), max(alignment, effective)
    if end > _MAX_BYTES:
        raise UnsupportedError(f"`{type_.name}` is too large to be a kernel argument")
    return ObjectLayout(align_up(max(end, 1), alignment), alignment, tuple(scalars), tuple(offsets))


def _list_nonempty_bases(type_: Type, depth: int) -> list[Type]:
    """Return the bases that are not empty. Raises UnsupportedError if they may be overlapped."""
    bases, fields = get_base_types(type_), list_own_fields(type_)
    nonempty = [base_type for base_type in bases if list_all_fields(base_type)]
    for base in bases:
        layout = compute_layout(base, depth + 1)
        if base in nonempty:  # A derived class may reuse the tail padding of a non-POD base.
            end = max((scalar.offset + scalar.type.size for scalar in layout.scalars), default=0)
            is_known = end == layout.size or _is_c_compatible(base)
        else:  # Two empty objects of one class must not share their address.
            is_distinct = not fields or _strip_array_extents(fields[0].type).kind != "class"
            is_known = layout.size == 1 and len(bases) == 1 and is_distinct
        if not is_known:
            raise UnsupportedError(f"where `{type_.name}` puts what follows its base is not known")
    return nonempty


def _strip_array_extents(type_: Type) -> Type:
    return _strip_array_extents(type_.element) if type_.kind == "array" else type_


def _is_c_compatible(type_: Type) -> bool:
    """Return whether `type_` is definitely also a C type."""
    scope = get_type_scope(type_ := _strip_array_extents(type_))
    if type_.size or scope is None or scope.declaration is None:
        return type_.kind != "float" or type_.size > 2
    is_c_struct = bool(_C_STRUCT.fullmatch(scope.declaration.node.text or b""))
    return is_c_struct and all(_is_c_compatible(field.type) for field in list_own_fields(type_))


def _reject_unmodelled_class(type_: Type, node: Node) -> None:
    bases, body = find_child(node, "base_class_clause"), get_child(node, "body")
    is_known = all(map(_is_modelled, body.named_children)) and not find_child(node, "ERROR")
    if not is_known or (bases and (bases.has_error or find_child(bases, "virtual", "..."))):
        raise UnsupportedError(f"the layout of `{type_.name}` is not modelled")


def _reject_hidden_attributes(type_: Type, node: Node, scope: Scope) -> None:
    """Reject a class that may have attributes on an earlier declaration or in an unknown macro."""
    declared = find_redeclarations(scope.declaration, scope) if scope.declaration else ()
    if any(
        not declaration.defined and find_attributes(declaration.node) for declaration in declared
    ):
        raise UnsupportedError(f"a declaration of `{type_.name}` has attributes of its own")
    after = node.next_named_sibling if node.parent and node.parent.type == "declaration" else None
    is_followed = after and _MACRO.match(after.text or b"")
    members = (member.text or b"" for member in get_child(node, "body").named_children)
    if is_followed or any(map(_MACRO_CALL.match, members)):
        raise UnsupportedError(f"`{type_.name}` uses a macro that is not defined in the tree")


def _is_modelled(member: Node) -> bool:
    if member.type not in _MEMBER_KINDS or has_specifier(member, b"virtual"):
        return False
    declarators = member.children_by_field_name("declarator")
    if member.type != "field_declaration" or any(map(find_function_declarator, declarators)):
        return True
    inner = member.child_by_field_name("type")
    is_anonymous = (
        not declarators
        and inner
        and inner.type in CLASS_KINDS
        and not inner.child_by_field_name("name")
    )
    is_shared = len(declarators) > 1 and find_attributes(member)  # It may apply to only one.
    return not (
        member.has_error or is_anonymous or is_shared or find_child(member, "bitfield_clause")
    )


def _evaluate_layout_attributes(attributes: list[AttributeUse], scope: Scope) -> tuple[int, bool]:
    """Return the minimum alignment that `attributes` request, and whether they request packing."""
    alignment = 1
    for name, arguments in attributes:
        if name == "aligned" and len(arguments) == 1:
            named = resolve_name(arguments[0], scope) if arguments[0].type == "identifier" else None
            value = (
                named
                if isinstance(named, Type)
                else evaluate_template_argument(arguments[0], scope)
            )
            number = (
                compute_layout(strip_qualifiers(value)).alignment
                if isinstance(value, Type)
                else as_integer(value)
            )
            if number is None:
                raise UnsupportedError("an alignment is not known")
            alignment = max(alignment, number)
        elif name != "packed":
            raise UnsupportedError(f"the attribute `{name}` is not modelled")
    return alignment, AttributeUse("packed") in attributes


def _compute_pack_limit(node: Node, scope: Scope) -> int:
    """Return the maximum member alignment that `#pragma pack` allows at `node`."""
    root, limits = scope.unit.root, [_MAX_BYTES]
    if PRAGMA_PACK_KEY in scope.unit.outside:
        raise UnsupportedError(f"a `#pragma pack` of another file may reach {scope.unit.path}")
    for match in _PRAGMA_PACK.finditer(root.text or b"", 0, node.end_byte - root.start_byte):
        if not match[1] or root.start_byte + match.start() > node.start_byte:
            raise UnsupportedError(f"a `#pragma pack` in {scope.unit.path} is not understood")
        if match[2] == b"pop":
            limits = limits[:-1] or [_MAX_BYTES]
        else:
            limit = int(match[3]) if match[3] else limits[-1] if match[2] else _MAX_BYTES
            limits = [*(limits if match[2] else limits[:-1]), max(limit, 1)]
    return limits[-1]
