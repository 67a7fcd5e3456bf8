import importlib
import re
from pathlib import Path

import pytest

import kdbcheck.check.rules
from kdbcheck.check.rules.registry import load_rules
from kdbcheck.model.results.finding import Severity

parametrize_rules = pytest.mark.parametrize("rule", load_rules(), ids=lambda rule: rule.id)


@parametrize_rules
def test_rule_id_matches_module_name(rule):
    assert re.fullmatch(r"[a-z]+(-[a-z]+)*", rule.id)
    assert importlib.import_module(f"kdbcheck.check.rules.{rule.id.replace('-', '_')}").RULE is rule


def test_registry_contains_every_rule_module():
    directory = Path(kdbcheck.check.rules.__file__).parent
    files = [path.stem for path in directory.glob("*.py") if "= Rule(" in path.read_text("utf-8")]
    assert sorted(files) == sorted(rule.id.replace("-", "_") for rule in load_rules())


@parametrize_rules
def test_row_rule_without_verdict_is_warning(rule):
    about_rows = rule.check_row or rule.check_binary or rule.check_launches or rule.check_damage
    assert not about_rows or rule.severity is Severity.WARNING or rule.verdict is not None


@parametrize_rules
def test_explain_rule_prints_advice(rule, kdbcheck):
    result = kdbcheck("explain", rule.id)
    assert result.exit_code == 0
    assert " ".join(rule.advice.split()) in " ".join(result.stdout.split())
    assert max(map(len, result.stdout.splitlines())) <= 100


def test_explain_without_argument_lists_every_rule(kdbcheck):
    rule_ids = re.findall(r"(?m)^[a-z-]+", kdbcheck("explain").stdout)
    assert rule_ids == [rule.id for rule in load_rules()]


def test_explain_unknown_rule_suggests_nearest(kdbcheck):
    result = kdbcheck("explain", "argument-mismatches")
    assert result.exit_code == 2
    assert "kdbcheck explain argument-mismatch`" in result.stderr
