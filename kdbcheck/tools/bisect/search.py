"""Binary search over a sequence of commits, some of which are undecided."""

from collections.abc import Callable


def find_first_stale(count: int, is_stale: Callable[[int], bool | None]) -> tuple[int, int]:
    """Return the last index known to be good and the first known to be stale.

    Index 0 is good and index `count` is stale. `is_stale` returns None for undecided. The two
    results are adjacent, unless the indices that were tried next to both are undecided.
    """
    good, stale = 0, count
    undecided: set[int] = set()
    while (index := _choose_next_index(good, stale, undecided)) is not None:
        result = is_stale(index)
        if result is None:
            undecided.add(index)
        elif result:
            stale = index
        else:
            good = index
    return good, stale


def _choose_next_index(good: int, stale: int, undecided: set[int]) -> int | None:
    """Choose the next index to test. Undecided commits occur in runs, so search for both ends."""
    inside = [index for index in undecided if good < index < stale]
    gaps = [(good, min(inside)), (max(inside), stale)] if inside else [(good, stale)]
    low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
    return (low + high) // 2 if high - low > 1 else None
