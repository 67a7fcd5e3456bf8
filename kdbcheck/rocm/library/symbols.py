"""Find embedded files by symbol: `conv.cl` is `MIOPEN_KERNEL_CONV`, sized by `..._CONV_SIZE`.

A symbol does not preserve the name's case or suffix, so those come from the library's strings.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from kdbcheck.model.contract.model import SOURCE_SUFFIXES
from kdbcheck.rocm.library.file_names import (
    MAX_NAME_LENGTH,
    NAME_CHARACTERS,
    SUFFIX_PATTERN,
    has_language_mismatch,
)
from kdbcheck.rocm.library.image import Image
from kdbcheck.rocm.library.model import Span

_SYMBOL_PREFIX = "MIOPEN_KERNEL_"
_SUFFIX = re.compile(SUFFIX_PATTERN)
_NAME = re.compile(NAME_CHARACTERS + b"*")


def find_symbol_arrays(image: Image) -> dict[str, Span | None]:
    """Map each symbol to the span of its text, or to None if its size symbol disagrees."""
    symbols = image.find_symbols(_SYMBOL_PREFIX)
    arrays: dict[str, Span | None] = {}
    for symbol, address in symbols.items():
        if (size_address := symbols.get(symbol + "_SIZE")) is not None:
            text, size = image.find_string(address), image.read_uint64(size_address)
            # With MIOPEN_INCBIN the size counts the NUL.
            arrays[symbol] = text if text and size in (text.size, text.size + 1) else None
    return arrays


def derive_symbol_name(name: str) -> str:
    stem = re.sub(r"\W", "_", name.partition(".")[0]).upper()
    return _SYMBOL_PREFIX + stem + ("" if name.endswith(SOURCE_SUFFIXES) else "_INCLUDE")


def resolve_array_names(
    image: Image, arrays: Mapping[str, Span | None], *, allow_tail_merging: bool
) -> dict[str, Span]:
    """Resolve the file name of each of the `arrays` that exactly one string matches.

    With `allow_tail_merging`, the end of a longer string also matches, since linkers merge such
    strings.
    """
    candidates: dict[str, set[str]] = defaultdict(set)
    for string, is_entire in _find_file_names(image, filter(None, arrays.values())):
        names = (
            [string[start:] for start in range(len(string))]
            if allow_tail_merging
            else [string] * is_entire
        )
        for name in names:
            text = arrays.get(symbol := derive_symbol_name(name))
            if text and not has_language_mismatch(image, name, text):
                candidates[symbol].add(name)
    return {
        file_name: text
        for symbol, (file_name, *others) in candidates.items()
        if not others and (text := arrays[symbol])
    }


def _find_file_names(image: Image, texts: Iterable[Span]) -> Iterator[tuple[str, bool]]:
    """Yield each string tail that has the form of a file name, and if it is the full string."""
    data, skipped = image.data, sorted(texts)
    for section in image.sections:
        start, end = section.offset, section.offset + section.size
        inside = [text for text in skipped if start <= text.offset < end]
        if not inside:
            # The names are in the same section as the arrays, and other sections can be huge.
            continue
        for text in (*inside, Span(end, 0)):
            for suffix in _SUFFIX.finditer(data, start, text.offset):
                window = data[max(start, suffix.end() - MAX_NAME_LENGTH) : suffix.end() - 1]
                if reversed_match := _NAME.match(window[::-1]):
                    rest = window[: len(window) - reversed_match.end()]
                    yield reversed_match[0][::-1].decode(), b"/" not in rest[-1:]
            start = max(start, text.offset + text.size)
