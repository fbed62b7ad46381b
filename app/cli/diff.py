"""`tritonscope diff`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from app.cli.options import settings_with
from app.diffing.options import ASPECTS, DiffOptions, DiffStage, read_options

if TYPE_CHECKING:
    from app.core.kernel import Kernel

commands = typer.Typer()


class _Wishes(NamedTuple):
    stage: DiffStage | None
    options: DiffOptions
    context: int
    as_json: bool
    with_lines: bool


@commands.command()
def diff(
    left: Annotated[Path, typer.Argument(help="A file, a kernel's folder, or a folder or archive of many.")],
    right: Annotated[Path, typer.Argument(help="The same, for the newer side.")],
    stage: Annotated[
        DiffStage | None, typer.Option(help="By default ttgir, or else the first that differs.")
    ] = None,
    kernel: Annotated[
        str | None, typer.Option(help="Only kernels of this name. It may have * and ?.")
    ] = None,
    strict: Annotated[
        list[str] | None, typer.Option(help=f"Count this as a difference too: {', '.join(ASPECTS)} or all.")
    ] = None,
    ignore_layouts: Annotated[bool, typer.Option("--ignore-layouts", help="Hide changes of layout.")] = False,
    context: Annotated[int, typer.Option(min=0, help="Unchanged lines around each change.")] = 3,
    summary: Annotated[bool, typer.Option("--summary", help="Leave out the lines.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show what really changed between two kernels, or between two folders of them."""
    from app.cli.choosing import kernels_at
    from app.diffing.pairing import pair_kernels

    wishes = _Wishes(stage, read_options(strict or [], ignore_layouts), context, as_json, not summary)
    ours, theirs = (kernels_at(path, kernel, settings_with(), kin=True) for path in (left, right))
    if len(ours) == len(theirs) == 1:
        result = _diff_pair(ours[0], theirs[0], wishes)
    else:
        pairs = [
            (None if pair.base is None else ours[pair.base], None if pair.head is None else theirs[pair.head])
            for pair in pair_kernels(ours, theirs)
        ]
        result = _diff_many(pairs, wishes)
    if as_json:
        typer.echo(json.dumps(result, indent=2))
    raise typer.Exit(0 if result["identical"] else 1)


def _diff_many(pairs: list[tuple["Kernel | None", "Kernel | None"]], wishes: _Wishes) -> dict[str, Any]:
    """The kernels that differ come first, each with its diff. A list of the others follows."""
    from app.core.wording import printable
    from app.diffing.pairing import configuration

    results, rest = [], []
    for old, new in pairs:
        manifest = next(each.manifest for each in (new, old) if each)
        title = printable(f"{manifest.name} ({configuration(manifest)})")
        result = _diff_pair(old, new, wishes, title) if old and new else {}
        status = ("same" if result["identical"] else "changed") if result else "added" if new else "removed"
        results.append({"name": manifest.name, "status": status, **result})
        rest += [f"{status:<8} {title}"] * (status != "changed")
    if rest and not wishes.as_json:
        typer.echo("\n".join(sorted(rest)))
    totals = {count: sum(each.get(count, 0) for each in results) for count in ("added", "removed")}
    return {"identical": all(each["status"] == "same" for each in results), **totals, "kernels": results}


def _diff_pair(left: "Kernel", right: "Kernel", wishes: _Wishes, title: str | None = None) -> dict[str, Any]:
    from rich.console import Console
    from rich.text import Text

    from app.cli.text.diff import diff_lines, summary_lines
    from app.diffing.kernels import stage_to_open, stage_views
    from app.diffing.summary import summarize

    views = stage_views(left, right, wishes.stage, wishes.options)
    diffs = {stage: view.diff for stage, view in views.items()}
    differing = [stage for stage, each in diffs.items() if not each.identical]
    stage = stage_to_open(differing) or list(views)[-1]
    result = {
        "stage": stage,
        "identical": not differing,
        "added": diffs[stage].added,
        "removed": diffs[stage].removed,
    }
    if wishes.as_json:
        rows = views[stage].rows(views[stage].differing() if wishes.with_lines else [])
        return result | {
            "stages": {
                name: {"identical": each.identical, "added": each.added, "removed": each.removed}
                for name, each in diffs.items()
            },
            "summary": summarize(left, right).model_dump(mode="json"),
            "rows": [row.model_dump(mode="json") for row in rows],
        }
    if differing or not title:
        lines = [Text(f"changed  {title}", "bold")] if title else []
        lines += summary_lines(summarize(left, right), diffs)
        if differing and wishes.with_lines:
            lines += [
                Text(),
                Text(f"--- left {stage}\n+++ right {stage}", "bold"),
                *diff_lines(views[stage], wishes.context),
            ]
        console = Console(soft_wrap=True, highlight=False)
        if console.is_terminal:
            console.print(*lines, *[""] * bool(title), sep="\n")
        else:
            typer.echo("\n".join(line.plain for line in lines) + "\n" * bool(title))
    return result
