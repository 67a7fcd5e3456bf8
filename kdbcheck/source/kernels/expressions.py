"""Integer expressions of C and of the assembler, as terms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kdbcheck.model.contract.kernel_source.terms import parse_integer
from kdbcheck.model.location import Location
from kdbcheck.source.kernels.term_builder import TermBuilder, UnsupportedSyntaxError, quote_tokens

_COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">="})


@dataclass(frozen=True)
class Dialect:
    """The differences between C's and the assembler's expressions."""

    precedence: Mapping[str, int]
    truth: int  # the value of a true comparison
    bits: int  # of the narrowest type that arithmetic is done in
    has_unsigned: bool = True  # whether a literal can be unsigned
    has_typed_names: bool = False  # whether an identifier can be unsigned


def _build_precedence_table(*levels: str) -> dict[str, int]:
    return {op: precedence for precedence, level in enumerate(levels, 1) for op in level.split()}


_C_PRECEDENCE = _build_precedence_table(
    "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"
)
_ASSEMBLER_PRECEDENCE = _build_precedence_table(
    "||", "&&", "== != < <= > >=", "+ -", "| ^ &", "* / % << >>"
)
C = Dialect(_C_PRECEDENCE, truth=1, bits=32, has_typed_names=True)
PREPROCESSOR = Dialect(_C_PRECEDENCE, truth=1, bits=64)
ASSEMBLER = Dialect(_ASSEMBLER_PRECEDENCE, truth=-1, bits=64, has_unsigned=False)


class TokenCursor:
    """A position in a sequence of tokens."""

    def __init__(self, tokens: Sequence[str], source: Location) -> None:
        self._tokens, self.source = tokens, source
        self._index = 0

    def describe_error(self) -> str:
        """Describe the syntax at which parsing stopped."""
        actual = quote_tokens([self.peek()]) if self.peek() else "end"
        return f"unexpected {actual} in {quote_tokens(self._tokens)}"

    def peek(self, lookahead: int = 0) -> str:
        index = self._index + lookahead
        return self._tokens[index] if index < len(self._tokens) else ""

    def consume(self) -> str:
        if not (token := self.peek()):
            raise UnsupportedSyntaxError(self.describe_error(), self.source)
        self._index += 1
        return token

    def accept(self, token: str) -> bool:
        """Consume the next token if it is `token`, and return whether it was."""
        is_match = self.peek() == token
        self._index += is_match
        return is_match

    def expect(self, token: str) -> None:
        if self.peek() != token:
            raise UnsupportedSyntaxError(self.describe_error(), self.source)
        self._index += 1

    def get_remaining(self) -> Sequence[str]:
        return self._tokens[self._index :]

    def consume_group(self, opening: str, closing: str) -> Sequence[str]:
        """Consume a group from `opening` to its matching `closing`; return the inner tokens."""
        self.expect(opening)
        start, depth, parentheses = self._index, 1, 0
        while depth:
            token = self.consume()
            if opening == "<":
                parentheses += (token == "(") - (token == ")")
            if not parentheses:
                depth += (token == opening) - (token == closing)
        return self._tokens[start : self._index - 1]


@dataclass
class ExpressionParser:
    """A precedence-climbing parser from tokens to a term.

    Types are not tracked. A value is known only in the range where all possible types agree.
    """

    builder: TermBuilder
    dialect: Dialect
    operand: Callable[[TokenCursor], int]  # parses an operand that starts with a name
    signed: bool = True  # whether negative values are preserved

    def parse(self, tokens: Sequence[str]) -> int:
        """Parse `tokens` into a term, which is unknown unless they form exactly one expression."""
        cursor = TokenCursor(tokens, self.builder.source)
        try:
            signed = len(tokens) == 1 or not any(map(self._may_be_unsigned, tokens))
            term = ExpressionParser(
                self.builder, self.dialect, self.operand, signed
            )._parse_conditional(cursor)
            cursor.expect("")
        except UnsupportedSyntaxError as error:
            return self.builder.add_fresh_unknown(error.cause.reason, error.cause.source)
        return term

    def _may_be_unsigned(self, token: str) -> bool:
        if (number := parse_integer(token)) is None:
            return self.dialect.has_typed_names and (token.isidentifier() or "$" in token)
        is_large = number >= 2 ** (self.dialect.bits - 1)
        return self.dialect.has_unsigned and (is_large or "u" in token.lower())

    def _add_overflow_check(self, term: int) -> int:
        bound = 2 ** (self.dialect.bits - 1)
        return self.builder.add_range_check(term, -bound if self.signed else 0, bound - 1)

    def _parse_conditional(self, cursor: TokenCursor) -> int:
        condition = self._parse_binary(cursor, 1)
        if not cursor.accept("?"):
            return condition
        then = self._parse_conditional(cursor)
        cursor.expect(":")
        return self.builder.add_conditional(condition, then, self._parse_conditional(cursor))

    def _parse_binary(self, cursor: TokenCursor, min_precedence: int) -> int:
        builder, left = self.builder, self._parse_unary(cursor)
        while True:
            # `>>` is lexed as two tokens, since it can also close two template argument lists.
            op = ">>" if cursor.peek() == cursor.peek(1) == ">" else cursor.peek()
            precedence = self.dialect.precedence.get(op, 0)
            if precedence < min_precedence:
                return left
            if cursor.consume() != op:
                cursor.consume()
            if op == ">>":  # The assembler shifts logically, and C arithmetically.
                left = builder.add_range_check(left, 0, 2**63 - 1)
            left = builder.add_binary(op, left, self._parse_binary(cursor, precedence + 1))
            if op in ("+", "-", "*", "<<"):
                left = self._add_overflow_check(left)
            if op in _COMPARISONS and self.dialect.truth != 1:
                left = builder.add_conditional(
                    left, builder.add_constant(self.dialect.truth), builder.false
                )

    def _parse_unary(self, cursor: TokenCursor) -> int:
        builder = self.builder
        if cursor.accept("("):
            term = self._parse_conditional(cursor)
            cursor.expect(")")
            return term
        if cursor.accept("!"):
            return builder.add_negation(self._parse_unary(cursor))
        if cursor.accept("+"):
            return self._parse_unary(cursor)
        if cursor.peek() in ("-", "~"):
            minuend = builder.add_constant(0 if cursor.consume() == "-" else -1)
            return self._add_overflow_check(
                builder.add_binary("-", minuend, self._parse_unary(cursor))
            )
        if (number := parse_integer(cursor.peek())) is not None:
            cursor.consume()
            return builder.add_constant(number)
        term = self.operand(cursor)
        return term if self.signed else builder.add_range_check(term, 0, 2**63 - 1)
