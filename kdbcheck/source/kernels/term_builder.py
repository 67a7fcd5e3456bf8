"""Construction of the term table of one kernel file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from kdbcheck.model.contract.kernel_source.causes import UnknownCause
from kdbcheck.model.contract.kernel_source.terms import Term, apply_binary_op, parse_integer
from kdbcheck.model.location import Location
from kdbcheck.support.c_integers import BINARY_OPS

MAX_TERMS = 200_000
MAX_QUOTED_TOKENS = 12
# Inside a token, the placeholder `$7$` represents the text of term 7, so token pasting is string
# concatenation.
_PLACEHOLDER = re.compile(r"\$(\d+)\$")


class UnsupportedSyntaxError(Exception):
    """The code is unsupported or exceeds a limit. Everything that depends on it is unknown."""

    def __init__(self, reason: str, source: Location) -> None:
        super().__init__(reason, source)
        self.cause = UnknownCause(reason, source)


class TermBuilder:
    """An append-only table of terms, which interns equal terms and folds constants."""

    def __init__(self, source: Location) -> None:
        self.source = source  # of the code that is being read
        self.terms: list[Term] = []
        self.causes: dict[int, UnknownCause] = {}  # by the index of each `unknown` term
        self._unknowns: dict[UnknownCause, int] = {}
        self._term_indexes: dict[tuple[str, str | int | None, tuple[int, ...]], int] = {}
        self.false = self.add_constant(0)
        self.true = self.add_constant(1)
        self.nothing = self.add("args")

    def add(self, op: str, literal: str | int | None = None, *operands: int) -> int:
        index = self._term_indexes.get((op, literal, operands))
        if index is None:
            if len(self.terms) >= MAX_TERMS:
                raise UnsupportedSyntaxError(f"the file needs over {MAX_TERMS} terms", self.source)
            term = Term(op, literal, operands)
            index = self._term_indexes[term] = len(self.terms)
            self.terms.append(term)
        return index

    def add_constant(self, value: int | str) -> int:
        return self.add("const", value)

    @contextmanager
    def use_source(self, source: Location) -> Iterator[None]:
        """Attribute the unknowns that are added inside the block to `source`."""
        previous, self.source = self.source, source
        try:
            yield
        finally:
            self.source = previous

    def add_unknown(self, reason: str, source: Location | None = None) -> int:
        """Add an unknown type, name or list. Equal causes share one term."""
        cause = UnknownCause(reason, source or self.source)
        if cause not in self._unknowns:
            self._unknowns[cause] = self.add_fresh_unknown(reason, source)
        return self._unknowns[cause]

    def add_error(self, error: UnsupportedSyntaxError) -> int:
        """Add the unknown that replaces the construct that raised `error`."""
        return self.add_unknown(error.cause.reason, error.cause.source)

    def add_fresh_unknown(self, reason: str, source: Location | None = None) -> int:
        """Add an unknown that is independent of every other unknown."""
        return self.add_keyed_unknown(len(self.terms), reason, source)

    def add_keyed_unknown(self, key: str | int, reason: str, source: Location | None = None) -> int:
        """Add the unknown that all uses of `key` share. Its cause is that of the first use."""
        term = self.add("unknown", key)
        if term not in self.causes:
            reason = _PLACEHOLDER.sub(lambda match: self.get_option_name(match[0]) or "...", reason)
            self.causes[term] = UnknownCause(reason, source or self.source)
        return term

    def is_unknown(self, term: int) -> bool:
        return term in self.causes

    def add_option_value(self, option: str) -> int:
        """Add the integer value of `option`, which is unknown if the command line omits it."""
        defined, value = self.add("defined", option), self.add("value", option)
        reason = f"neither the source nor the options define `{option}`"
        return self.add_conditional(defined, value, self.add_keyed_unknown(option, reason))

    def get_integer(self, term: int) -> int | None:
        """Return the value of `term` if it is an integer constant."""
        op, literal, _ = self.terms[term]
        return literal if op == "const" and isinstance(literal, int) else None

    def add_conditional(self, condition: int, then: int, otherwise: int) -> int:
        constant = self.get_integer(condition)
        if then == otherwise or constant is not None:
            return then if constant else otherwise
        return self.add("if", None, condition, then, otherwise)

    def add_negation(self, term: int) -> int:
        constant = self.get_integer(term)
        return (
            self.add("not", None, term)
            if constant is None
            else self.add_constant(int(not constant))
        )

    def add_binary(self, op: str, left: int, right: int) -> int:
        left_value, right_value = self.get_integer(left), self.get_integer(right)
        if op in BINARY_OPS:
            if left_value is None or right_value is None:
                return self.add(op, None, left, right)
            result = apply_binary_op(op, left_value, right_value)
            if result is None:
                return self.add_fresh_unknown(
                    f"`{left_value} {op} {right_value}` overflows or is undefined"
                )
            return self.add_constant(result)
        if op == "&&":
            return (
                self.false if 0 in (left_value, right_value) else self.add("and", None, left, right)
            )
        return self.true if left_value or right_value else self.add("or", None, left, right)

    def add_range_check(self, term: int, minimum: int, maximum: int) -> int:
        """Add a term that equals `term` from `minimum` to `maximum`, and is otherwise unknown."""
        if (constant := self.get_integer(term)) is None:
            return self.add(
                "within", None, term, self.add_constant(minimum), self.add_constant(maximum)
            )
        if minimum <= constant <= maximum:
            return term
        return self.add_fresh_unknown(
            f"the value {constant} may be out of range for its integer type"
        )

    def add_scalar(self, size: int, value_class: str | None) -> int:
        return self.add("scalar", value_class, self.add_constant(size))

    def add_pointer(self, size: int = 8) -> int:
        return self.add("pointer", None, self.add_constant(size))

    def add_argument_list(self, parts: Iterable[int]) -> int:
        return self.add("args", None, *(part for part in parts if part != self.nothing))

    def add_text(self, token: str) -> int:
        """Add the term for the text of `token`, which may contain placeholders."""
        pieces = enumerate(_PLACEHOLDER.split(token))
        parts = [
            int(piece) if index % 2 else self.add_constant(piece)
            for index, piece in pieces
            if piece
        ]
        joined = parts[0] if parts else self.add_constant("")
        for part in parts[1:]:
            joined = self.add("join", None, joined, part)
        return joined

    def get_option_name(self, token: str) -> str | None:
        """Return the option's name if `token` is exactly one placeholder for an option."""
        match = _PLACEHOLDER.fullmatch(token)
        term = self.terms[int(match[1])] if match else None
        return str(term.literal) if term and term.op == "spelling" else None

    def convert_to_integer(self, text: int, unset_is_zero: bool) -> int:
        op, literal, operands = self.terms[text]
        if op == "spelling":
            return (
                self.add("value", literal) if unset_is_zero else self.add_option_value(str(literal))
            )
        if op == "if":
            then, otherwise = (
                self.convert_to_integer(operand, unset_is_zero) for operand in operands[1:]
            )
            return self.add_conditional(operands[0], then, otherwise)
        if op == "digits":
            return operands[0]
        if op == "const" and (number := parse_integer(str(literal))) is not None:
            return self.add_constant(number)
        return self.add("number", None, text)


def make_placeholder(text: int) -> str:
    """Make the placeholder that represents the text of term `text` inside a token."""
    return f"${text}$"


def quote_tokens(tokens: Sequence[str]) -> str:
    """Format the first `MAX_QUOTED_TOKENS` of `tokens` for a reason, without record bodies."""
    shown = ["{...}" if token.startswith("{") else token for token in tokens[:MAX_QUOTED_TOKENS]]
    text = " ".join(shown) + " ..." * (len(tokens) > MAX_QUOTED_TOKENS)
    return "`" + re.sub(r" (?=::|[,()\]\[])|(?<=[(\[]) |(?<=::) ", "", text) + "`"


def split_at_placeholders(token: str) -> list[str]:
    return _PLACEHOLDER.split(token)[::2]
