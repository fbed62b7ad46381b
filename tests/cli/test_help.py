import re

import typer.main
from typer.testing import CliRunner

from app.cli.main import build


def helps(root, command, *path):
    done = CliRunner().invoke(root, [*path, "--help"])
    assert done.exit_code == 0, done.output
    yield path, done.output
    for name, each in getattr(command, "commands", {}).items():
        yield from helps(root, each, *path, name)


def test_no_flag_is_shown_as_taking_a_value_and_no_summary_is_cut():
    root = build()
    shown = dict(helps(root, typer.main.get_command(root)))
    assert re.search(r"--json +Print everything as JSON", shown["inspect",])
    assert [
        path for path, text in shown.items() if re.search(r"(?i)<bool|boolean|\w\.\.\.$", text, re.M)
    ] == []
