"""Which toolchain is tried first for a host, in each install layout."""

import pytest

from kdbcheck.rocm.compiler.selection import list_toolchains, resolve_compiler_option
from kdbcheck.rocm.install_layouts import identify_install
from kdbcheck.rocm.machine import Machine
from tests.helpers.library import build_library
from tests.helpers.processes import linux_only

pytestmark = linux_only

SITE = "usr/lib/python3.14/site-packages"
ROCM_FILES = ("lib/libhiprtc.so.7", "lib/libamd_comgr.so.3", "llvm/bin/clang", "llvm/bin/ld.lld")
# The directory of the MIOpen library and its name, then the same for hipRTC and comgr.
LAYOUTS = {
    "packages": (
        "opt/rocm-7.2.4/lib",
        "libMIOpen.so.1",
        None,
        "libhiprtc.so.7",
        "libamd_comgr.so.3",
    ),
    "TheRock packages": (
        *("opt/rocm/core-7.13/lib", "libMIOpen_private.so.1"),
        *(None, "libhiprtc.so.7.13.1-a1b2c3", "libamd_comgr.so.3"),
    ),
    "TheRock wheels": (
        *(f"{SITE}/_rocm_sdk_libraries_gfx94X/lib", "libMIOpen.so.1"),
        *(f"{SITE}/_rocm_sdk_core/lib", "libhiprtc.so.7", "libamd_comgr.so.3"),
    ),
    "PyTorch": (f"{SITE}/torch/lib", "libMIOpen.so", None, "libhiprtc.so", "libamd_comgr-0a1b.so"),
    "Debian": (
        *("usr/lib/x86_64-linux-gnu", "libMIOpen.so.1"),
        *(None, "libhiprtc.so.6", "libamd_comgr.so.3"),
    ),
    "Windows": ("opt/rocm/bin", "MIOpen.dll", None, "hiprtc0604.dll", "amd_comgr_3.dll"),
}


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch(0o755)
    return directory


def list_paths(root, environment=None, **host):
    toolchains = list_toolchains(Machine(environment or {}, root), **host)
    return [str(toolchain.path.relative_to(root)) for toolchain in toolchains]


@pytest.mark.parametrize("has_library", [True, False], ids=["library", "source"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_list_toolchains_in_each_layout_finds_hiprtc_and_comgr(tmp_path, layout, has_library):
    directory, name, runtime_directory, hiprtc, comgr = LAYOUTS[layout]
    library = create_files(tmp_path / directory, name) / name
    runtime = create_files(tmp_path / (runtime_directory or directory), hiprtc, comgr)
    create_files(runtime, "libhiprtc-builtins.so.7", "hiprtc-builtins0604.dll")
    (toolchain,) = list_toolchains(Machine({}, tmp_path), library=library if has_library else None)
    assert (toolchain.path, toolchain.comgr) == (runtime / hiprtc, runtime / comgr)
    assert ("beside the host" in toolchain.origin) == has_library


def test_list_toolchains_with_runpath_selects_the_linked_libraries(tmp_path):
    comgr = build_library(tmp_path / "store/comgr", files={}, name="libamd_comgr.so.2")
    create_files(tmp_path / "store", "comgr/libamd_comgr.so.3", "clr/libhiprtc.so.6")
    flags = (f"-Wl,--no-as-needed,{comgr},-rpath,$ORIGIN/../../clr:{comgr.parent}",)
    library = build_library(tmp_path / "store/miopen/lib", files={}, flags=flags)
    (toolchain,) = list_toolchains(Machine({}, tmp_path), library=library)
    assert (toolchain.path, toolchain.comgr) == (tmp_path / "store/clr/libhiprtc.so.6", comgr)


def test_list_toolchains_with_several_installs_orders_by_origin(tmp_path):
    for prefix in ("host", "named", "opt/rocm"):
        create_files(tmp_path / prefix, *ROCM_FILES)
    library = create_files(tmp_path / "host/lib", "libMIOpen.so.1") / "libMIOpen.so.1"
    host = {"library": library, "prefix": identify_install(library).core}
    environment = {"ROCM_PATH": str(tmp_path / "named")}
    expected = [
        f"{prefix}/{name}"
        for prefix in ("host", "named", "opt/rocm")
        for name in ("lib/libhiprtc.so.7", "llvm/bin/clang")
    ]
    assert list_paths(tmp_path, environment, **host) == expected
    assert list_paths(tmp_path, environment, **host, uses_comgr=False) == expected[1::2]


def test_list_toolchains_without_comgr_omits_hiprtc(tmp_path):
    create_files(tmp_path / "opt/rocm", "lib/libhiprtc.so.7")
    assert list_paths(tmp_path) == []


@pytest.mark.parametrize(
    ("option", "uses_comgr", "expected"),
    [
        ("rocm", True, "rocm/lib/libhiprtc.so.7"),
        ("rocm", False, "rocm/llvm/bin/clang"),
        ("rocm/llvm/bin/clang", True, "rocm/llvm/bin/clang"),
    ],
)
def test_list_toolchains_with_compiler_option_returns_one(tmp_path, option, uses_comgr, expected):
    create_files(tmp_path / "rocm", *ROCM_FILES)
    compiler = resolve_compiler_option(tmp_path / option, Machine({}, tmp_path))
    assert list_paths(tmp_path, requested_compiler=compiler, uses_comgr=uses_comgr) == [expected]
