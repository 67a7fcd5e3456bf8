"""The MessagePack metadata of code object v3 and later.

Thousands of rows share an argument list, and it is most of a note. So it stays encoded, and each
distinct list is decoded once. A note in the form that compilers write is decoded in one call. Any
other note is parsed incrementally, which accepts whatever the runtime accepts and enforces the
limits.
"""

import functools
import re
from collections.abc import Iterable
from typing import Annotated, Any, TypedDict

import msgpack
import msgspec

from kdbcheck.kdb.codeobject.kernels import (
    FIELD_TYPES,
    make_metadata_error,
    parse_kernel,
    parse_signature,
)
from kdbcheck.kdb.codeobject.limits import (
    MAX_KERNEL_METADATA_BYTES,
    MAX_KERNELS,
    require_within_limit,
)
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.model.signature import Signature

_MAX_CACHED_ARGS_BYTES = 16 * 2**10
_MAX_TOP_LEVEL_KEYS = 1024
_EMPTY_LIST = msgpack.packb([])
_SHORT_MAPS = tuple(bytes([0x80 + keys]) for keys in range(16))
_KERNELS, _ARGS = "amdhsa.kernels", ".args"
# As text or bytes, with a length of any width.
_KERNELS_KEY = re.compile(rb"(?:\xae|[\xc4-\xc6\xd9-\xdb]\0*\x0e)amdhsa\.kernels")
_FIELDS = {**FIELD_TYPES, _ARGS: msgspec.Raw}

_Entry = dict[str, Any]


def _make_map_type(types: dict[str, Any]) -> Any:
    factory: Any = TypedDict
    return factory("Map", types, total=False)


_ENTRIES: Any = Annotated[list[_make_map_type(_FIELDS)], msgspec.Meta(max_length=MAX_KERNELS)]  # type: ignore[misc]
_decode_standard_note = msgspec.msgpack.Decoder(_make_map_type({_KERNELS: _ENTRIES})).decode


def read_kernels(note: bytes) -> list[Kernel] | None:
    """Return the kernels that a metadata note lists; None when it has no such list."""
    try:
        entries = _decode_standard_entries(note) or _parse_entries_incrementally(note)
        return None if entries is None else list(map(_decode_kernel, entries))
    except (ValueError, TypeError, msgpack.UnpackException) as error:
        raise make_metadata_error(
            "it is not the MessagePack map that the runtime expects"
        ) from error


def _decode_standard_entries(note: bytes) -> list[_Entry] | None:
    if len(note) > MAX_KERNEL_METADATA_BYTES or not note.startswith(_SHORT_MAPS):
        return None
    try:
        entries: list[_Entry] | None = _decode_standard_note(note).get(_KERNELS)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None
    return entries


def _parse_entries_incrementally(note: bytes) -> Iterable[_Entry] | None:
    reader = _create_unpacker(note)
    key_count = reader.read_map_header()
    require_within_limit(_MAX_TOP_LEVEL_KEYS, key_count, "keys in its metadata")
    encoded_kernels = None
    for _ in range(key_count):
        key, value = _read_raw_value(reader, note), _read_raw_value(reader, note)
        if _KERNELS_KEY.fullmatch(key):
            encoded_kernels = value
    if encoded_kernels is None:
        return None
    reader = _create_unpacker(encoded_kernels)
    count = reader.read_array_header()
    require_within_limit(MAX_KERNELS, count, "kernels")
    return (_read_next_entry(reader, encoded_kernels) for _ in range(count))


def _read_next_entry(reader: msgpack.Unpacker, encoded_kernels: bytes) -> _Entry:
    # Decoded values use far more memory than encoded ones, so the entry's size is checked first.
    data = _read_raw_value(reader, encoded_kernels)
    require_within_limit(MAX_KERNEL_METADATA_BYTES, len(data), "bytes of metadata for one kernel")
    reader, entry = _create_unpacker(data), {}
    for _ in range(reader.read_map_header()):
        if (key := reader.unpack()) in _FIELDS:
            entry[key] = _read_raw_value(reader, data) if key == _ARGS else reader.unpack()
        else:
            reader.skip()
    return entry


def _decode_kernel(entry: _Entry) -> Kernel:
    args = bytes(entry.get(_ARGS, _EMPTY_LIST))
    if args == _EMPTY_LIST:
        entry.pop(_ARGS, None)
        return parse_kernel(entry, None)
    return parse_kernel(
        entry, (_decode_cached if len(args) <= _MAX_CACHED_ARGS_BYTES else _decode_signature)(args)
    )


def _decode_signature(args: bytes) -> Signature | None:
    return parse_signature(_create_unpacker(args).unpack())


_decode_cached = functools.lru_cache(maxsize=1024)(_decode_signature)


def _create_unpacker(data: bytes) -> msgpack.Unpacker:
    # The buffer's size also caps every length that the data can claim.
    reader = msgpack.Unpacker(
        max_buffer_size=2 * len(data) + 2, strict_map_key=False, unicode_errors="backslashreplace"
    )
    reader.feed(data)
    return reader


def _read_raw_value(reader: msgpack.Unpacker, data: bytes) -> bytes:
    start = reader.tell()
    reader.skip()
    return data[start : reader.tell()]
