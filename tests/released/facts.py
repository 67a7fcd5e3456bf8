"""What a program can rely on, as sets of one-line facts. A later release may only add to them.

To record a release, fill `fixtures/released/NAME/` as its README says, and run this file with that
release's kdbcheck importable: `python tests/released/facts.py fixtures/released/NAME`.
"""

import contextlib
import enum
import functools
import importlib
import inspect
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import click
from click.testing import CliRunner

import kdbcheck
from kdbcheck.cli import main
from tests.helpers import make_history
from tests.helpers.compilers import require_clang
from tests.helpers.runnable import build_runnable_install

PACKAGE = Path(kdbcheck.__file__).parent
# Fields whose values are part of the interface. The others contain prose, paths or counts.
PINNED = {"schema", "exit_status", "verdict", "rule", "change", "breaking", "cache_at_fault"}
PINNED |= {"symptom", "expires"}


def iter_command_facts():
    """Yield every command, argument and option, with what it accepts."""
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    for name, command in {"kdbcheck": main, **commands}.items():
        yield name
        arguments = [
            parameter for parameter in command.params if isinstance(parameter, click.Argument)
        ]
        for number, argument in enumerate(arguments, 1):
            yield f"{name} argument {number}"
            yield from _iter_parameter_traits(f"{name} argument {number}", argument)
        for option in set(command.params) - set(arguments):
            for flag in (*option.opts, *option.secondary_opts):
                yield f"{name} {flag} {'is a flag' if option.is_flag else 'takes a value'}"
                yield from _iter_parameter_traits(f"{name} {flag}", option)


def _iter_parameter_traits(subject, parameter):
    if not parameter.required:
        yield f"{subject} is optional"
    if parameter.multiple or parameter.nargs == -1:
        yield f"{subject} repeats"
    for choice in getattr(parameter.type, "choices", ()):
        yield f"{subject} accepts {choice}"


def iter_id_facts():
    """Yield the ids of rules, of triage's symptoms and of doctor's findings."""
    output = CliRunner().invoke(main, ["explain"]).stdout
    for rule in re.findall(r"^([a-z0-9-]+) ", output, re.MULTILINE):
        yield f"rule {rule}"
    for symptom in max(
        (symptom_module.SYMPTOMS for symptom_module in _find_defining_modules("SYMPTOMS = ")),
        key=len,
    ):
        yield f"triage {symptom.id}"
    (module,) = _find_defining_modules("DOCTOR_IDS = ")
    yield from (f"doctor {name}" for name in module.DOCTOR_IDS)


@functools.cache
def _find_defining_modules(definition):
    """Import the modules with a line that starts with `definition`, at any path in this release."""
    paths = (p for p in PACKAGE.rglob("*.py") if f"\n{definition}" in p.read_text("utf-8"))
    names = (".".join(p.relative_to(PACKAGE.parent).with_suffix("").parts) for p in paths)
    return [importlib.import_module(name.removesuffix(".__init__")) for name in names]


def iter_python_facts(release):
    """Yield the names in `__all__`, and the public attributes of the results of `calls.txt`."""
    allow_list = release / "attributes.txt"
    public_names = set(read_lines(allow_list)) if allow_list.exists() else None
    for name in kdbcheck.__all__:
        yield name
        exported = getattr(kdbcheck, name)
        if isinstance(exported, enum.EnumMeta):
            yield from (f"{name}.{member.name} == {member.value!r}" for member in exported)
        elif callable(exported):
            yield from _iter_parameter_facts(name, exported)
    for call in read_lines(release / "calls.txt"):
        try:
            value = eval(call, {name: getattr(kdbcheck, name) for name in kdbcheck.__all__})
        except kdbcheck.KdbcheckError as error:
            yield f"{call} raises KdbcheckError"
            yield from _iter_attribute_facts("KdbcheckError", error, public_names)
        else:
            yield f"{call} returns {value if type(value) is int else type(value).__name__}"
            yield from _iter_attribute_facts(type(value).__name__, value, public_names)


def _iter_parameter_facts(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            yield f"{name}(*) from position {position}"
            continue
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({parameter.name})"
        yield f"{name}({parameter.name}{default})"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{name}({parameter.name}) at position {position}"


def _iter_attribute_facts(path, value, public_names):
    yield path
    if isinstance(value, enum.Enum):
        yield from (f"{path} may be {member.name} == {member.value!r}" for member in type(value))
        yield from (f"{path}: str" for base in type(value).__mro__ if base is str)
    elif inspect.ismethod(value):
        yield f"{path}: method"
        yield from _iter_parameter_facts(path, value)
    elif type(value).__module__.startswith("kdbcheck"):
        for name in dir(value):
            is_public = public_names is None or name in public_names
            if is_public and not name.startswith("_") and not hasattr(Exception, name):
                yield from _iter_attribute_facts(
                    f"{path}.{name}", getattr(value, name), public_names
                )
    elif value is not None and not callable(value):
        yield f"{path}: {type(value).__name__}"
        for item in value if isinstance(value, tuple) else ():
            yield from _iter_attribute_facts(f"{path}[]", item, public_names)


def collect_schema_facts(schema):
    """Return each field of a JSON Schema by its path in the document, with its enum's values."""

    def walk(node, path, entered):
        if (reference := node.get("$ref")) and reference not in entered:
            target = schema
            for key in reference.split("/")[1:]:
                target = target[key]
            yield from walk(target, path, {*entered, reference})
        yield path
        yield from (f"{path} may be {value!r}" for value in node.get("enum", ()))
        yield from (f"{path}.{name} is required" for name in node.get("required", ()))
        for name, child in node.get("properties", {}).items():
            yield from walk(child, f"{path}.{name}", entered)
        children = [(node.get(key), "[]") for key in ("items", "additionalProperties")]
        children += [(node.get(key), "") for key in ("then", "else")]
        children += [
            (subschema, "")
            for key in ("allOf", "anyOf", "oneOf")
            for subschema in node.get(key, ())
        ]
        for child, step in children:
            if isinstance(child, dict):
                yield from walk(child, path + step, entered)

    return set(walk(schema, "", set()))


def run_command(line):
    """Run a command line, and return its result with its JSON, if it printed any."""
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    is_json = re.search(r"--format json|--as (json|fin)", line) and result.stdout
    return result, json.loads(result.stdout) if is_json else None


def iter_run_facts(line, result, document):
    """Yield the exit status, the files written, and each JSON field with its type."""
    yield f"exits with {result.exit_code}"
    if result.stdout:
        yield "prints"
    for output in re.findall(r"(?:-o|--output|--extract|--save) (\S+)", line):
        if os.path.exists(output):
            yield f"writes {output}"
    if document is not None:
        yield from _iter_field_facts("", document)


def _iter_field_facts(path, value):
    yield path
    if value is not None:
        yield f"{path}: {type(value).__name__}"
    if isinstance(value, list):
        for item in value:
            yield from _iter_field_facts(f"{path}[]", item)
    elif isinstance(value, dict):
        row = f" in row {value['id']}" if "id" in value else ""
        for name, item in value.items():
            yield from _iter_field_facts(f"{path}.{name}", item)
            if name in PINNED and item is not None:
                yield f"{path}.{name} == {item!r}{row}"


def copy_inputs(release, directory):
    """Copy a release's inputs into `directory`, beside a git history of the fixture source."""
    shutil.copytree(release / "inputs", directory, dirs_exist_ok=True)
    make_history(directory / "MIOpen")
    if "install" in (release / "calls.txt").read_text("utf-8"):
        require_clang()  # Skips the test where `rebuild` has no compiler.
        build_runnable_install(directory / "install")


@contextlib.contextmanager
def enter_directory(directory):
    """Run in `directory`, whose `machine/` is all that doctor sees."""
    (module,) = _find_defining_modules("def get_local_machine(")
    environment = {"HOME": str(directory / "machine/home"), "MIOPEN_DISABLE_CACHE": "1"}
    environment["PATH"] = os.environ["PATH"]
    machine = module.Machine(environment, directory / "machine")
    with contextlib.ExitStack() as stack:
        stack.callback(os.chdir, Path.cwd())
        os.chdir(directory)
        stack.enter_context(mock.patch.object(module, "get_local_machine", lambda: machine))
        yield


def read_lines(path):
    return [line for line in path.read_text("utf-8").splitlines() if line and line[0] != "#"]


def _drop_implied_facts(facts):
    """Sort `facts`, without the bare paths that a fact about their type implies."""
    facts = set(facts)
    return sorted(facts - {fact.rpartition(": ")[0] for fact in facts})


def record_release(release):
    with tempfile.TemporaryDirectory() as name, enter_directory(Path(name)):
        os.environ["KDBCHECK_CACHE_DIR"] = f"{name}/cache"
        copy_inputs(release, Path(name))
        facts = {
            "commands": _drop_implied_facts(iter_command_facts()),
            "ids": _drop_implied_facts(iter_id_facts()),
            "python": _drop_implied_facts(iter_python_facts(release)),
            "runs": {
                line: _drop_implied_facts(iter_run_facts(line, *run_command(line)))
                for line in read_lines(release / "runs.txt")
            },
        }
    (release / "facts.json").write_text(json.dumps(facts, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    record_release(Path(sys.argv[1]).resolve())
