"""`tritonscope worker`."""

from typing import Annotated

import typer

from app.cli.options import settings_with

commands = typer.Typer()


@commands.command(rich_help_panel="Team server")
def worker(
    jobs: Annotated[
        int | None, typer.Option(help="Compiles at a time. Each GPU takes a run beside them.")
    ] = None,
) -> None:
    """Take compile jobs from a team server, and run jobs for this machine's GPUs."""
    from app.core.logs import configure_logging
    from app.jobs.cluster import celery_app
    from app.jobs.worker import work
    from app.running.devices import list_gpus
    from app.services.workspace import Workspace
    from app.storage.workers import Worker

    def say_ready(joined: Worker) -> None:
        typer.echo(f"Worker {joined.id} is ready. GPUs: {', '.join(joined.gpus) or 'none'}.")

    settings = settings_with(compile_jobs=jobs)
    celery_app(settings)  # refuses missing settings before a store is made in the wrong place
    configure_logging(settings)
    work(lambda: Workspace(settings), [gpu.name for gpu in list_gpus()], say_ready)
