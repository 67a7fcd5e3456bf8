"""The math type and tensor strides of a problem, which only some of its log lines state.

A find-db key has both, a network config has the math type, and a logged command has neither.
"""

import re
from dataclasses import replace

from kdbcheck.support.bounded_dict import BoundedDict
from kdbcheck.tools.operations.model import Convolution, Operation
from kdbcheck.tools.operations.text import format_operation_id
from kdbcheck.tools.triage.log.events import ProblemEvent

_SUFFIXES = re.compile(r"_cxTF32|_s[iwo]_[0-9-]+")


class KeySuffixes:
    """The latest key of each problem, from which its other log lines are completed."""

    def __init__(self, limit: int) -> None:
        self._latest_keys: BoundedDict[str, Convolution] = BoundedDict(limit)

    def has_key(self, identity: str) -> bool:
        """Return whether a recorded key differs from `identity` at most in these suffixes."""
        return _SUFFIXES.sub("", identity) in self._latest_keys

    def record_key(self, problem: ProblemEvent) -> None:
        if isinstance(convolution := problem.operations[0], Convolution):
            self._latest_keys.put(_SUFFIXES.sub("", problem.identities[0]), convolution)

    def apply_to_problem(self, problem: ProblemEvent, has_math_type: bool) -> ProblemEvent:
        """Add the recorded strides to `problem`, and the math type unless `has_math_type`."""
        operations = tuple(
            self._apply_to_operation(operation, identity, has_math_type)
            for operation, identity in zip(problem.operations, problem.identities, strict=True)
        )
        if operations == problem.operations:
            return problem
        return replace(
            problem, operations=operations, identities=tuple(map(format_operation_id, operations))
        )

    def _apply_to_operation(
        self, operation: Operation, identity: str, has_math_type: bool
    ) -> Operation:
        key = self._latest_keys.get(_SUFFIXES.sub("", identity))
        if key is None or not isinstance(operation, Convolution):
            return operation
        tf32 = operation.tf32 if has_math_type else key.tf32
        strides = key.tensor_strides[:: -1 if operation.transposed else 1]
        if (tf32, strides) == (operation.tf32, operation.tensor_strides):
            return operation
        return replace(operation, tf32=tf32, tensor_strides=strides)
