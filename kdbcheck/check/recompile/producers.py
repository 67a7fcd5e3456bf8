"""Identify the compiler that produced a binary, from the names in its `.comment` section."""

import re
from collections.abc import Sequence

_CLANG = "clang version"
_LINKER = "Linker: "
_RELEASE = re.compile(r"(.*?)(?:clang version|LLD) (\d+(?:\.\d+)*)")


def list_compilers(tools: Sequence[str]) -> list[str]:
    """Return the compilers in `tools`. The device libraries add theirs, so there may be two."""
    return [tool for tool in tools if _CLANG in tool]


def describe_producer(tools: Sequence[str]) -> str:
    """Return the compiler's name, or the linker's for assembly, which records no other tool."""
    linkers = [tool.removeprefix(_LINKER) for tool in tools if tool.startswith(_LINKER)]
    return " and ".join(list_compilers(tools) or linkers) or "an unnamed compiler"


def is_produced_by(tools: Sequence[str], clang_version: str) -> bool:
    """Return whether `clang_version` compiled the binary, or that clang's own lld linked it."""
    if compilers := list_compilers(tools):
        return clang_version in compilers
    expected, actual = _RELEASE.match(clang_version), _RELEASE.match(describe_producer(tools))
    return bool(expected and actual and expected.groups() == actual.groups())
