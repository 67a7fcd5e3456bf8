"""Run `prefetch_records` for a large KDB in a separate process.

When the rows are cached, reading and hashing them is half of a scan, and checking the other half.
The reader process stops at the first corruption, and so does not need to import SQLAlchemy.

It is used for files of at least `MIN_FILE_BYTES`. A thread of the main process runs SQLite's
integrity check concurrently.
"""

import contextlib
import pickle
import signal
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

from kdbcheck.kdb.decode.prefetch import Records, prefetch_records
from kdbcheck.kdb.store.row import READ_ERRORS, CorruptPagesError, iter_ordered_rows
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.process import ChildProcess, send_pickle

if TYPE_CHECKING:
    from kdbcheck.kdb.store.database import Kdb

# In a smaller file, starting the process takes longer than it saves.
MIN_FILE_BYTES = 64 * 2**20


def read_records(kdb: Kdb, jobs: int, cache: Cache) -> Generator[Records]:
    child = None
    if jobs > 1 and kdb.held and kdb.held.size >= MIN_FILE_BYTES:
        with contextlib.suppress(OSError):
            child = ChildProcess(run_reader)
    if child is None:
        yield from prefetch_records(kdb.iter_rows(), jobs, cache)
        return
    last_id, row_count = None, 0
    with contextlib.closing(child), kdb.start_integrity_check() as is_intact:
        child.send((kdb.path, kdb.held, kdb.rows_query, kdb.has_hashes, jobs, cache))
        while isinstance(reply := child.receive(), list):
            yield reply
            last_id, row_count = reply[-1][0] if reply else last_id, row_count + len(reply)
        if isinstance(reply, KdbcheckError):
            raise reply
        if reply and is_intact():
            return
    yield from prefetch_records(kdb.salvage_rows(last_id, row_count), jobs, cache)


def run_reader() -> None:
    """Run the reader's main loop: send batches, then whether all rows were read, or an error."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Unwinding stops our own workers.
    path, locked_file, query, has_hashes, jobs, cache = pickle.load(sys.stdin.buffer)
    outcome: bool | KdbcheckError = True
    try:
        with contextlib.closing(locked_file.open()) as connection:
            if not locked_file.is_unchanged():
                raise KdbcheckError(f"{path} was replaced while it was being read", "Run it again")
            rows = iter_ordered_rows(connection.execute(query), has_hashes)
            with contextlib.closing(prefetch_records(rows, jobs, cache)) as batches:
                for batch in batches:
                    send_pickle(batch, sys.stdout.buffer)
    except (CorruptPagesError, *READ_ERRORS):
        outcome = False
    except KdbcheckError as error:
        outcome = error
    send_pickle(outcome, sys.stdout.buffer)
