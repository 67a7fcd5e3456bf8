"""Run one target under atheris: `python -m fuzz.engine TARGET [libFuzzer arguments]`."""

import random
import re
import sys
from collections.abc import Callable, Iterable

import atheris

_TOKEN = re.compile(rb"\s*(?:\w+|::|<<|->|\S)")
_EXTREME_TOKENS = (
    b" 0",
    b" -1",
    b" 4294967296",
    b" 1e999",
    b" " + b"9" * 5000,
    b"(" * 300,
    b"{" * 300,
)


def create_token_mutator(seeds: Iterable[bytes]) -> Callable[[bytes, int, int], bytes]:
    """Return a mutator that inserts token sequences from `seeds`.

    Random bytes seldom get past a parser, but tokens from other seeds often do.
    """
    seed_tokens = [token for seed in seeds for token in _TOKEN.findall(seed)]
    tokens_by_kind: dict[bytes, list[bytes]] = {}
    for token in dict.fromkeys([*seed_tokens, *_EXTREME_TOKENS]):
        tokens_by_kind.setdefault(_classify_token(token), []).append(token)

    def mutate_input(data: bytes, max_size: int, seed: int) -> bytes:
        rng = random.Random(seed)
        if rng.random() < 0.2:
            return atheris.Mutate(data, max_size)
        tokens = _TOKEN.findall(data)
        # Replacing a name with a name, or a number with a number, keeps even JSON well formed.
        if rng.random() < 0.4 and tokens:
            index = rng.randrange(len(tokens))
            tokens[index] = rng.choice(
                tokens_by_kind.get(_classify_token(tokens[index]), seed_tokens)
            )
            return b"".join(tokens)[:max_size]
        index, source_index = rng.randint(0, len(tokens)), rng.randrange(len(seed_tokens))
        replacement = seed_tokens[source_index : source_index + rng.choice((0, 1, 1, 3, 12))]
        if rng.random() < 0.1:
            replacement = [rng.choice(_EXTREME_TOKENS)]
        tokens[index : index + rng.choice((0, 1, 1, 3))] = replacement
        return b"".join(tokens)[:max_size]

    return mutate_input


def _classify_token(token: bytes) -> bytes:
    last = token[-1:]
    return b"0" if token.strip(b" -").isdigit() else b"a" if last.isalnum() else last


def main() -> None:
    with atheris.instrument_imports(include=["kdbcheck"], enable_loader_override=False):
        from fuzz.targets import TARGETS

        target = TARGETS[sys.argv[1]]
        seeds = list(target.seeds())
        for seed in seeds:  # kdbcheck imports many of its modules lazily.
            target.run_input(seed)
    mutation = {"custom_mutator": create_token_mutator(seeds)} if target.is_text else {}
    atheris.Setup([sys.argv[0], *sys.argv[2:]], target.run_input, **mutation)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
