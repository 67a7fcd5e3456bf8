"""Discover the rules in this package. Adding a module is enough to register a rule."""

import difflib
import functools
import importlib
import pkgutil
from pathlib import Path

from kdbcheck.check.rules.rule import Rule
from kdbcheck.support.errors import KdbcheckError


@functools.cache
def load_rules() -> tuple[Rule, ...]:
    """Import every rule, and return them sorted by id."""
    modules = (
        importlib.import_module(f"{__package__}.{module.name}")
        for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    )
    rules = (module.RULE for module in modules if hasattr(module, "RULE"))
    return tuple(sorted(rules, key=lambda rule: rule.id))


def find_rule(name: str) -> Rule:
    rules_by_id = {rule.id: rule for rule in load_rules()}
    rule_id = name.strip().lower().replace("_", "-")
    if rule_id in rules_by_id:
        return rules_by_id[rule_id]
    close_matches = difflib.get_close_matches(rule_id, rules_by_id, n=1)
    raise KdbcheckError(
        f"there is no rule `{name}`",
        f"Try `kdbcheck explain {close_matches[0]}`"
        if close_matches
        else "`kdbcheck explain` lists the rules",
    )
