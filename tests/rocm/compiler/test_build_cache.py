"""A cached build is used only while all of its inputs are unchanged."""

import os

import pytest

from kdbcheck.rocm.compiler.builder import open_builder
from kdbcheck.rocm.compiler.model import BuildSettings, Recipe, detect_language
from kdbcheck.rocm.compiler.staging import BuildSources
from kdbcheck.support.cache import Cache
from tests.helpers.compilers import read_compile_log, write_clang_wrapper
from tests.helpers.processes import posix_only

pytestmark = posix_only

KERNELS = {
    "k.cl": "__kernel void NAME() {}",
    "k.cpp": '#include <hip/hip_runtime.h>\nextern "C" __attribute__((global)) void NAME() {}',
}


@pytest.fixture
def build(tmp_path):
    """Build the kernel files among `files`, and return the last one's binary."""
    settings = BuildSettings(
        write_clang_wrapper(tmp_path / "clang"), cache=Cache(tmp_path / "cache")
    )

    def run(files):
        sources = BuildSources(
            locate=lambda name, _includer: name if name in files else None,
            read=lambda paths: ((path, files[path].encode()) for path in paths),
            hip_headers={"hip/hip_runtime.h": b""},
        )
        recipes = [
            Recipe(n, detect_language(n), (), "gfx942", 5) for n in files if detect_language(n)
        ]
        with open_builder(sources, settings) as builder:
            return dict(builder.build_recipes(recipes, ""))[recipes[-1]]

    return run


@pytest.mark.parametrize("name", KERNELS)
def test_build_cache_is_invalidated_by_system_header(build, tmp_path, monkeypatch, name):
    first, second = tmp_path / "first", tmp_path / "a #2 $folder"
    first.mkdir()
    second.mkdir()
    monkeypatch.setenv("CPATH", f"{first}{os.pathsep}{second}")
    files = {name: f"#include <name.h>\n{KERNELS[name]}"}
    for directory, kernel in ((second, "original"), (second, "edited"), (first, "hiding")):
        (directory / "name.h").write_text(f"#define NAME {kernel}")
        assert kernel.encode() in build(files)
    assert (b"hiding" in build(files), len(read_compile_log(tmp_path / "clang"))) == (True, 3)


def test_build_cache_is_invalidated_by_environment_options(build, monkeypatch):
    for kernel in ("original", "edited"):
        monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", f"+-DNAME={kernel}")
        assert kernel.encode() in build({"k.cl": KERNELS["k.cl"]})


def test_build_cache_is_invalidated_by_macro_included_header(build):
    for kernel in ("original", "edited"):
        files = {
            "name.h": f"#define NAME {kernel}",
            "other.cl": '#include "name.h"',
            "k.cl": f'#define HEADER "name.h"\n#include HEADER\n{KERNELS["k.cl"]}',
        }
        assert kernel.encode() in build(files)
