"""A row's key: the kernel's source file and its compile options."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

_OBJECT_SUFFIXES = (".o", ".obj")
# An unclosed quote is an ordinary character, and a quoted part never ends a token.
_TOKEN = re.compile(r"""(?:"[^"]*"|'[^']*'|\S)+""")
_MCPU = "-mcpu="


@dataclass(frozen=True)
class CompileOptions:
    """What kdbcheck reads from a row's `kernel_args`."""

    # From -D and -Wa,-defsym, in order. The last one wins, and a bare -DNAME has the value "".
    defines: Mapping[str, str]
    processor: str | None  # of the last -mcpu, without its features


def split_object_name(object_name: str) -> tuple[str, str]:
    """Return the source file and the suffix that MIOpen added: ".o", ".obj" on Windows, or ""."""
    for suffix in _OBJECT_SUFFIXES:
        if object_name.endswith(suffix):
            return object_name[: -len(suffix)], suffix
    return object_name, ""


@functools.lru_cache(maxsize=1024)
def parse_options(options: str) -> CompileOptions:
    tokens = _TOKEN.findall(options) if '"' in options or "'" in options else options.split()
    target = next(
        (token[len(_MCPU) :] for token in reversed(tokens) if token.startswith(_MCPU)), ""
    )
    return CompileOptions(
        MappingProxyType(_parse_defines(tokens)), target.partition(":")[0] or None
    )


def _parse_defines(tokens: list[str]) -> dict[str, str]:
    defines: dict[str, str] = {}
    remaining = iter(tokens)
    for token in remaining:
        if token.startswith("-D"):
            name, _, value = (token[2:] or next(remaining, "")).partition("=")
            defines[name] = value
        elif token.startswith("-Wa,"):
            parts = iter(token.split(","))
            for part in parts:
                if part in ("-defsym", "--defsym"):
                    name, _, value = next(parts, "").partition("=")
                    defines[name] = value
        elif token.startswith("-U"):
            defines.pop(token[2:] or next(remaining, ""), None)
    defines.pop("", None)
    return defines
