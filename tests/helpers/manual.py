"""The pages of the manual, for tests that run their examples."""

import re
import textwrap

from tests.helpers.files import ROOT


def read_page(name: str) -> str:
    return (ROOT / "docs" / name).read_text("utf-8")


def get_section(text: str, heading: str) -> str:
    """Return the text under the second-level `heading`."""
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def find_code_blocks(text: str, language: str) -> list[str]:
    blocks = re.findall(rf"^ *```{language}\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
    return [textwrap.dedent(block) for block in blocks]
