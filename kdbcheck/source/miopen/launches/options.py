"""The defines in a kernel's compile options, found without enumerating every possible string."""

import itertools
import re
from collections.abc import Collection, Iterator

from kdbcheck.model.contract.launch import Define, Options
from kdbcheck.model.contract.options import DEFINE, normalize_option_token
from kdbcheck.source.cpp.interpreter.names import External
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.symbolic.condition_solver import ConditionSolver, strip_casts
from kdbcheck.source.cpp.symbolic.diagrams import ALWAYS, NEVER, Diagram
from kdbcheck.source.cpp.symbolic.string_patterns import (
    UNKNOWN_TEXT,
    StringPatterns,
    restrict_patterns,
)
from kdbcheck.source.cpp.symbolic.values import ABSENT, Const, Value, match_operands

_SPACE = re.compile(r"\s+")
_MAX_PARTIAL_TOKENS = 64


class OptionTokens:
    """Each token that the options may contain, with the condition under which they do."""

    def __init__(self, condition_solver: ConditionSolver, options: Value) -> None:
        self._condition_solver = condition_solver
        self._tokens: StringPatterns = {}
        self._positions: dict[str, list[int]] = {}  # by option name; increasing along every path
        self._counter = itertools.count()
        self.buildable = self._finish_tokens(
            self._tokenize_value({"": ALWAYS}, options)
        )  # where nothing throws
        conditions = set(self._tokens.values())
        self._variables = set().union(*map(condition_solver.diagrams.collect_variables, conditions))
        self._cache: dict[Diagram, Options] = {}

    def evaluate(self, when: Diagram) -> Options:
        when = self._condition_solver.diagrams.drop_quantified(
            when, lambda variable: variable not in self._variables
        )
        if when not in self._cache:
            self._cache[when] = self._summarize_options(when)
        return self._cache[when]

    def _summarize_options(self, when: Diagram) -> Options:
        diagrams = self._condition_solver.diagrams
        values: dict[str, list[tuple[str, Diagram]]] = {}
        flags: StringPatterns = {}
        complete = True
        for token, condition in self._tokens.items():
            if diagrams.conjoin(when, condition) == NEVER:
                continue
            match = DEFINE.fullmatch(token)
            complete &= UNKNOWN_TEXT not in token and (
                match is not None or not token.startswith(("-D", "-Wa", "*"))
            )
            if match is not None:
                values.setdefault(match[1], []).append((match[2] or "", condition))
            else:
                flags[token] = condition
        defines = tuple(
            Define(
                name,
                always=diagrams.implies(when, diagrams.disjoin_all(cases.values())),
                values=None if any("*" in value for value in cases) else tuple(sorted(cases)),
            )
            for name, cases in sorted((k, diagrams.merge_cases(v)) for k, v in values.items())
        )
        guaranteed = {
            token for token, condition in flags.items() if diagrams.implies(when, condition)
        }
        guaranteed = {token for token in guaranteed if "*" not in token} | {
            d.name for d in defines if d.always
        }
        return Options(
            defines, complete, tuple(sorted(flags)), " ".join(self._iter_ordered_names(guaranteed))
        )

    def _iter_ordered_names(self, names: Collection[str]) -> Iterator[str]:
        """Yield those of `names` that occur in the same order on every path."""
        last = -1
        for name, positions in self._positions.items():
            if name in names and positions[0] > last:
                last = positions[-1]
                yield name

    def _finish_tokens(self, tokens: StringPatterns) -> Diagram:
        diagrams = self._condition_solver.diagrams
        for token, when in tokens.items():
            if token:
                self._tokens[token] = diagrams.disjoin(self._tokens.get(token, NEVER), when)
                self._positions.setdefault(normalize_option_token(token), []).append(
                    next(self._counter)
                )
        return diagrams.disjoin_all(tokens.values())

    def _tokenize_value(self, prefixes: StringPatterns, piece: Value) -> StringPatterns:
        """Append `piece` to `prefixes`, the possible beginnings of the current token."""
        condition_solver = self._condition_solver
        if not prefixes or (piece := strip_casts(piece)) == ABSENT:
            return {}
        if isinstance(piece, Const) and isinstance(piece.value, str):
            return self._tokenize_literal(prefixes, piece.value)
        if pieces := match_operands(piece, "concat"):
            for operand in pieces:
                prefixes = self._tokenize_value(prefixes, operand)
            return prefixes
        formatted = match_operands(piece, "format")
        if (
            formatted
            and _is_set_by_build(formatted[0])
            and all(prefix.endswith("=") for prefix in prefixes)
        ):
            return {f"{prefix}*": when for prefix, when in prefixes.items()}
        if formatted and not formatted[0].type.is_number:
            return self._tokenize_value(prefixes, formatted[0])
        if len(prefixes) > _MAX_PARTIAL_TOKENS or not (
            formatted or match_operands(piece, "choice")
        ):
            return condition_solver.diagrams.merge_cases(
                [(prefix + UNKNOWN_TEXT, when) for prefix, when in prefixes.items()]
            )
        if formatted:
            values = (
                condition_solver.enumerate_integers(formatted[0])
                if _is_enumerable(formatted[0])
                else None
            )
            numbers = ({"*": ALWAYS} if values is None else values).items()
            cases = [
                (f"{prefix}{digits}", condition)
                for digits, value_condition in numbers
                for prefix, condition in restrict_patterns(
                    condition_solver, prefixes, value_condition
                ).items()
            ]
            return condition_solver.diagrams.merge_cases(cases)
        condition, if_true, if_false = match_operands(piece, "choice")
        taken = condition_solver.to_diagram(condition)
        first = self._tokenize_value(restrict_patterns(condition_solver, prefixes, taken), if_true)
        second = self._tokenize_value(
            restrict_patterns(condition_solver, prefixes, condition_solver.diagrams.negate(taken)),
            if_false,
        )
        return condition_solver.diagrams.merge_cases([*first.items(), *second.items()])

    def _tokenize_literal(self, prefixes: StringPatterns, literal: str) -> StringPatterns:
        first, *others = _SPACE.split(literal)
        prefixes = {prefix + first: when for prefix, when in prefixes.items()}
        for token in others:
            prefixes = {token: self._finish_tokens(prefixes)}
        return prefixes


def tokenize_options(options: Value, interpreter: Interpreter) -> OptionTokens:
    return interpreter.cache_per_evaluation(
        ("options", options), lambda: OptionTokens(interpreter.prover, options)
    )


def _is_set_by_build(value: Value) -> bool:
    """Return whether `value` is an unqualified, undeclared name, which has at most one value."""
    label = next(iter(match_operands(value, "opaque")), None)
    return isinstance(label, Const) and isinstance(label.value, External) and not label.value.outer


def _is_enumerable(number: Value) -> bool:
    """Return whether `number` is a boolean or one of some constants, without evaluating calls."""
    if isinstance(number, Const) or number.type.kind == "bool":
        return number.type.name != "char"
    operands = match_operands(number, "cast") or match_operands(number, "choice")[1:]
    return bool(operands) and all(map(_is_enumerable, operands))
