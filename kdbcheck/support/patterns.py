"""Shell-style patterns, case-sensitive on every platform."""

import fnmatch
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

_WILDCARD = re.compile(r"[*?\[]")
_WILDCARD_SPAN = re.compile(r"[*?]|\[.*\]")
_STAR = re.compile(r"\*")


def is_pattern(text: str) -> bool:
    return _WILDCARD.search(text) is not None


@functools.lru_cache(maxsize=65536)  # Releases share most of their patterns.
def is_pattern_match(pattern: str, name: str) -> bool:
    """Return whether `name` matches `pattern` or equals it."""
    if pattern == name or not is_pattern(pattern):
        return pattern == name
    return _match_wildcards(pattern, name)


def _match_wildcards(pattern: str, name: str) -> bool:
    if "?" in pattern or "[" in pattern:
        return _compile_pattern(pattern).match(name) is not None
    # Most patterns have only stars, and compiling one costs more than all of its matches.
    first, *middle, last = pattern.split("*")
    offset, end = len(first), len(name) - len(last)
    if offset > end or not name.startswith(first) or not name.endswith(last):
        return False
    for literal in middle:
        if (offset := name.find(literal, offset, end)) < 0:
            return False
        offset += len(literal)
    return True


def filter_matching_names(pattern: str, names: Collection[str]) -> list[str]:
    if wildcard := _WILDCARD.search(pattern):
        prefix = pattern[: wildcard.start()]
        return [
            name for name in names if name.startswith(prefix) and _match_wildcards(pattern, name)
        ]
    return [pattern] if pattern in names else []


def is_match_either_way(pattern: str, query: str) -> bool:
    """Return whether either argument matches the other. Each is a name or a pattern."""
    return is_pattern_match(pattern, query) or is_pattern_match(query, pattern)


def may_overlap(first: str, second: str, *, stars_only: bool = False) -> bool:
    """Return False only if no name matches both patterns.

    With `stars_only`, `?` and `[...]` count as fixed text, as in what `glob.escape` wrote.
    """
    wildcard, wildcard_span = (_STAR, _STAR) if stars_only else (_WILDCARD, _WILDCARD_SPAN)
    if not wildcard.search(first) or not wildcard.search(second):
        return is_match_either_way(first, second)
    first_literals, second_literals = wildcard_span.split(first), wildcard_span.split(second)
    return (
        first_literals[0].startswith(second_literals[0])
        or second_literals[0].startswith(first_literals[0])
    ) and (
        first_literals[-1].endswith(second_literals[-1])
        or second_literals[-1].endswith(first_literals[-1])
    )


@functools.lru_cache(maxsize=16384)
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern))


class PatternTable[Item]:
    """Items keyed by shell-style patterns. A lookup tries only patterns whose prefix matches."""

    def __init__(self, entries: Iterable[tuple[str, Item]]) -> None:
        self._items: list[Item] = []
        self._positions: dict[str, list[int]] = defaultdict(list)
        for pattern, item in entries:
            self._positions[pattern].append(len(self._items))
            self._items.append(item)
        self._by_prefix: dict[str, list[str]] = defaultdict(list)
        for pattern in self._positions:
            if wildcard := _WILDCARD.search(pattern):
                self._by_prefix[pattern[: wildcard.start()]].append(pattern)
        self._prefix_lengths = sorted({len(prefix) for prefix in self._by_prefix})

    def __contains__(self, pattern: str) -> bool:
        return pattern in self._positions

    def find_patterns(self, name: str) -> tuple[str, ...]:
        patterns = [name] if name in self._positions else []
        for length in self._prefix_lengths:
            if length > len(name):
                break
            for pattern in self._by_prefix.get(name[:length], ()):
                if pattern != name and is_pattern_match(pattern, name):
                    patterns.append(pattern)
        return tuple(patterns)

    def get_items(self, patterns: Iterable[str]) -> tuple[Item, ...]:
        """Return the items of `patterns`, in insertion order."""
        positions = sorted(index for pattern in patterns for index in self._positions[pattern])
        return tuple(self._items[index] for index in positions)

    def find_items(self, name: str) -> tuple[Item, ...]:
        return self.get_items(self.find_patterns(name))
