"""A digest of assembly that ignores comments and whitespace.

Generated kernels total hundreds of megabytes, so no Python code runs for an ordinary line.
"""

import hashlib
import re
from collections.abc import Iterator

# Each of these may start a comment or a string. Elsewhere only a semicolon does, and always.
_RARE_BYTES = b"/\"'#"
_TOKEN = re.compile(
    rb";.*|//.*|/\*[^*]*(?:\*(?!/)[^*]*)*(?:\*/)?"  # a comment
    rb"""|("(?:[^"\\\n]|\\.)*"|'\\?.')|(.)"""  # a string, or neither
)
_HASH_COMMENT = re.compile(rb"\n[ \t]*#.*")
_SEMICOLON_COMMENT = re.compile(rb";.*")
# Whitespace can separate a macro's arguments. In other lines of valid assembly, it is not
# significant.
_MAYBE_MACRO = re.compile(
    rb"\n(?!    [sv]_)"  # A fast path for the next lookahead.
    rb"(?![ \t]*(?:[sv]_|\n|ds_|buffer_|\.(?:set\b|long\b|amdhsa_)|-))(.+)"
)
_NON_IDENTIFIER_TO_SPACE = re.sub(rb"[^\w.$@\\]", b" ", bytes(range(256)))


def compute_assembly_digest(text: str) -> str:
    code = b"".join(_iter_code_chunks(f"\n{text}\n".encode()))
    digest = hashlib.sha1(code.translate(None, b" \t\n"), usedforsecurity=False)
    lines = b" 0 ".join(_MAYBE_MACRO.findall(code))
    digest.update(b" ".join([b"\n", *lines.translate(_NON_IDENTIFIER_TO_SPACE).split()]))
    return digest.hexdigest()


def _iter_code_chunks(data: bytes) -> Iterator[bytes]:
    """Yield the code between comments, with strings hex-encoded to preserve their whitespace."""
    consumed = 0
    pending_offsets = {offset for byte in _RARE_BYTES if (offset := data.find(byte)) >= 0}
    while pending_offsets:
        pending_offsets.remove(offset := min(pending_offsets))
        if offset >= consumed:
            line_start = max(data.rfind(b"\n", consumed, offset), consumed)
            semicolon = data.find(b";", line_start, offset)
            start = offset if semicolon < 0 else semicolon
            yield _SEMICOLON_COMMENT.sub(b"", data[consumed:start])
            token = _HASH_COMMENT.match(data, line_start) or _TOKEN.match(data, start)
            assert token is not None
            consumed = token.end()
            if token.re is _TOKEN:
                yield b'"%b"' % token[1].hex().encode() if token[1] else token[2] or b" "
        if (next_offset := data.find(data[offset], consumed)) >= 0:
            pending_offsets.add(next_offset)
    yield _SEMICOLON_COMMENT.sub(b"", data[consumed:])
