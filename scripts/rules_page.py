"""Write docs/reference/rules.md from the registry of rules."""

import textwrap

from kdbcheck.check.rules.registry import load_rules
from kdbcheck.check.rules.rule import Rule
from scripts.generated_page import GeneratedPage


def _render_rule(rule: Rule) -> str:
    verdict = f", row `{rule.verdict.value}`" if rule.verdict else ""
    facts = f"{rule.severity.value.capitalize()}{verdict}, remedy `{rule.remedy.value}`."
    paragraphs = [
        f"**{rule.summary}.** {facts}",
        *rule.explanation.split("\n\n"),
        f"*Fix:* {rule.advice}",
    ]
    wrapped = (textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs)
    return "\n\n".join([f"## {rule.id}", *wrapped])


PAGE = GeneratedPage("rules.md", lambda: "\n\n".join(map(_render_rule, load_rules())))

if __name__ == "__main__":
    PAGE.write()
