"""A MIOpen library, and the location of each file embedded in it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kdbcheck.model.contract.model import SOURCE_SUFFIXES
from kdbcheck.support.errors import KdbcheckError


class Span(NamedTuple):
    """A range of a file's bytes."""

    offset: int
    size: int


@dataclass(frozen=True, eq=False)
class Library:
    """The kernel files and headers that a library embeds, by bare name."""

    path: Path  # the file that contains them, which is `libMIOpen_private` in a split build
    version: str | None  # as in the user cache's directory name, such as "3.4.0.abc"
    spans: Mapping[str, Span]  # only the files whose name is certain
    complete: bool  # False when it embeds other files, whose names are not certain

    @property
    def names(self) -> Collection[str]:
        return self.spans.keys()

    @property
    def header_names(self) -> list[str]:
        return [name for name in self.spans if not name.endswith(SOURCE_SUFFIXES)]

    def read(self, name: str) -> bytes | None:
        """Return an embedded file, or None if there is none of that name."""
        if (span := self.spans.get(name)) is None:
            return None
        try:
            with open(self.path, "rb") as file:
                file.seek(span.offset)
                text = file.read(span.size + 1)
        except OSError:
            text = b""
        if text.find(b"\0") != span.size:
            raise KdbcheckError(f"{self.path} changed while it was read", "Run the command again")
        return text[:-1]
