"""A short name for an argument expression, such as `alpha` for `*as_float(p.alpha)`."""

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import get_node_text, split_name

_MAX_DEPTH = 12
_ACCESSORS = frozenset(("get", "data", "value", "front", "back"))
_INNER_FIELDS = {
    "cast_expression": "value",
    "pointer_expression": "argument",
    "unary_expression": "argument",
    "binary_expression": "left",
    "conditional_expression": "alternative",
    "compound_literal_expression": "value",
}


def infer_argument_name(node: Node | None, depth: int = 0) -> str | None:
    if node is None or depth > _MAX_DEPTH:
        return None
    field, kind = node.child_by_field_name, node.type
    if kind in ("identifier", "qualified_identifier"):
        return split_name(node)[-1].name
    if kind == "field_expression":
        return split_name(field("field") or node)[-1].name
    if kind == "subscript_expression":
        base, index = (
            infer_argument_name(field("argument"), depth + 1),
            get_node_text(field("indices") or node),
        )
        return base + index if base and index[1:-1].isdigit() else base
    if kind == "call_expression":
        return _infer_call_name(node, depth)
    if kind in ("parenthesized_expression", "initializer_list") and node.named_child_count == 1:
        return infer_argument_name(node.named_children[0], depth + 1)
    return (
        infer_argument_name(field(_INNER_FIELDS[kind]), depth + 1)
        if kind in _INNER_FIELDS
        else None
    )


def _infer_call_name(node: Node, depth: int) -> str | None:
    callee, arguments = node.named_children[0], node.named_children[-1]
    if callee.type != "field_expression":  # a cast, or a function of the relevant value
        return (
            infer_argument_name(arguments.named_children[0], depth + 1)
            if arguments.named_children
            else None
        )
    method = infer_argument_name(callee)
    owner = infer_argument_name(callee.child_by_field_name("argument"), depth + 1)
    return (
        owner if method in _ACCESSORS or method is None else f"{owner or ''}.{method}".lstrip(".")
    )
