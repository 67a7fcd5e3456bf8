"""Parse TOML with line numbers, which `tomllib` discards."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

KeyPath = tuple[str | int, ...]

_MAY_END_A_VALUE = re.compile(r"[\]}]|\"\"\"|'''")


class TomlError(ValueError):
    """A TOML syntax error, with its line number."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Document:
    """The values of a TOML file, and the line of each key."""

    values: dict[str, Any]
    lines: dict[KeyPath, int]

    def find_line(self, *path: str | int) -> int:
        """Return the line of the key at `path`, or else of its nearest enclosing table."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path, 1)


def parse_document(text: str) -> Document:
    try:
        values = tomllib.loads(text)
    except RecursionError:
        raise TomlError("its values are nested too deeply", 1) from None
    except ValueError as error:  # An integer with too many digits raises a plain ValueError.
        last_line = text.rstrip().count("\n") + 1
        if isinstance(error, tomllib.TOMLDecodeError):
            raise TomlError(error.msg, min(error.lineno, last_line)) from error
        raise TomlError(str(error), last_line) from error
    return Document(values, _map_keys_to_lines(text))


def _map_keys_to_lines(text: str) -> dict[KeyPath, int]:
    lines: dict[KeyPath, int] = {}
    table_counts: dict[str, int] = {}
    table: KeyPath = ()
    for line, source, statement in _iter_statements(text):
        for key, value in statement.items():
            if not source[0].lstrip().startswith("["):
                lines.setdefault((*table, key), line)
                for index, offset in enumerate(_find_inline_table_offsets(source, value)):
                    item = (*table, key, index)
                    lines[item] = line + offset
                continue
            lines.setdefault((key,), line)
            table = (key,)
            if isinstance(value, list):  # [[key]]
                table_counts[key] = table_counts.get(key, 0) + 1
                table = (key, table_counts[key] - 1)
            elif value and key in table_counts:  # [key.inner], inside the last [[key]]
                table = (key, table_counts[key] - 1, next(iter(value)))
            lines.setdefault(table, line)
    return lines


def _iter_statements(text: str) -> Iterator[tuple[int, list[str], dict[str, Any]]]:
    """Yield each header or assignment in valid `text`: the shortest run of lines that parses."""
    pending_lines: list[str] = []
    for line_number, line in enumerate(text.split("\n"), start=1):
        pending_lines.append(line)
        if len(pending_lines) > 1 and not _MAY_END_A_VALUE.search(line):
            continue
        try:
            statement = tomllib.loads("\n".join(pending_lines))
        except tomllib.TOMLDecodeError:
            continue
        yield line_number - len(pending_lines) + 1, pending_lines, statement
        pending_lines = []


def _find_inline_table_offsets(source: list[str], value: object) -> list[int]:
    """Return the line offsets of the items of `key = [{...}, {...}]`, if each starts a line."""
    starts = [offset for offset, line in enumerate(source) if line.lstrip().startswith("{")]
    return starts if isinstance(value, list) and len(value) == len(starts) else []
