"""Reading logs in various encodings and formats, and logs written by several processes."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kdbcheck.tools.repro.workload import read_workload
from kdbcheck.tools.triage.log import process
from kdbcheck.tools.triage.log.lines import MAX_LINE
from kdbcheck.tools.triage.log.reader import read_stream
from tests.helpers import logs
from tests.helpers.logs import APERTURE, format_applicable, format_launch, format_timing

LINES = [
    logs.format_version(),
    logs.format_command(logs.FP16_FORWARD),
    logs.format_solver("ConvFast<2-3>"),
    logs.format_prepare("conv_fwd"),
    *logs.format_load("conv.cpp.o", " -DA=1 -mcpu=gfx942").splitlines(),
    format_launch("conv_fwd"),
    APERTURE,
]
TEXT = "\n".join(LINES) + "\n"
EXPECTED_FIELDS = (
    "aperture-violation",
    "ConvFast<2-3>",
    "conv_fwd",
    logs.FP16_FORWARD_KEY,
    " -DA=1 -mcpu=gfx942",
)


def format_log_lines(template):
    return "".join(template.format(line) + "\n" for line in LINES).encode()


def extract_fields(diagnosis):
    names = ("symptom", "solver", "kernel", "problem")
    return (*(diagnosis[name] for name in names), diagnosis["binary"]["options"])


LOG_VARIANTS = {
    "plain": TEXT.encode(),
    "no last newline": TEXT.strip().encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": codecs.BOM_UTF8 + TEXT.encode(),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": TEXT.encode("utf-16-be"),
    "latin-1": f"d\xe9marrage\n{TEXT}".encode("latin-1"),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip of utf-16": gzip.compress(TEXT.encode("utf-16")),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "fence": f"It fails:\n```text\n{TEXT.strip()}```\nAny idea?".encode(),
    "quoted": format_log_lines("> `{}`"),
    "no-break spaces": TEXT.replace(" ", "\xa0").encode(),
    "continued command": TEXT.replace(" -H 224", " \\\n  -H 224").encode(),
    "bare command": TEXT.replace(LINES[1], logs.FP16_FORWARD).encode(),
    "blank lines": format_log_lines("{}  \n"),
    "colour": format_log_lines("\x1b[1;31m{}\x1b[0m").replace(b"= conv", b"= \x1b[1mconv"),
    "timestamps": format_log_lines("2024-06-05T10:11:12.1234567Z {}"),
    "mpirun": format_log_lines("[1,3]<stderr>:{}"),
    "srun": format_log_lines("[2024-06-05 10:11:12]  3: {}"),
    "progress bars": format_log_lines(" 10%|#  |\r 20%|## |{}"),
    "docker": "".join(json.dumps({"log": line + "\n"}) + "\n" for line in LINES).encode(),
    "thread and time": TEXT.replace("MIOpen(HIP):", "4242 MIOpen(HIP)   0.125:").encode(),
    "windows driver": TEXT.replace("./bin/MIOpenDriver", "MIOpenDriver.exe").encode(),
    "early names": TEXT.replace('"conv.cpp.o"', "conv.cpp").replace("Success", "Sucess").encode(),
    "much other output": format_log_lines("loss 0.25 \0\n" * 7001 + "{}"),
}


@pytest.mark.parametrize("form", LOG_VARIANTS)
def test_log_in_any_format_yields_same_fields(triage, form):
    assert extract_fields(triage(LOG_VARIANTS[form])) == EXPECTED_FIELDS


@pytest.mark.parametrize("form", ["plain", "gzip", "utf-16"])
def test_log_on_stdin_yields_same_fields(kdbcheck, form):
    result = kdbcheck("triage", "-", "--format", "json", input=LOG_VARIANTS[form])
    assert extract_fields(json.loads(result.stdout)) == EXPECTED_FIELDS


@pytest.mark.parametrize(
    "form", ["crlf", "continued command", "much other output", "progress bars"]
)
def test_log_line_numbers_match_file(triage, form):
    assert triage(LOG_VARIANTS[form])["faults"][0]["line"] == LOG_VARIANTS[form].count(b"\n")


def test_log_overlong_line_is_read_at_both_ends(triage):
    diagnosis = triage([*LINES[:-2], format_launch("conv_fwd") + "#" * 20 * MAX_LINE + APERTURE])
    assert extract_fields(diagnosis) == EXPECTED_FIELDS
    assert diagnosis["notes"] == [
        "Line 7 is the first that is longer than 65,536 characters; only the two ends of such a "
        "line were read."
    ]


def test_log_truncated_archive_is_read_until_truncation(triage):
    filler = "".join(f"step {number}\n" for number in range(50_000))
    diagnosis = triage(gzip.compress((TEXT + filler).encode())[:-5000])
    assert extract_fields(diagnosis) == EXPECTED_FIELDS
    assert "cut short" in diagnosis["notes"][0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"SQLite format 3\0" + bytes(200), "is a SQLite database"),
        (b"PK\x03\x04", "is a zip archive"),
        (b"\x1f\x8b\x08broken beyond use", "cannot read the log"),
    ],
)
def test_log_invalid_file_is_rejected(kdbcheck, tmp_path, content, cause):
    path = tmp_path / "crash.log"
    if content is not None:
        path.write_bytes(content)
    result = kdbcheck("triage", path)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


@pytest.mark.parametrize(
    "label", ["[1,{}]<stderr>:", "{}: ", "[rank{}]: ", "(Worker pid=7{}) ", "node{}: ", "[{}] "]
)
def test_log_fault_is_attributed_to_its_own_rank(triage, label):
    own_prefix, other_prefix = label.format(1), label.format(2)
    diagnosis = triage(
        [
            own_prefix + format_launch("mine"),
            other_prefix + format_launch("theirs"),
            own_prefix + APERTURE,
        ]
    )
    assert diagnosis["kernel"] == "mine"


def test_log_rank_without_launches_has_no_kernel(triage):
    assert triage([f"0: {format_launch('theirs')}", f"1: {APERTURE}"])["kernel"] is None


def test_log_rank_label_only_on_fault_is_ignored(triage):
    assert triage([format_launch("mine"), f"[rank0]: {APERTURE}"])["kernel"] == "mine"


def test_log_thread_ids_distinguish_processes_from_threads(triage):
    start = [f"4242 {logs.format_version()}", f"4242 {format_launch('forward')}"]
    thread = [f"4250 {format_launch('backward')}"]
    other_process = [f"5000 {logs.format_version()}", f"5000 {format_launch('theirs')}"]
    assert triage([*start, *thread, APERTURE])["kernel"] == "backward"
    assert triage([*start, *other_process, APERTURE])["kernel"] == "forward"


def test_log_fault_during_search_is_attributed_to_untimed_solver(triage):
    lines = [
        format_applicable("Second"),
        format_applicable("First"),
        format_launch("a"),
        format_timing("First", "a"),
        format_launch("b"),
    ]
    assert triage([*lines, APERTURE])["solver"] == "Second"
    assert triage([*lines[:-1], APERTURE])["solver"] == "First"


def test_log_network_config_identifies_problem(triage):
    config = "3x224x224x7x7x96x109x109x128xNCHWxFP16x0x0x2x2x1x1x1xFxDefault"
    line = logs.format_info(
        "GetInvoker", f"Returning an invoker for problem {config} and solver Fast"
    )
    diagnosis = triage([line, APERTURE])
    assert (diagnosis["problem"], diagnosis["solver"]) == (logs.FP16_FORWARD_KEY, "Fast")


def test_log_kernel_name_identifies_failed_direction(triage):
    diagnosis = triage(
        ["$ ./bin/MIOpenDriver conv -n 1 -F 0 2>&1", format_launch("conv_bwd"), APERTURE]
    )
    assert diagnosis["operation"]["direction"] == "backward_data"
    assert [key[-1] for key in diagnosis["ran_before"]] == ["F"]


def test_triage_text_escapes_log_content(kdbcheck, tmp_path):
    lines = [
        logs.format_db_open("/a'; rm -r x\x1b]0;t\x07.kdb"),
        format_launch("k"),
        f"{APERTURE}\x1b]0;t\x07\u202e",
    ]
    result = kdbcheck("triage", logs.write_log(tmp_path / "$(x).log", lines), color=True)
    assert result.stdout.replace("\n", "").isprintable()
    assert "$(x).log' --kdb $'/a\\'; rm -r x\\033]0;t\\007.kdb'" in result.stdout


def test_triage_text_stays_within_100_columns(kdbcheck):
    result = kdbcheck("triage", "-", input=TEXT)
    assert result.stdout.startswith("Is the kernel cache at fault? unknown\n")
    assert max(map(len, result.stdout.splitlines())) <= 100


def test_log_reader_long_log_uses_bounded_memory(monkeypatch):
    monkeypatch.setattr(process, "MAX_KERNELS", 100)
    monkeypatch.setattr(process, "MAX_STEPS", 100)

    def measure_peak_memory(count):
        stream = io.BytesIO("".join(format_launch(f"k{n}") + "\n" for n in range(count)).encode())
        tracemalloc.start()
        try:
            assert read_stream(stream, "log").state.kernel.line == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # Storing only the name of each kernel would take more than 60 bytes.
    assert measure_peak_memory(20_000) - measure_peak_memory(5_000) < 15_000 * 60


def test_workload_over_history_limit_notes_dropped_operations(tmp_path):
    lines = [logs.format_command(f"conv -n {n} -F 1") for n in range(1, process.MAX_HISTORY + 10)]
    workload = read_workload(str(logs.write_log(tmp_path / "log", [*lines, APERTURE])))
    assert len(workload.operations) == process.MAX_HISTORY
    assert "Only the last" in workload.notes[0]


@given(
    st.lists(
        st.tuples(st.sampled_from(LINES + logs.make_onednn_crash()), st.integers(0, 300)),
        min_size=1,
    )
)
def test_log_lines_truncated_anywhere_are_parsed_or_skipped(pieces):
    text = "".join(f"{line[:end]}\n" for line, end in pieces) + APERTURE
    faults = read_stream(io.BytesIO(text.encode()), "log").faults
    assert "aperture-violation" in {fault.symptom.id for fault in faults}
