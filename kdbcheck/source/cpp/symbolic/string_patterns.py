"""Strings as shell-style patterns, each with the condition under which it is built."""

import glob
import re
from fnmatch import fnmatchcase

from kdbcheck.source.cpp.symbolic.choices import extract_literal
from kdbcheck.source.cpp.symbolic.condition_solver import ConditionSolver, strip_casts
from kdbcheck.source.cpp.symbolic.diagrams import ALWAYS, NEVER, Diagram
from kdbcheck.source.cpp.symbolic.values import ABSENT, Const, Value, match_operands
from kdbcheck.support.patterns import may_overlap

StringPatterns = dict[str, Diagram]

# `*` represents a number, or too many alternatives to list. `**` represents unknown text.
UNKNOWN_TEXT = "**"
# Above these limits, a choice becomes `*`. The limit for patterns with wildcards is lower, since
# listing them has little value.
_MAX_LITERALS, _MAX_PATTERNS, _MAX_NUMBERS = 128, 6, 8
_ENCODED_BYTES = 256
_PREFIX_PATTERN = re.compile(r"([^*?[]+)\*")


def enumerate_patterns(
    condition_solver: ConditionSolver, string: Value, guard: Diagram = ALWAYS
) -> StringPatterns:
    return _extend_patterns(condition_solver, {"": guard}, guard, string) if guard != NEVER else {}


def enumerate_number_patterns(
    condition_solver: ConditionSolver, number: Value, guard: Diagram
) -> StringPatterns:
    """Return the stream output of `number`; `*` unless `guard` leaves it few values."""
    diagrams = condition_solver.diagrams
    if not number.type.is_integer or number.type.name == "char":
        return {"*": guard}
    integers = condition_solver.enumerate_integers(number)
    if integers is None:
        variable = condition_solver.intern_variable(number)
        values = diagrams.enumerate_values(variable, guard, _MAX_NUMBERS)
        if values is None:
            return {"*": guard}
        integers = {value: diagrams.make_equal_to(variable, value) for value in values}
    cases = {
        str(value): diagrams.conjoin(guard, condition) for value, condition in integers.items()
    }
    return {digits: condition for digits, condition in cases.items() if condition != NEVER}


def restrict_patterns(
    condition_solver: ConditionSolver, patterns: StringPatterns, condition: Diagram
) -> StringPatterns:
    narrowed = (
        (pattern, condition_solver.diagrams.conjoin(guard, condition))
        for pattern, guard in patterns.items()
    )
    return {pattern: guard for pattern, guard in narrowed if guard != NEVER}


def join_patterns(prefix: str, suffix: str) -> str:
    return (
        prefix + suffix[1:] if prefix.endswith("*") and suffix.startswith("*") else prefix + suffix
    )


def _extend_patterns(
    condition_solver: ConditionSolver, prefixes: StringPatterns, guard: Diagram, piece: Value
) -> StringPatterns:
    if not prefixes or (piece := strip_casts(piece)) == ABSENT:
        return {}
    if pieces := match_operands(piece, "concat"):
        for part in pieces:
            prefixes = _extend_patterns(condition_solver, prefixes, guard, part)
        return prefixes
    if isinstance(piece, Const) and isinstance(piece.value, str):
        return {start + glob.escape(piece.value): on for start, on in prefixes.items()}
    suffixes = condition_solver.diagrams.merge_cases(
        _list_alternatives(condition_solver, piece, guard)
    )
    if len(suffixes) == 1 and guard in suffixes.values():
        return condition_solver.diagrams.merge_cases(
            [(join_patterns(s, *suffixes), on) for s, on in prefixes.items()]
        )
    limit = max(len(prefixes), _MAX_PATTERNS if all("*" in s for s in prefixes) else _MAX_LITERALS)
    extended: list[tuple[str, Diagram]] = []
    for end, condition in suffixes.items():
        extended += (
            (join_patterns(s, end), on)
            for s, on in restrict_patterns(condition_solver, prefixes, condition).items()
        )
        if len(extended) > limit:
            wildcard = UNKNOWN_TEXT if any(UNKNOWN_TEXT in suffix for suffix in suffixes) else "*"
            extended = [(join_patterns(start, wildcard), on) for start, on in prefixes.items()]
            break
    return condition_solver.diagrams.merge_cases(extended)


def _list_alternatives(
    condition_solver: ConditionSolver, piece: Value, guard: Diagram
) -> list[tuple[str, Diagram]]:
    if match_operands(piece, "choice"):
        sides = (
            enumerate_patterns(condition_solver, *case)
            for case in condition_solver.iter_cases(piece, guard)
        )
        return [case for side in sides for case in side.items()]
    if written := match_operands(piece, "format"):
        # A non-numeric value is a `const char*`, or unknown.
        to_patterns = enumerate_number_patterns if written[0].type.is_number else enumerate_patterns
        return list(to_patterns(condition_solver, written[0], guard).items())
    return [(UNKNOWN_TEXT, guard)]


def _encode_prefix(prefix: str) -> range | None:
    """Return the numbers of the strings that start with `prefix`; None if it is too long.

    Strings are numbered in lexical order, so the first number is that of `prefix` itself. Tests of
    an unknown string against literals and prefixes are then ranges of one variable.
    """
    encoded = prefix.encode(errors="replace")
    if len(encoded) >= _ENCODED_BYTES:
        return None
    first, last = (int.from_bytes(encoded.ljust(_ENCODED_BYTES, pad)) for pad in (b"\0", b"\xff"))
    return range(first, last + 1)


def compare_strings(condition_solver: ConditionSolver, left: Value, right: Value) -> Diagram:
    diagrams = condition_solver.diagrams
    left, right = strip_casts(left), strip_casts(right)
    if left == right:
        return ALWAYS
    for one, other in ((left, right), (right, left)):
        if choice := match_operands(one, "choice"):
            yes, no = (compare_strings(condition_solver, side, other) for side in choice[1:])
            return diagrams.make_choice(condition_solver.to_diagram(choice[0]), yes, no)
    firsts, seconds = (
        enumerate_patterns(condition_solver, left),
        enumerate_patterns(condition_solver, right),
    )
    for one, patterns, other in ((left, firsts, right), (right, seconds, left)):
        literal = extract_literal(other) if patterns == {UNKNOWN_TEXT: ALWAYS} else None
        if literal is not None and (numbers := _encode_prefix(literal)):
            return diagrams.make_equal_to(condition_solver.intern_variable(one), numbers.start)
    cases = []
    for first, when_first in firsts.items():
        for second, when_second in seconds.items():
            if may_overlap(first, second, stars_only=True):
                certain = "*" not in first + second
                equal = ALWAYS if certain else condition_solver.make_predicate("==", left, right)
                cases.append(diagrams.conjoin(diagrams.conjoin(when_first, when_second), equal))
    return diagrams.disjoin_all(cases)


def match_pattern(condition_solver: ConditionSolver, string: Value, pattern: Value) -> Diagram:
    diagrams, expected, cases = condition_solver.diagrams, extract_literal(pattern) or "", []
    patterns, prefix = (
        enumerate_patterns(condition_solver, string),
        _PREFIX_PATTERN.fullmatch(expected),
    )
    if patterns == {UNKNOWN_TEXT: ALWAYS} and prefix and (numbers := _encode_prefix(prefix[1])):
        variable = condition_solver.intern_variable(strip_casts(string))
        is_before = diagrams.make_less_than(variable, numbers.start)
        return diagrams.conjoin(
            diagrams.make_less_than(variable, numbers.stop), diagrams.negate(is_before)
        )
    for candidate, guard in patterns.items():
        if fnmatchcase(candidate, expected):  # Its wildcards are where any text is allowed.
            cases.append(guard)
        elif may_overlap(candidate, expected, stars_only=True):
            cases.append(
                diagrams.conjoin(guard, condition_solver.make_predicate("like", string, pattern))
            )
    return diagrams.disjoin_all(cases)


TEXT_COMPARISONS = {"==": compare_strings, "like": match_pattern}
