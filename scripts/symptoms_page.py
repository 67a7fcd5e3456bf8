"""Write docs/reference/symptoms.md from the table of symptoms.

Symptoms share checks and causes. Each is written in full at the first symptom that has it, and
later symptoms link there.
"""

import textwrap

from kdbcheck.tools.triage.symptoms import SYMPTOMS
from kdbcheck.tools.triage.symptoms.fields import fill_template
from kdbcheck.tools.triage.symptoms.model import Cause, Symptom
from scripts.generated_page import GeneratedPage


def _format_link(symptom: Symptom) -> str:
    return f"[{symptom.id}](#{symptom.id})"


def _wrap_text(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, 100, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
    )


def _render_check(symptom: Symptom) -> str:
    first = next(other for other in SYMPTOMS if other.check is symptom.check)
    if first is symptom or not symptom.check.value:
        return symptom.check.value
    return f"Settled as for {_format_link(first)}."


def _render_cause(symptom: Symptom, cause: Cause) -> str:
    first = next(other for other in SYMPTOMS if cause in other.causes)
    detail = f"*Sign:* {cause.sign} *Fix:* {cause.remedy}"
    label = "**Cache:** " if cause.in_cache else ""
    return fill_template(
        f"- {label}{cause.text} {detail if first is symptom else f'See {_format_link(first)}.'}"
    )


def _render_symptom(symptom: Symptom) -> str:
    summary = f"Cache at fault: **{symptom.answer.value}**. {_render_check(symptom)}"
    causes = "\n".join(_wrap_text(_render_cause(symptom, cause), "  ") for cause in symptom.causes)
    return "\n\n".join([f"## {symptom.id}", f"{symptom.title}.", _wrap_text(summary), causes])


PAGE = GeneratedPage("symptoms.md", lambda: "\n\n".join(map(_render_symptom, SYMPTOMS)))

if __name__ == "__main__":
    PAGE.write()
