"""Find the embedded files of a stripped library from the code that fills MIOpen's maps.

That code references names and texts alternately. The compiler decides which of the two comes first,
so a pairing is accepted only if the entire function is consistent with it.

Each text must also be accompanied by its size, and must not be evidently in another language than
its name implies. Ambiguous files are omitted, so their rows are undecided.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from kdbcheck.rocm.library.file_names import has_language_mismatch, is_kernel_source
from kdbcheck.rocm.library.image import Image
from kdbcheck.rocm.library.model import Span
from kdbcheck.rocm.library.x86 import (
    CallStep,
    FunctionTrace,
    find_functions_with_texts,
    trace_function,
)

Pair = tuple[str, Span]


def match_names_to_texts(image: Image) -> tuple[dict[str, Span], bool]:
    """Return the files whose names are certain, and whether that includes every embedded file."""
    pairs: set[Pair] = set()
    names: set[str] = set()
    texts: set[Span] = set()
    for start, end in find_functions_with_texts(image):
        function_trace = trace_function(image, start, end)
        if function_trace.names and function_trace.texts:
            function_pairs = find_certain_pairs(function_trace)
            if not any(has_language_mismatch(image, name, text) for name, text in function_pairs):
                pairs.update(function_pairs)
            names |= function_trace.names
            texts |= function_trace.texts
        else:
            texts.update(text for text in function_trace.texts if is_kernel_source(image, text))
    name_counts = Counter(name for name, _ in pairs)
    files = {name: text for name, text in pairs if name_counts[name] == 1}
    return files, names == files.keys() and texts == set(files.values())


class _FirstUse(NamedTuple):
    """The name and the text, if any, that one step references for the first time."""

    name: str | None
    text: Span | None


def find_certain_pairs(function_trace: FunctionTrace) -> list[Pair]:
    """Pair one function's names with its texts, omitting every uncertain pair."""
    uses = _list_first_uses(function_trace.steps)
    names = [use.name for use in uses if use.name]
    texts = [use.text for use in uses if use.text]
    if not uses or set(names) != function_trace.names or set(texts) != function_trace.texts:
        return []  # The path may have missed part of the function, and so joined two entries.
    balances = set(accumulate(bool(use.name) - bool(use.text) for use in uses))
    if len(names) == len(texts) and (balances <= {0, 1} or balances <= {0, -1}):
        return list(zip(names, texts, strict=True))
    return _find_pairs_around_gaps(uses)


def _list_first_uses(steps: Sequence[CallStep]) -> list[_FirstUse]:
    """Keep only the first use of each name and text.

    Each is used repeatedly: a name is measured and then copied, and a text is stored and then
    passed.
    """
    names_seen: set[str] = set()
    texts_seen: set[Span] = set()
    uses = []
    for step in steps:
        names, texts = step.names - names_seen, step.texts - texts_seen
        if len(names) > 1 or len(texts) > 1:
            return []  # Between two calls, the compiler may fill entries in any order.
        if names or texts:
            uses.append(_FirstUse(min(names, default=None), min(texts, default=None)))
        names_seen |= names
        texts_seen |= texts
    return uses


def _find_pairs_around_gaps(uses: Sequence[_FirstUse]) -> list[Pair]:
    """Pair the entries around an unrecognised name, if the first and last use show their form."""
    first, last = uses[0], uses[-1]
    if all(first) and all(last):  # Each entry is one call.
        if any(use.name and not use.text for use in uses):
            return []
        return [(name, text) for name, text in uses if name and text]
    if first.text or last.name:
        return []
    # Names come first, so one use may contain the text of one entry and the name of the next.
    pairs = []
    for current, following in pairwise(uses):
        if current.name and following.text:
            pairs.append((current.name, following.text))
        elif current.name or all(following):
            return []  # A text is missing, or some entries take another form.
    return pairs
