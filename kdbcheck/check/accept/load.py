"""Load an accept list, and report each error with its line number."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

from kdbcheck.check.accept import toml_lines
from kdbcheck.check.accept.model import AcceptEntry, AcceptList
from kdbcheck.check.rules import accept_expired, accept_unmatched
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.model.location import Location
from kdbcheck.model.results.finding import Acceptance
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import read_text

SCHEMA = 1
_TOP_KEYS = ("schema", "accept")
_ENTRY_KEYS = ("rule", "kernel", "kernel_file", "reason", "expires")
# Characters that are common in text pasted from a document or a chat, with the hint for each.
_TYPOGRAPHY_HINTS = {
    "\u2018\u2019\u201c\u201d": "Replace the curly quotes with straight ones",
    "\u00a0\u200b\ufeff": "Retype the line: it holds a no-break or zero-width space",
    "`": "Remove the Markdown backquotes",
}
_STRUCTURE_HINT = "Start each entry with [[accept]], then give its rule, kernel and reason"


def load_accept_list(path: Path) -> AcceptList:
    text = read_text(path, "accept list")
    try:
        document = toml_lines.parse_document(text)
    except toml_lines.TomlError as error:
        line = text.split("\n")[error.line - 1]
        hints = (hint for chars, hint in _TYPOGRAPHY_HINTS.items() if set(chars) & set(line))
        location = Location(str(path), error.line)
        raise _build_located_error(
            location, f"not valid TOML: {error}", next(hints, _STRUCTURE_HINT)
        ) from error
    root_table = _Table(path, document, (), document.values)
    return tuple(_parse_entry(table) for table in _parse_entry_tables(root_table))


@dataclass(frozen=True)
class _Table:
    path: Path
    document: toml_lines.Document
    keys: toml_lines.KeyPath
    values: dict[str, Any]

    def get_location(self, *key: str) -> Location:
        return Location(str(self.path), self.document.find_line(*self.keys, *key))

    def build_error(self, cause: str, next_step: str, *key: str) -> KdbcheckError:
        return _build_located_error(self.get_location(*key), cause, next_step)

    def reject_unknown_keys(self, allowed_keys: Collection[str], default_hint: str) -> None:
        for key in self.values:
            if key not in allowed_keys:
                raise self.build_error(
                    f"unknown key `{key}`",
                    _suggest_correction(key, allowed_keys, default_hint),
                    key,
                )

    def get_string(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is None:
            return None
        if not isinstance(value, str):
            raise self.build_error(f"`{key}` is not a string", f'Write it as {key} = "..."', key)
        if not value.strip():
            raise self.build_error(f"`{key}` is empty", "Fill it in", key)
        return value.strip()

    def require_string(self, key: str, next_step: str) -> str:
        if (value := self.get_string(key)) is None:
            raise self.build_error(f"the entry has no `{key}`", next_step)
        return value


def _parse_entry_tables(root_table: _Table) -> list[_Table]:
    schema = root_table.values.get("schema", SCHEMA)
    if schema != SCHEMA:
        cause = f"this kdbcheck reads schema {SCHEMA}, not {schema!r}"
        raise root_table.build_error(
            cause, f"Write schema = {SCHEMA}, or upgrade kdbcheck", "schema"
        )
    root_table.reject_unknown_keys(_TOP_KEYS, _STRUCTURE_HINT)
    entries = root_table.values.get("accept", [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise root_table.build_error("`accept` is not a list of entries", _STRUCTURE_HINT, "accept")
    return [
        _Table(root_table.path, root_table.document, ("accept", index), entry)
        for index, entry in enumerate(entries)
    ]


def _parse_entry(table: _Table) -> AcceptEntry:
    table.reject_unknown_keys(_ENTRY_KEYS, f"The keys are {', '.join(_ENTRY_KEYS)}")
    rule = _parse_rule_id(table)
    kernel, kernel_file = table.get_string("kernel"), table.get_string("kernel_file")
    if kernel is None and kernel_file is None:
        raise table.build_error(
            "the entry has neither `kernel` nor `kernel_file`",
            'Name the kernel, or write kernel = "*" to accept every finding of the rule',
        )
    reason = table.require_string("reason", 'Add reason = "..." to say why this may ship')
    return AcceptEntry(
        rule=rule,
        kernel=kernel,
        kernel_file=kernel_file and kernel_file.removesuffix(".o"),
        acceptance=Acceptance(" ".join(reason.split()), _parse_expiry_date(table)),
        source=table.get_location(),
    )


def _parse_rule_id(table: _Table) -> str:
    rule = table.require_string("rule", 'Add rule = "..." with the id that the report shows')
    if rule in (accept_expired.RULE.id, accept_unmatched.RULE.id):
        cause = f"`{rule}` is about the accept list itself, and cannot be accepted"
        raise table.build_error(cause, "Mend or remove the entry that it reports", "rule")
    rule_ids = [registered_rule.id for registered_rule in load_rules()]
    if rule not in rule_ids:
        next_step = _suggest_correction(rule, rule_ids, "`kdbcheck explain` lists the rules")
        raise table.build_error(f"unknown rule `{rule}`", next_step, "rule")
    return rule


def _parse_expiry_date(table: _Table) -> date | None:
    value = table.values.get("expires")
    if isinstance(value, datetime):
        return value.date()
    if value is None or isinstance(value, date):
        return value
    try:
        return datetime.strptime(str(value).strip(), "%Y-%m-%d").date()
    except ValueError:
        next_step = "Write the year, month and day, as in expires = 2030-01-31"
        raise table.build_error(f"`expires` is not a date: {value}", next_step, "expires") from None


def _suggest_correction(name: str, valid_names: Collection[str], default_hint: str) -> str:
    close_matches = difflib.get_close_matches(name.lower(), list(valid_names), n=1)
    return (
        f"Change it to `{close_matches[0]}` if that is what you meant"
        if close_matches
        else default_hint
    )


def _build_located_error(location: Location, cause: str, next_step: str) -> KdbcheckError:
    return KdbcheckError(f"accept list {location.path}, line {location.line}: {cause}", next_step)
