"""Decompress a `.kdb.bz2`, since SQLite needs a seekable file."""

import bz2
import contextlib
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kdbcheck.kdb.store.bzip2 import UnsupportedStreamError, decode_in_parallel
from kdbcheck.kdb.store.probe import SQLITE_MAGIC
from kdbcheck.support.errors import KdbcheckError

MAX_ARCHIVE_BYTES = 16 * 2**30
# The blobs inside are compressed already, so a real KDB shrinks by about a sixth.
MAX_RATIO = 200
_MIN_LIMIT_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class DecompressionOptions:
    """The thread count and progress callback for decompressing an archive."""

    threads: int = 1
    progress: Callable[[int, int], None] | None = None  # compressed bytes read, and their total


def decompress_archive(archive: Path, target: Path, options: DecompressionOptions) -> None:
    """Decompress into `target`. For a non-database, stop after one chunk, which identifies it."""
    size = archive.stat().st_size
    limit = min(MAX_ARCHIVE_BYTES, max(_MIN_LIMIT_BYTES, MAX_RATIO * size))
    with (
        archive.open("rb") as source_file,
        target.open("wb") as target_file,
        contextlib.closing(_decompress_chunks(archive, source_file, options.threads)) as chunks,
    ):
        for chunk in chunks:
            is_first = target_file.tell() == 0
            if target_file.tell() + len(chunk) > limit:
                raise KdbcheckError(
                    f"{archive} unpacks to more than {limit:,} bytes, the limit for its size",
                    "If you trust it, unpack it with bunzip2 and name the result",
                )
            target_file.write(chunk)
            if is_first and not SQLITE_MAGIC.startswith(chunk[: len(SQLITE_MAGIC)]):
                return
            if options.progress:
                options.progress(source_file.tell(), size)


def _decompress_chunks(archive: Path, source_file: BinaryIO, threads: int) -> Generator[bytes]:
    yielded_bytes = 0
    if threads > 1:
        with contextlib.suppress(UnsupportedStreamError):
            for chunk in decode_in_parallel(source_file, threads):
                yield chunk
                yielded_bytes += len(chunk)
            return
    source_file.seek(0)
    try:
        with bz2.open(source_file) as stream:
            stream.seek(yielded_bytes)
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk
    except (EOFError, OSError) as error:
        state = "truncated" if isinstance(error, EOFError) else "damaged"
        raise KdbcheckError(
            f"{archive} is a {state} bzip2 file", "Copy or download it again"
        ) from error
