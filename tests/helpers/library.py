"""A mock libMIOpen: the kernels of a source tree, embedded in the same way as in MIOpen."""

import functools
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.helpers.files import SOURCE
from tests.helpers.tools import require_tool

COMPILERS = {
    "g++": ("g++",),
    "clang": ("clang++-19", "clang++"),
    "mingw": ("x86_64-w64-mingw32-g++", "x86_64-w64-mingw32-g++-win32"),
}
_INLINED = {".s": r'^\.include "(.+)"$', ".cl": r'^#include "(.+)"$'}
_KERNEL_SUFFIXES = (".s", ".cl", ".cpp")

_PRELUDE = """
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#ifdef _WIN32
#define API extern "C" __declspec(dllexport)
#else
#define API extern "C" __attribute__((visibility("default")))
#endif
using Path = std::filesystem::path;
struct PathHash
{
    size_t operator()(const Path& path) const { return std::filesystem::hash_value(path); }
};
using Files = std::unordered_map<Path, std::string_view, PathHash>;
static inline void Add(Files& files, const char* name, const char* text, size_t size)
{
    files.emplace(Path(name), std::string_view(text, size));
}
"""
# For each form of the map: a function's body, and one entry of it.
FORMS = {
    "list": ("static const Files files{%s}; return &files;", '{"%s", {%s, %s_SIZE}},'),
    "calls": ("auto* files = new Files; %s return files;", 'Add(*files, "%s", %s, %s_SIZE);'),
    # No MIOpen has this one. With short names it makes no call, so entries fill in any order.
    "views": (
        "static const std::map<std::string, std::string_view> files{%s}; return &files;",
        '{"%s", {%s, %s_SIZE}},',
    ),
    "strings": (
        "static const std::map<std::string, std::string> files{%s}; return &files;",
        '{"%s", std::string(%s, %s_SIZE)},',
    ),
}


def read_embedded_files(source: Path = SOURCE) -> dict[str, bytes]:
    """Read a tree's kernel files and headers by base name, with includes inlined except HIP's."""
    paths = {path.name: path for path in (source / "src/kernels").rglob("*") if path.is_file()}

    def read_inlined(name: str) -> str:
        content = paths[name].read_text()
        pattern = _INLINED.get(Path(name).suffix)
        return (
            re.sub(pattern, lambda m: read_inlined(m[1]), content, flags=re.M)
            if pattern
            else content
        )

    return {name: read_inlined(name).encode() for name in sorted(paths)}


def edit_embedded_files(name: str, old: str, new: str) -> dict[str, bytes]:
    """Return the fixture's embedded files, with `old` replaced by `new` in the file `name`."""
    files = read_embedded_files()
    assert files[name].count(old.encode()) == 1
    return files | {name: files[name].replace(old.encode(), new.encode())}


def build_library(
    directory: Path,
    source: Path = SOURCE,
    *,
    files: Mapping[str, bytes] | None = None,
    compiler: str = "g++",
    optimize: str = "-O0",
    form: str = "list",
    stripped: bool = False,
    incbin: bool = False,
    version: str | None = "1.0.0.abc",
    name: str | None = None,
    extra_code: str = "",
    flags: Sequence[str] = (),
) -> Path:
    """Build `libMIOpen.so.1`, or with mingw `MIOpen.dll`, in `directory`.

    `files` replace those of `source`. `extra_code` is C++, and `flags` go to the linker.
    """
    files = read_embedded_files(source) if files is None else files
    program, is_dll = require_tool(*COMPILERS[compiler]), compiler == "mingw"
    options = ("-std=c++17", "-fPIC", optimize)
    hidden = ("-fvisibility=hidden",) if stripped else ()
    objects = [
        _compile_object(program, options, _generate_maps(tuple(files), form)),
        _compile_object(
            program, options + hidden, _generate_arrays(files, incbin, stripped and not is_dll)
        ),
        _compile_object(program, options, _generate_version_banner(version, is_dll) + extra_code),
    ]
    directory.mkdir(parents=True, exist_ok=True)
    library = directory / (name or ("MIOpen.dll" if is_dll else "libMIOpen.so.1"))
    soname = [] if is_dll else [f"-Wl,-soname,{library.name}"]
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{index}.o") for index in range(len(objects))]
        for path, code in zip(paths, objects, strict=True):
            path.write_bytes(code)
        link = [program, "-shared", *paths, *soname, *flags, *["-s"] * stripped, "-o", library]
        subprocess.run(link, check=True)
    return library


def erase_symbols(library: Path, copy: Path) -> Path:
    """Copy a library with the names of its arrays' symbols overwritten."""
    pattern = rb"(?<=\0)MIOPEN_KERNEL_\w+(?=\0)"
    copy.write_bytes(re.sub(pattern, lambda name: b"_" * len(name[0]), library.read_bytes()))
    return copy


@functools.cache
def _compile_object(program: str, options: tuple[str, ...], code: str) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "unit.o")
        command = [program, *options, "-x", "c++", "-c", "-", "-o", output]
        subprocess.run(command, input=code.encode(), check=True)
        return output.read_bytes()


def _get_symbol_name(name: str) -> str:
    stem = re.sub(r"\W", "_", name.partition(".")[0]).upper()
    return f"MIOPEN_KERNEL_{stem}" + ("" if name.endswith(_KERNEL_SUFFIXES) else "_INCLUDE")


def _generate_maps(names: Sequence[str], form: str) -> str:
    body, entry = FORMS[form]
    code = _PRELUDE
    for symbol in map(_get_symbol_name, names):
        code += f"extern const size_t {symbol}_SIZE; extern const char {symbol}[];\n"
    for function, are_kernels in (("Kernels", True), ("Headers", False)):
        selected_names = (name for name in names if name.endswith(_KERNEL_SUFFIXES) == are_kernels)
        entries = "\n".join(
            entry % (name, _get_symbol_name(name), _get_symbol_name(name))
            for name in selected_names
        )
        code += f"API const void* miopenMiniature{function}() {{ {body % entries} }}\n"
    return code


def _generate_arrays(files: Mapping[str, bytes], incbin: bool, hidden: bool) -> str:
    code = ""
    for name, text in files.items():
        symbol, data = _get_symbol_name(name), "".join(f"\\{byte:03o}" for byte in text)
        # MIOPEN_INCBIN aligns each array and size to 256 bytes, and counts the NUL.
        lead = 'extern "C" ' + "__attribute__((aligned(256))) " * incbin
        lead += '__attribute__((visibility("hidden"))) ' * hidden
        code += f"{lead}const __SIZE_TYPE__ {symbol}_SIZE = {len(text) + incbin};\n"
        code += f'{lead}const char {symbol}[] = "{data}";\n'
    return code


def _generate_version_banner(version: str | None, is_dll: bool) -> str:
    if version is None:
        return ""
    export = "__declspec(dllexport)" * is_dll
    banner = f", MIOpen version {version}"
    return f'extern "C" {export} const char* miopenMiniatureBanner() {{ return "{banner}"; }}\n'
