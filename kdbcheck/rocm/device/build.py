"""Build the simulated device with the machine's C compiler."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from kdbcheck.rocm.compiler.toolchain import find_toolchains
from kdbcheck.rocm.machine import get_local_machine
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError

SOURCE = Path(__file__).with_name("device.c")
_COMPILERS = ("cc", "gcc", "clang", "amdclang")
_FLAGS = ("-std=gnu11", "-O1", "-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic")
_INSTALL_C_COMPILER = "Install gcc or clang with the C library's headers, or name a compiler in CC"


def require_supported_platform() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise KdbcheckError(
            f"the simulated device needs Linux on x86-64, and this is {platform.system()} on "
            f"{platform.machine()}",
            "Run dry-run in a Linux container; `kdbcheck scan --library` works here",
        )


def build_device(output: Path, cache: Cache) -> None:
    """Write the simulated device to `output` as a shared library, from `cache` if possible."""
    require_supported_platform()
    digest = hashlib.sha256(SOURCE.read_bytes()).hexdigest()
    # Containers with different C libraries may share one cache.
    key = f"device {digest} {platform.libc_ver()} {os.environ.get('CC', '')}"
    if (cached := cache.load(key)) is not None:
        output.write_bytes(cached)
        return
    compiler = _find_c_compiler()
    try:
        result = subprocess.run(
            [*compiler, *_FLAGS, str(SOURCE), "-ldl", "-o", str(output)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        cause = f"cannot run the C compiler {compiler[0]}: {error.strerror}"
        raise KdbcheckError(cause, _INSTALL_C_COMPILER) from error
    if result.returncode or not output.is_file():
        lines = result.stderr.splitlines() or ["it wrote nothing"]
        message = next((line for line in lines if "error" in line), lines[-1])
        cause = f"the C compiler {compiler[0]} could not build the simulated device: {message}"
        raise KdbcheckError(cause, _INSTALL_C_COMPILER)
    cache.save(key, output.read_bytes())


def _find_c_compiler() -> list[str]:
    try:
        cc_command = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise KdbcheckError(f"CC is not a command: {error}", _INSTALL_C_COMPILER) from error
    command = cc_command or [*filter(None, map(shutil.which, _COMPILERS))][:1]
    # An install of MIOpen may provide only its own clang: not on PATH, or with a versioned name.
    command = (
        command or [str(toolchain.clang) for toolchain in find_toolchains(get_local_machine())][:1]
    )
    if not command:
        raise KdbcheckError(
            "there is no C compiler to build the simulated device", _INSTALL_C_COMPILER
        )
    return command
