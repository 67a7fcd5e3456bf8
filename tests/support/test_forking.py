import multiprocessing
import os

import pytest

from kdbcheck.support.forking import map_in_parallel, run_in_background


@pytest.fixture(autouse=True)
def _several_processes(monkeypatch):
    if not hasattr(os, "fork"):
        pytest.skip("this system cannot fork")
    monkeypatch.setattr("kdbcheck.support.forking.choose_process_count", lambda: 3)


@pytest.mark.parametrize("count", [0, 1, 7, 5000])
def test_parallel_map_preserves_item_order(count):
    assert map_in_parallel(str, range(count), 1) == list(map(str, range(count)))


def test_parallel_map_uses_every_process():
    all_busy = multiprocessing.get_context("fork").Barrier(3)

    def get_process_id(_):
        all_busy.wait(timeout=60)
        return os.getpid()

    processes = set(map_in_parallel(get_process_id, range(3), 1))
    assert len(processes) == 3
    assert os.getpid() in processes


def test_parallel_map_reruns_failed_child_item_in_parent():
    parent_pid, child_started = os.getpid(), multiprocessing.get_context("fork").Event()

    def compute_double(item):
        if os.getpid() != parent_pid:
            child_started.set()
            os._exit(9)
        assert child_started.wait(timeout=60)
        return 2 * item

    assert map_in_parallel(compute_double, range(4), 1) == [0, 2, 4, 6]


def test_parallel_map_with_all_cores_busy_does_not_fork():
    never = multiprocessing.get_context("fork").Event()
    with run_in_background(never.wait, True), run_in_background(never.wait, True):
        assert set(map_in_parallel(lambda _: os.getpid(), range(50), 1)) == {os.getpid()}
