"""Extract the contract of a source tree.

When two trees are compared, they share one memo, and a kernel file is read only if its text, its
includes or its launches differ.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from kdbcheck.model.contract.launch import Coverage, Launch
from kdbcheck.model.contract.model import Contract
from kdbcheck.source.cpp.frontend.program import Program
from kdbcheck.source.cpp.frontend.syntax import clear_node_caches
from kdbcheck.source.memo import Memo
from kdbcheck.source.miopen import api  # noqa: F401  (registers its handlers)
from kdbcheck.source.miopen.kernel_side import compare_kernel_sides, read_kernel_side
from kdbcheck.source.miopen.launches.coverage import collect_launches
from kdbcheck.source.miopen.launches.driver import LaunchDriver
from kdbcheck.source.miopen.launches.impact import have_same_launches
from kdbcheck.source.miopen.launches.pairing import confirm_pairs
from kdbcheck.source.miopen.profile import MIOPEN
from kdbcheck.source.repository.tree import SourceTree
from kdbcheck.support.cache import Cache
from kdbcheck.support.forking import run_in_background
from kdbcheck.support.garbage_collection import pause_garbage_collection

_HostSide = tuple[tuple[Launch, ...], Coverage]

_SMALL_TREE_FILE_COUNT = 300  # files
_RECURSION_LIMIT = 4000  # enough for the deepest C++ nesting that the limits allow


def extract_contract(tree: SourceTree, cache: Cache) -> Contract:
    task = partial(read_kernel_side, tree, cache)
    with run_in_background(task, len(tree.paths) > _SMALL_TREE_FILE_COUNT) as kernel_side:
        host_side = read_launches(tree, cache)
        return _attach_launches(kernel_side(), host_side)


def extract_contracts_if_changed(
    old: SourceTree, new: SourceTree, cache: Cache
) -> tuple[Contract, Contract] | None:
    """Extract the contracts of `old` and `new` for a diff, reusing what they have in common.

    A result of None proves that the contracts do not differ.
    """
    kernel_sides = compare_kernel_sides(old, new, cache)
    with _open_evaluation_context(cache) as memo:
        old_program, new_program = (Program(tree, memo, MIOPEN) for tree in (old, new))
        new_program.share_headers_with(old_program)
        if not kernel_sides.differ and have_same_launches(old_program, new_program, memo):
            return None
        new_program.free_syntax_trees()
        _free_syntax_trees(old)
        old_host_side = _evaluate_launches(old_program, memo, old.prefix)
        old_program.free_syntax_trees()
        _free_syntax_trees(old)
        new_host_side = _evaluate_launches(new_program, memo, new.prefix)
    return _attach_launches(kernel_sides.old, old_host_side), _attach_launches(
        kernel_sides.new, new_host_side
    )


def read_launches(tree: SourceTree, cache: Cache) -> _HostSide:
    with _open_evaluation_context(cache) as memo:
        host_side = _evaluate_launches(Program(tree, memo, MIOPEN), memo, tree.prefix)
    _free_syntax_trees(tree)  # The kernel side then reuses this memory.
    return host_side


def _free_syntax_trees(tree: SourceTree) -> None:
    """Garbage-collect the syntax trees that a finished evaluation keeps in reference cycles."""
    if len(tree.paths) > _SMALL_TREE_FILE_COUNT:
        gc.collect()


def _evaluate_launches(program: Program, memo: Memo, prefix: str) -> _HostSide:
    driver = LaunchDriver(program, memo)
    driver.evaluate_all()
    return collect_launches(driver, program, prefix)


def _attach_launches(kernel_side: Contract, host_side: _HostSide) -> Contract:
    launches = confirm_pairs(host_side[0], kernel_side.kernel_files or {})
    return replace(kernel_side, launches=launches, coverage=host_side[1])


@contextmanager
def _open_evaluation_context(cache: Cache) -> Iterator[Memo]:
    """Yield the memo, with the recursion limit raised and the garbage collector paused.

    Evaluation recurses deeply, and runs the collector itself.
    """
    previous_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(previous_limit, _RECURSION_LIMIT))
    try:
        with pause_garbage_collection():
            memo = Memo(cache)
            yield memo
            memo.save()
    finally:
        sys.setrecursionlimit(previous_limit)
        clear_node_caches()
