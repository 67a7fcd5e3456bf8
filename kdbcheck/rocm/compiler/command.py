"""The compiler's arguments: a key's options, then those that MIOpen adds when it compiles.

They follow MIOpen's `comgr.cpp`, `hipoc_program.cpp` and `hip_build_utils.cpp`.
"""

from pathlib import Path

from kdbcheck.rocm.compiler.headers import IMPLICIT_HEADER
from kdbcheck.rocm.compiler.model import KernelLanguage, Recipe
from kdbcheck.rocm.compiler.runtime import RuntimeToolchain
from kdbcheck.rocm.compiler.selection import AnyToolchain
from kdbcheck.rocm.compiler.staging import StagedFile
from kdbcheck.rocm.compiler.toolchain import Toolchain

# MIOpen also passes this only to a compiler that supports it.
NON_UNIFORM_BLOCKS = "-fno-offload-uniform-block"

_TRIPLE = "--target=amdgcn-amd-amdhsa"
_OPENCL_OPTIONS = (
    *("-O3", "-cl-std=CL2.0", "-cl-kernel-arg-info"),
    *("-mllvm", "-amdgpu-early-inline-all", "-mllvm", "-amdgpu-internalize-symbols"),
)
_OPENCL_COMGR_OPTIONS = ("-D__IMAGE_SUPPORT__=1", "-D__OPENCL_VERSION__=200")
_OPENCL_CLANG_OPTIONS = ("-D__AMD__=1", "-cl-denorms-are-zero")
_HIP_OPTIONS = ("-O3", "-fno-gpu-rdc", NON_UNIFORM_BLOCKS, "-D__HIP_PLATFORM_AMD__=1")
_HIP_CLANG_OPTIONS = (
    *("-x", "hip", "--cuda-device-only"),
    # A bare code object, as hipRTC makes, and the same bytes on every run.
    *("--no-gpu-bundle-output", "-cuid=kdbcheck"),
)
# The defines of all MIOpen releases. Kernel sources test only those that their release passes.
_HIPRTC_OPTIONS = (
    "-DMIOPEN_HIP_RUNTIME_COMPILE",  # from ROCm 7.12
    "-DMIOPEN_DONT_USE_HIP_RUNTIME_HEADERS",  # before ROCm 7.12
    "-DWORKAROUND_ISSUE_HIPRTC_TRUE_TYPE",  # in ROCm 6.0
    # hipRTC defines HIP_VERSION_*.
    "-DHIP_PACKAGE_VERSION_FLAT="
    "((HIP_VERSION_MAJOR*1000ULL+HIP_VERSION_MINOR)*1000000+HIP_VERSION_PATCH)",
    "-DWORKAROUND_DONT_USE_CUSTOM_LIMITS=(HIP_PACKAGE_VERSION_FLAT<6001024000ULL)",
)


def build_compile_arguments(
    recipe: Recipe, source: StagedFile, toolchain: AnyToolchain, uses_comgr: bool
) -> list[str]:
    """Return all arguments except the output's. Paths are relative to the directory of `source`."""
    arguments = [
        *recipe.options,
        *_list_language_options(recipe, uses_comgr),
        f"-mcode-object-version={recipe.code_object_version}",
        "-Wno-everything",
        *(f"-I{directory}" for directory in source.include_folders),
    ]
    is_hip = recipe.language is KernelLanguage.HIP
    if is_hip and source.hip_headers:
        arguments.append(f"-I{source.hip_headers}")
    if isinstance(toolchain, RuntimeToolchain):
        options = _list_runtime_options(recipe, toolchain)
        # `runtime_worker` takes these two before the source file.
        mode = recipe.language.lower() if recipe.linked else "unlinked-assembly"
        operands = [mode, recipe.target]
    else:
        options, operands = _list_clang_options(recipe, source, toolchain, uses_comgr), []
    if is_hip:
        options.append(f"-idirafter{source.fallback_directory}")
    return [*arguments, *options, *operands, source.name]


def build_dependency_arguments(dependency_file: Path) -> list[str]:
    """Return the arguments that write a make rule of the files read to `dependency_file`.

    For device code, clang 21 ignores `-MD`.
    """
    options = ("-dependency-file", str(dependency_file), "-MT", "built", "-sys-header-deps")
    return [argument for option in options for argument in ("-Xclang", option)]


def _list_language_options(recipe: Recipe, uses_comgr: bool) -> list[str]:
    if recipe.language is KernelLanguage.ASSEMBLY:
        return []
    if recipe.language is KernelLanguage.OPENCL:
        return [*_OPENCL_OPTIONS, *(_OPENCL_COMGR_OPTIONS if uses_comgr else _OPENCL_CLANG_OPTIONS)]
    options = [*_HIP_OPTIONS]
    if not any(option.startswith(("-std=", "--std=")) for option in recipe.options):
        options.append("-std=c++17")
    if recipe.target.startswith("gfx908"):
        options.append("-DCK_AMD_BUFFER_ATOMIC_FADD_RETURNS_FLOAT=1")
    return options


def _list_runtime_options(recipe: Recipe, toolchain: RuntimeToolchain) -> list[str]:
    if recipe.language is KernelLanguage.ASSEMBLY:
        # MIOpen's `-mno-xnack` is omitted: the target states it, and upstream LLVM rejects it.
        return []
    if recipe.language is KernelLanguage.OPENCL:
        return ["-mllvm", "-amdgpu-prelink"]
    options = [*_HIPRTC_OPTIONS]
    if recipe.target.startswith(("gfx10", "gfx11")) and "-mwavefrontsize64" not in recipe.options:
        options.append("-DWORKAROUND_ISSUE_1431=1")
    if directory := toolchain.include_directory:
        options.append(f"-I{directory}")
    return options


def _list_clang_options(
    recipe: Recipe, source: StagedFile, toolchain: Toolchain, uses_comgr: bool
) -> list[str]:
    target = [_TRIPLE, f"-mcpu={recipe.target}"]
    if recipe.language is KernelLanguage.ASSEMBLY:
        return ["-x", "assembler", *target, *(() if recipe.linked else ("-c", "-fintegrated-cc1"))]
    if recipe.language is KernelLanguage.OPENCL:
        return ["-x", "cl", *target, *_list_device_library_options(toolchain)]
    options = [
        *_HIP_CLANG_OPTIONS,
        f"--offload-arch={recipe.target}",
        *_list_device_library_options(toolchain),
    ]
    # A tree's own hip_runtime.h must not be combined with the system's other HIP headers.
    includes_all = uses_comgr and not source.hip_headers
    options += ["-include", IMPLICIT_HEADER if includes_all else "hip/hip_runtime.h"]
    if source.hip_headers or toolchain.hip_headers is None:
        return [*options, "-nogpuinc"]
    # Searched after the system directories, since it may be /usr/include, which `#include_next`
    # needs last.
    options += [f"--rocm-path={toolchain.hip_headers.parent}", f"-idirafter{toolchain.hip_headers}"]
    if version := toolchain.hip_version:
        major, minor, patch = version
        options.append(f"-DHIP_PACKAGE_VERSION_FLAT={(major * 1000 + minor) * 10**6 + patch}")
        options += ["-D__HIP_PLATFORM_HCC__=1"] if major < 6 else []
    else:
        options.append("-nogpuinc")
    return options


def _list_device_library_options(toolchain: Toolchain) -> list[str]:
    directory = toolchain.device_libraries
    return [f"--rocm-device-lib-path={directory}" if directory else "-nogpulib"]
