"""Worker processes that decode batches of rows. Each exits when its pipe closes.

Decoding a row means decompressing it, verifying its MD5 hash, and parsing its ELF notes. Workers
start only after `INLINE_BYTES` of rows have missed the cache. A batch with very few misses is
decoded in-process and does not count towards that threshold.
"""

import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable, Sequence

from kdbcheck.kdb.decode.records import to_record
from kdbcheck.kdb.decode.row import decode_blobs
from kdbcheck.kdb.store.row import StoredBlob
from kdbcheck.support.process import ChildProcess, send_pickle

# Starting a worker costs about as much as decoding this many bytes.
INLINE_BYTES = 2 * 2**20
# Decode in-process up to `INLINE_BYTES // _SMALL_BATCH_DIVISOR` bytes: such a batch has a few
# changed rows among cached ones.
_SMALL_BATCH_DIVISOR = 128
_MAX_THREADS = 4  # for decompressing the rows that are decoded in-process
_ROW_OVERHEAD_BYTES = 1024  # This also keeps a batch within SQLite's 999 parameters.

PendingRecords = Callable[[], list[bytes]]


def decode_batch(batch: Sequence[StoredBlob], threads: int = 1) -> list[bytes]:
    return list(map(to_record, decode_blobs(batch, threads)))


def estimate_row_cost(stored: StoredBlob) -> int:
    """Estimate the work and memory that a row needs, in stored bytes."""
    return len(stored.blob) + _ROW_OVERHEAD_BYTES


class WorkerPool:
    """A pool of up to `limit` processes, each started only when the others are busy."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._workers: list[_Worker] = []
        self._submitted_bytes = 0

    def submit(self, batch: Sequence[StoredBlob]) -> PendingRecords:
        """Return a function that waits for the records. Call each once, in the order submitted."""
        cost = sum(map(estimate_row_cost, batch))
        if cost <= INLINE_BYTES // _SMALL_BATCH_DIVISOR:
            return lambda: decode_batch(batch)
        self._submitted_bytes += cost
        if self._limit == 1 or self._submitted_bytes <= INLINE_BYTES:
            return lambda: decode_batch(batch, min(self._limit, _MAX_THREADS))
        if len(self._workers) < self._limit and all(worker.pending for worker in self._workers):
            try:
                self._workers.append(_Worker())
            # If no process can be started, use the existing workers or decode in-process.
            except OSError:
                if not self._workers:
                    self._limit = 1
                    return self.submit(batch)
        worker = min(self._workers, key=lambda worker: worker.pending)
        worker.send(batch)
        return worker.receive

    def close(self) -> None:
        for worker in self._workers:
            worker.child.close()


class _Worker:
    def __init__(self) -> None:
        self.pending = 0
        self.child = ChildProcess(run_worker)

    def send(self, batch: Sequence[StoredBlob]) -> None:
        self.pending += 1
        self.child.send(list(map(tuple, batch)))

    def receive(self) -> list[bytes]:
        self.pending -= 1
        records: list[bytes] = self.child.receive()
        return records


def run_worker() -> None:
    """Run the worker's main loop. A thread reads requests, so that the sender never blocks."""
    requests: queue.SimpleQueue[list[StoredBlob]] = queue.SimpleQueue()

    def read_requests() -> None:
        try:
            # Not sys.stdin: the interpreter could not shut down while this thread had its lock.
            with open(0, "rb") as pipe:
                while True:
                    requests.put([StoredBlob(*values) for values in pickle.load(pipe)])
        finally:
            os._exit(1)  # The scan has ended, perhaps by being killed.

    threading.Thread(target=read_requests, daemon=True).start()
    while True:
        send_pickle(decode_batch(requests.get()), sys.stdout.buffer)
