"""Whether a kernel template may be instantiated. An uninstantiated one defines no kernel."""

import re
from collections import Counter
from collections.abc import Iterable

from kdbcheck.source.kernels.c.skeleton import strip_comments


def count_tokens(texts: Iterable[str]) -> Counter[str]:
    """Count the identifiers and numbers in `texts`, function bodies included."""
    code = (strip_comments(text).replace("\\\n", "") for text in texts)
    return Counter(token for stripped_text in code for token in re.findall(r"\w+", stripped_text))


def may_be_instantiated(name: str, token_counts: Counter[str]) -> bool:
    """Return whether `name` occurs outside its definition, or token pasting can produce it."""
    if token_counts[name] != 1:
        return True
    prefix_lengths = [0]
    for end in range(1, len(name) + 1):
        pieces = (name[start:end] for start in prefix_lengths)
        if any(piece != name and piece in token_counts for piece in pieces):
            prefix_lengths.append(end)
    return len(name) in prefix_lengths
