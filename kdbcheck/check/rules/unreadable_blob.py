"""Report a blob that cannot be decompressed or parsed."""

from collections.abc import Iterator

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.decode_error import DecodeError, DecodeErrorKind
from kdbcheck.model.results.finding import Finding, Remedy, Severity, Verdict

_CAUSES = {
    DecodeErrorKind.COLUMNS: "a column is not what MIOpen writes",
    DecodeErrorKind.BLOB: "the blob cannot be unpacked",
    DecodeErrorKind.CODE_OBJECT: "the blob is no readable code object",
}


def check_corruption(corruption: DecodeError) -> Iterator[Finding]:
    if corruption.kind is not DecodeErrorKind.HASH:
        yield RULE.build_finding(
            f"The row cannot be read: {corruption.message}.", cause=_CAUSES[corruption.kind]
        )


RULE = Rule(
    id="unreadable-blob",
    severity=Severity.ERROR,
    remedy=Remedy.REGENERATE,
    verdict=Verdict.UNREADABLE,
    summary="A row's blob is damaged, or is no AMDGPU code object",
    explanation=(
        "The blob does not unpack, unpacks to something that is not a code object or an offload "
        "bundle, or is past one of kdbcheck's limits. MIOpen throws when it meets such a row, "
        "and does not fall back on another database or on the compiler. The scan goes on with "
        "the next row."
    ),
    advice="Fetch the file again, or mend the row with `kdbcheck rebuild` or `kdbcheck prune`.",
    check_damage=check_corruption,
)
