"""Extra candidates of an unqualified call, from argument-dependent lookup and `using`."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declarations import DeclKind, iter_child_declarations
from kdbcheck.source.cpp.frontend.syntax import find_child
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.lookup import (
    LookupResult,
    get_base_types,
    is_declared_after,
    lookup_in_namespace,
    lookup_unqualified,
)
from kdbcheck.source.cpp.interpreter.names import Overloads, to_entity
from kdbcheck.source.cpp.interpreter.scope import Scope, get_type_scope
from kdbcheck.source.cpp.symbolic.types import Type


def extend_overloads(
    overloads: Overloads, name: str, types: Sequence[Type], use: Node, scope: Scope
) -> Overloads:
    """Add the functions of the arguments' namespaces, and mark those that may not be visible."""
    if overloads.enclosing is not None:
        return overloads  # A member hides them all.
    key = ("imported", scope.unit, scope.namespace, scope.usings, name, overloads.declarations)
    imported = scope.interpreter.cache_per_program(
        key, lambda: list(_iter_imported_functions(overloads, name, scope))
    )
    associated = [function for type_ in types for function in lookup_associated(type_, name, scope)]
    combined = tuple(dict.fromkeys((*overloads.declarations, *associated, *imported)))
    if len(combined) <= 1:
        return overloads._replace(declarations=combined)
    later = (function for function in combined if is_declared_after(function, use, scope))
    uncertain = set(imported).difference(overloads.declarations, associated).union(later)
    return overloads._replace(declarations=combined, doubtful=frozenset(uncertain))


def _iter_imported_functions(
    overloads: Overloads, name: str, scope: Scope
) -> Iterator[Declaration]:
    """Yield the functions that a `using` introduces in addition to `overloads`."""
    for path in {entry.path for entry in overloads.declarations}:
        for entry in lookup_in_namespace(scope.interpreter, scope.unit, path, included_only=True):
            entity = to_entity(entry, (), scope, None) if entry.kind is DeclKind.IMPORT else None
            yield from entity.declarations if isinstance(entity, Overloads) else ()
    for match in lookup_unqualified(name, scope):
        for entry in match.declarations if isinstance(match, LookupResult) else ():
            is_outer = entry.path[:-1] == scope.namespace[: len(entry.path) - 1]
            if (
                entry.kind is DeclKind.FUNCTION
                and entry.unit in scope.unit.visible
                and not is_outer
            ):
                yield entry


def lookup_associated(type_: Type, name: str, scope: Scope) -> list[Declaration]:
    """Return the argument-dependent lookup of `name`: the friends and namespace of `type_`."""
    if not type_.arguments and type_.origin is None:
        return []
    key = ("associated", scope.unit, type_, name)
    return scope.interpreter.cache_per_program(
        key, lambda: list(_iter_associated(type_, name, scope))
    )


def _iter_associated(type_: Type, name: str, scope: Scope) -> Iterator[Declaration]:
    arguments = (argument for argument in type_.arguments if isinstance(argument, Type))
    for part in arguments if type_.kind != "class" else get_base_types(type_):
        yield from lookup_associated(part, name, scope)
    type_scope = get_type_scope(type_)
    if type_scope is None or type_scope.declaration is None:
        return
    namespace = list(type_scope.walk_outward())[-1].namespace
    siblings = lookup_in_namespace(scope.interpreter, scope.unit, (*namespace, name))
    yield from (candidate for candidate in siblings if candidate.kind is DeclKind.FUNCTION)
    body = type_scope.declaration.node.child_by_field_name("body")
    for member in body.named_children if body and name.encode() in (body.text or b"") else ():
        friend = find_child(member, "friend_declaration") or member
        for member_function in (
            iter_child_declarations(friend, namespace)
            if friend.type == "friend_declaration"
            else ()
        ):
            if (
                member_function.kind is DeclKind.FUNCTION
                and member_function.defined
                and member_function.path[-1] == name
            ):
                yield Declaration.from_parsed(type_scope.unit, member_function)
