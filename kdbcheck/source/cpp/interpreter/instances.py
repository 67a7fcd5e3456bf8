"""The instances of a class template that a tree names."""

import re

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declarations import DeclKind
from kdbcheck.source.cpp.frontend.name_uses import NameUse
from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    extract_identifiers,
    get_child,
    get_node_text,
    parse_cpp,
)
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.lookup import lookup_in_namespace
from kdbcheck.source.cpp.interpreter.scope import Scope, get_type_scope, make_lookup_scope
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.interpreter.templates import has_unknown_part, instantiate_class
from kdbcheck.source.cpp.symbolic.types import Type

_USING_DIRECTIVE = re.compile(r"\busing\s+namespace\b")


def find_class_scope(member: Declaration, interpreter: Interpreter) -> Scope | None:
    """Return the scope of a member's class, with unknown template arguments."""
    declared = lookup_in_namespace(interpreter, member.unit, member.path[:-1])
    classes = [declaration for declaration in declared if declaration.kind is DeclKind.CLASS]
    scope = make_lookup_scope(member, interpreter, None)
    return get_type_scope(instantiate_class(classes, None, (), scope)) if classes else None


def find_instances(template: Declaration, interpreter: Interpreter) -> list[Type]:
    """Return every named instance of `template`, and of its alias and subclass templates.

    Raises UnsupportedError if the arguments of some use are not known.
    """
    instances: dict[Type, None] = {}
    templates = [template]
    for current in templates:
        for use in interpreter.find_uses(current.name):
            type_, user = _evaluate_use(use, interpreter), use.declaration
            if type_ is not None:
                instances[type_] = None
            elif any(user.path[: len(outer.path)] == outer.path for outer in templates):
                continue  # A template names itself in its own definition.
            elif user.template_lists and (
                user.kind is DeclKind.ALIAS or current.name in user.bases
            ):
                templates.append(user)
            else:
                raise UnsupportedError(f"the arguments of `{current.name}` in `{user.name}`")
    return list(instances)


def _evaluate_use(use: NameUse, interpreter: Interpreter) -> Type | None:
    """Return the instance that `use` names, or None if its arguments are not known."""
    user, (_, _, arguments) = use.declaration, use.spelling.partition("<")
    alias = parse_cpp(f"using Instance = {use.spelling};").root_node
    if (
        not arguments
        or alias.has_error
        or _may_declare(user.outermost, extract_identifiers(arguments))
    ):
        return None
    if user.kind is DeclKind.CLASS:
        enclosing = get_type_scope(
            instantiate_class([user], None, (), make_lookup_scope(user, interpreter, None))
        )
    else:
        enclosing = find_class_scope(user, interpreter)
    type_ = make_lookup_scope(user, interpreter, enclosing).evaluate_type(
        get_child(alias.children[0], "type")
    )
    return type_ if type_.kind == "class" and not has_unknown_part(type_) else None


def _may_declare(node: Node, names: set[str]) -> bool:
    """Return whether `node` may declare one of `names` locally."""
    if node.type == "template_argument_list" or names.isdisjoint(
        extract_identifiers(get_node_text(node))
    ):
        return bool(_USING_DIRECTIVE.search(get_node_text(node)))
    if node.type in ("identifier", "type_identifier"):
        return True
    return any(_may_declare(child_node, names) for child_node in node.named_children)
