"""The entries of an accept list."""

from dataclasses import dataclass
from datetime import date

from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Acceptance
from kdbcheck.support.patterns import is_pattern_match


@dataclass(frozen=True)
class AcceptEntry:
    """One `[[accept]]` table: the findings of a rule that may ship, and why."""

    rule: str
    kernel: str | None  # shell-style pattern; None allows any
    kernel_file: str | None  # shell-style pattern without `.o`; None allows any
    acceptance: Acceptance
    source: Location

    def __str__(self) -> str:
        subjects = (("for", self.kernel), ("in", self.kernel_file))
        return " ".join(
            [self.rule, *(f"{preposition} `{name}`" for preposition, name in subjects if name)]
        )

    def is_match(self, rule: str, kernel: str | None, kernel_file: str | None) -> bool:
        pairs = ((self.kernel, kernel), (self.kernel_file, kernel_file))
        return rule == self.rule and all(
            pattern is None or is_pattern_match(pattern, name or "") for pattern, name in pairs
        )

    def is_expired(self, today: date) -> bool:
        return self.acceptance.expires is not None and self.acceptance.expires < today


AcceptList = tuple[AcceptEntry, ...]
