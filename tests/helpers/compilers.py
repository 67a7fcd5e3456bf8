"""Wrapper scripts around the real clang that log, hang or fail, and ROCm prefixes with them."""

import shutil
from pathlib import Path

from tests.helpers.files import SOURCE
from tests.helpers.tools import require_tool


def require_clang() -> str:
    """Return the path of the clang release that built the fixtures."""
    require_tool("ld.lld-19")
    return require_tool("clang-19")


def write_clang_wrapper(path: Path, before_compiling: str = "") -> Path:
    """Write a clang wrapper that logs each compilation, then runs `before_compiling` in a shell.

    `read_compile_log(path)` returns the log.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        '#!/bin/sh\nif [ "$1" != --version ]; then\necho "$*" >> "$0.log"\n'
        f"{before_compiling}\nfi\n"
        f'exec {require_clang()} "$@"\n'
    )
    path.chmod(0o755)
    return path


def read_compile_log(wrapper: Path) -> list[str]:
    log = wrapper.with_name(f"{wrapper.name}.log")
    return log.read_text().splitlines() if log.exists() else []


def create_rocm_prefix(directory: Path) -> Path:
    """Install clang, its linker and the fixture's HIP header as ROCm does; return clang's path."""
    shutil.copytree(SOURCE / "extern/hip", directory / "include/hip")
    compiler = write_clang_wrapper(directory / "lib/llvm/bin/clang")
    (compiler.parent / "ld.lld").symlink_to(require_tool("ld.lld-19"))
    return compiler
