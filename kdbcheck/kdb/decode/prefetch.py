"""Fetch each row's record from the decode cache or a worker, in order and in bounded memory.

Rows are decoded in batches of `BATCH_BYTES`. At most `_BATCHES_PER_JOB` batches per job are
pending, which bounds the memory in use.
"""

import contextlib
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from kdbcheck.kdb.decode.decode_cache import DecodeCache
from kdbcheck.kdb.decode.workers import PendingRecords, WorkerPool, estimate_row_cost
from kdbcheck.kdb.store.row import CorruptPagesError, Row
from kdbcheck.support.cache import Cache

BATCH_BYTES = 2**19
# With fewer, a worker is idle while the reader saves records or waits for another worker.
_BATCHES_PER_JOB = 12

Records = list[tuple[int, str, str, bytes]]  # each row's id, name, options and record


@dataclass(frozen=True)
class _Batch:
    rows: list[tuple[int, str, str]]  # without blobs, so that the next batch can reuse their memory
    keys: list[bytes]
    cached: dict[bytes, bytes]
    others: PendingRecords  # the records of the rows that are not cached
    cost: int


def prefetch_records(stored_rows: Generator[Row], jobs: int, cache: Cache) -> Generator[Records]:
    with (
        contextlib.closing(DecodeCache(cache)) as decode_cache,
        contextlib.closing(WorkerPool(jobs)) as workers,
        contextlib.closing(stored_rows),
    ):
        started = (
            _start_batch(rows, cost, decode_cache, workers)
            for rows, cost in _split_into_batches(stored_rows)
        )
        for batch in _read_ahead(started, jobs * _BATCHES_PER_JOB * BATCH_BYTES):
            yield _finish_batch(batch, decode_cache)


def _split_into_batches(stored_rows: Iterator[Row]) -> Iterator[tuple[list[Row], int]]:
    rows: list[Row] = []
    cost = 0
    try:
        for row in stored_rows:
            rows.append(row)
            cost += estimate_row_cost(row.stored)
            if cost >= BATCH_BYTES:
                yield rows, cost
                rows, cost = [], 0
    except CorruptPagesError:
        yield rows, cost
        raise
    yield rows, cost


def _start_batch(
    rows: list[Row], cost: int, decode_cache: DecodeCache, workers: WorkerPool
) -> _Batch:
    keys = decode_cache.compute_keys([row.stored for row in rows])
    cached = decode_cache.load(keys)
    missing = [row.stored for row, key in zip(rows, keys, strict=True) if key not in cached]
    return _Batch([row[:3] for row in rows], keys, cached, workers.submit(missing), cost)


def _read_ahead(batches: Iterator[_Batch], max_bytes: int) -> Iterator[_Batch]:
    """Read ahead by at most `max_bytes`, which keeps the workers busy."""
    pending: deque[_Batch] = deque()
    buffered_bytes = 0
    try:
        for batch in batches:
            pending.append(batch)
            buffered_bytes += batch.cost
            while buffered_bytes > max_bytes:
                buffered_bytes -= pending[0].cost
                yield pending.popleft()
    except CorruptPagesError:
        yield from pending
        raise
    yield from pending


def _finish_batch(batch: _Batch, decode_cache: DecodeCache) -> Records:
    new_records = iter(batch.others())
    records = []
    for (row_id, name, options), key in zip(batch.rows, batch.keys, strict=True):
        record = batch.cached.get(key)
        if record is None:
            record = next(new_records)
            decode_cache.add(key, record)
        records.append((row_id, name, options, record))
    return records
