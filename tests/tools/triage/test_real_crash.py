"""The crash that the real KDB caused, with hosts derived from MIOpen's source."""

from tests.helpers import logs

KERNEL = "naive_conv_nonpacked_fwd_nchw_half_double_half"
CRASH = [
    logs.format_command("convfp16 -n 128 -c 3 -H 224 -W 224 -k 96 -y 7 -x 7 -u 2 -v 2 -F 1"),
    logs.format_prepare(KERNEL),
    logs.format_launch(KERNEL),
    "GPU core dump failed",
    logs.APERTURE,
    "Aborted (core dumped)",
]


def test_triage_real_crash_after_alpha_and_beta_returns_yes(triage, real_kdb, miopen_git):
    diagnosis = triage(CRASH, "--kdb", real_kdb, "--source", miopen_git, "--rev", "c96417364")
    assert diagnosis["cache_at_fault"] == "yes"
    assert diagnosis["solver"] == "ConvDirectNaiveConvFwd"
    assert [row["id"] for row in diagnosis["rows"]] == [78]
    assert "`alpha`" in diagnosis["evidence"][0]
    assert "kdbcheck rebuild" in diagnosis["next_steps"][0]


def test_triage_real_crash_before_alpha_and_beta_returns_no(triage, real_kdb, miopen_git):
    diagnosis = triage(CRASH, "--kdb", real_kdb, "--source", miopen_git, "--rev", "e7cc58af1")
    assert diagnosis["cache_at_fault"] == "no"


def test_triage_real_crash_without_kdb_returns_unknown(triage):
    diagnosis = triage(CRASH)
    assert (diagnosis["cache_at_fault"], diagnosis["kernel"]) == ("unknown", KERNEL)
    assert (diagnosis["symptom"], diagnosis["problem"]) == (
        "aperture-violation",
        logs.FP16_FORWARD_KEY,
    )
