"""Fragments of a JSON document, for streaming a long array item by item."""

import json
from collections.abc import Iterable, Iterator
from typing import Any


def encode_unclosed_object(members: dict[str, Any]) -> str:
    """Encode an object without its closing brace, so that more members can follow."""
    return json.dumps(members).removesuffix("}")


def stream_array(items: Iterable[str], indent: int, close: str = "]") -> Iterator[str]:
    """Yield the fragments of a JSON array of already encoded `items`, one item per line."""
    separator = "\n" + " " * indent
    yield "["
    for index, item in enumerate(items):
        yield f",{separator}{item}" if index else separator + item
    yield close
