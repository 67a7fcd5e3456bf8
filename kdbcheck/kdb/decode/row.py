"""Decode a row's stored bytes into code objects, or into a description of the error."""

import contextlib
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from kdbcheck.kdb.codeobject.model import Binary, CodeObjectError
from kdbcheck.kdb.store.blob import BlobError, HashMismatchError, decompress_blob
from kdbcheck.kdb.store.row import StoredBlob
from kdbcheck.model.results.decode_error import DecodeError, DecodeErrorKind

_MAX_BUFFERED_BYTES = 2**20
_MIN_THREADED_BYTES, _MAX_THREADED_BYTES = 2**17, 2**24  # decompressed size


class DecodedRow(NamedTuple):
    """A row's key, with its binary or the reason why that cannot be read."""

    id: int
    kernel_name: str  # with its `.o`
    options: str
    content: Binary | DecodeError


def decode_blobs(rows: Collection[StoredBlob], threads: int = 1) -> Iterator[Binary | DecodeError]:
    """Decompress many rows, then parse them. Interleaving the two would evict the CPU caches."""
    decompressed: list[bytes | DecodeError] = []
    buffered_bytes = 0
    for data in _decompress_rows(rows, threads):
        decompressed.append(data)
        buffered_bytes += len(data) if isinstance(data, bytes) else 0
        if buffered_bytes > _MAX_BUFFERED_BYTES:
            yield from map(_try_parse, decompressed)
            decompressed, buffered_bytes = [], 0
    yield from map(_try_parse, decompressed)


def _decompress_rows(rows: Collection[StoredBlob], threads: int) -> Iterable[bytes | DecodeError]:
    """Decompress `rows`, in threads if they fit in memory. No row may exceed its declared size."""
    declared_bytes = sum(max(0, row.unpacked_size) for row in rows)
    if 1 < threads < len(rows) and _MIN_THREADED_BYTES <= declared_bytes <= _MAX_THREADED_BYTES:
        # If no more threads can be started, fall back to serial decompression.
        with contextlib.suppress(RuntimeError), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(_try_decompress, rows))
    return map(_try_decompress, rows)


def _try_decompress(stored: StoredBlob) -> bytes | DecodeError:
    try:
        return decompress_blob(stored)
    except HashMismatchError as error:
        return DecodeError(DecodeErrorKind.HASH, str(error))
    except BlobError as error:
        return DecodeError(
            DecodeErrorKind.COLUMNS if stored.fault else DecodeErrorKind.BLOB, str(error)
        )


def _try_parse(data: bytes | DecodeError) -> Binary | DecodeError:
    from kdbcheck.kdb.codeobject import read  # A scan that finds every row cached never needs it.

    try:
        return read.read_binary(data) if isinstance(data, bytes) else data
    except CodeObjectError as error:
        return DecodeError(DecodeErrorKind.CODE_OBJECT, str(error))
