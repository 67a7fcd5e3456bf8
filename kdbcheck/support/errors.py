"""The only exception type that is reported to users."""


class KdbcheckError(Exception):
    """Invalid input: `cause` describes the problem, and `next_step` how to resolve it."""

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(cause, next_step)
        self.cause = cause
        self.next_step = next_step

    def __str__(self) -> str:
        return f"{self.cause}. {self.next_step}."
