"""Per-file results cached by content, so that a run recomputes only what changed."""

import pickle
from collections.abc import Callable, Hashable
from typing import Any

from kdbcheck.support.cache import Cache

# Capacity for about three unrelated trees: enough to alternate, and fast to load.
_MAX_ITEMS = 8000


class Memo:
    """Picklable values by key, persisted between runs in the cache entry `name`."""

    def __init__(self, cache: Cache, name: str = "host memo") -> None:
        self._cache, self._name = cache, name
        stored = cache.load(self._name)
        # Items are unpickled one by one, when used.
        self._items: dict[Hashable, bytes] = pickle.loads(stored) if stored else {}
        self._changed = False

    def __contains__(self, key: Hashable) -> bool:
        return key in self._items

    def load(self, key: Hashable) -> Any:
        if key not in self._items:
            return None
        self._items[key] = self._items.pop(key)  # The most recently used are evicted last.
        return pickle.loads(self._items[key])

    def store(self, key: Hashable, value: object) -> None:
        self._items.pop(key, None)
        self._items[key] = pickle.dumps(value)
        self._changed = True

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        value: T = self.load(key)
        if value is None:
            value = compute()
            self.store(key, value)
        return value

    def save(self) -> None:
        if self._changed:
            recent_items = dict(list(self._items.items())[-_MAX_ITEMS:])
            self._cache.save(self._name, pickle.dumps(recent_items))
