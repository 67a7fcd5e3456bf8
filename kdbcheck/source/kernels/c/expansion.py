"""Macro expansion under all options at once: each definition emits tokens under its guard."""

from collections.abc import Iterator, Sequence
from itertools import count

from kdbcheck.model.contract.kernel_source.terms import parse_integer
from kdbcheck.source.kernels.c.macros import Cases, MacroTable, NoDefinition
from kdbcheck.source.kernels.c.skeleton import SkeletonDirective
from kdbcheck.source.kernels.c.tokens import Token, enumerate_configurations, is_identifier
from kdbcheck.source.kernels.guards import NEVER, Guard
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError, make_placeholder

MAX_STEPS = 100_000


class GuardedMacroExpander:
    """Expands macros as they are defined at one point of the translation unit."""

    def __init__(self, macros: MacroTable, time: int, in_condition: bool = False) -> None:
        self._macros, self._time, self._in_condition = macros, time, in_condition
        self._guards, self._builder = macros.guards, macros.builder
        self._steps = count()

    def expand_tokens(self, tokens: Sequence[Token]) -> list[Token]:
        expanded: list[Token] = []
        pending = list(reversed(tokens))
        while pending:
            if next(self._steps) > MAX_STEPS:
                reason = f"macro expansion exceeds {MAX_STEPS} steps"
                raise UnsupportedSyntaxError(reason, pending[-1].source)
            token = pending.pop()
            spelling = token.word
            if not is_identifier(spelling) or "$" in spelling or spelling in token.hidden:
                expanded.append(token)
            elif spelling == "defined" and self._in_condition:
                expanded.append(self._expand_defined_operator(token, pending))
            elif spelling not in self._macros.history:
                expanded.append(self._expand_external_name(token))
            else:
                pending += reversed(self._expand_macro(token, pending))
        return expanded

    def _expand_defined_operator(self, token: Token, pending: list[Token]) -> Token:
        length = 3 if pending and pending[-1].word == "(" else 1
        if len(pending) < length:
            raise UnsupportedSyntaxError("`defined` has no operand", token.source)
        name = [pending.pop() for _ in range(length)][length // 2].word
        defined = self._guards.to_term(self._macros.compute_defined_guard(name, self._time))
        texts = self._builder.add_constant("1"), self._builder.add_constant("0")
        return token.replace_spelling(
            make_placeholder(self._builder.add_conditional(defined, *texts))
        )

    def _expand_external_name(self, token: Token) -> Token:
        """Replace a name undefined in the source with a placeholder, if it may be an option."""
        macros = self._macros
        if macros.may_be_option(token.word) and not macros.may_be_implicit(token.word):
            return token.replace_spelling(
                make_placeholder(self._builder.add("spelling", token.word))
            )
        return token.extend_hide_set([token.word])

    def _expand_macro(self, name: Token, pending: list[Token]) -> list[Token]:
        cases = tuple(
            (narrowed, definition)
            for guard, definition in self._macros.get_definitions(name.word, self._time)
            if (narrowed := self._guards.and_(name.guard, guard)) != NEVER
        )
        if number := self._fold_numeric_macro(name, cases):
            return [number]
        is_function_like = any(
            isinstance(definition, SkeletonDirective) and _is_function_like(definition)
            for _, definition in cases
        )
        call = self._consume_call(name, pending) if is_function_like else []
        replacement: list[Token] = []
        for guard, definition in cases:
            guarded_name = name._replace(guard=guard, hidden=name.hidden | {name.word})
            guarded_call = self._restrict_tokens(call, guard)
            if definition is NoDefinition.OUTSIDE:
                replacement += [self._expand_external_name(guarded_name), *guarded_call]
            elif isinstance(definition, NoDefinition) or (
                _is_function_like(definition) and not call
            ):
                replacement += [guarded_name, *guarded_call]
            elif _is_function_like(definition):
                replacement += self._expand_call(guarded_name, definition.words, guarded_call)
            else:
                replacement += [
                    *self._substitute_arguments(guarded_name, definition.words[1:], {}),
                    *guarded_call,
                ]
        return replacement

    def _fold_numeric_macro(self, name: Token, cases: Cases) -> Token | None:
        """Fold a macro that is always a number into one token, to avoid extra configurations."""
        texts = []
        for guard, definition in cases:
            if definition is NoDefinition.OUTSIDE and not self._macros.may_be_implicit(name.word):
                texts.append((guard, self._builder.add("spelling", name.word)))
            elif isinstance(definition, SkeletonDirective) and _is_number(definition):
                texts.append((guard, self._builder.add_constant(definition.words[1])))
        if len(cases) < 2 or len(texts) < len(cases):
            return None
        unknown = self._builder.add_unknown(f"the macro `{name.word}` is undefined", name.source)
        text = self._guards.select_term(texts, name.guard, unknown)
        return name.replace_spelling(make_placeholder(text))

    def _restrict_tokens(self, tokens: Sequence[Token], guard: Guard) -> list[Token]:
        return [
            token if narrowed == token.guard else token._replace(guard=narrowed)
            for token in tokens
            if (narrowed := self._guards.and_(token.guard, guard)) != NEVER
        ]

    def _consume_call(self, name: Token, pending: list[Token]) -> list[Token]:
        call: list[Token] = []
        depth = 0
        while pending and (depth or (not call and pending[-1].word == "(")):
            token = pending.pop()
            depth -= token.word == ")"
            is_delimiter = depth == (token.word == ",") and token.word in ("(", ",", ")")
            if is_delimiter and self._guards.and_not(name.guard, token.guard) != NEVER:
                reason = f"the argument count of the macro `{name.word}` depends on options"
                raise UnsupportedSyntaxError(reason, token.source)
            depth += token.word == "("
            call.append(token)
        if depth:
            raise UnsupportedSyntaxError(
                f"the call of the macro `{name.word}` has no `)`", name.source
            )
        return call

    def _expand_call(
        self, name: Token, definition: Sequence[str], call: list[Token]
    ) -> list[Token]:
        if ")" not in definition:
            raise UnsupportedSyntaxError(
                f"the parameters of the macro `{name.word}` have no `)`", name.source
            )
        end = definition.index(")")
        parameters = [spelling for spelling in definition[2:end] if spelling != ","]
        variadic = parameters[-1:] == ["..."]
        if variadic:
            parameters[-1:] = [] if is_identifier(definition[end - 2]) else ["__VA_ARGS__"]
        body = definition[end + 1 :]
        # Token pasting needs unconditional tokens, so each configuration of the arguments is
        # expanded separately.
        calls = (
            enumerate_configurations(call, name.guard, self._guards)
            if "##" in body
            else [(name.guard, call)]
        )
        replacement: list[Token] = []
        for guard, tokens in calls:
            actuals = _split_arguments(
                name, self._restrict_tokens(tokens, guard), len(parameters), variadic
            )
            arguments = dict(zip(parameters, actuals, strict=True))
            replacement += self._substitute_arguments(name._replace(guard=guard), body, arguments)
        return replacement

    def _substitute_arguments(
        self, name: Token, body: Sequence[str], arguments: dict[str, list[Token]]
    ) -> list[Token]:
        result: list[Token] = []
        spellings, left_is_empty = ["", *_strip_function_bodies(name, body), ""], False
        for before, spelling, after in zip(spellings, spellings[1:], spellings[2:], strict=False):
            if spelling in ("##", "#"):
                continue
            if spelling not in arguments:
                piece = [name.replace_spelling(spelling)]
            elif before == "#":
                piece = [name.replace_spelling('""')]
            else:
                argument = (
                    arguments[spelling]
                    if "##" in (before, after)
                    else self.expand_tokens(arguments[spelling])
                )
                if "##" in (before, after) and any(map(_is_builtin_macro, argument)):
                    reason = f"the macro `{name.word}` pastes the value of a compiler macro"
                    raise UnsupportedSyntaxError(reason, name.source)
                piece = [token.extend_hide_set(name.hidden) for token in argument]
            if before == "##" and result and not left_is_empty:
                if result[-1].word != ",":
                    pasted = result.pop().word + "".join(token.word for token in piece[:1])
                    piece[:1] = [name.replace_spelling(pasted)]
                elif not piece:  # GNU's `, ## __VA_ARGS__`
                    result.pop()
            left_is_empty = not piece
            result += piece
        return result


def _is_builtin_macro(token: Token) -> bool:
    """Return whether `token` represents the value of a builtin macro such as `__LINE__`."""
    return token.word in token.hidden and token.word[:2] == token.word[-2:] == "__"


def _is_function_like(macro: SkeletonDirective) -> bool:
    return macro.rest.lstrip(" \t\n\\").startswith(macro.words[0] + "(")


def _is_number(macro: SkeletonDirective) -> bool:
    return len(macro.words) == 2 and parse_integer(macro.words[1]) is not None


def _split_arguments(
    name: Token, call: list[Token], expected_count: int, variadic: bool
) -> list[list[Token]]:
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in call[1:-1]:
        depth += (token.word == "(") - (token.word == ")")
        if token.word == "," and not depth and not (variadic and len(arguments) == expected_count):
            arguments.append([])
        else:
            arguments[-1].append(token)
    if variadic and len(arguments) == expected_count - 1:
        arguments.append([])
    if len(arguments) != expected_count and (expected_count or arguments != [[]]):
        reason = (
            f"the macro `{name.word}` takes {expected_count} arguments and is given "
            f"{len(arguments)}"
        )
        raise UnsupportedSyntaxError(reason, name.source)
    return arguments[:expected_count]


def _strip_function_bodies(name: Token, body: Sequence[str]) -> Iterator[str]:
    """Replace each function body in the macro's `body` with `{}`, as in a skeleton."""
    depth, previous = 0, ""
    for spelling in body:
        if depth:
            depth += (spelling == "{") - (spelling == "}")
        elif spelling == "{" and previous == ")":
            depth = 1
            yield "{}"
        else:
            yield spelling
        previous = spelling
    if depth:
        raise UnsupportedSyntaxError(
            f"the macro `{name.word}` leaves a function body open", name.source
        )
