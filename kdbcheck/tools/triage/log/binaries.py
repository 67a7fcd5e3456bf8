"""Track a process's cache lookups, and which lookup supplied each kernel's binary."""

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.tools.triage.log.events import LoadEvent, LoadOutcome, RowKey
from kdbcheck.tools.triage.log.state import LogEntry


class BinaryTracker:
    """Cache lookups by key, and the key of each kernel, since a launch logs only its name."""

    def __init__(self, limit: int) -> None:
        self.loads: BoundedDict[RowKey, LogEntry[LoadEvent]] = BoundedDict(limit)
        # Indexed by kernel and problem, or by kernel alone. None means that the key is unknown or
        # ambiguous.
        self._keys: BoundedDict[tuple[str, str | None], RowKey | None] = BoundedDict(limit)

    def record_load(self, line: int, load: LoadEvent) -> None:
        previous = self.loads.get(load.key)
        # A binary that this run compiled and saved still counts as compiled when it is reloaded.
        was_compiled = previous is not None and previous.value.outcome is LoadOutcome.COMPILED
        self.loads.put(load.key, previous if previous and was_compiled else LogEntry(line, load))

    def associate_key(self, kernel: str, problem: str, key: RowKey | None) -> None:
        """Record a kernel's key, which is None if its binary was already in memory."""
        for scope in (problem, None) if key else (None,):
            self._keys.put(
                (kernel, scope), key if self._keys.get((kernel, scope), key) == key else None
            )

    def get_key(self, kernel: str, problem: str) -> RowKey | None:
        return self._keys.get((kernel, problem), self._keys.get((kernel, None)))
