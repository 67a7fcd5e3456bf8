"""The types of the entries in the symptom table."""

from dataclasses import dataclass
from enum import Enum, IntEnum, StrEnum


class CacheAtFault(StrEnum):
    """Whether the kernel cache is at fault."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class SymptomSeverity(IntEnum):
    """The severity and specificity of a symptom."""

    WARNING = 1
    FOREIGN = 2  # an error of the program that calls MIOpen
    DEATH = 3  # the process terminated without reporting a reason
    VAGUE = 4  # a generic MIOpen failure; there is often a more specific line
    ERROR = 5
    GPU_FAULT = 6


class CheckKind(Enum):
    """The check that can decide a symptom's result. Each value is its description in the manual."""

    NONE = ""
    LAUNCH = (
        "With `--kdb`: yes if the kernel that the runtime names, or else the last one launched, is "
        "stale there. No if it and every kernel before it fit the host, were compiled by this run, "
        "or are another library's; a log without launches cannot show that."
    )
    DEATH = (
        "No if the host crashed while MIOpen compiled, or inside a primitive in a log of oneDNN "
        "alone. The library on top of a printed stack is named."
    )
    BUILD = "The source file and the compiler's first error are quoted."
    GRID = "The size of the grid is worked out from the logged problem."
    RERUN = "A run with `MIOPEN_DISABLE_CACHE=1` decides it."
    SYMBOL = "With `--kdb`: yes if the row that was loaded lacks the kernel, no if it holds it."
    BLOB = "With `--kdb`, the damaged row is named."
    MODULE = (
        "With `--kdb`: yes if the row that was loaded is damaged or cannot load on its target. "
        "No if the log shows that this run compiled it."
    )
    FILE = (
        "Yes if the message, or the line just before it, names a kernel database. No if it names "
        "a tuning or find database."
    )
    JOURNAL = FILE + " With `--kdb`: yes if that is a system KDB in WAL mode."
    INTEGRITY = FILE + " With `--kdb`: yes if that file is damaged."
    POINTER = "With `--kdb`: yes if that file is a Git LFS pointer or is empty."
    KEYS = (
        "With `--kdb`: yes if it holds a key that the log asks for in vain, but for the features "
        "after `-mcpu`."
    )


@dataclass(frozen=True)
class Cause:
    """One possible cause of a symptom. `text` and `remedy` may use the fields of `fields.py`."""

    text: str
    sign: str  # how to distinguish it from the other causes
    remedy: str
    in_cache: bool = False
    # A regex that is matched against the message, a quoted line and, if the log shows it, `MIOpen`
    # with its version.
    only_if: str = ""


@dataclass(frozen=True)
class Symptom:
    """An error message, with its possible causes and the check that distinguishes between them."""

    id: str
    title: str  # the error text, in Markdown
    pattern: str  # empty for a symptom that no single line shows
    severity: SymptomSeverity
    answer: CacheAtFault  # the default result, based only on the message
    check: CheckKind
    causes: tuple[Cause, ...]  # the most likely first
    echo: str = ""  # a regex for this symptom's lines that only propagate an earlier error


def define_non_cache_symptom(
    id: str,
    title: str,
    pattern: str,
    *causes: Cause,
    severity: SymptomSeverity = SymptomSeverity.ERROR,
    check: CheckKind = CheckKind.NONE,
    echo: str = "",
) -> Symptom:
    """Create a symptom whose message proves that the kernel cache is not at fault."""
    return Symptom(id, title, pattern, severity, CacheAtFault.NO, check, causes, echo)
