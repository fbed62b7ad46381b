"""What every reproducer shares. A dump's text reaches a script only through `literal`, as data."""

import math
from typing import Any, Literal

import jinja2

from app.compiling.recorded import left_out
from app.core.manifest import Record
from app.core.wording import printable
from app.tuning.bundle import Files
from parsers.targets import Target

SCRIPT = "reproduce.py"


class Reproducer(Record):
    name: str
    kind: Literal["launch", "crash"]
    summary: str
    stage: str  # of the kernel's file
    triton: str  # the release that the script is for
    command: str = f"python {SCRIPT}"
    error: str | None = None  # of a crash
    failing_pass: str | None = None
    ops_before: int | None = None
    ops_after: int | None = None
    notes: list[str]
    script: str
    files: list[str] = []  # noqa: RUF012

    def lines(self) -> list[str]:
        said = [f"{self.name}: {self.summary}", f"With Triton {self.triton}, in its folder: {self.command}"]
        return [printable(line) for line in (*said, *self.notes)]

    def with_files(self, others: Files) -> tuple["Reproducer", Files]:
        files = {
            SCRIPT: self.script.encode(),
            **others,
            "README.txt": "\n".join([*self.lines(), ""]).encode(),
        }
        return self.model_copy(update={"files": list(files)}), files


def literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, dict):
        return f"{{{', '.join(f'{literal(key)}: {literal(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    text = ascii(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in text else text


def gpu_target(target: Target) -> str:
    backend, arch = ("hip", target.name) if target.is_amd else ("cuda", target.capability)
    return f"GPUTarget({literal(backend)}, {literal(arch)}, {target.warp_size})"


def chosen_options(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that stand at Triton's default, which would only make the script longer."""
    chosen = {"num_warps", "num_stages", *(each.partition(" ")[0] for each in left_out(options, ()))}
    return {name: value for name, value in options.items() if name in chosen and value is not None}


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters |= {"literal": literal, "gpu_target": gpu_target}


def script(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.py.jinja").render(values)
