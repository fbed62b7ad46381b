"""What the tests of overrides and reproducers share."""

import io
import os
import subprocess
import sys
import zipfile

from typer.testing import CliRunner

from app.cli.main import build
from tests.support import FIXTURES

PROGRAMS = FIXTURES / "take-home"
DUMPS = FIXTURES / "dumps"
# Valid IR, for which the assembler has no instruction.
ASSEMBLY = """module {
  tt.func public @k(%p: !tt.ptr<f32>, %n: i32) {
    %q = tt.addptr %p, %n : !tt.ptr<f32>, i32
    %x = tt.load %q : !tt.ptr<f32>
    %y = math.exp %x : f32
    %z = tt.elementwise_inline_asm "nosuch.f32 $0, $1;" \
{constraints = "=f,f", packed_element = 1 : i32, pure = false} %y : f32 -> f32
    tt.store %p, %z : !tt.ptr<f32>
    tt.return
  }
}
"""


def command(*arguments):
    """In this process, which saves a start each time. A refusal is raised."""
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False).stdout


def python(*arguments, under=(), **variables):
    """With nothing of tritonscope on its path, whatever the working directory."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    words = [*under, sys.executable, *arguments]
    environment = inherited | {name: str(value) for name, value in variables.items()}
    return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=280, cwd="/")


def unzipped(reply, folder):
    assert reply.status_code == 200, reply.text
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        archive.extractall(folder)
    [inside] = folder.iterdir()
    return inside
