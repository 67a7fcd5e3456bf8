"""Name lookup: from a name to the declarations that it refers to."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declarations import DeclKind, QualifiedName
from kdbcheck.source.cpp.frontend.syntax import find_child, iter_descendants, split_name
from kdbcheck.source.cpp.frontend.unit import Declaration, Unit
from kdbcheck.source.cpp.interpreter.scope import TYPES, Binding, Scope, get_type_scope
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.symbolic.types import Type

_EMPTY_DESTRUCTOR = re.compile(rb"\)[\w\s]*(?:=\s*default\s*;|\{\s*\})$")


class LookupResult(NamedTuple):
    """The result of a name lookup."""

    declarations: tuple[Declaration, ...]  # all of one kind
    enclosing: Scope | None = None  # the class or function that declares them
    inherited: LookupResult | None = None  # more functions, which a base class declares

    @classmethod
    def from_declarations(
        cls, declarations: list[Declaration], enclosing: Scope | None = None
    ) -> LookupResult:
        return cls(
            tuple(
                declaration
                for declaration in declarations
                if declaration.kind is declarations[0].kind
            ),
            enclosing,
        )


def lookup_unqualified(name: str, scope: Scope) -> Iterator[Binding | LookupResult]:
    """Yield the candidates for the unqualified `name`, innermost scope first."""
    for outer in scope.walk_outward():
        binding = outer.names.get(name)
        if binding is not None:
            yield LookupResult((binding,), outer) if isinstance(binding, Declaration) else binding
        elif outer.owner is not None and (member := lookup_member(outer.owner, name)) is not None:
            yield member
    key = ("outer", scope.unit, scope.namespace, scope.usings, name)
    yield from scope.interpreter.cache_per_program(key, lambda: _search_namespaces(name, scope))


def sort_by_visibility(
    use: Node | None, results: Iterable[Binding | LookupResult], scope: Scope
) -> Iterator[Binding | LookupResult]:
    """Reorder `results`, so that those declared after `use` follow the visible ones."""
    later = []
    for result in results:
        if isinstance(result, LookupResult) and result.enclosing is None:
            if use and all(
                is_declared_after(declaration, use, scope) for declaration in result.declarations
            ):
                later.append(result)
                continue
            if result.declarations[0].unit not in scope.unit.visible:
                yield from later
                later = []
        yield result
    yield from later


def is_declared_after(declaration: Declaration, use: Node, scope: Scope) -> bool:
    if declaration.unit is not scope.unit or declaration.node.start_byte <= use.start_byte:
        return False
    # A default argument, for one, is evaluated in the scope of another file.
    node = scope.unit.root.descendant_for_byte_range(*use.byte_range)
    return node is not None and node in iter_descendants(use)


def _search_namespaces(name: str, scope: Scope) -> list[LookupResult]:
    interpreter, unit = scope.interpreter, scope.unit
    key = ("namespaces", unit, scope.namespace, scope.usings)
    paths = [
        (*namespace, name)
        for namespace in interpreter.cache_per_program(key, lambda: _list_visible_namespaces(scope))
    ]
    paths = [path for path in paths if interpreter.get_declarations(path)]
    # A template may use what its own file does not include, so the rest of the tree comes next.
    results = (
        lookup_in_namespace(interpreter, unit, path, only)
        for only in (True, False)
        for path in paths
    )
    return list(dict.fromkeys(map(LookupResult.from_declarations, filter(None, results))))


def lookup_in_namespace(
    interpreter: Interpreter, unit: Unit, path: QualifiedName, included_only: bool = False
) -> list[Declaration]:
    """Return the declarations of `path` that `unit` can use, nearest first."""
    declared = interpreter.get_declarations(path)
    if not declared:
        return declared
    return interpreter.cache_per_program(
        (unit, path, included_only), lambda: _filter_usable(declared, unit, included_only)
    )


def find_redeclarations(declaration: Declaration, scope: Scope) -> list[Declaration]:
    """Return the declarations and specialisations of a class.

    Classes of the same name in other source files are excluded.
    """
    unit = declaration.unit
    return [
        other
        for other in scope.interpreter.get_declarations(declaration.path)
        if other.unit in unit.visible
        or (unit.is_header and (other.unit.is_header or other.unit in scope.unit.visible))
    ]


def _filter_usable(
    declared: list[Declaration], unit: Unit, included_only: bool
) -> list[Declaration]:
    visible = [entry for entry in declared if entry.unit in unit.visible]
    if included_only and not visible:
        return []
    if any(entry.kind is DeclKind.NAMESPACE for entry in visible):
        return visible[:1]
    elsewhere = [
        entry
        for entry in declared
        if entry.unit not in unit.visible and (entry.unit.is_header or _has_external_linkage(entry))
    ]
    if visible and all(entry.defined for entry in visible):
        elsewhere = []
    return sorted(visible, key=lambda entry: entry.unit is not unit) + elsewhere


def _has_external_linkage(declaration: Declaration) -> bool:
    return declaration.kind is DeclKind.FUNCTION and not declaration.private


def _list_visible_namespaces(scope: Scope) -> list[QualifiedName]:
    enclosing = [scope.namespace[:length] for length in range(len(scope.namespace), -1, -1)]
    used = list(scope.usings)
    for namespace in enclosing:
        for directive in scope.interpreter.get_declarations((*namespace, "")):
            if directive.kind is DeclKind.USING_NAMESPACE and directive.unit in scope.unit.visible:
                used.append(tuple(part.name for part in split_name(directive.node) if part.name))
    return enclosing + [(*namespace, *names) for names in used for namespace in enclosing]


def lookup_member(type_: Type, name: str) -> LookupResult | Type | None:
    scope = get_type_scope(type_)
    if scope is None or scope.declaration is None or type_.kind != "class":
        return None
    if name == type_.name:
        return type_
    declared = scope.declaration.members.get(name, [])
    key = ("member", scope, name)
    return scope.interpreter.cache_per_program(
        key, lambda: _resolve_member(type_, scope, declared, name)
    )


def _resolve_member(
    type_: Type, scope: Scope, declared: list[Declaration], name: str
) -> LookupResult | Type | None:
    own = [member for member in declared if member.kind is not DeclKind.IMPORT]
    if own and len(own) == len(declared):
        return LookupResult.from_declarations(
            own + find_out_of_line_definitions(scope, name), scope
        )
    inherited = next(
        filter(None, (lookup_member(base, name) for base in get_base_types(type_))), None
    )
    if not own:
        return inherited
    # `using Base::f;` beside an `f` of its own
    return LookupResult.from_declarations(
        own + find_out_of_line_definitions(scope, name), scope
    )._replace(inherited=inherited if isinstance(inherited, LookupResult) else None)


def find_out_of_line_definitions(scope: Scope, name: str) -> list[Declaration]:
    """Return the definitions of the member `name` that are outside its class."""
    if scope.declaration is None:
        return []
    declared = scope.interpreter.get_declarations((*scope.declaration.path, name))
    return [
        definition
        for definition in declared
        if scope.unit in definition.unit.visible or scope.unit.is_header
    ]


def get_base_types(type_: Type) -> list[Type]:
    scope = get_type_scope(type_)
    if scope is None or scope.declaration is None:
        return []
    node = scope.declaration.node

    def evaluate_bases() -> list[Type]:
        clause = find_child(node, "base_class_clause")
        # Its own members are not in scope here, and a base may name it, as in `A : B<A>`.
        base_scope = Scope(
            scope.interpreter, scope.unit, scope.namespace, scope.parent, scope.names
        )
        named = (
            [base_node for base_node in clause.named_children if base_node.type in TYPES]
            if clause
            else []
        )
        return [
            base
            for base in map(base_scope.evaluate_type, named)
            if not is_derived_from(base, type_)
        ]

    return scope.interpreter.cache_per_program(("bases", scope), evaluate_bases, on_cycle=[])


def has_destructor(type_: Type) -> bool:
    """Return whether `type_` or a base has a destructor that may have side effects."""
    scope = get_type_scope(type_)
    if scope is None or scope.declaration is None:
        return False
    declared = scope.declaration.members.get(f"~{type_.name}", ())
    return scope.interpreter.cache_per_program(
        ("destructor", scope),
        lambda: (
            any(
                not _EMPTY_DESTRUCTOR.search(destructor.whole.text or b"")
                for destructor in declared
            )
            or any(map(has_destructor, get_base_types(type_)))
        ),
    )


def is_derived_from(type_: Type, base: Type) -> bool:
    """Return whether `type_` is `base`, or derives from it."""
    return type_ == base or any(is_derived_from(parent, base) for parent in get_base_types(type_))
