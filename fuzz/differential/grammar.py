"""Expand a grammar file into seeded programs.

A line `[rule]` opens a rule, and each further line is one alternative; indented lines continue it.

| In an alternative | Meaning |
| --- | --- |
| `$rule` | An expansion of that rule |
| `$rule.1` | The same, with one text wherever this alternative repeats it |
| `@name` | An identifier that no other expansion has |
| `TEXT WHERE DECLARATIONS` | The declarations go to the top of the program |
| `\\n` | A line break |
| `3* TEXT` | Three times as likely |

Past the depth limit a rule takes its first alternative, which therefore must not recurse.
"""

import random
import re
from dataclasses import dataclass
from pathlib import Path

MAX_DEPTH = 6
_REFERENCE = re.compile(r"\$([a-z_]+)(\.\d)?")
_WEIGHT = re.compile(r"(?:(\d+)\* )?(.*)")

Grammar = dict[str, list[str]]


@dataclass(frozen=True)
class Program:
    """One generated source file. Its name is unique to its seed."""

    name: str
    text: str


def load_grammar(*names: str) -> Grammar:
    """Read the grammar files `names`, from this module's directory, into one grammar."""
    rules: Grammar = {}
    for name in names:
        text = Path(__file__).with_name(f"{name}.grammar").read_text("utf-8")
        for line in re.sub(r"\n +", " ", text).splitlines():
            if heading := re.fullmatch(r"\[([a-z_]+)\]", line):
                alternatives = rules.setdefault(heading[1], [])
            elif line and not line.startswith("//"):
                weight, alternative = _WEIGHT.fullmatch(line).groups("1")
                alternatives += [alternative] * int(weight)
    return rules


def generate_program(grammar: Grammar, seed: int) -> Program:
    """Expand the rule `program`, in which DECLARATIONS and PROGRAM are filled in."""
    rng, name = random.Random(seed), f"p{seed}"
    declarations: list[str] = []
    expansion_count = 0

    def expand_rule(rule: str, depth: int) -> str:
        nonlocal expansion_count
        expansion_count += 1
        alternative = rng.choice(grammar[rule]) if depth < MAX_DEPTH else grammar[rule][0]
        repeated: dict[str, str] = {}

        def expand_reference(reference: re.Match[str]) -> str:
            if not reference[2] or reference[0] not in repeated:
                repeated[reference[0]] = expand_rule(reference[1], depth + 1)
            return repeated[reference[0]]

        with_identifiers = re.sub(r"@(\w+)", rf"\1_{name}_{expansion_count}", alternative)
        text, _, declaration = _REFERENCE.sub(expand_reference, with_identifiers).partition(
            " WHERE "
        )
        if declaration:
            declarations.append(declaration)
        return text

    text = expand_rule("program", 0).replace("DECLARATIONS", "\n".join(declarations))
    return Program(name, text.replace("PROGRAM", name).replace("\\n", "\n") + "\n")
