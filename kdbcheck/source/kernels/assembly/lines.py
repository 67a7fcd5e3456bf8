"""Parse the few kinds of assembly statement that can affect the metadata."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError

METADATA = re.compile(r"\.(?:amdgpu_metadata|amd_amdgpu_hsa_metadata)\b")
# Most lines are instructions, and are never read.
_INSTRUCTION = r"(?:[sv]|ds|t?buffer|global|flat|scratch|image)_\w*"
_INSTRUCTION_LIKE_MACRO = re.compile(rf"\.macro[ \t]+({_INSTRUCTION})")
_COMMENT = re.compile(r'//.*|;.*|/\*[\s\S]*?(?:\*/|\Z)|"[^"\n]*"')
_LINE_PARTS = re.compile(r"\s*(?:[\w.@\\]+:\s*)*((?:[\w.$@\\]|(?<=\\)\(\))*)\s*(.*)")
_ASSIGNMENT_DIRECTIVES = frozenset({".set", ".equ", ".equiv"})
_CASELESS_PREFIXES = (
    ".if",
    ".else",
    ".end",
    ".set",
    ".equ",
    ".rep",
    ".irp",
    ".macro",
    ".exitm",
    ".include",
)
_LOOPS = frozenset({".rept", ".rep", ".irp", ".irpc"})
_BLOCK_TERMINATORS = {".macro": (".endm", ".endmacro"), **dict.fromkeys(_LOOPS, (".endr",))}


@dataclass(frozen=True)
class AssemblyLine:
    """A directive or a macro call. An assignment has the head `=`, then `name, value`."""

    head: str
    rest: str
    number: int


@dataclass(frozen=True)
class Metadata:
    """A block of code object metadata, with its line number."""

    text: str
    number: int


@dataclass(frozen=True, eq=False)
class Block:
    """A macro's definition or a loop."""

    opening: AssemblyLine
    body: list[AssemblyStatement]


type AssemblyStatement = AssemblyLine | Metadata | Block


def strip_comments(text: str) -> str:
    def replace_comment(match: re.Match[str]) -> str:
        return match[0] if match[0][0] == '"' else "\n" * match[0].count("\n")

    return _COMMENT.sub(replace_comment, text)


def find_instruction_like_macros(text: str) -> frozenset[str]:
    """Return the macros in `text` that are named like instructions."""
    return frozenset(_INSTRUCTION_LIKE_MACRO.findall(text))


def parse_assembly(text: str, path: str, macros: frozenset[str]) -> list[AssemblyStatement]:
    """Parse a file, skipping instructions but not calls of the `macros` named like them."""
    calls = "|".join(sorted(macros)) or "$^"
    skipped = rf"(?!(?:{calls})\s){_INSTRUCTION}(?:\n|[ \t]+[^=\s])|\.(?:long|amdhsa_)|#|\s"
    text = "\n" + strip_comments(text).replace("$", "@") + "\n"
    lines = _iter_lines(text, path, re.compile(rf"\n[ \t]*(?!{skipped})([^\n]+)"))
    return _parse_statements(lines, path, None)


def split_line(text: str, line_number: int) -> AssemblyLine:
    parts = _LINE_PARTS.match(text)
    assert parts is not None
    head, rest = parts[1], parts[2].rstrip()
    if rest.startswith("=") and not rest.startswith("=="):
        return AssemblyLine("=", f"{head},{rest[1:]}", line_number)
    if head.lower().startswith(_CASELESS_PREFIXES):
        head = head.lower()
    return AssemblyLine("=" if head in _ASSIGNMENT_DIRECTIVES else head, rest, line_number)


def _iter_lines(
    text: str, path: str, line_pattern: re.Pattern[str]
) -> Iterator[AssemblyLine | Metadata]:
    offset = line_number = counted_offset = 0
    while match := line_pattern.search(text, offset):
        offset = match.end()
        line_number += text.count("\n", counted_offset, offset)
        counted_offset = offset
        line = split_line(match[1], line_number)
        if METADATA.fullmatch(line.head):
            end = text.find(".end_" + line.head[1:], offset)
            if end < 0:
                raise UnsupportedSyntaxError(
                    f"`{line.head}` is not terminated", Location(path, line_number)
                )
            yield Metadata(text[offset:end], line_number)
            offset = end
        elif line.head:
            yield line


def _parse_statements(
    lines: Iterator[AssemblyLine | Metadata], path: str, opening: AssemblyLine | None
) -> list[AssemblyStatement]:
    terminators = _BLOCK_TERMINATORS[opening.head] if opening else ()
    statements: list[AssemblyStatement] = []
    for line in lines:
        if isinstance(line, AssemblyLine) and line.head in terminators:
            return statements
        if isinstance(line, AssemblyLine) and line.head in _BLOCK_TERMINATORS:
            statements.append(Block(line, _parse_statements(lines, path, line)))
        else:
            statements.append(line)
    if opening:
        raise UnsupportedSyntaxError(
            f"`{opening.head}` is not terminated", Location(path, opening.number)
        )
    return statements
