"""Memoised query results, and the declarations that each result depends on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from kdbcheck.source.cpp.frontend.declarations import QualifiedName, make_use_key
from kdbcheck.source.cpp.frontend.name_uses import NameUse
from kdbcheck.source.cpp.frontend.program import SymbolTable
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.graphs import find_reachable


@dataclass(eq=False, slots=True)
class _Result:
    value: Any = None
    # Its dependencies:
    results: set[_Result] = field(default_factory=set)
    names: set[QualifiedName] = field(default_factory=set)


class QueryCache:
    """Memoises lookups, and tracks the names that each result depends on."""

    def __init__(self, symbols: SymbolTable) -> None:
        self._symbols = symbols
        self._per_program: dict[Hashable, _Result] = {}
        self.start_evaluation()

    def start_evaluation(self) -> None:
        self._current = _Result()
        self.clear_values()

    @property
    def results_kept(self) -> int:
        return len(self._per_program)

    def clear_values(self) -> None:
        self._per_evaluation: dict[Hashable, _Result] = {}

    def get_declarations(self, path: QualifiedName) -> list[Declaration]:
        """Look a qualified name up, and record that the current result depends on it."""
        self._current.names.add(path)
        return self._symbols.get_declarations(path)

    def find_uses(self, name: str) -> list[NameUse]:
        """Find every use of `name`, and record that the current result depends on them."""
        self._current.names.add(make_use_key(name))
        return self._symbols.find_uses(name)

    def collect_queried_names(self) -> set[QualifiedName]:
        """Return every name that this evaluation looked up, whether or not it was found."""
        seen = find_reachable(self._current, attrgetter("results"))
        return set().union(*(result.names for result in seen))

    def cache_per_evaluation[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Memoise `compute` until the next evaluation starts."""
        result = self._per_evaluation.get(key) or self._compute_result(
            self._per_evaluation, key, compute
        )
        self._current.results.add(result)
        value: T = result.value
        return value

    def cache_per_program[T](
        self, key: Hashable, compute: Callable[[], T], on_cycle: T | None = None
    ) -> T:
        """Memoise `compute` permanently. `on_cycle` is the result of a recursive query."""
        cache = self._per_program
        result = cache.get(key) or self._compute_result(cache, key, compute, on_cycle)
        self._current.results.add(result)
        value: T = result.value
        return value

    def _compute_result(
        self,
        cache: dict[Hashable, _Result],
        key: Hashable,
        compute: Callable[[], object],
        on_cycle: object = None,
    ) -> _Result:
        outer = self._current
        result = self._current = _Result(on_cycle)
        if on_cycle is not None:
            cache[key] = result
        try:
            result.value = compute()
            cache[key] = result
        except BaseException:
            cache.pop(key, None)
            raise
        finally:
            self._current = outer
            outer.results.add(result)
        return result
