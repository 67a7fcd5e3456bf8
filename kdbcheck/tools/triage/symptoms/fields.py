"""Extract from a log message the values for the `{fields}` in a cause's text."""

import re
from collections.abc import Mapping

_PATH = re.compile(
    r"""(?:"|\[|<|')((?:[A-Za-z]:|~|\.*)[/\\][^"\]>']{1,999})"""
    r"|(?<![^\s:])((?:[A-Za-z]:\\|/)[^\s#]{1,999})"
)
_SOURCE_LINE = re.compile(r"\.[ch]pp:[0-9]")
# A database file, or the version-named directory that MIOpen creates for the kernel cache.
_DATABASE_PATH_SUFFIX = re.compile(
    r"[/\\]+(?:[^/\\]*db(?:\.txt)?|[0-9]+\.[0-9]+\.[0-9]+\.[\w-]*)/?$"
)
_FIELD_PATTERNS = {
    "line": re.compile(r"(?<=\S)#([0-9]+)\b"),
    "solver": re.compile(r"Solver <(\w+(?:<[\w, -]*>)?)>|(?:Perf Db|Search failed for): (\w+):"),
    "device": re.compile(r"\b(gfx[0-9a-f]{3,4})"),
    "origin": re.compile(r"[/\\](\w+\.[ch]pp:[0-9]+)"),
    "variable": re.compile(r"\b(MIOPEN_\w+)"),
    "header": re.compile(r"'([^']+)' file not found"),
}
_FIELD_DEFAULTS = {
    "file": "the file",
    "folder": "a folder",
    "line": "a line",
    "solver": "a solver",
    "device": "this GPU",
    "origin": "its host code",
    "variable": "the variable that it names",
    "header": "that a kernel includes",
}


def extract_fields(message: str) -> dict[str, str]:
    fields = {
        name: match[match.lastindex or 0]
        for name, pattern in _FIELD_PATTERNS.items()
        if (match := pattern.search(message))
    }
    if "line" in fields:
        fields["line"] = f"line {fields['line']}"
    paths = [match[1] or match[2] for match in _PATH.finditer(message)]
    if path := next((candidate for candidate in paths if not _SOURCE_LINE.search(candidate)), None):
        fields["file"] = path.replace("\\\\", "\\")
        fields["folder"] = _DATABASE_PATH_SUFFIX.sub("", fields["file"])
    return fields


def fill_template(template: str, fields: Mapping[str, str] | None = None) -> str:
    """Substitute `fields` into `template`, using a generic term for each missing field."""
    return template.format_map({**_FIELD_DEFAULTS, **(fields or {})})
