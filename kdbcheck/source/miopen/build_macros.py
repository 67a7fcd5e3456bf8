"""The macros that MIOpen's CMake files define, on the command line or in generated headers."""

import re

from kdbcheck.source.cpp.frontend.macros import Macro, Macros
from kdbcheck.source.repository.tree import SourceTree

_COMMENT = re.compile(r"#.*")
_FLAG = re.compile(r"(?<![\w-])-[DU]\s*(\w+)")
_DEFINITIONS = re.compile(r"(?:compile|add)_definitions\b([^)]*)", re.IGNORECASE)
_GENERATED = re.compile(r"^\s*#\s*(?:cmake)?define(?:01)?\s+(\w+)", re.MULTILINE)
_STANDARD = re.compile(r"CXX_STANDARD\s+(\d+)|-std=(?:c|gnu)\+\+(\w+)|\bcxx_std_(\d+)")
_CPLUSPLUS_VALUES = {
    "11": "201103L",
    "14": "201402L",
    "17": "201703L",
    "20": "202002L",
    "23": "202302L",
}


def read_build_macros(tree: SourceTree) -> Macros:
    """Return each macro that the build may define. Only the language's version gets a value."""
    names: set[str] = set()
    standards: set[str] = set()
    paths = [path for path in tree.paths if path.endswith(("CMakeLists.txt", ".cmake", ".in"))]
    for path, text in tree.read_texts(
        [path for path in paths if not path.startswith(tree.kernel_folders)]
    ):
        if path.endswith(".in"):
            names.update(_GENERATED.findall(text or ""))
            continue
        code = _COMMENT.sub("", text or "")
        names.update(_FLAG.findall(code), re.findall(r"\w+", " ".join(_DEFINITIONS.findall(code))))
        standards.update(map("".join, _STANDARD.findall(code)))
    macros = dict.fromkeys(names, Macro(None))
    if len(standards) == 1 and (version := _CPLUSPLUS_VALUES.get(standards.pop())):
        macros["__cplusplus"] = Macro(version)
    return macros
