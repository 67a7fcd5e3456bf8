"""A runnable mock install: libMIOpen, MIOpenDriver, and a HIP runtime that must not be called."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.helpers.files import AFTER_KDB, FIXTURES, SOURCE
from tests.helpers.library import build_library
from tests.helpers.tools import require_tool

REACHED = "THE REAL RUNTIME WAS CALLED"
_CALLS = """
    hipMalloc hipFree hipMemcpy hipMemset hipHostRegister hipGetDeviceProperties
    hipGetDevicePropertiesR0600 hipDeviceGetAttribute hipRuntimeGetVersion hipModuleLoad
    hipModuleLoadData hipModuleGetFunction hipExtModuleLaunchKernel hipModuleLaunchKernel
    hipModuleLaunchCooperativeKernel hipLaunchKernel hipGraphLaunch
"""


@dataclass(frozen=True)
class RunnableInstall:
    prefix: Path
    runtime: Path
    library: Path
    driver: Path


def build_runtime(directory: Path, soname: str = "libamdhip64.so.6", version: str = "4.2") -> Path:
    """Build a library with HIP's exports, each of which ends the process."""
    directory.mkdir(parents=True, exist_ok=True)
    body = f'{{ fputs("{REACHED}", stderr); _exit(99); }}'
    code = "#include <stdio.h>\n#include <unistd.h>\n"
    code += "".join(f"int {name}(void) {body}\n" for name in _CALLS.split())
    (directory / "exports").write_text(f"hip_{version} {{ global: hip*; }};")
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{soname},--version-script,exports"]
    command = [require_tool("cc", "gcc"), *flags, "-x", "c", "-", "-o", soname]
    subprocess.run(command, input=code.encode(), cwd=directory, check=True)
    return directory / soname


def build_runnable_install(prefix: Path) -> RunnableInstall:
    """Build the fixture's host code with `fixtures/runtime`, laid out as a ROCm prefix."""
    lib, own = prefix / "lib", FIXTURES / "runtime"
    runtime = build_runtime(lib)
    template = (SOURCE / "include/miopen/config.h.in").read_text()
    (prefix / "miopen").mkdir()
    config = re.sub(r"#cmakedefine01 (\w+)", r"#define \1 1", template)
    (prefix / "miopen/config.h").write_text(config)
    sources = [path for path in SOURCE.glob("src/**/*.cpp") if path.parent.name != "kernels"]
    code = "".join(f'#include "{path}"\n' for path in [*sources, *own.glob("*.cpp")])
    includes = [f"-I{path}" for path in (prefix, SOURCE / "include", SOURCE / "src/include")]
    flags = [*includes, f"-I{SOURCE / 'extern'}", f'-DMINIATURE_BUILDS="{AFTER_KDB}"']
    compiler = [require_tool("g++"), "-std=c++17", "-fPIC", *flags, "-x", "c++", "-c", "-"]
    subprocess.run([*compiler, "-o", prefix / "host.o"], input=code.encode(), check=True)
    # Bound at load time and by symbol version, as a distribution's build is.
    search = ["-Wl,-rpath,$ORIGIN/../lib,-z,now", str(runtime)]
    needs = [str(prefix / "host.o"), *search, "-l:libsqlite3.so.0", "-l:libbz2.so.1.0"]
    library = build_library(lib, flags=needs)
    (prefix / "bin").mkdir()
    driver = prefix / "bin/MIOpenDriver"
    link = [require_tool("cc", "gcc"), own / "driver.c", library, *search, "-o", driver]
    subprocess.run(link, check=True)
    return RunnableInstall(prefix, runtime, library, driver)
