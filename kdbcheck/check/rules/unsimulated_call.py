"""Report a call that the simulated device does not implement."""

from kdbcheck.check.rules.rule import Rule
from kdbcheck.model.results.finding import Remedy, Severity

RULE = Rule(
    id="unsimulated-call",
    severity=Severity.UNDECIDED,
    remedy=Remedy.REVIEW,
    summary="The program made a call that is not simulated",
    explanation=(
        "The simulated device has the HIP calls that MIOpen makes, and common ones for memory, "
        "streams and events. Any other call to HIP, rocBLAS, hipBLASLt or rocRAND fails, and "
        "never reaches the real library. The program may then have gone another way than on a "
        "GPU."
    ),
    advice=(
        "Log the program's problems with `MIOPEN_ENABLE_LOGGING_CMD=1`, and give the log to "
        "`--problems`."
    ),
)
