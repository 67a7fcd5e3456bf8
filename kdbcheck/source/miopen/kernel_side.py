"""The parts of a contract other than launches: kernel files, key rules, solvers and version.

Each result is cached until one of its inputs changes:

- A kernel file: its text, a file with a name that it includes, the defines of MIOpen's compile
  step, or the list of headers that CMake copies from other projects.
- Key rules: a header, a CMake file, or a file with a cache lookup. Any other `.cpp` file is reread
  individually.
- Solvers: a header.

Two trees are compared by content id, and kernel files are read on demand. If an includable file
differs, one pass over the includes finds the kernel files that depend on it.
"""

from dataclasses import replace
from typing import NamedTuple

from kdbcheck.model.contract.model import Contract
from kdbcheck.source.kernels import KernelFiles, read_kernel_files
from kdbcheck.source.miopen.keys import read_key_rules, read_version
from kdbcheck.source.miopen.solvers import read_solvers
from kdbcheck.source.repository.tree import SourceTree
from kdbcheck.support.cache import Cache


class KernelSides(NamedTuple):
    """The kernel sides of two trees, whose kernel files are read lazily."""

    old: Contract
    new: Contract
    differ: bool  # False proves that they are equal.


def read_kernel_side(tree: SourceTree, cache: Cache) -> Contract:
    with tree.use_stat_cache(cache):
        files = read_kernel_files(tree, cache)
        return replace(_read_host_facts(tree, cache), kernel_files=files)


def compare_kernel_sides(old: SourceTree, new: SourceTree, cache: Cache) -> KernelSides:
    old_files, new_files = KernelFiles(old, cache), KernelFiles(new, cache)
    with old.use_stat_cache(cache), new.use_stat_cache(cache):
        old_facts, new_facts = _read_host_facts(old, cache), _read_host_facts(new, cache)
        differ = bool(new_files.list_changed_since(old_files)) or old_facts != new_facts
    return KernelSides(
        replace(old_facts, kernel_files=old_files),
        replace(new_facts, kernel_files=new_files),
        differ,
    )


def _read_host_facts(tree: SourceTree, cache: Cache) -> Contract:
    return Contract(
        key_rules=read_key_rules(tree, cache),
        miopen_version=read_version(tree),
        solvers=read_solvers(tree, cache),
    )
