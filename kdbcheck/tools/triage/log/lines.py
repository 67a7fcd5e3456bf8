"""Stream the log lines that contain given keywords, in constant memory, from any log format."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, cast

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import sniff_encoding
from kdbcheck.tools.triage.log.prefixes import parse_log_level
from kdbcheck.tools.triage.log.records import extract_notebook_output, is_notebook, unwrap_record

MAX_LINE = 65_536  # characters; a longer line is truncated to this many, from its two ends
MAX_NOTEBOOK = 256 << 20  # characters
_WIDE_TEXT = re.compile(rb"\0(?:[ -~]\0{1,3}){7}")
_NARROW_TEXT = re.compile(rb"[A-Za-z]{3}[ (:][ -~]{10}|(?:Killed|Aborted)\r?\n")
_DECOMPRESSORS = ((b"\x1f\x8b", gzip.open), (b"BZh", bz2.open), (b"\xfd7zXZ\0", lzma.open))
_UNSUPPORTED_FORMATS = {
    b"SQLite format 3\0": ("a SQLite database", "Give the log first, and the database to --kdb"),
    b"\x7fELF": ("a binary or a core dump", "Give the text that the program printed"),
    b"PK\x03\x04": ("a zip archive", "Unpack it and give the log itself"),
    b"\x28\xb5\x2f\xfd": ("compressed with zstd", "Pipe it in: zstdcat LOG | kdbcheck triage -"),
}
# In pasted text, an escape character may also appear as `^[` or as its printable symbol.
_ANSI_ESCAPE = re.compile(r"(?:\x1b|\^\[|\u241b)\[[0-9;?]{0,40}[A-Za-z]")
_TRAILING_CHARACTERS = "`\r \t"  # includes Markdown backticks
_CONTINUED_COMMAND = re.compile(r"MIOpenDriver(?:.{0,999}\\\r?\n){1,99}.*")


class _PrefixedStream(io.RawIOBase):
    """A stream with its first bytes pushed back, since a pipe cannot seek."""

    def __init__(self, head: bytes, remainder: BinaryIO) -> None:
        self._head = io.BytesIO(head)
        self._remainder = remainder

    def read(self, size: int = -1, /) -> bytes:
        return self._head.read(size) or self._remainder.read(size)


class LogLines:
    """A log as a stream of lines, with the line count and the gaps in what was read."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream = stream
        self._name = name
        self.count = 0
        self.last = 0  # the number of the last non-blank line
        self.notes: list[str] = []
        self.gaps: list[str] = []

    def find_lines(self, keywords: Sequence[str]) -> Iterator[tuple[int, str, list[str]]]:
        """Yield the number, text and matched keywords of each line that has one of `keywords`."""
        alphabet = set("".join(keywords))
        for block in self._read_blocks():
            # A single-character search is the fastest kind, and excludes most keywords.
            absent_characters = {character for character in alphabet if character not in block}
            keywords_by_offset = _locate_keywords(
                filter(absent_characters.isdisjoint, keywords), block
            )
            if text := block.rstrip(f"{_TRAILING_CHARACTERS}\n"):
                self.last = self.count + text.count("\n") + 1
            counted_offset = 0
            for start in sorted(keywords_by_offset):
                self.count += block.count("\n", counted_offset, start)
                counted_offset = start
                line = block[start : block.index("\n", start)].rstrip(_TRAILING_CHARACTERS)
                text = unwrap_record(line)
                if text is line and "\r" not in line:
                    yield self.count + 1, line, keywords_by_offset[start]
                    continue
                # A progress bar emits carriage returns, and a JSON record may contain many lines.
                for segment in re.split("[\r\n]", _normalize_text(text)):
                    if matched_keywords := [keyword for keyword in keywords if keyword in segment]:
                        yield self.count + 1, segment.rstrip(_TRAILING_CHARACTERS), matched_keywords
            self.count += block.count("\n", counted_offset)

    def _read_blocks(self) -> Iterator[str]:
        """Yield blocks of complete lines.

        No chunk is longer than `MAX_LINE`, so only a line that spans chunks can exceed it.
        """
        partial_line, has_truncated = "", False
        for chunk in self._read_output():
            head, newline, tail = chunk.partition("\n")
            partial_line += head
            if len(partial_line) > MAX_LINE:
                partial_line = (
                    f"{partial_line[: MAX_LINE // 2]}\r{partial_line[1 - MAX_LINE // 2 :]}"
                )
                if not has_truncated:
                    self.gaps.append(
                        f"Line {self.count + 1} is the first that is longer than {MAX_LINE:,} "
                        "characters; only the two ends of such a line were read."
                    )
                has_truncated = True
            if newline:
                end = tail.rfind("\n") + 1
                yield _normalize_text(f"{partial_line}\n{tail[:end]}")
                partial_line = tail[end:]
        if partial_line:
            if _is_truncated(partial_line):
                self.gaps.append(f"The log is cut short in line {self.count + 1}.")
            yield _normalize_text(partial_line + "\n")

    def _read_output(self) -> Iterator[str]:
        """Yield the log text, or a notebook's cell output, in chunks no longer than `MAX_LINE`."""
        chunks = self._decode_chunks()
        text = next(chunks, "")
        if is_notebook(text):
            buffered_chunks = [text]
            while (
                len(buffered_chunks) * MAX_LINE < MAX_NOTEBOOK
                and (chunk := next(chunks, None)) is not None
            ):
                buffered_chunks.append(chunk)
            text = "".join(buffered_chunks)
            if (output := extract_notebook_output(text)) is not None:
                self.notes.append("Line numbers count the output of the notebook's cells.")
                text = output
            elif '"cells"' in text:
                self.gaps.append("The notebook is damaged, cut short or too large to parse.")
        for start in range(0, len(text), MAX_LINE - 512):
            yield text[start : start + MAX_LINE - 512]
        yield from chunks

    def _decode_chunks(self) -> Iterator[str]:
        byte_chunks = self._read_byte_chunks()
        head = b""
        while len(head) < 512 and (chunk := next(byte_chunks, b"")):
            head += chunk
        for magic, (description, next_step) in _UNSUPPORTED_FORMATS.items():
            if head.startswith(magic):
                raise KdbcheckError(f"{self._name} is {description}, not a log", next_step)
        encoding = sniff_encoding(head)
        is_utf8, has_mixed_encoding = encoding.startswith("utf-8"), False
        # With no line feed at its start, a file's carriage returns are its line endings.
        newline_decoder = io.IncrementalNewlineDecoder(None, translate=b"\n" not in head)
        decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
        for data in itertools.chain([head], byte_chunks):
            if not has_mixed_encoding and (_WIDE_TEXT if is_utf8 else _NARROW_TEXT).search(data):
                has_mixed_encoding = True
                decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
                self.gaps.append("The log changes its encoding, so only its ASCII text is sure.")
            # With NUL bytes removed, ASCII text is identical in UTF-8, UTF-16 and UTF-32.
            yield newline_decoder.decode(
                decoder.decode(data.replace(b"\0", b"") if has_mixed_encoding else data)
            )

    def _read_byte_chunks(self) -> Iterator[bytes]:
        is_compressed = False
        try:
            head = self._stream.read(8)
            stream = cast(BinaryIO, _PrefixedStream(head, self._stream))
            read = stream.read
            for magic, open_compressed in _DECOMPRESSORS:
                if head.startswith(magic):
                    read, is_compressed = (
                        cast(io.BufferedIOBase, open_compressed(stream)).read1,
                        True,
                    )
            while data := read(MAX_LINE - 512):
                yield data
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            if not is_compressed or not self.count:
                raise KdbcheckError(
                    f"cannot read the log {self._name}: {error}", "Copy or save it again"
                ) from error
            self.gaps.append(f"The archive is damaged or cut short after line {self.count}.")


def _is_truncated(last_line: str) -> bool:
    """Return whether `last_line`, which has no newline, is truncated.

    A pasted error often has no final newline, and is still complete.
    """
    if last_line.startswith('{"') or unwrap_record(last_line) is not last_line:
        return not last_line.rstrip().endswith(("}", "]", "'", '"'))
    level = parse_log_level(last_line)
    return (
        level.startswith(("Info", "Trace"))
        if level
        else last_line.startswith(("MIOpen(", "MIOpen:"))
    )


def _locate_keywords(keywords: Iterable[str], block: str) -> dict[int, list[str]]:
    """Map the offset of each matching line in `block` to the `keywords` that it contains.

    Searching the entire block is faster than searching line by line.
    """
    keywords_by_offset: dict[int, list[str]] = {}
    for keyword in keywords:
        offset = block.find(keyword)
        while offset >= 0:
            keywords_by_offset.setdefault(block.rfind("\n", 0, offset) + 1, []).append(keyword)
            offset = block.find(keyword, block.index("\n", offset))
    return keywords_by_offset


def _normalize_text(text: str) -> str:
    """Strip ANSI escapes, replace no-break spaces from web pages, and join continued commands."""
    if "\x1b" in text or "^" in text or "\u241b" in text:
        text = _ANSI_ESCAPE.sub("", text)
    text = text.replace("\xa0", " ")
    return _CONTINUED_COMMAND.sub(_join_continued_command, text) if "\\" in text else text


def _join_continued_command(command: re.Match[str]) -> str:
    # Move the newlines to the end of the command, so that later lines keep their numbers.
    return re.sub(r"\\\r?\n>?", " ", command[0]) + "\n" * command[0].count("\n")
