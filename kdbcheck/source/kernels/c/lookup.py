"""Unqualified name lookup."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import NamedTuple

from kdbcheck.source.kernels.c.preprocessor import Statement
from kdbcheck.source.kernels.c.scopes import DeclarationScope
from kdbcheck.source.kernels.c.tokens import is_identifier
from kdbcheck.source.kernels.guards import ALWAYS, NEVER, Guard, GuardManager
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError


class _LookupResult(NamedTuple):
    scope: DeclarationScope
    when: Guard
    by_directive: bool


def find_declaring_scope(
    name: str, start: DeclarationScope, guards: GuardManager
) -> DeclarationScope | None:
    """Return the innermost scope that declares `name`. It must always shadow the other scopes."""
    results = list(_iter_declarations(name, start, guards))
    for other in results[1:]:
        is_visible = guards.and_not(other.when, results[0].when) != NEVER
        if other.scope is not results[0].scope and (is_visible or results[0].by_directive):
            raise UnsupportedSyntaxError(
                f"`{name}` may refer to several scopes", guards.builder.source
            )
    return results[0].scope if results else None


def _iter_declarations(
    name: str, start: DeclarationScope, guards: GuardManager
) -> Iterator[_LookupResult]:
    scope: DeclarationScope | None = start
    order = None
    while scope:
        order = order if scope.order is None else scope.order
        for candidate in (scope, *_find_nominated_namespaces(scope, order, guards)):
            earlier = _filter_preceding(order, candidate.declared.get(name, ()))
            guard = reduce(guards.or_, (statement.guard for statement in earlier), NEVER)
            if name in candidate.known or guard != NEVER:
                yield _LookupResult(
                    candidate, ALWAYS if name in candidate.known else guard, candidate is not scope
                )
        scope = scope.parent


def _find_nominated_namespaces(
    scope: DeclarationScope, order: int | None, guards: GuardManager
) -> list[DeclarationScope]:
    """Return the namespaces that `using namespace` makes visible in `scope`, transitively."""
    visible = [scope]
    for current in visible:
        for statement in _filter_preceding(order, current.used):
            names = [token for token, _ in statement.pieces[0].text.words if is_identifier(token)][
                2:
            ]
            owner = current
            while owner.parent and not (names and names[0] in owner.known):
                owner = owner.parent
            if (namespace := owner.open_namespace(names, guards.builder)) not in visible:
                visible.append(namespace)
    return visible[1:]


def _filter_preceding(order: int | None, statements: Iterable[Statement]) -> list[Statement]:
    return [statement for statement in statements if order is None or statement.order <= order]
