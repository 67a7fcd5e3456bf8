"""Format counts, lists and sentences for messages."""

from collections.abc import Collection, Sequence
from itertools import takewhile

_MAX_MESSAGE_LENGTH = 1200
_MIN_PREFIX_LENGTH = 8


def format_count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def format_truncated_list(
    items: Sequence[object], limit: int, last_separator: str = ", ", slack: int = 1
) -> str:
    """Join `items` as `a, b, c and 7 more`. Up to `slack` items over `limit` are still shown."""
    if len(items) > limit + slack:
        items, last_separator = [*items[:limit], f"{len(items) - limit:,} more"], " and "
    texts = list(map(str, items))
    return ", ".join([*texts[:-2], last_separator.join(texts[-2:])])


def format_list(items: Sequence[str], limit: int = 4) -> str:
    """Join `items` for a sentence as `a, b and c`, truncated after `limit` items."""
    return format_truncated_list(items, limit, last_separator=" and ")


def find_common_pattern(names: Collection[str]) -> str | None:
    """Return a pattern such as `naive_conv_*`, if `names` share a long enough prefix."""
    pairs = zip(min(names), max(names), strict=False)
    prefix = "".join(char for char, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return f"{prefix.rstrip('*')}*" if len(prefix) >= _MIN_PREFIX_LENGTH else None


def format_sentence(text: str) -> str:
    """End `text` with a full stop. Its first word may be a name, so its case is preserved."""
    text = elide_middle(text, _MAX_MESSAGE_LENGTH)
    return text if text.endswith((".", "?")) else f"{text}."


def elide_middle(text: str, limit: int) -> str:
    """Replace the middle of `text` with an ellipsis if it is longer than `limit`."""
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-limit // 2 :]}"
