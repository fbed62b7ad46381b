"""`tritonscope export`, `import` and `prune`."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.options import DataOption, open_workspace
from app.core.wording import plural

commands = typer.Typer()
_PANEL = "Team server"


@commands.command("export", rich_help_panel=_PANEL)
def export_command(file: Path, data: DataOption = None) -> None:
    """Write the whole store to one file. The server can keep running."""
    from app.storage.transfer import export_store

    with open_workspace(data) as workspace:
        uploads = export_store(workspace.store.database, file)
    typer.echo(f"Exported {uploads} {plural(uploads, 'upload')} to {file}.")


@commands.command("import", rich_help_panel=_PANEL)
def import_command(file: Path, data: DataOption = None) -> None:
    """Fill an empty store from an export. Ids, and so links, stay the same."""
    from app.storage.transfer import import_store

    with open_workspace(data) as workspace:
        uploads = import_store(workspace.store.database, file)
    typer.echo(f"Imported {uploads} {plural(uploads, 'upload')}.")


@commands.command("prune", rich_help_panel=_PANEL)
def prune_command(
    days: Annotated[float | None, typer.Option(help="Delete uploads older than this.")] = None,
    size: Annotated[
        str | None, typer.Option(help="Delete the oldest until the rest fit, as in 20GB.")
    ] = None,
    data: DataOption = None,
) -> None:
    """Apply retention now. Pinned uploads and the latest of each ref are spared."""
    from app.services.upkeep import prune

    with open_workspace(data, retention_days=days, retention_bytes=size) as workspace:
        deleted = prune(workspace)
        for upload in deleted:
            typer.echo(f"Deleted {upload.id} of {upload.created_at:%Y-%m-%d}: {upload.label!r}")
        left = workspace.store.blobs.stored_bytes()
    typer.echo(
        f"Deleted {len(deleted)} {plural(len(deleted), 'upload')}; {left:,} bytes of files are stored."
    )
