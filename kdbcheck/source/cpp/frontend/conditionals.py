"""Evaluation of `#if` conditions: true, false, or None if one depends on an external value."""

import re

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.directives import Directive
from kdbcheck.source.cpp.frontend.macros import UNDEFINED, MacroExpander, Macros
from kdbcheck.source.cpp.frontend.syntax import ALTERNATIVE_TOKENS, get_node_text, parse_cpp
from kdbcheck.support.c_integers import fold_binary, fold_unary, parse_integer_literal

_DEFINED = re.compile(r"\bdefined\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_UNSIGNED = re.compile(r"\b\d\w*[uU]")


def evaluate_directive(directive: Directive, macros: Macros) -> bool | None:
    if directive.word == "else":
        return True
    condition = directive.rest
    if directive.word.endswith("def"):
        condition = f"{'!' if directive.word.endswith('ndef') else ''}defined({condition})"

    def replace_defined(match: re.Match[str]) -> str:
        macro = macros.get(match[1] or match[2], UNDEFINED)
        return "unknown" if macro.body is None else str(int(macro is not UNDEFINED))

    expanded = MacroExpander(macros).expand(_DEFINED.sub(replace_defined, condition))
    expanded = re.sub(r"\w+", lambda token: ALTERNATIVE_TOKENS.get(token[0], token[0]), expanded)
    root = parse_cpp(f"#if {expanded}\n#endif\n").root_node
    if root.has_error or not root.children:
        return None
    value = _evaluate_constant(root.children[0].child_by_field_name("condition"))
    return None if value is None else value != 0


def _evaluate_constant(node: Node | None) -> int | None:
    if node is None:
        return None
    if node.type == "number_literal":
        return parse_integer_literal(get_node_text(node))
    if node.type == "parenthesized_expression":
        return _evaluate_constant(node.named_children[0])
    operator = node.child_by_field_name("operator")
    if operator is None:
        return {"true": 1, "false": 0}.get(get_node_text(node))
    if node.type == "unary_expression":
        operand = _evaluate_constant(node.child_by_field_name("argument"))
        return None if operand is None else fold_unary(operator.type, operand)
    left, right = (_evaluate_constant(node.child_by_field_name(side)) for side in ("left", "right"))
    if operator.type == "&&" and 0 in (left, right):
        return 0
    if operator.type == "||" and (left or right):
        return 1
    if min(left or 0, right or 0) < 0 and _UNSIGNED.search(get_node_text(node)):
        return None  # The negative operand would be converted to unsigned.
    return None if left is None or right is None else fold_binary(operator.type, left, right)
