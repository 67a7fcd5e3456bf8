"""Graph reachability, shared by includes, terms, decision diagrams and dependencies."""

from collections.abc import Callable, Iterable


def find_reachable[T](start: T, successors: Callable[[T], Iterable[T]]) -> set[T]:
    visited, frontier = {start}, {start}
    while frontier := set[T]().union(*map(successors, frontier)) - visited:
        visited |= frontier
    return visited
