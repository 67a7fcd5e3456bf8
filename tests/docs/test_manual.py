"""The manual covers the product, and everything that it references exists."""

import re

import click
import pytest

from kdbcheck.check.matching.classify import DECISION_TABLE
from kdbcheck.cli import main
from kdbcheck.report.formats import FORMAT_BY_SUFFIX, FORMATS
from scripts import commands_page, doctor_page, rules_page, symptoms_page
from tests.helpers.files import ROOT
from tests.helpers.manual import get_section, read_page

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
TEXTS = {path: path.read_text("utf-8") for path in [README, ROOT / "schemas/README.md", *MANUAL]}
DIRECTORIES = (
    "kdbcheck",
    "tests",
    "docs",
    "fixtures",
    "schemas",
    "scripts",
    "benchmarks",
    "fuzz",
    ".ci",
)
FILES = [path for name in DIRECTORIES for path in (ROOT / name).rglob("*") if path.suffix != ".pyc"]
CONTEXT = click.Context(main)
COMMANDS = {name: main.get_command(CONTEXT, name) for name in main.list_commands(CONTEXT)}

# Paths that the contributing guide tells its reader to create.
TO_BE_WRITTEN = {
    "build/fuzz",
    "tests/source/miopen/api/test_compile.py",
    "kdbcheck/source/miopen/api/compile.py",
}

parametrize_pages = pytest.mark.parametrize(
    "path", TEXTS, ids=lambda path: str(path.relative_to(ROOT))
)


def get_prose(path):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", TEXTS[path])


def list_anchors(path):
    """Return the ids that GitHub assigns to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", get_prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def iter_links(path):
    """Yield each link within the repository, as a file and an anchor."""
    for link in re.findall(r'(?:\]\(|src=")([^)"\s]+)', get_prose(path)):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield (path.parent / name).resolve() if name else path, anchor


def list_options(command):
    return {name for parameter in command.params for name in parameter.opts if name.startswith("-")}


@parametrize_pages
def test_page_links_and_anchors_resolve(path):
    broken = [
        (target, anchor)
        for target, anchor in iter_links(path)
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]
    assert broken == []


def test_readme_links_to_every_page():
    assert set(MANUAL) - {target for target, _ in iter_links(README)} == set()


@parametrize_pages
def test_page_paths_exist(path):
    """A path may omit its leading directories, as those in a table of one package do."""
    project_prefixes = tuple(f"{name}/" for name in DIRECTORIES)
    is_about_the_code = path.name in ("architecture.md", "contributing.md")
    named = {
        name.rstrip("/")
        for name in re.findall(r"`([\w./-]+)`", get_prose(path))
        if name.startswith(project_prefixes) or (is_about_the_code and name.endswith((".py", "/")))
    }
    existing_paths = [file.as_posix() for file in FILES] + [f"/{name}" for name in DIRECTORIES]
    missing = {
        name
        for name in named
        if not any(existing_path.endswith(f"/{name}") for existing_path in existing_paths)
    }
    assert missing - TO_BE_WRITTEN == set()


def test_pages_referenced_by_code_exist():
    sources = [path for path in FILES if path.suffix in (".py", ".json") or path.name == "run"]
    named = {
        name
        for path in sources
        if ROOT / "fixtures/released" not in path.parents
        for name in re.findall(r"\bdocs/[\w/]+\.md", path.read_text("utf-8"))
    }
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()


@parametrize_pages
def test_page_make_targets_exist(path):
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"))
    named = re.findall(r"(?m)(?:^|`|=\S+ )make ([a-z-]+)(?=`|$|  | [A-Z])", TEXTS[path])
    assert set(named) - set(targets) == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_manual_mentions_every_command_and_option(name):
    manual = "".join(TEXTS[path] for path in MANUAL)
    assert f"kdbcheck {name} " in manual
    assert f"kdbcheck {name}" in TEXTS[README]
    mentioned = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", manual))
    assert [
        parameter.opts
        for parameter in COMMANDS[name].params
        if is_unmentioned(parameter, mentioned)
    ] == []


def is_unmentioned(parameter, mentioned):
    is_shown = isinstance(parameter, click.Option) and not parameter.hidden
    return is_shown and mentioned.isdisjoint(parameter.opts)


@parametrize_pages
def test_page_command_lines_use_existing_options(path):
    for name, rest in re.findall(r"(?m)(?:`|run: |^ *)kdbcheck ([a-z-]+) ([^`\n#]*)", TEXTS[path]):
        if name in COMMANDS:
            own = re.split(r" \| | && | -- ", rest)[0]
            used = set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", own))
            assert used - list_options(COMMANDS[name]) == set(), f"kdbcheck {name} {rest}"


def test_formats_page_lists_every_format_and_extension():
    text = read_page("reference/formats.md")
    assert [name for name in (*FORMATS, *FORMAT_BY_SUFFIX) if f"`{name}`" not in text] == []


def test_documented_decision_table_equals_code():
    text = get_section(read_page("guide/scan.md"), "How arguments are compared")
    rules = re.findall(r"(?m)^\|.*\| `\w+` \| ?`?([a-z-]*)[^|]*\|$", text)
    assert rules == [result.value or "" for *_, result in DECISION_TABLE]


@pytest.mark.parametrize(
    "script",
    [commands_page, rules_page, symptoms_page, doctor_page],
    ids=lambda script: script.PAGE.name,
)
def test_generated_page_is_up_to_date(script):
    assert script.PAGE.read() == script.PAGE.render(), "run: make docs"
