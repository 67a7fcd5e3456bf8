"""Why a term has no value: the reason and source location that an undecided finding reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kdbcheck.model.contract.kernel_source.terms import OPTION_OPS, Term, Value
from kdbcheck.model.location import Location


@dataclass(frozen=True)
class UnknownCause:
    """Why a kernel set, a signature or a type is unknown. `reason` contains no line number."""

    reason: str
    source: Location


def append_cause(summary: str, cause: UnknownCause | None) -> str:
    """Return `summary` followed by the reason of `cause`, if the contract recorded one."""
    return f"{summary}: {cause.reason}" if cause else summary


def trace_cause(
    terms: Sequence[Term],
    causes: Sequence[UnknownCause],
    values: Mapping[int, Value],
    root: int,
    source: Location,
) -> UnknownCause | None:
    """Find why the term `root` has no value in `values`.

    A cause that the reader recorded takes precedence. Otherwise an operation failed under these
    options, and is reported at `source`. Returns None if the contract recorded no cause.
    """
    failure = None
    pending, visited = [root], set[int]()
    while pending:
        index = pending.pop()
        if index in visited or values[index] is not None:
            continue
        visited.add(index)
        op, literal, operands = term = terms[index]
        if op == "unknown":
            return next(
                (cause for cause_index, cause in enumerate(causes) if cause_index == literal), None
            )
        if inputs := [
            operand for operand in _select_operands(term, values) if values[operand] is None
        ]:
            pending += reversed(inputs)
        elif failure is None:
            reason = _describe_failure(op, literal, [values[operand] for operand in operands])
            failure = UnknownCause(reason, source)
    return failure


def _select_operands(term: Term, values: Mapping[int, Value]) -> Sequence[int]:
    """Return the operands of `term`, without the branches that `values` rule out."""
    match term:
        case "if", _, (condition, then, otherwise) if values[condition] is not None:
            return [then if values[condition] else otherwise]
        case "if", _, (condition, then, otherwise):
            return [then, otherwise, condition]  # A branch has the more specific cause.
        case "select", names, (key, *cases) if values[key] is not None:
            named = zip(str(names).split(","), cases, strict=False)
            return [case for name, case in named if name == values[key]]
        case "select" | "decayed", _, (first, *_) if values[first] is None:
            return [first]
    return term.operands


def _describe_failure(op: str, literal: str | int | None, operands: Sequence[Value]) -> str:
    """Explain why `op` has no result although its operands are known."""
    match op, operands:
        case _ if op in OPTION_OPS:
            return f"the option `{literal}` has an unknown or non-integer value"
        case "select", [name, *_]:
            return f"`{name}` is not a type with a known layout"
        case "number", [text]:
            return f"`{text}` is not an integer literal"
        case "within" | "converted", [int(number), *_]:
            return f"the value {number} may be out of range for its integer type"
        case "array", [_, int(length)]:
            return f"the array length {length} is out of range"
        case "struct" | "union", _:
            return f"the size of an empty {op} depends on the compiler"
    return f"the operation `{op}` is undefined for its operands"
