"""`kdbcheck explain`."""

import click


@click.command(
    "explain",
    short_help="Say what an id means and what to do about it.",
    epilog="""\b
Examples:
  kdbcheck explain
  kdbcheck explain argument-mismatch
  kdbcheck explain build-failed""",
)
@click.argument("rule", required=False)
def command(rule: str | None) -> None:
    """Explain RULE: the id of a rule, a symptom or a finding of doctor. With none, list them."""
    from kdbcheck.tools.explain import explain_id, format_id_list

    click.echo(format_id_list() if rule is None else explain_id(rule))
