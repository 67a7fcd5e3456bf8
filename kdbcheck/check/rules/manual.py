"""Format the rules as text, for `kdbcheck explain` and the manual."""

from kdbcheck.check.rules.registry import load_rules
from kdbcheck.check.rules.rule import Rule
from kdbcheck.support.page import Page


def format_rule_list() -> str:
    """List every rule with its severity and summary."""
    page, width = Page(break_words=False), max(len(rule.id) for rule in load_rules())
    for rule in load_rules():
        page.add_paragraph(
            rule.summary, prefix=(f"{rule.id:<{width}}  {rule.severity.value:<9}  ", "")
        )
    return f"{page}\n`kdbcheck explain RULE` says more about one."


def format_rule_explanation(rule: Rule) -> str:
    facts = f"Severity: {rule.severity.value}. Remedy: {rule.remedy.value}."
    if rule.verdict:
        facts += f" Makes its row {rule.verdict.value}."
    return wrap_paragraphs(
        f"{rule.id}: {rule.summary}.", facts, rule.explanation, f"What to do: {rule.advice}"
    )


def wrap_paragraphs(*texts: str) -> str:
    """Wrap `texts`, in which a blank line starts a new paragraph."""
    page = Page(break_words=False)
    for paragraph in "\n\n".join(texts).split("\n\n"):
        page.add_blank_line()
        page.add_paragraph(paragraph.replace("\n", " "))
    return str(page).rstrip()
