"""The headers that kdbcheck provides when it compiles HIP with clang."""

import pytest

from kdbcheck.rocm.compiler.builder import open_builder
from kdbcheck.rocm.compiler.model import BuildSettings, KernelLanguage, Recipe
from kdbcheck.rocm.compiler.staging import BuildSources
from tests.helpers.compilers import create_rocm_prefix
from tests.helpers.processes import posix_only

pytestmark = posix_only

KERNEL = 'extern "C" __global__ void NAME(int* p) { p[hipThreadIdx_x] = 0; }'
GENERATED, INSTALLED = "rocrand_xorwow_inlined.h", "rocrand/rocrand_xorwow.h"


@pytest.fixture
def build_kernel(tmp_path):
    settings = BuildSettings(create_rocm_prefix(tmp_path))

    def build_files(files):
        sources = BuildSources(
            locate=lambda name, _includer: name if name in files else None,
            read=lambda paths: ((path, files[path].encode()) for path in paths),
        )
        recipe = Recipe("k.cpp", KernelLanguage.HIP, (), "gfx942", 5)
        with open_builder(sources, settings) as builder:
            return dict(builder.build_recipes([recipe], ""))[recipe]

    return build_files


def test_kernel_without_hip_include_builds(build_kernel):
    assert b"NAME.kd" in build_kernel({"k.cpp": KERNEL})


def test_generated_rocrand_header_missing_from_source_uses_installed_header(build_kernel, tmp_path):
    (tmp_path / "include/rocrand").mkdir()
    (tmp_path / "include" / INSTALLED).write_text("#define NAME installed")
    assert b"installed.kd" in build_kernel({"k.cpp": f'#include "{GENERATED}"\n{KERNEL}'})


def test_rocrand_header_not_installed_uses_embedded_header(build_kernel):
    includes = f'#ifdef RUNTIME\n#include "{GENERATED}"\n#else\n#include <{INSTALLED}>\n#endif'
    files = {"k.cpp": f"{includes}\n{KERNEL}", GENERATED: "#define NAME embedded"}
    assert b"embedded.kd" in build_kernel(files)


@pytest.mark.parametrize("name", [GENERATED, INSTALLED])
def test_rocrand_header_unavailable_fails_with_next_step(build_kernel, name):
    failure = build_kernel({"k.cpp": f"#include <{name}>\n{KERNEL}"})
    assert "the rocRAND headers were not found" in failure.cause
    assert "librocrand-dev" in failure.next_step
