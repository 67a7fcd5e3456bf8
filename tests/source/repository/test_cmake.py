"""Kernel directories come from the tree's own CMake."""

import shutil

import pytest

from kdbcheck.source.repository.cmake import find_kernel_path_prefixes
from kdbcheck.source.repository.tree import open_tree
from tests.helpers import copy_source, edit_file

PATHS = [
    *("src/kernels/a.cl", "src/gpu/lib/src/b.cpp", "src/gpu/lib/include/b.hpp"),
    *("src/solver/host.cpp", "src/solver/c.cl", "src/solver/device/d.cl"),
    *("src/include/miopen/shared.hpp", "src/CMakeLists.txt", "src/more.cmake"),
]


@pytest.mark.parametrize(
    ("lists", "found"),
    [
        ("", []),
        ('file(GLOB_RECURSE B "gpu/lib/src/*.cpp")\nset(MIOPEN_KERNELS ${B})', ["src/gpu/"]),
        ("LIST(APPEND MIOPEN_KERNEL_INCLUDES gpu/lib/include/b.hpp)", ["src/gpu/"]),
        ("set(G ${PROJECT_SOURCE_DIR}/src/gpu)\nset(MIOPEN_KERNELS ${G}/*.cpp)", ["src/gpu/"]),
        ('set(L gpu/lib/src/b.cpp)\nadd_kernels("k.cpp" "K_" "" "${L}")', ["src/gpu/"]),
        ("include(more.cmake)", ["src/gpu/"]),
        ("set(MIOPEN_KERNELS # gpu/lib/src/b.cpp (old)\n)", []),
        ("set(MIOPEN_KERNEL_INCLUDES include/miopen/shared.hpp)", []),
        (
            "set(MIOPEN_KERNELS solver/c.cl solver/device/d.cl)",
            ["src/solver/c.cl", "src/solver/device/"],
        ),
    ],
)
def test_kernel_directories_are_found_in_each_cmake_list_form(lists, found):
    texts = {
        "src/CMakeLists.txt": f"{lists}\nset(S solver/host.cpp)\nadd_library(MIOpen ${{S}})",
        "src/more.cmake": "include(more.cmake)\nset(MIOPEN_KERNELS gpu/lib/src/b.cpp)",
    }
    assert find_kernel_path_prefixes(PATHS, texts.__getitem__) == tuple(
        sorted(["src/kernels/", *found])
    )


@pytest.mark.parametrize("place", ["legacy_composable_kernel/composable_kernel/src", "gpu"])
def test_signature_change_in_any_kernel_directory_fails_diff(kdbcheck, tmp_path, place):
    old = copy_source(tmp_path / "old")
    (old / "src" / place).mkdir(parents=True)
    shutil.move(old / "src/kernels/transpose.cpp", old / "src" / place)
    edit_file(old / "src/CMakeLists.txt", "kernels/transpose.cpp", f"{place}/transpose.cpp")
    new = shutil.copytree(old, tmp_path / "new")
    edit_file(new / "src" / place / "transpose.cpp", "type* dst", "double scale, type* dst")
    assert kdbcheck("diff", old, old).exit_code == 0
    result = kdbcheck("diff", old, new)
    assert (result.exit_code, "the kernel adds `scale`" in " ".join(result.stdout.split())) == (
        1,
        True,
    )


@pytest.mark.parametrize("tag", ["rocm-5.0.0", "rocm-6.2.2"])
def test_real_miopen_has_expected_kernel_directories(miopen_git, tag):
    assert open_tree(miopen_git, tag).kernel_folders == ("src/composable_kernel/", "src/kernels/")
