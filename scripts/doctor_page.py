"""Write docs/reference/doctor.md from the table of `doctor`'s ids."""

from kdbcheck.tools.doctor.ids import DOCTOR_IDS
from scripts.generated_page import GeneratedPage


def _render_table() -> str:
    entries = sorted(DOCTOR_IDS.items())
    rows = (f"| `{name}` | {problem}. | {remedy} |" for name, (problem, remedy) in entries)
    return "\n".join(["| Id | Problem | Remedy |", "| --- | --- | --- |", *rows])


PAGE = GeneratedPage("doctor.md", _render_table)

if __name__ == "__main__":
    PAGE.write()
