"""`tritonscope worker`."""

from typing import Annotated

import typer

from app.cli.options import settings_with

commands = typer.Typer()


@commands.command(rich_help_panel="Team server")
def worker(
    jobs: Annotated[int | None, typer.Option(help="Jobs at a time, beside one for each kind of GPU.")] = None,
) -> None:
    """Take compile jobs from a team server, and run jobs for this machine's GPUs."""
    from app.core.logs import configure_logging
    from app.jobs.cluster import celery_app
    from app.jobs.worker import work
    from app.services.workspace import Workspace, local_gpu_names
    from app.storage.workers import Worker

    def say_ready(joined: Worker) -> None:
        typer.echo(f"Worker {joined.id} is ready. GPUs: {', '.join(joined.gpus) or 'none'}.")

    settings = settings_with(compile_jobs=jobs)
    celery_app(settings)  # refuses missing settings before a store is made in the wrong place
    configure_logging(settings)
    with Workspace(settings) as workspace:
        work(workspace.store, settings, workspace, local_gpu_names(), say_ready)
