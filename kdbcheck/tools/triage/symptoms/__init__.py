"""The symptom table, which triage uses and docs/reference/symptoms.md is generated from."""

import functools
import re

from kdbcheck.tools.triage.symptoms import (
    binaries,
    builds,
    calls,
    databases,
    directories,
    faults,
    terminations,
    warnings,
)
from kdbcheck.tools.triage.symptoms.model import Symptom

# A line is classified as the first symptom that matches it, so the generic symptoms come last. Of a
# log's warnings, the first in this order is explained.
SYMPTOMS = (
    *faults.SYMPTOMS,
    *builds.SYMPTOMS,
    *binaries.SYMPTOMS,
    *warnings.SYMPTOMS,
    *databases.SYMPTOMS,
    *directories.SYMPTOMS,
    *calls.SYMPTOMS,
    *terminations.SYMPTOMS,
)

_WINDOW_STEP = 750  # characters

# Lines without any of these keywords are skipped: a substring search is much faster than a regex.
TRIGGER_KEYWORDS = (
    *("rror", "ERROR", "arning", "ailed", "ailure", "FAIL", "atal", "FATAL", "xception"),
    *(" fault", "HSA_", "GPU ", "amdgpu", "nstruction", "aunch", "nvalid ", "miopenStatus"),
    *("CUDNN_", "an engine", "ismatch", "Wrong MIOPEN", "Incorrect MIOPEN"),
    *("atabase", "bzip2 file", "ermi", "filesystem", "olumn", "orrupt", "annot open", "ymbol"),
    *("emory", "OOM", "oom-kill", "oom_kill", "bad_alloc", "No ", "imed out", "Traceback"),
    *("imeout", "TIMEOUT", "Hangup", "hangup", "Interrupt", "^C", "abort", " trap", "smashing"),
    *("ernel Restart", " died", "crashed", "cancel", " code", "ncode", "n_code", "Code", " lost"),
    *("pure virtual", "Abgebrochen", "Getötet", "已杀死"),
    *("core dump", "SIG", "ignal", "illed", "Abort", "terminate", "xit", "CANCEL", "panicked"),
    *("XIT", "eturn status", "eturn Status", "ETURN"),
    *("segfault", "iolation", "ouble free", "0xC0", "0xc0", "-1073741", "3221225477"),
    *("fehler", " segment", "Ошибка", "段错误"),
)


@functools.cache
def _compile_patterns() -> list[tuple[re.Pattern[str], Symptom]]:
    return [(re.compile(symptom.pattern), symptom) for symptom in SYMPTOMS if symptom.pattern]


@functools.lru_cache(maxsize=256)
def match_symptom(line: str) -> Symptom | None:
    # Some patterns take quadratic time, so a long line is read in overlapping windows.
    windows = [
        line[start : start + 2 * _WINDOW_STEP] for start in range(0, len(line), _WINDOW_STEP)
    ]
    for pattern, symptom in _compile_patterns():
        if any(map(pattern.search, windows if len(line) > 2 * _WINDOW_STEP else (line,))):
            return symptom
    return None
