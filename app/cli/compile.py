"""`tritonscope compile`: recompile dumps, or compile a Python kernel, with no server and no GPU."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import settings_with, validated
from app.cli.terminal import TerminalProgress
from app.core.errors import BadInputError, UserError

if TYPE_CHECKING:
    from app.core.kernel import Kernel

commands = typer.Typer()

_FIGURES = {
    "registers": "registers",
    "spill_store_bytes": "bytes of spill stores",
    "spill_load_bytes": "bytes of spill loads",
    "vgpr_spills": "VGPR spills",
    "shared_bytes": "bytes of shared memory",
}


def _assignments(flag: str, example: str) -> Any:
    return typer.Option(flag, metavar="NAME=VALUE", help=f"{example} Can be repeated.")


@commands.command("compile")
def compile_command(
    path: Annotated[Path, typer.Argument(help="A dump (file, folder or archive), or a Python file to run.")],
    target: Annotated[
        str | None, typer.Option(help="Such as sm_90 or gfx942. By default, the dump's.")
    ] = None,
    toolchain: Annotated[str | None, typer.Option(help="By default, the release that made the dump.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write every stage there.")] = None,
    stage: Annotated[str | None, typer.Option(help="Where to start. By default, the earliest IR.")] = None,
    kernel: Annotated[
        str | None, typer.Option(help="Only the kernel, or the function, of this name.")
    ] = None,
    option: Annotated[list[str] | None, _assignments("--option", "A Triton option: num_warps=8.")] = None,
    signature: Annotated[list[str] | None, _assignments("--signature", "A type: x_ptr=*fp32:16.")] = None,
    constexpr: Annotated[list[str] | None, _assignments("--constexpr", "A value: BLOCK=1024.")] = None,
    guess: Annotated[
        bool, typer.Option("--guess", help="Guess the types and values that nothing gives.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="Print the compiler's log.")] = False,
) -> None:
    """Recompile kernels, and print their registers and spills."""
    from app.cli.choosing import kernels_at
    from app.cli.writing import file_stem
    from app.compiling import CompileRequest, compile_kernel
    from app.compiling.python_files import file_kernel

    settings = settings_with()
    fields = compile_fields(option, signature, constexpr)
    fields |= {"target": target, "toolchain": toolchain, "stage": stage or fields["stage"], "guess": guess}
    is_python = stage == "python" or (path.suffix == ".py" and path.is_file())
    if path.suffix == ".py" and path.is_file():
        parents = [file_kernel(path)]
        fields |= {"stage": "python", "function": kernel}
    else:
        parents = kernels_at(path, kernel, settings)
    request = validated(CompileRequest, fields)
    if out and out.resolve() in (path.resolve(), path.resolve().parent) and not is_python:
        raise BadInputError(f"Writing to {out} would overwrite the dump. Choose another folder.")

    def folder_for(number: int, child: "Kernel") -> Path | None:
        return out and (out if len(parents) == 1 else out / f"{number}-{file_stem(child)}")

    reports, status = [], 0
    for number, parent in enumerate(parents, 1):
        try:
            child = compile_kernel(parent, request, settings, TerminalProgress(verbose))
        except UserError as error:
            status = max(status, error.exit_status)
            partial = getattr(error, "partial", None)
            reports.append(_failure(parent, error, partial and folder_for(number, partial)))
            continue
        reports.append(_report(child, folder_for(number, child)))
        if not as_json:
            typer.echo(_described(reports[-1]))
    if as_json:
        typer.echo(json.dumps(reports, indent=2))
    raise typer.Exit(status)


def compile_fields(
    option: list[str] | None, signature: list[str] | None, constexpr: list[str] | None
) -> dict[str, Any]:
    """Those of a CompileRequest that these flags give."""
    return {
        "options": {name: _literal(value) for name, value in _pairs(option).items()},
        "signature": _pairs(signature) or None,
        "constexprs": _pairs(constexpr) or None,
        "stage": "python" if signature or constexpr else None,
    }


def _pairs(assignments: list[str] | None) -> dict[str, str]:
    for assignment in assignments or ():
        if "=" not in assignment:
            raise BadInputError(f"{assignment!r} should be NAME=VALUE.")
    return dict(assignment.split("=", 1) for assignment in assignments or ())


def _literal(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text.lower())
    return text


def _failure(parent: "Kernel", error: UserError, folder: Path | None) -> dict[str, Any]:
    from app.cli.writing import write_kernel

    diagnostics, partial = getattr(error, "diagnostics", ()), getattr(error, "partial", None)
    typer.echo(f"tritonscope: {parent.manifest.name or parent.manifest.path}: {error}", err=True)
    for each in diagnostics:
        if each.message.rstrip(".") not in str(error):
            typer.echo(f"  {f'Line {each.line}: ' if each.line else ''}{each.message}", err=True)
    if partial:
        if folder:
            write_kernel(partial, folder)
        kept = f"Written to {folder}" if folder else "--out DIR keeps them"
        typer.echo(f"  The stages before the failure are {', '.join(partial.stages)}. {kept}", err=True)
    listed = [each.model_dump() for each in diagnostics]
    return {
        "name": parent.manifest.name,
        "path": parent.manifest.path,
        "error": str(error),
        "diagnostics": listed,
        "failed_stage": getattr(error, "failed_stage", None),
        "failing_pass": getattr(error, "failing_pass", None),
        "out": folder and str(folder),
    }


def _report(kernel: "Kernel", folder: Path | None) -> dict[str, Any]:
    from app.analysis.resources import resources
    from app.cli.writing import write_kernel

    manifest = kernel.manifest
    if folder:
        write_kernel(kernel, folder)
    return {
        **manifest.model_dump(
            mode="json", include={"name", "path", "target", "origin", "warnings", "notices"}
        ),
        "resources": resources(kernel).model_dump(include=set(_FIGURES)),
        "out": folder and str(folder),
        "error": None,
    }


def _described(report: dict[str, Any]) -> str:
    origin, figures = report["origin"], report["resources"]
    known = [f"{figures[name]:,} {unit}" for name, unit in _FIGURES.items() if figures[name] is not None]
    lines = [
        f"{report['name']}: {origin['stage']} to {report['target']} with Triton {origin['toolchain']}",
        ", ".join(known),
        "; ".join(origin["changes"]),
        *(f"warning: {each}" for each in report["warnings"]),
        *report["notices"],
        report["out"] and f"Written to {report['out']}",
    ]
    return "\n  ".join(filter(None, lines))
