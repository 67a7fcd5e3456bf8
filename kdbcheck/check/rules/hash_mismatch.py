"""Report a blob whose MD5 differs from the stored hash."""

from collections.abc import Iterator

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.decode_error import DecodeError, DecodeErrorKind
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict


def check_corruption(corruption: DecodeError) -> Iterator[Finding]:
    if corruption.kind is DecodeErrorKind.HASH:
        yield RULE.build_finding(
            f"MIOpen would refuse the row: {corruption.message}.", cause="the blob fails its hash"
        )


RULE = Rule(
    id="hash-mismatch",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.UNREADABLE,
    summary="A row's blob does not have the MD5 that the row records",
    explanation=(
        "MIOpen compares the MD5 of the unpacked blob with the `kernel_hash` column as text, so "
        "upper-case digits differ too. On a difference it throws `Possible database "
        "corruption`, and does not fall back on another database or on the compiler."
    ),
    advice="Fetch the file again, or mend the row with `kdbcheck rebuild` or `kdbcheck prune`.",
    check_damage=check_corruption,
)
