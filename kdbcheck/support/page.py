"""Terminal output: wrapped to its width, coloured only on a terminal, with user text escaped."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TextIO

from rich.cells import cell_len, chop_cells
from rich.color import ColorSystem
from rich.style import Style

from kdbcheck.support.escape import escape_unprintable, format_shell_command, quote_shell_argument

WIDTH = 100
_MIN_WIDTH = 76
_LABEL_WIDTH = 9
_ON_WINDOWS = os.name == "nt"

Span = tuple[str, str]  # text, and its style in rich's syntax, such as "bold red"


@dataclass
class Page:
    """A buffer of text that is built line by line, and then written in one call."""

    width: int = WIDTH
    colour: bool = False
    break_words: bool = True  # False never splits a long path, so that it can be copied
    lines: list[str] = field(default_factory=list)

    @classmethod
    def from_stream(cls, stream: TextIO, break_words: bool = True) -> Page:
        if not stream.isatty():
            return cls(break_words=break_words)
        columns = shutil.get_terminal_size((WIDTH, 24)).columns
        return cls(max(_MIN_WIDTH, min(WIDTH, columns)), _is_colour_enabled(), break_words)

    def __str__(self) -> str:
        return "\n".join(self.lines).strip("\n") + "\n"

    def add_blank_line(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def add_line(self, *spans: Span) -> None:
        """Add one line without wrapping. The caller must keep it within `width`."""
        self.lines.append("".join(self._apply_style(*span) for span in spans).rstrip())

    def add_unwrapped_line(self, text: str, indent: int = 0) -> None:
        """Add a line that is never wrapped, such as a path or a shell line to copy."""
        self.add_line((" " * indent + text, ""))

    def add_heading(self, text: str) -> None:
        self.add_blank_line()
        self.add_line((text, "bold"))

    def add_paragraph(
        self, text: str, style: str = "", indent: int = 0, prefix: Span = ("", "")
    ) -> None:
        """Add wrapped `text`, with a hanging indent that aligns it with the end of `prefix`."""
        hanging_indent = indent + cell_len(prefix[0])
        for index, line in enumerate(
            _wrap_text(escape_unprintable(text), self.width - hanging_indent, self.break_words)
        ):
            start = [(" " * hanging_indent, "")] if index else [(" " * indent, ""), prefix]
            self.add_line(*start, (line, style))

    def add_field(self, label: str, text: str, style: str = "") -> None:
        self.add_paragraph(text, style, indent=2, prefix=(label.ljust(_LABEL_WIDTH), "dim"))

    def add_command(self, argv: Sequence[str], indent: int = _LABEL_WIDTH + 4) -> None:
        """Add a command to paste, continued with backslashes where it is too long."""
        if _ON_WINDOWS:  # Its shells do not continue lines that way.
            self.add_line((" " * indent + format_shell_command(argv), "cyan"))
            return
        available_width = self.width - len(" \\")
        current_line = " " * indent + quote_shell_argument(argv[0])
        for index, argument in enumerate(argv[1:], start=1):
            quoted = quote_shell_argument(argument)
            # An option goes to the next line along with its value.
            with_value = (
                format_shell_command(argv[index : index + 2])
                if argument.startswith("-")
                else quoted
            )
            if cell_len(f"{current_line} {with_value}") <= available_width:
                current_line += f" {quoted}"
                continue
            self.add_line((current_line + " \\", "cyan"))
            current_line = " " * (indent + 2) + quoted
            if cell_len(current_line) > available_width:
                # A continuation line inside an argument must not be indented.
                *full_lines, current_line = _split_and_quote(argument, available_width)
                for line in full_lines:
                    self.add_line((line + "\\", "cyan"))
        self.add_line((current_line, "cyan"))

    def _apply_style(self, text: str, style: str) -> str:
        text = escape_unprintable(text)
        if not (self.colour and style):
            return text
        stripped = text.rstrip()
        coloured = Style.parse(style).render(stripped, color_system=ColorSystem.STANDARD)
        return coloured + text[len(stripped) :]


def pad_or_truncate(text: str, width: int) -> str:
    """Pad `text` to `width` columns, or elide its middle, since names differ at both ends."""
    text = escape_unprintable(text)
    if cell_len(text) > width:
        half = max(2, (width - 3) // 2)
        text = chop_cells(text, half)[0] + "..." + chop_cells(text[::-1], half)[0][::-1]
    return text + " " * (width - cell_len(text))


def measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies after escaping."""
    return cell_len(escape_unprintable(text))


def _is_colour_enabled() -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    # The legacy Windows console prints escape codes literally; newer terminals set one of these
    # variables.
    return not _ON_WINDOWS or "WT_SESSION" in os.environ or "TERM" in os.environ


def _wrap_text(text: str, width: int, break_words: bool) -> Iterator[str]:
    """Wrap by terminal columns; `textwrap` counts every character as one column."""
    current_line = ""
    for word in text.split(" "):
        joined = f"{current_line} {word}" if current_line else word
        if cell_len(joined) <= width:
            current_line = joined
            continue
        if current_line:
            yield current_line
        *full_lines, current_line = chop_cells(word, width) if word and break_words else [word]
        yield from full_lines
    yield current_line


def _split_and_quote(argument: str, width: int) -> list[str]:
    chunks = [""]
    for char in argument:
        if cell_len(quote_shell_argument(chunks[-1] + char)) > width:
            chunks.append("")
        chunks[-1] += char
    return [quote_shell_argument(chunk) for chunk in chunks]
