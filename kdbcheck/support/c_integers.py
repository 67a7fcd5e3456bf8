"""C's integer literals and arithmetic, without overflow."""

import operator
import re
from collections.abc import Callable

_INTEGER = re.compile(r"([-+]?)(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]{0,30})[ulz]*")


def _divide(left: int, right: int) -> int:
    """Divide as C does, rounding toward zero."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


BINARY_OPS: dict[str, Callable[[int, int], int | None]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: _divide(left, right) if right else None,
    "%": lambda left, right: left - right * _divide(left, right) if right else None,
    "<<": lambda left, right: left << right if 0 <= right < 64 else None,
    ">>": lambda left, right: left >> right if 0 <= right < 64 else None,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FOLDABLE: dict[str, Callable[[int, int], int | None]] = {
    **BINARY_OPS,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
    "min": min,
    "max": max,
}


def parse_integer_literal(text: str) -> int | None:
    """Parse a literal with any sign, digit separators and suffix; None if it is not one."""
    match = _INTEGER.fullmatch(text.replace("'", "").lower())
    if match is None:
        return None
    sign, digits = match.groups()
    return int(sign + digits, 8 if digits[0] == "0" and digits.isdigit() else 0)


def fold_binary(symbol: str, left: int, right: int) -> int | None:
    """Apply a binary operator; None where C leaves the result undefined."""
    result = _FOLDABLE[symbol](left, right) if symbol in _FOLDABLE else None
    return None if result is None else int(result)


def fold_unary(symbol: str, value: int) -> int:
    return {"-": -value, "~": ~value, "!": int(not value)}.get(symbol, value)
