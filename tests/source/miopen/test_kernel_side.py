"""The incremental paths of the kernel side, each compared with the full computation."""

import os

import pytest

from kdbcheck.source.miopen.kernel_side import compare_kernel_sides, read_kernel_side
from kdbcheck.source.repository import stat_cache
from kdbcheck.source.repository.tree import DirectoryTree, open_tree
from kdbcheck.support.cache import Cache
from tests.helpers import SOURCE, copy_source
from tests.helpers.host import MemoryTree

SOLVER, KERNELS = "src/solver/conv_direct.cpp", "src/kernels/"
FILES = {
    **dict(open_tree(SOURCE).read_texts(open_tree(SOURCE).paths)),
    KERNELS + "outer.cl": '#include "sub/inner.cl"\n#include "later.h"\n#include "host.h"\n',
    KERNELS + "sub/inner.cl": '#include "type.h"\n__kernel void k(T x) {}\n',
    KERNELS + "type.h": "#ifdef TYPE\n#define T TYPE\n#else\n#define T int\n#endif\n",
    "src/include/miopen/host.h": "",
    "src/include/miopen/one.hpp": "struct One : SolverBase { int SolverDbId(); };",
}
EDITS = {
    "solver": ({SOLVER: "\n" + FILES[SOLVER]}, False),
    "unused header": ({KERNELS + "unused.h": "int x;"}, False),
    "constant": ({SOLVER: 'auto option = "-DMIOPEN_FP8_CLIPPING=0";'}, True),
    "look-up": ({"src/hip/handlehip.cpp": ""}, True),
    "names of rows": ({"src/binary_cache.cpp": ""}, True),
    "version": ({"CMakeLists.txt": "rocm_setup_version(VERSION 9.9.9)"}, True),
    "solver class": ({"src/include/miopen/one.hpp": None}, True),
    "compile step": ({"src/comgr.cpp": '"-DTYPE=1"'}, True),
    "included kernel": ({KERNELS + "sub/inner.cl": "__kernel void k(long x) {}"}, True),
    "header of a header": ({KERNELS + "type.h": "#define T long\n"}, True),
    "nearer header": ({KERNELS + "sub/type.h": "#define T char\n"}, True),
    "header that was missing": ({KERNELS + "later.h": ""}, True),
    "host's header": ({"src/include/miopen/host.h": "#define k other"}, True),
    "assembly header": ({KERNELS + "empty_kernel.inc": ""}, True),
    "namesake": ({KERNELS + "sub/outer.cl": ""}, True),
    "removed kernel": ({KERNELS + "transpose.cpp": None}, True),
}


def make_edited_tree(edits):
    return MemoryTree({path: text for path, text in (FILES | edits).items() if text is not None})


def get_changed_files(sides):
    return sides.new.kernel_files.list_changed_since(sides.old.kernel_files)


@pytest.fixture(scope="module")
def whole_before():
    return read_kernel_side(make_edited_tree({}), Cache())


@pytest.mark.parametrize(("edits", "differ"), EDITS.values(), ids=EDITS)
def test_incremental_comparison_equals_two_full_reads(whole_before, tmp_path, edits, differ):
    sides = [(make_edited_tree({}), whole_before)]
    sides.append((make_edited_tree(edits), read_kernel_side(make_edited_tree(edits), Cache())))
    # The first comparison fills the cache for the second.
    for (old_tree, old), (new_tree, new) in (sides, reversed(sides)):
        comparison = compare_kernel_sides(old_tree, new_tree, Cache(tmp_path))
        assert (comparison.old, comparison.new) == (old, new)
        assert comparison.differ == differ == (old != new)
        names = {*old.kernel_files, *new.kernel_files}
        changed = {
            name for name in names if old.kernel_files.get(name) != new.kernel_files.get(name)
        }
        assert get_changed_files(comparison) == (names if "src/comgr.cpp" in edits else changed)


def test_solver_edit_reads_no_kernel_file(tmp_path, monkeypatch):
    old, new, read = make_edited_tree({}), make_edited_tree(EDITS["solver"][0]), []
    for tree in (old, new):
        assert tree.kernel_folders == (KERNELS,)
    read_bytes = MemoryTree.read_bytes
    monkeypatch.setattr(
        MemoryTree, "read_bytes", lambda tree, paths: read.extend(paths) or read_bytes(tree, paths)
    )
    comparison = compare_kernel_sides(old, new, Cache(tmp_path))
    assert "outer.cl" in comparison.new.kernel_files
    assert not [path for path in read if path.startswith(KERNELS)]
    assert read.count("src/hip/handlehip.cpp") == 1
    assert comparison.new.kernel_files["outer.cl"] is comparison.old.kernel_files["outer.cl"]


def test_checkout_data_file_is_read_only_if_included(tmp_path):
    directories = [copy_source(tmp_path / side) for side in ("old", "new")]
    for directory in directories:
        (directory / KERNELS / "gfx942.kdb").symlink_to("nowhere")
        (directory / KERNELS / "a.cl").write_text('#include "table.txt"')
        (directory / KERNELS / "table.txt").write_text(directory.name)
    assert get_changed_files(compare_kernel_sides(*map(open_tree, directories), Cache())) == {
        "a.cl"
    }


@pytest.mark.skipif(os.name == "nt", reason="Windows has no time of last change")
def test_unchanged_checkout_is_not_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(stat_cache, "RACY_WINDOW_NS", -(10**9))
    source, cache = copy_source(tmp_path / "miopen"), Cache(tmp_path / "cache")
    before, read, read_file = (
        read_kernel_side(open_tree(source), cache),
        [],
        DirectoryTree._read_file,
    )
    monkeypatch.setattr(
        DirectoryTree, "_read_file", lambda tree, path: read.append(path) or read_file(tree, path)
    )
    assert read_kernel_side(open_tree(source), cache) == before
    assert not [path for path in read if path.startswith((KERNELS, "src/solver/"))]

    # Neither the size nor the time of modification shows this edit.
    kernel = source / KERNELS / "ScaleTensor.cl"
    status = kernel.stat()
    kernel.write_bytes(kernel.read_bytes().swapcase())
    os.utime(kernel, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = read_kernel_side(open_tree(source), cache)
    assert before != after == read_kernel_side(open_tree(source), Cache())


def test_content_id_of_recently_written_file_is_not_cached(tmp_path):
    (file := tmp_path / "a.cl").write_text("")
    ids = stat_cache.StatCache(tmp_path, Cache())
    ids.store_content_id("a.cl", file.stat(), "id")
    assert ids.get_content_id("a.cl", file.stat()) is None
