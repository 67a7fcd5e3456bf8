"""Explain every id that a command prints: rules, `triage` symptoms and `doctor` findings."""

import difflib

from kdbcheck.check.rules.manual import format_rule_explanation, format_rule_list, wrap_paragraphs
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.page import Page
from kdbcheck.tools.doctor.ids import DOCTOR_IDS
from kdbcheck.tools.triage.symptoms import SYMPTOMS
from kdbcheck.tools.triage.symptoms.fields import fill_template
from kdbcheck.tools.triage.symptoms.model import Symptom


def format_id_list() -> str:
    page = Page(break_words=False)
    others = {"Symptoms of `triage`": [s.id for s in SYMPTOMS], "Findings of `doctor`": DOCTOR_IDS}
    for title, ids in others.items():
        page.add_heading(f"{title}, which it explains too")
        page.add_paragraph(", ".join(sorted(ids)), prefix=("  ", ""))
    return f"{format_rule_list()}\n\n{page}".rstrip()


def explain_id(name: str) -> str:
    """Return the explanation of the id `name`, with one section for each command that uses it."""
    normalized = name.strip().lower().replace("_", "-")
    texts = [format_rule_explanation(rule) for rule in load_rules() if rule.id == normalized]
    texts += [_explain_symptom(symptom) for symptom in SYMPTOMS if symptom.id == normalized]
    if normalized in DOCTOR_IDS:
        problem, remedy = DOCTOR_IDS[normalized]
        origin = "A finding of `doctor`, which prints the command for this machine."
        texts.append(wrap_paragraphs(f"{normalized}: {problem}.", origin, f"What to do: {remedy}"))
    if texts:
        return "\n\n".join(texts)
    all_ids = [
        *(rule.id for rule in load_rules()),
        *(symptom.id for symptom in SYMPTOMS),
        *DOCTOR_IDS,
    ]
    suggestions = difflib.get_close_matches(normalized, all_ids, n=1)
    raise KdbcheckError(
        f"there is no rule, symptom or finding `{name}`",
        f"Try `kdbcheck explain {suggestions[0]}`"
        if suggestions
        else "`kdbcheck explain` lists them",
    )


def _explain_symptom(symptom: Symptom) -> str:
    return wrap_paragraphs(
        f"{symptom.id}: {symptom.title}.",
        f"A symptom of `triage`. Cache at fault: {symptom.answer.value}. {symptom.check.value}",
        *(
            fill_template(f"{cause.text} Sign: {cause.sign} What to do: {cause.remedy}")
            for cause in symptom.causes
        ),
    )
