"""Split a C or C++ file into directives and the text between them, before macro expansion.

Function bodies, which are most of the text, are omitted. A header is split once, regardless of how
many kernels include it.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.guards import UNMATCHED_BRANCH, UNTERMINATED_IF
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError

_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.){1,4}'"""
_COMMENT = re.compile(rf"//(?:[^\\\n]|\\[\s\S]?)*|/\*[\s\S]*?(?:\*/|\Z)|{_QUOTED}")
_DELIMITER = re.compile(rf"[{{}};]|#[ \t]*(\w*)((?:[^\\\n]+|\\[ \t]*\n|\\)*)|{_QUOTED}")
_TOKEN = re.compile(rf"{_QUOTED}|\d[\w.]*|\w+|::|##|&&|\|\||<<|[<>=!]=|\.\.\.|\n|[^\s\\]")
_NAME = re.compile(r"\w+")
_SCOPE = re.compile(r'\b(?:(inline\s+)?namespace\b\s*([\w:\s]*)|extern\s*"(C|C\+\+)"\s*)$')
_ATTRIBUTES = r"(?:\b(?:alignas|__align__|__attribute__)\s*\([^{};]*\)[^()]*)?"
_RECORD = re.compile(rf"\b(?:struct|class|union|enum)\b[^()]*?{_ATTRIBUTES}$")
_KERNEL = re.compile(r"__(?:global__|kernel)\b")
_INERT_DIRECTIVES = frozenset({"", "error", "warning", "line", "ident"})
_INERT_PRAGMA = re.compile(
    r"\s*((no)?unroll|(clang|GCC)\s+(diagnostic|loop|fp|system_header|force_cuda_host_device)"
    r"|OPENCL|STDC|message|warning|(end)?region)"
)
_PRAGMA_OPERATOR = re.compile(r'\b_Pragma\b\s*(?:\(\s*"((?:[^"\\\n]|\\.)*)"\s*\))?')
MAX_HEAD_LENGTH = 600  # characters before a brace that are searched to classify it
IF_DIRECTIVES = frozenset({"if", "ifdef", "ifndef"})
ELSE_DIRECTIVES = frozenset({"elif", "elifdef", "elifndef", "else"})


@dataclass(frozen=True, eq=False)
class SkeletonDirective:
    """A preprocessor directive."""

    name: str
    rest: str
    line: int

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(token for token in _TOKEN.findall(self.rest) if token != "\n")

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(_NAME.findall(self.rest))


@dataclass
class SkeletonText:
    """Part of a statement. A function body is the token `{}`; a record body is one token too."""

    code: str
    line: int
    last: bool  # of its statement
    body: str = ""

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(_NAME.findall(self.code))

    @property
    def first_line(self) -> int:
        """The line of its first token."""
        indent = len(self.code) - len(self.code.lstrip(" \t\n\\"))
        return self.line + self.code.count("\n", 0, indent)

    @cached_property
    def words(self) -> list[tuple[str, int]]:
        """Each token with its line."""
        tokens, line = [], self.line
        for token in _TOKEN.findall(self.code):
            if token == "\n":
                line += 1
            else:
                tokens.append((token, line))
        return [*tokens, (self.body, line)] if self.body else tokens


@dataclass(frozen=True)
class ScopeStart:
    """The start of a namespace, or of an `extern "C"` block."""

    namespaces: tuple[str, ...]
    linkage: str | None


@dataclass(frozen=True)
class ScopeEnd:
    """The end of the block that a `ScopeStart` began."""

    line: int


type Item = SkeletonDirective | SkeletonText | ScopeStart | ScopeEnd


def strip_comments(text: str) -> str:
    """Replace the comments in `text` with whitespace, preserving line numbers."""

    def replace_comment(match: re.Match[str]) -> str:
        # A line splice continues a directive, as the comment did.
        return " " + "\\\n" * match[0].count("\n") if match[0][0] == "/" else match[0]

    return _COMMENT.sub(replace_comment, text)


def parse_skeleton(text: str, start: Location) -> list[Item]:
    """Split `text`, which has no comments and begins at `start`, into items."""
    # When a `_Pragma` takes effect depends on the enclosing macros, so it applies to the entire
    # file.
    operators = []
    if "_Pragma" in text:
        operators = [
            SkeletonDirective(
                "_Pragma", match[1] or "", start.line + text.count("\n", 0, match.end())
            )
            for match in _PRAGMA_OPERATOR.finditer(text)
            if not _INERT_PRAGMA.match(match[1] or "")
        ]
        text = _PRAGMA_OPERATOR.sub(lambda match: " " + "\\\n" * match[0].count("\n"), text)
    return [*operators, *_SkeletonReader(text.replace("$", "@"), start).read_items()]


def _is_inert_pragma(directive: SkeletonDirective) -> bool:
    return directive.name == "pragma" and _INERT_PRAGMA.match(directive.rest) is not None


@dataclass
class _ConditionalGroup:
    """An open `#if`, with the brace depth before it and the largest change in any branch."""

    first_item: int
    disabled: bool  # in an `#if 0` branch
    before: int
    line: int
    change: int = 0


class _SkeletonReader:
    def __init__(self, text: str, start: Location) -> None:
        self._text, self._path = text, start.path
        self._items: list[Item] = []
        self._start = 0  # of the text not yet put in an item
        self._counted_offset, self._line = 0, start.line
        self._brace_offset = 0  # of the outermost open non-namespace brace
        self._depth = 0  # of non-namespace braces
        self._record: SkeletonText | None = None
        self._groups: list[_ConditionalGroup] = []
        self._last_content = -1

    def read_items(self) -> list[Item]:
        for match in _DELIMITER.finditer(self._text):
            delimiter = match[0][0]
            if delimiter == "#":
                self._read_directive(match)
            elif delimiter == "{":
                self._open_brace(match.start())
            elif delimiter == "}":
                self._close_brace(match.start())
            elif delimiter == ";" and not self._depth:
                self._emit_text(match.end(), last=True)
        if self._groups:
            raise UnsupportedSyntaxError(
                UNTERMINATED_IF, Location(self._path, self._groups[-1].line)
            )
        if self._depth:
            raise UnsupportedSyntaxError(
                "a `{` has no matching `}`", self._locate(self._brace_offset)
            )
        self._emit_text(len(self._text), last=True)
        return self._items

    def _count_lines(self, offset: int) -> int:
        """Return the line number at `offset`, counting from the previous call's offset."""
        self._line += self._text.count("\n", self._counted_offset, offset)
        self._line -= self._text.count("\n", offset, self._counted_offset)
        self._counted_offset = offset
        return self._line

    def _locate(self, offset: int) -> Location:
        return Location(self._path, self._count_lines(offset))

    def _add_item(self, item: Item) -> None:
        self._last_content = len(self._items)
        self._items.append(item)

    def _emit_text(self, end: int, last: bool, body: str = "") -> SkeletonText:
        text = SkeletonText(
            self._text[self._start : end], self._count_lines(self._start), last, body
        )
        self._start = end
        if body or text.code.strip(" \t\n\\"):
            self._add_item(text)
        return text

    def _open_brace(self, offset: int) -> None:
        if self._depth:
            self._depth += 1
            return
        start = max(self._start, offset - MAX_HEAD_LENGTH)
        head = self._text[start:offset]
        if scope := _SCOPE.search(head):
            self._emit_text(start + scope.start(), last=True)
            names = () if scope[1] else tuple(_NAME.findall(scope[2] or ""))
            self._add_item(ScopeStart(names, scope[3]))
            self._start = offset + 1
            return
        is_record = _RECORD.search(head) is not None
        text = self._emit_text(offset, last=not is_record, body="{}")
        self._record = text if is_record else None
        self._depth, self._brace_offset = 1, offset

    def _close_brace(self, offset: int) -> None:
        if not self._depth:
            self._emit_text(offset, last=True)
            self._add_item(ScopeEnd(self._count_lines(offset)))
            self._start = offset + 1
            return
        self._depth -= 1
        if not self._depth:
            if _KERNEL.search(self._text, self._start, offset) and not self._record:
                reason = "a function body contains a kernel, so its braces are unbalanced"
                raise UnsupportedSyntaxError(reason, self._locate(self._brace_offset))
            if self._record:
                self._record.body = self._text[self._start : offset + 1]
            self._start = offset + 1

    def _read_directive(self, match: re.Match[str]) -> None:
        if not self._depth:
            self._emit_text(match.start(), last=False)
        directive = SkeletonDirective(match[1], match[2], self._count_lines(match.start()))
        if directive.name in IF_DIRECTIVES:
            is_disabled = directive.words == ("0",)
            self._groups.append(
                _ConditionalGroup(len(self._items), is_disabled, self._depth, directive.line)
            )
            self._items.append(directive)
        elif directive.name in ELSE_DIRECTIVES or directive.name == "endif":
            self._close_branch(directive)
        elif directive.name not in _INERT_DIRECTIVES and not _is_inert_pragma(directive):
            self._add_item(directive)
        if not self._depth:
            self._start = match.end()

    def _close_branch(self, directive: SkeletonDirective) -> None:
        """Close a branch of an `#if`. Each may open the same brace, so only one counts."""
        if not self._groups:
            raise UnsupportedSyntaxError(UNMATCHED_BRANCH, Location(self._path, directive.line))
        group = self._groups[-1]
        if not group.disabled:
            group.change = max(group.change, self._depth - group.before, key=abs)
        self._items.append(directive)
        self._depth, group.disabled = group.before, False
        if directive.name == "endif":
            self._groups.pop()
            self._depth = group.before + group.change
            if self._last_content < group.first_item:
                del self._items[group.first_item :]
