"""A dictionary of bounded size, so that memory does not grow with the input."""

from collections import OrderedDict
from collections.abc import Callable


class BoundedDict[Key, Value](OrderedDict[Key, Value]):
    """A dictionary that evicts its least recently used item when it exceeds `limit` items."""

    def __init__(self, limit: int = 1024) -> None:
        super().__init__()
        self._limit = limit
        self.overflowed = False

    def get_or_create(self, key: Key, factory: Callable[[Key], Value]) -> Value:
        """Return the value of `key`, created by `factory` if absent, and mark it most recent."""
        return self.put(key, self[key] if key in self else factory(key))

    def put(self, key: Key, value: Value) -> Value:
        """Store `value` as the most recently used item, and return it."""
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._limit:
            self.popitem(last=False)
            self.overflowed = True
        return value
