"""Defines that reach keys from CMake options, and so have one value in a default build.

A define is such a constant if it is an unconditional CMake `option` that nothing overrides, a
`#cmakedefine01` exports it, and every host string that names it passes that macro or its default.
"""

import re
from collections.abc import Iterable, Mapping

from kdbcheck.source.cpp.frontend.directives import LITERAL, split_directives
from kdbcheck.source.repository.cmake import strip_cmake_comments

# Each option that a file may put in a key, and whether it certainly has its default value there.
OptionUses = set[tuple[str, bool]]

_OPTION = re.compile(r'\boption\s*\(\s*(\w+)\s+"[^"]*"\s*([^\s)]*)\s*\)', re.IGNORECASE)
_BLOCK = re.compile(r"^\s*(end)?(?:if|foreach|function|macro|while)\s*\(", re.I | re.MULTILINE)
_CMAKE_BOOLEANS = {
    **dict.fromkeys(("on", "true", "yes", "1"), "1"),
    **dict.fromkeys(("off", "false", "no", "0", ""), "0"),
}
_LITERAL = re.compile(LITERAL)
_VALUE = r"(?:(?:std::to_string|static_cast<int>)\s*\(\s*)?(\w+)\s*\)?\s*(?=[,;)}+]|<<)"


def find_build_constants(
    defaults: Mapping[str, str], uses: Iterable[OptionUses]
) -> tuple[tuple[str, str], ...]:
    """Return the options with one default that every use in the host's strings leaves unchanged."""
    all_uses = {use for file_uses in uses for use in file_uses}
    return tuple(
        (name, value)
        for name, value in sorted(defaults.items())
        if (name, True) in all_uses and (name, False) not in all_uses
    )


def find_exported_defaults(texts: Mapping[str, str]) -> dict[str, str]:
    """Return the options that have one default, and that `#cmakedefine01` exports to the host."""
    cmake = [strip_cmake_comments(t) for p, t in texts.items() if p.endswith("CMakeLists.txt")]
    exported = {
        name
        for path, text in texts.items()
        if path.endswith(".in")
        for name in re.findall(r"#\s*cmakedefine01\s+(\w+)", text)
    }
    return {
        name: value for name, value in _parse_option_defaults(cmake).items() if name in exported
    }


def find_option_uses(text: str, defaults: Mapping[str, str]) -> OptionUses:
    return {
        (name, is_default)
        for name, value in defaults.items()
        if name in text
        for is_default in _check_option_uses(name, value, text)
    }


def _parse_option_defaults(cmake_texts: list[str]) -> dict[str, str]:
    values_by_option: dict[str, set[str | None]] = {}
    for text in cmake_texts:
        for option in _OPTION.finditer(text):
            depth = sum(-1 if end else 1 for end in _BLOCK.findall(text, 0, option.start()))
            values_by_option.setdefault(option[1], set()).add(
                None if depth else _CMAKE_BOOLEANS.get(option[2].lower())
            )
    overridden = set(
        re.findall(r"\b(?:un)?set\s*\(\s*(\w+)", "\n".join(cmake_texts), re.IGNORECASE)
    )
    return {
        name: value
        for name, (value, *others) in values_by_option.items()
        if value and not others and name not in overridden
    }


def _check_option_uses(name: str, value: str, text: str) -> list[bool]:
    """Return, for each use that may put `name` in a key, whether it certainly assigns `value`."""
    checks, parts = [], []
    for code, directive in split_directives(text):
        parts.append(code)
        if directive and directive.word in ("define", "undef"):
            parts.append(directive.rest)
            # A header may repeat the default, for code that is compiled without the build's.
            if re.match(rf"{name}\b", directive.rest) and directive.rest.split() != [name, value]:
                checks.append(False)
    code = "\n".join(parts)
    aliases = re.findall(rf"\bconst(?:expr)?\s+\w+\s+(\w+)\s*=\s*{name}\s*;", code)
    equivalents = {
        name,
        value,
        *(alias for alias in aliases if len(re.findall(rf"\b{alias}\s*=(?!=)", code)) == 1),
    }
    for literal in _LITERAL.finditer(code):
        following_code = code[literal.end() : literal.end() + 200]
        for use in re.finditer(rf"(?:-D|\b){name}\b([^ ]*)", literal[0]):
            # With a number appended, as when `=` is forgotten, it names another define.
            if use[1] != '"' or not re.match(r"\s*\+\s*std::to_string\(", following_code):
                checks.append(
                    _parse_define_value(use[1], literal[0] == f'"{name}"', following_code)
                    in equivalents
                )
    return checks


def _parse_define_value(rest: str, is_name_only: bool, following_code: str) -> str | None:
    """Return the value that follows a define's name.

    `rest` is the remainder of its string literal, and `following_code` follows that literal.
    """
    if is_name_only:
        if re.match(r"\s*[)}]", following_code):
            return "1"
        match = re.match(rf"\s*,\s*{_VALUE}", following_code)
    elif rest == '="':
        match = re.match(rf"\s*(?:\+|<<)\s*{_VALUE}", following_code)
    elif rest == '"':
        return "1" if re.match(r"\s*;", following_code) else None
    else:
        match = re.fullmatch(r'=(\d+) ?"?', rest)
    return match[1] if match else None
