"""Resource limits of the interpreter. Exceeding one leaves the affected launches unresolved."""

from dataclasses import dataclass

MAX_NESTING = 200  # nested expressions and statements, including calls
MAX_CALL_DEPTH = 32
MAX_STEPS = 200_000  # expressions evaluated for one solver or launching function
MAX_BRANCH_STEPS = 500_000  # operations on path conditions, for one solver or launching function
MAX_PREDICATE_NODES = 256  # of the diagram of a call's result; a larger one becomes an unknown
MAX_UNROLLED = 64  # iterations of a loop with known bounds
MAX_LAYOUTS = 256  # of one launch site
MAX_STRING_PIECES = 100_000  # literals and unknowns concatenated into one string
MAX_MACRO_GROWTH = 2 * 2**20  # characters that macros may add to one file
MAX_MACRO_DEPTH = 64


class LimitError(Exception):
    """A resource limit was exceeded; the message names it."""


@dataclass
class Budget:
    """A work counter that raises `LimitError` when it exceeds `limit`."""

    limit: int
    what: str
    spent: int = 0

    def spend(self, amount: int = 1) -> None:
        self.spent += amount
        if self.spent > self.limit:
            raise LimitError(f"it takes more than {self.limit:,} {self.what}")
