"""Context lines, which report no fault themselves but describe a nearby one."""

import re
from enum import Enum

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.tools.triage.symptoms.names import SYSTEM_LIBRARIES

MAX_LINE_DISTANCE = 200  # a traceback or compiler output can be this long
_EDGE_LENGTH = 1000  # characters that are read at each end of a long line
_MAX_CONTEXT_LINES = 256


class ContextPattern(Enum):
    """A kind of context line: its keywords, and a regex whose group captures its value."""

    COMPILER_ERROR = (
        ("error", "ERROR"),
        r"^(.*(?::[0-9]+: (?:fatal )?error|fatal error|(?:lld|clang[\w+-]*|\]): error|\] error"
        r"|LLVM ERROR): .*|error: .*)",
    )
    COMPILER_OUTPUT = (("arning",), r"Warning \[Build(?:Hip|Ocl|Asm)\] +(\S.*)")  # its first line
    FAILED_SOURCE = (
        ("ource", "HIPRTC_", "Failed cmd"),
        r"(?:Source: \[?|source file: |\)' |Failed cmd: .*[ /])([\w-]+\.(?:cpp|cl|s|hip|mlir))\b",
    )
    BUFFERED_LOG = (
        ("Buffered ",),
        r"Buffered [0-9]+ messages to file: (?:[\w.-]{2,}:|:)?(.*miopen_error_[0-9]+\.log)",
    )
    FAULTING_KERNEL = (("Kernel Name: ",), r"Kernel Name: (.+)")
    STACK_TOP = (
        (".so", ".dll", ".DLL"),
        r"(?:^.{0,40}(?:#[0-9]+ |\[ ?[0-9]+\] |0x[0-9A-Fa-f]{8})|segfault at|Faulting module name)"
        r".*?(?<![\w.+-])([\w+-]+\.(?:so|dll|DLL))\b",
    )
    CUT = (
        ("runcated", "exceeded"),
        r"(?i)((?:output|log|lines?|bytes|characters)\b.{0,30}\btruncated|[\[<(. ]truncated[\]>).]"
        r"|log exceeded.{0,20}limit|IOPub \w+ rate exceeded)",
    )


CONTEXT_KEYWORDS = frozenset(keyword for pattern in ContextPattern for keyword in pattern.value[0])


class ContextLines:
    """The most recent matches of each `ContextPattern`, by line number."""

    def __init__(self) -> None:
        self._matches: dict[ContextPattern, BoundedDict[int, str]] = {
            pattern: BoundedDict(_MAX_CONTEXT_LINES) for pattern in ContextPattern
        }
        # For these patterns, only the first line of a consecutive group is recorded.
        self._last_line_numbers = {
            ContextPattern.COMPILER_ERROR: -MAX_LINE_DISTANCE,
            ContextPattern.STACK_TOP: -MAX_LINE_DISTANCE,
        }

    def record_line(self, line_number: int, line: str, keywords: list[str]) -> None:
        line = (
            line
            if len(line) < 2 * _EDGE_LENGTH
            else f"{line[:_EDGE_LENGTH]} {line[-_EDGE_LENGTH:]}"
        )
        for context_pattern in ContextPattern:
            pattern_keywords, regex = context_pattern.value
            if any(keyword in keywords for keyword in pattern_keywords) and (
                match := re.search(regex, line)
            ):
                if context_pattern is ContextPattern.STACK_TOP and re.match(
                    SYSTEM_LIBRARIES, match[1]
                ):
                    continue
                if context_pattern in self._last_line_numbers:
                    is_continuation, self._last_line_numbers[context_pattern] = (
                        line_number - self._last_line_numbers[context_pattern] < 8,
                        line_number,
                    )
                    if is_continuation:
                        continue
                self._matches[context_pattern].put(line_number, match[1].strip())

    def list_matches(self, pattern: ContextPattern) -> list[tuple[int, str]]:
        return list(self._matches[pattern].items())

    def find_nearest(
        self, pattern: ContextPattern, line: int, max_distance: int = MAX_LINE_DISTANCE
    ) -> tuple[int, str] | None:
        candidates = [
            item for item in self.list_matches(pattern) if abs(item[0] - line) <= max_distance
        ]
        return min(candidates, key=lambda item: abs(item[0] - line), default=None)
