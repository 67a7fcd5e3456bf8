"""Why a row cannot be read."""

from dataclasses import dataclass
from enum import StrEnum


class DecodeErrorKind(StrEnum):
    """The part of a row that is corrupt."""

    COLUMNS = "columns"
    BLOB = "blob"
    HASH = "hash"
    CODE_OBJECT = "code-object"


@dataclass(frozen=True, slots=True)
class DecodeError:
    """The reason that a row is unreadable. It is returned as a value, never raised."""

    kind: DecodeErrorKind
    message: str  # a clause about the row, such as "its bzip2 stream is damaged"
