"""Map a compiler failure to its cause and the next step."""

import re

from kdbcheck.rocm.compiler.model import BuildFailure, KernelLanguage, Recipe
from kdbcheck.rocm.compiler.processes import ProcessResult
from kdbcheck.rocm.compiler.runtime import RuntimeToolchain
from kdbcheck.rocm.compiler.selection import AnyToolchain
from kdbcheck.rocm.compiler.toolchain import INSTALL_CLANG
from kdbcheck.support.text_format import elide_middle

FREE_DISK_SPACE = "Free some space, or set TMPDIR to a folder that has room"
INSTALL_HEADERS = (
    "Install ROCm's HIP headers (hip-dev, or Debian's libamdhip64-dev), or set ROCM_PATH"
)
INSTALL_DEVICE_LIBRARIES = (
    "Install ROCm's device libraries for this clang (rocm-device-libs), or set ROCM_PATH"
)
INSTALL_LINKER = "Install the lld of this clang"
NO_HEADERS = BuildFailure("the HIP headers were not found", INSTALL_HEADERS)
NOT_A_SOURCE = BuildFailure(
    "its kernel file is no HIP, OpenCL or assembly source", "Let MIOpen itself generate the kernel"
)
_RETRY_WITH_ONE_JOB = "Run it again; if memory is short, add --jobs 1"
_USE_MATCHING_COMPILER = "Give --compiler the clang of the ROCm release that goes with this MIOpen"
_MAX_ERROR_LENGTH = 300
_ERROR_LINE = re.compile(r"^.*\b(error|ERROR)\b.*$", re.MULTILINE)
_DISK_FULL = re.compile(r"No space left|[Qq]uota exceeded|File too large|File size limit")
# A pattern in the compiler's output, and the next step. The first match is used.
_NEXT_STEP_BY_PATTERN = (
    (r"unable to execute command: Killed|out of memory", _RETRY_WITH_ONE_JOB),
    (
        r"the rocRAND headers were not found",
        "Install rocRAND's headers (rocrand-dev, or Debian's librocrand-dev), or give --library",
    ),
    (r"'hip/[\w./]+' file not found|cannot find HIP runtime", INSTALL_HEADERS),
    (r"ROCm device library|undefined (hidden )?symbol: __oc(kl|ml)_", INSTALL_DEVICE_LIBRARIES),
    (r"Executable \"(ld\.)?lld[\w.-]*\" doesn't exist|posix_spawn failed", INSTALL_LINKER),
    (
        r"'(cmath|cstdlib|cstdint|type_traits|math\.h)' file not found|standard C\+\+ header",
        "Install the C++ library's headers (libstdc++-dev), which HIP's include",
    ),
    (
        r"invalid target ID|unsupported HIP gpu arch|unknown target|No available targets"
        r"|unknown argument|Unknown command line|code-object-version|Producer: 'LLVM|crash",
        _USE_MATCHING_COMPILER,
    ),
)


def find_missing_component(
    toolchain: AnyToolchain | None, language: KernelLanguage | None
) -> BuildFailure | None:
    """Return a failure for the first component that `language` needs and `toolchain` is missing."""
    if language is None:
        return NOT_A_SOURCE
    if toolchain is None:
        return BuildFailure("no clang was found", INSTALL_CLANG)
    if isinstance(toolchain, RuntimeToolchain):  # It embeds a linker, headers and device libraries.
        return None
    if toolchain.linker is None:
        return BuildFailure("no lld was found", INSTALL_LINKER)
    if language is KernelLanguage.HIP and toolchain.hip_headers is None:
        return NO_HEADERS
    if language is not KernelLanguage.ASSEMBLY and toolchain.device_libraries is None:
        return BuildFailure("the device libraries were not found", INSTALL_DEVICE_LIBRARIES)
    return None


def make_timeout_failure(timeout_seconds: float) -> BuildFailure:
    return BuildFailure(
        f"the compiler did not finish in {timeout_seconds:g} s",
        "Give a longer --timeout, or another --compiler if this one hangs",
    )


def diagnose_failure(
    result: ProcessResult, recipe: Recipe, toolchain: AnyToolchain
) -> BuildFailure:
    """Diagnose a compiler process that ended before the timeout but wrote no code object."""
    if _DISK_FULL.search(result.output):
        return BuildFailure("the disk of the compiler's temporary files is full", FREE_DISK_SPACE)
    if result.status is not None and result.status < 0:
        return BuildFailure(
            f"the compiler was killed by signal {-result.status}", _RETRY_WITH_ONE_JOB
        )
    if result.status == 0:
        return BuildFailure("the compiler wrote no whole code object", _USE_MATCHING_COMPILER)
    error = _ERROR_LINE.search(result.output)
    first_line = error[0] if error else result.output.strip().partition("\n")[0]
    message = (
        elide_middle(first_line.strip().rstrip("."), _MAX_ERROR_LENGTH)
        or f"exit status {result.status}"
    )
    return BuildFailure(
        f"it does not build: {message}", _suggest_next_step(result.output, recipe, toolchain)
    )


def _suggest_next_step(output: str, recipe: Recipe, toolchain: AnyToolchain) -> str:
    for pattern, next_step in _NEXT_STEP_BY_PATTERN:
        if re.search(pattern, output):
            return next_step
    if isinstance(toolchain, RuntimeToolchain):
        return (
            "Correct the source, or give --compiler the ROCm release that goes with it, or a clang"
        )
    is_compiled = recipe.language is not KernelLanguage.ASSEMBLY
    if is_compiled and toolchain.device_libraries is None and "undefined" in output:
        return INSTALL_DEVICE_LIBRARIES
    return "Correct the source, or give --compiler the clang of its ROCm release"


def describe_version_failure(result: ProcessResult) -> str:
    """Describe why `result`, of a `--version` call, does not indicate a working clang."""
    if result.status is None:
        return "hangs when asked for its --version"
    if result.status < 0:
        return f"was killed by signal {-result.status}"
    message = (
        elide_middle(result.output.strip().partition("\n")[0], _MAX_ERROR_LENGTH)
        or "it printed nothing"
    )
    return f"fails to start ({message})" if result.status else f"is no clang ({message})"
