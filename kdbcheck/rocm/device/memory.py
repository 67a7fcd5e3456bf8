"""The device memory of one process, reconstructed from a trace."""

import bisect
from dataclasses import dataclass, field


@dataclass
class AddressSpace:
    """Allocations as sorted pairs of start and size."""

    live: list[tuple[int, int]] = field(default_factory=list)
    freed: list[tuple[int, int]] = field(default_factory=list)

    def allocate(self, start: int, size: int) -> None:
        bisect.insort(self.live, (start, size))

    def free(self, start: int) -> None:
        index = bisect.bisect_left(self.live, (start, 0))
        if index < len(self.live) and self.live[index][0] == start:
            bisect.insort(self.freed, self.live.pop(index))

    def is_allocated(self, address: int) -> bool:
        """Return whether `address` is in a live allocation, or one past its end.

        A pointer to an empty tail of an allocation is one past its end.
        """
        return _find_enclosing_range(self.live, address) is not None

    def find_freed_allocation(self, address: int) -> tuple[int, int] | None:
        return _find_enclosing_range(self.freed, address)

    def find_preceding_allocation(self, address: int) -> tuple[int, int] | None:
        """Return the last live allocation that starts at or before `address`."""
        return _find_preceding_range(self.live, address)

    def copy(self) -> AddressSpace:
        return AddressSpace(self.live.copy(), self.freed.copy())


def _find_preceding_range(ranges: list[tuple[int, int]], address: int) -> tuple[int, int] | None:
    index = bisect.bisect_left(ranges, (address + 1, 0))
    return ranges[index - 1] if index else None


def _find_enclosing_range(ranges: list[tuple[int, int]], address: int) -> tuple[int, int] | None:
    preceding = _find_preceding_range(ranges, address)
    return preceding if preceding and address <= sum(preceding) else None
