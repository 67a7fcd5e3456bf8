"""Messages after which MIOpen continues, at any log level, ordered by decreasing cost."""

import functools

from kdbcheck.tools.triage.symptoms.model import Cause, SymptomSeverity, define_non_cache_symptom

_define_warning = functools.partial(define_non_cache_symptom, severity=SymptomSeverity.WARNING)

NAIVE_SOLVER = _define_warning(
    "naive-solver",
    "No error, but a problem runs on a naive solver",
    "",
    Cause(
        "MIOpen fell back to {solver}, its slow reference code, so every such call is slow.",
        "No faster solver takes this layout, type and GPU, or a find-db record names this one.",
        "Try another layout (NCHW for NHWC, or the reverse) or data type, or a newer ROCm. "
        "`MIOPEN_FIND_ENFORCE=SEARCH_DB_UPDATE` for one run renews the find-db's choice.",
    ),
)

SYMPTOMS = (
    _define_warning(
        "damaged-find-db",
        "`Ill-formed record`, `Error parsing payload` or `None contents under the key`",
        "Ill-formed (?:record|file|legacy)|Error parsing payload|None contents under the key"
        r"|Duplicate ID \(ignored\)|Error \[\w+\] Contents: ",
        Cause(
            "The text of a find-db or tuning database is damaged: {line} of {file}. MIOpen "
            "skips that record.",
            "The message ends in the file and the line's number. Jobs may have written at once.",
            "Move {file} aside: MIOpen writes a user's file again, and a system file comes back "
            "with its package. Give each job its own `MIOPEN_USER_DB_PATH`.",
        ),
    ),
    NAIVE_SOLVER,
    _define_warning(
        "workspace-too-small",
        "`Solver <NAME>, workspace required: N, provided ptr: ...`",
        "workspace required: ",
        Cause(
            "MIOpen skips {solver} for want of workspace. The solver that runs may be slower.",
            "The caller gave less workspace than the solver needs, often none.",
            "Results are right. `MIOPEN_FIND_MODE=FAST` silences the warning, and a newer PyTorch "
            "or ROCm may give the workspace.",
        ),
    ),
    _define_warning(
        "unwritable-find-db",
        "`File is unwritable`, `Failed to store record to find-db` or `Unable to create a "
        "directory`",
        "[Ff]ile is unwritable|Failed to store record to find-db|Cannot update database modif"
        r"|\[\w*Db\] Unable to create a directory|Error \[\w+\] File is unreadable",
        Cause(
            "MIOpen cannot keep its find-db in {folder}, so each run searches again.",
            "The folder is not writable, or several processes raced to make or replace it.",
            "Make a writable local folder before the job starts, and point `MIOPEN_USER_DB_PATH` "
            "at it.",
        ),
    ),
    _define_warning(
        "obsolete-tuning",
        "`Invalid config loaded from Perf Db` or `record is obsolete or corrupt`",
        "loaded from Perf Db|obsolete or corrupt|Invalid fields in table",
        Cause(
            "A tuning record does not fit this MIOpen, so default parameters are used.",
            "It began with an update, or with databases copied from elsewhere.",
            "Move the user's tuning databases (`*.udb*` in `~/.config/miopen`) aside.",
        ),
    ),
    _define_warning(
        "ck-library-missing",
        "`CK grouped conv library not found for device`",
        r"CK [\w ]*library not found|\[OpenRuntimeLibraryForDevice\]",
        Cause(
            "The install lacks the Composable Kernel (CK) library for {device}, so those solvers "
            "are skipped.",
            "`libMIOpenCKGroupedConv_<target>` is not beside MIOpen. Not every GPU has one.",
            "Other solvers take over. If convolutions are slow, install a build that has it.",
        ),
    ),
    _define_warning(
        "missing-system-find-db",
        "`File is unreadable: NAME.fdb.txt`, or the same for a tuning database",
        r"File is unreadable|(?:Missing|Unable to read) system database file: ?\S*\.db\b",
        Cause(
            "No system find-db or tuning database is shipped for {device}. That is harmless.",
            "The file is absent, as it is for most Radeon GPUs.",
            "Nothing needs doing: the first runs search, and fill the user find-db.",
        ),
    ),
    _define_warning(
        "missing-heuristic",
        "`Unable to load file: NAME.tn.model`",
        r"Unable to load (?:AI model )?file.*\.model",
        Cause(
            "A model that predicts the best solver is absent. MIOpen uses a simpler estimate, "
            "unless this reaches the caller as `MIOpen Error`.",
            "Models ship for Instinct GPUs alone.",
            "As a warning it needs nothing. Otherwise update ROCm, or set "
            "`MIOPEN_DEBUG_ENABLE_AI_IMMED_MODE_FALLBACK=0`.",
        ),
    ),
    _define_warning(
        "tuning",
        "`Searching the best solution among N`",
        "Searching the best solution |Perf Db: (?:load skipped|record removed)",
        Cause(
            "MIOpen is tuning kernels, which can take minutes for each new shape.",
            "`MIOPEN_FIND_ENFORCE` or `torch.backends.cudnn.benchmark` asks for it.",
            "Let it finish once, or turn that setting off.",
        ),
    ),
    _define_warning(
        "no-assembler",
        "`Path to assembler is not provided`",
        r"\[ValidateGcnAssembler\w*\]",
        Cause(
            "This build has no assembler, as Debian's has none, so assembly solvers are skipped.",
            "Every run logs it as an error, and goes on.",
            "Nothing needs doing. AMD's own builds have those solvers.",
        ),
    ),
    _define_warning(
        "harmless-notice",
        "`xnack 'Off' was requested for a processor that does not support it`, or "
        "`hipMemGetInfo error`",
        r"xnack '\w+' was requested|Warning \[\w+\] hipMem(?:Ptr)?GetInfo",
        Cause(
            "The compiler or the runtime remarks on something that MIOpen does not depend on.",
            "The run goes on.",
            "Nothing needs doing.",
        ),
    ),
)
