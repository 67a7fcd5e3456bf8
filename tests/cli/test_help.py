from kdbcheck.cli import COMMAND_GROUPS


def test_help_lists_commands_grouped_by_task(kdbcheck):
    sections = dict(part.partition(":\n")[::2] for part in kdbcheck("--help").stdout.split("\n\n"))
    for task, names in COMMAND_GROUPS.items():
        command_names = [line.split()[0] for line in sections[task].splitlines() if line[2] != " "]
        assert command_names == list(names)
