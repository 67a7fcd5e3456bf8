"""Run tasks in forked processes, which inherit all the data that the parent has loaded."""

import gc
import multiprocessing
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from kdbcheck.support.cores import count_usable_cores

_MAX_PROCESSES = 4  # Each process repeats the shared work, so more cost memory and gain little.
_MAX_WORK_INDICES = 2048  # At two bytes each, they fit in any pipe's buffer.


def choose_process_count() -> int:
    """Return the number of processes to use, or 1 if forking is unsafe."""
    can_fork = sys.platform == "linux"
    is_fork_safe = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    return min(count_usable_cores(), _MAX_PROCESSES) if can_fork and is_fork_safe else 1


@contextmanager
def run_in_background[T](task: Callable[[], T], should_fork: bool) -> Iterator[Callable[[], T]]:
    """Run `task` in a forked process, and yield a function that waits for its result.

    If the child fails, or no child is started, that function runs `task` in the parent.
    """
    with ExitStack() as stack:
        wait = task
        if should_fork and choose_process_count() > 1:
            with suppress(OSError):
                wait = _fork_task(task, stack)
        yield wait


def map_in_parallel[S, T](
    function: Callable[[S], T], items: Sequence[S], items_per_process: int
) -> list[T]:
    """Apply `function` to each item, in the parent and in forked children that share a queue.

    A child starts when earlier children leave a core free, if `items_per_process` items remain for
    it.
    """
    process_count = choose_process_count()
    if process_count == 1 or len(items) < 2 * items_per_process:
        return [function(item) for item in items]
    work_index_count = min(len(items), _MAX_WORK_INDICES)
    read_fd, write_fd = os.pipe()

    def claim_item_indices() -> Iterator[int]:
        while work_index := os.read(read_fd, 2):
            yield from range(int.from_bytes(work_index, "big"), len(items), work_index_count)

    def process_claimed_items() -> dict[int, T]:
        return {index: function(items[index]) for index in claim_item_indices()}

    with ExitStack() as stack:
        stack.callback(os.close, read_fd)
        with open(write_fd, "wb") as file:
            file.write(
                b"".join(work_index.to_bytes(2, "big") for work_index in range(work_index_count))
            )
        results: dict[int, T] = {}
        waiters: list[Callable[[], dict[int, T]]] = []
        for index in claim_item_indices():
            child_count = min(process_count, (len(items) - index) // items_per_process) - 1
            while (
                len(waiters) < child_count
                and len(multiprocessing.active_children()) < process_count - 1
            ):
                waiters.append(stack.enter_context(run_in_background(process_claimed_items, True)))
            results[index] = function(items[index])
        for wait in waiters:
            results.update(wait())
    # Rerun a failed child's items in the parent, where their errors can be reported.
    return [
        results[index] if index in results else function(item) for index, item in enumerate(items)
    ]


def _fork_task[T](task: Callable[[], T], stack: ExitStack) -> Callable[[], T]:
    # The result goes to a file, so that the process can exit before the parent reads it.
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    context = multiprocessing.get_context("fork")
    process = context.Process(target=_run_child_task, args=(task, file), daemon=True)
    process.start()
    stack.callback(process.join)
    stack.callback(process.kill)

    def wait_for_result() -> T:
        process.join()
        if process.exitcode != 0:
            return task()
        file.seek(0)
        value: T = pickle.load(file)
        return value

    return wait_for_result


def _run_child_task(task: Callable[[], object], file: BinaryIO) -> None:
    try:
        gc.disable()  # The process is short-lived, and collecting takes a sixth of its time.
        pickle.dump(task(), file, pickle.HIGHEST_PROTOCOL)
        file.flush()
        os._exit(0)
    finally:
        os._exit(1)  # The parent encounters and reports any error or Ctrl-C itself.
