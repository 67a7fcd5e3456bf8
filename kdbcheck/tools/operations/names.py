"""Parse kernel and solver names for information about the problems that they solve."""

import re

from kdbcheck.tools.operations.model import Direction

# Match the weights pass first, since its names also contain "backward".
_DIRECTION_PATTERNS = (
    (Direction.BACKWARD_WEIGHTS, re.compile(r"wrw|(?:bwd|backward)_?weight", re.IGNORECASE)),
    (Direction.BACKWARD_DATA, re.compile("bwd|backward", re.IGNORECASE)),
    (Direction.FORWARD, re.compile("fwd|forward", re.IGNORECASE)),
)


def infer_direction(name: str) -> Direction | None:
    return next(
        (direction for direction, pattern in _DIRECTION_PATTERNS if pattern.search(name)), None
    )


def get_solver_class(solver_id: str) -> str:
    """Return `solver_id`, from a find-db or a log, without its template arguments."""
    return solver_id.partition("<")[0]
