"""Generic messages with which a call fails or a program terminates."""

from kdbcheck.tools.triage.symptoms.model import (
    CacheAtFault,
    Cause,
    CheckKind,
    Symptom,
    SymptomSeverity,
)

_EXIT_STATUS_PREFIX = r"(?i:(?:exit|return)[ _]?(?:code|status))\W{0,4}"
_ZSH_PREFIX = r"(?:zsh:|\[[0-9]+\][ +-]+[0-9]+) "  # zsh prints signal names in lower case.
# Terminations that a program never chooses as its response to an error.
HOST_CRASH = (
    r"[Ss]egmentation fault|segfault|[Bb]us error|Illegal instruction|illegal hardware instruction"
    r"|[Ff]loating point exception|stack smashing detected"
    r"|SIG(?:SEGV|BUS|ILL|FPE)|[Ss]ignal:? 11\b|(?i:access violation|0xC0000005)|-1073741819"
    rf"|3221225477|{_EXIT_STATUS_PREFIX}(?:-11|139)\b"
    # Shells localise this message.
    "|Speicherzugriffsfehler|(?:de|di) segmenta[tczç]|Violación de segmento"
    "|Ошибка сегментирования|段错误"
)
KILLED = (
    rf"\b(?:OOM)?Killed\b|{_ZSH_PREFIX}killed|SIGKILL|CANCELLED "
    rf"AT|{_EXIT_STATUS_PREFIX}(?:-9|137)\b|Getötet|已杀死"
    r"|(?:[Jj]ob|operation)(?: was)? cancell?ed"
)
_STOPPED = (
    r"SIGTERM|\b(?:Terminated|Hangup|KeyboardInterrupt)\b|"
    rf"{_ZSH_PREFIX}(?:terminated|hangup)|\^C\s*$"
)
_OTHER_TERMINATION = (
    rf"{_ZSH_PREFIX}(?:abort|trace trap)|IOT instruction|Trace/breakpoint trap|Abgebrochen"
    r"|pure virtual method called|was sent code [1-9]"
    # Notebook messages, in which "kernel" means the Python process.
    r"|[Kk]ernel (?:Restarting|died|crashed|(?:for .{1,200} )?appears to have died)"
)
_TIMEOUT = r"[Tt]imed out|\*\*\*Timeout|WORKER TIMEOUT|operation timeout|TimeoutExpired"
_NONZERO_EXIT = (
    r"(?:(?i:(?:exit(?:ed)?(?: with)?(?: exit)?|return)[ _]?(?:code|status))\W{0,4}"
    r"|\bexit=|\][ +-]+Exit |\*\*\* \[.{1,200}\] Error )(?:0x0*[A-F]|(?:0x0*)?[1-9])"
)
_NOT_A_METRIC = (
    r"(?! *(?:0|[0-9]*\.[0-9]+)(?:e-[0-9]+)? *(?:[%,;|)]|$))"  # as in `test error: 0.03`
)

SYMPTOMS = (
    Symptom(
        "miopen-error",
        "Any other `MIOpen Error:` or `miopenStatus...` error",
        r"MIOpen Error: |MIOpen(?:\(\w+\))?[^\[]{0,45}: (?:Error|Fatal) \[|miopen::Exception"
        r"|what\(\): .*(?i:miopen|mlopen)|miopenStatus(?!Success|_t)[A-Z]|MIOPEN failure"
        r"|GPU\(\) (?:FAILED|failed), rc|Check failed: status == miopenStatus|call to miopen\w+ "
        "failed|MIOpen(?:Exception| launch failure)",
        SymptomSeverity.VAGUE,
        CacheAtFault.UNKNOWN,
        CheckKind.RERUN,
        (
            Cause(
                "MIOpen could not use one of its SQLite files, which is what this status most "
                "often means: the folder is not writable, or the file is damaged or locked.",
                "The status is `miopenStatusInternalError`.",
                "Point `MIOPEN_CUSTOM_CACHE_DIR` and `MIOPEN_USER_DB_PATH` at empty local folders.",
                in_cache=True,
                only_if="miopenStatusInternalError",
            ),
            Cause(
                "MIOpen's own message is not in the log. Behind this status it is most often a "
                "kernel that did not compile, or a problem that no solver takes.",
                "The status is `miopenStatusUnknownError`.",
                "Save standard error too: MIOpen prints its reason there, before the traceback.",
                only_if="miopenStatusUnknownError",
            ),
            Cause(
                "MIOpen met an error in {origin} that kdbcheck does not know.",
                "The first `MIOpen Error:` line names the source line that raised it.",
                "If it stays without the cache, report it to MIOpen with the log.",
            ),
        ),
        echo=r"^(?!.*(?:MIOpen Error: |: Error \[|what\(\)))",
    ),
    Symptom(
        "crash",
        "`Segmentation fault`, `Aborted`, `Killed`, a signal or an exit status alone",
        rf"{HOST_CRASH}|{KILLED}|{_NONZERO_EXIT}|core dumped|GPU core ?dump|\bAborted\b|SIGABRT"
        rf"|{_STOPPED}|{_OTHER_TERMINATION}"
        r"|terminate called|Fatal Python error|Exception Code: 0x|Windows fatal exception"
        r"|(?:by|on|received|[Cc]aught|with) signal|double free|corrupted (?:size|double)"
        r"|(?:free|malloc|munmap_chunk)\(\): invalid",
        SymptomSeverity.DEATH,
        CacheAtFault.UNKNOWN,
        CheckKind.DEATH,
        (
            Cause(
                "The process was ended from outside: for its memory, at a time limit, or by hand.",
                "`dmesg` or the scheduler says which.",
                "See whether the job ran out of memory or time.",
                only_if=f"{KILLED}|{_STOPPED}",
            ),
            Cause(
                "Code on the CPU made a bad access or ran a bad instruction, as when libraries of "
                "different ROCm releases are mixed, or the release does not support the GPU.",
                "A stack shows the library. No line reports a fault on the GPU.",
                "Use one ROCm release that supports the GPU, and its driver. Hide an integrated "
                "GPU with `HIP_VISIBLE_DEVICES`.",
                only_if=rf"{HOST_CRASH}|\(\): invalid|double free",
            ),
            Cause(
                "The process died, and the line that says why is not in the log.",
                "The runtime prints its reason to standard error, just before.",
                "Save standard error too. `python -X faulthandler` or a debugger shows where it "
                "died.",
            ),
        ),
        echo=f"^(?!.*(?:{HOST_CRASH}|{KILLED})).*(?:{_NONZERO_EXIT}|{_STOPPED})",
    ),
    Symptom(
        "program-error",
        "A traceback, or an error of the program around MIOpen",
        r"Traceback \(most recent|\b[A-Z]\w{0,60}(?:Error|Exception)(?::|$)"
        rf"|\b[Ee]rror: {_NOT_A_METRIC}|\bERROR\b|(?<!, 0 )\bFAILED\b|\bFATAL\b"
        r"|(?<![Nn]on-)(?<!not )\b[Ff]atal\b|Check failed|Assertion .*failed|panicked at"
        rf"|Exception (?:during|in thread)|[Uu]nhandled exception|\*\*\*Failed|{_TIMEOUT}"
        r"|\b[1-9][0-9]* failed(?:,| in )|\b[Tt]est [Ff]ailed|\bFailed!",
        SymptomSeverity.FOREIGN,
        CacheAtFault.UNKNOWN,
        CheckKind.NONE,
        (
            Cause(
                "A time limit ran out. A kernel may hang, or MIOpen was still compiling and "
                "searching, which can take minutes with an empty cache.",
                "A log at level 6 stops at one launch, or else keeps growing.",
                "Raise the limit, or skip the search with `MIOPEN_FIND_MODE=FAST`.",
                only_if=rf"^(?!.*(?i:connect|http|socket)).*(?:{_TIMEOUT})",
            ),
            Cause(
                "The program reports an error that does not name MIOpen.",
                "No line of MIOpen or of the GPU's runtime says that anything failed.",
                "Follow the program's own message. If it hides a fault on the GPU or a wrong "
                "result, a run with `MIOPEN_DISABLE_CACHE=1` rules the cache in or out.",
            ),
        ),
        echo=r"\berror: |\bERROR\b",  # such as compiler output after a failed build
    ),
)
