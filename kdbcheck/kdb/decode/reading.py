"""Stream the rows of a KDB with their decoded content, in order and in bounded memory."""

import contextlib
from collections.abc import Generator, Iterator
from pathlib import Path

from kdbcheck.kdb.decode.reader_process import read_records
from kdbcheck.kdb.decode.records import RecordCache
from kdbcheck.kdb.decode.row import DecodedRow
from kdbcheck.kdb.store.archive import DecompressionOptions
from kdbcheck.kdb.store.database import Kdb, open_kdb
from kdbcheck.support.cache import Cache
from kdbcheck.support.cores import count_usable_cores
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.progress import ProgressBar

# One process reads and checks every row, and cannot keep more workers than this busy.
MAX_DEFAULT_JOBS = 12
_NO_CACHE = Cache()


def read_kdb(
    path: Path, *, jobs: int | None = None, cache: Cache = _NO_CACHE
) -> Generator[DecodedRow]:
    """Yield decoded rows. An error comes before the first, or after the last that could be read."""
    with open_with_progress(path, jobs) as kdb:
        yield from decode_rows(kdb, jobs=jobs, cache=cache)
        require_hash_columns(kdb)


def require_hash_columns(kdb: Kdb) -> None:
    if not kdb.has_hashes:
        raise KdbcheckError(
            f"{kdb.path} has no kernel_hash and uncompressed_size columns, "
            "so MIOpen from ROCm 3.5 on fails on every look-up in it",
            "Delete it, or build it again with the MIOpen that is to use it",
        )


@contextlib.contextmanager
def open_with_progress(path: Path, jobs: int | None = None) -> Iterator[Kdb]:
    def show_progress(done: int, total: int) -> None:
        bar.update(done // 10**6, total // 10**6)

    with (
        contextlib.closing(ProgressBar(f"Unpacking {path.name}", "MB")) as bar,
        open_kdb(path, DecompressionOptions(_resolve_job_count(jobs), show_progress)) as kdb,
    ):
        bar.close()
        yield kdb


def decode_rows(
    kdb: Kdb, *, jobs: int | None = None, cache: Cache = _NO_CACHE, progress: bool = True
) -> Generator[DecodedRow]:
    contents = RecordCache()
    with (
        contextlib.closing(read_records(kdb, _resolve_job_count(jobs), cache)) as batches,
        contextlib.closing(ProgressBar(kdb.path.name, "rows", progress)) as bar,
    ):
        total = kdb.count_rows() if bar.enabled else None
        decoded_count = 0
        for batch in batches:
            for row_id, name, options, record in batch:
                yield DecodedRow(row_id, name, options, contents[record])
            decoded_count += len(batch)
            bar.update(decoded_count, total)


def _resolve_job_count(requested: int | None) -> int:
    return requested or min(count_usable_cores(), MAX_DEFAULT_JOBS)
