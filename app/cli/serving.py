"""The life of a server started from a terminal: import, announce, serve, stop."""

import gc
import os
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path

import typer
import uvicorn

from app.core.errors import BadInputError
from app.core.logs import configure_logging
from app.core.settings import Settings
from app.core.wording import plural
from app.jobs.pool import POOL
from app.services.upkeep import keep_up
from app.services.uploads import store_examples, store_paths
from app.services.watching import watch_paths
from app.services.workspace import Workspace
from app.storage.tokens import new_secret
from app.storage.uploads import Upload
from app.web.pages.exploring import warm_up
from app.web.server import address_of, http_server, listen

_WARNINGS_SHOWN = 5
_GRACE_SECONDS, _STOP_SECONDS = 0.5, 1.0


def run_server(
    settings: Settings,
    paths: Sequence[Path],
    *,
    watch: bool = False,
    browser: bool = True,
    examples: bool = False,
    page: str | None = None,
) -> None:
    """Returns after Ctrl+C or SIGTERM."""
    configure_logging(settings)
    stopping = threading.Event()
    with listen(settings) as listener, Workspace(settings) as workspace:
        made_token = _ensure_token(workspace)
        shown = store_examples(workspace) if examples else None
        imported = _import(workspace, paths, may_be_empty=watch)
        if watch:
            watch_paths(workspace, paths, imported, stopping)
        server = http_server(workspace)
        keep_up(workspace, stopping)
        threading.Thread(target=warm_up, daemon=True).start()

        address = address_of(listener, settings)
        page = page or _first_page(workspace, imported or shown)
        typer.echo(f"tritonscope is at {address}{page}")
        if made_token:
            typer.echo(f"Others can reach this server, so it needs a token. Until it stops: {made_token}")
        if browser:
            # After the #, the token stays out of logs; the sign-in page reads it from there.
            link = f"{address}{page}" + (f"#token={made_token}" if made_token else "")
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

        _favour_short_requests()
        _serve_until_signal(server, listener)
        stopping.set()


def _serve_until_signal(server: uvicorn.Server, listener: socket.socket) -> None:
    """Then requests get a moment to end. Those that do not are left in threads that end with the process."""
    serving = threading.Thread(target=server.run, args=[[listener]], daemon=True)

    def stop(*_: object) -> None:
        server.should_exit = True

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    serving.start()
    while serving.is_alive() and not server.should_exit:
        serving.join(0.05)
    deadline = threading.Timer(_STOP_SECONDS, _leave_at_once)
    deadline.daemon = True
    deadline.start()
    serving.join(_GRACE_SECONDS)
    POOL.close()


def _leave_at_once() -> None:
    """Nothing is lost: the store survives a kill, and the next start fails the jobs that were in hand."""
    POOL.close()
    os._exit(0)


def _favour_short_requests() -> None:
    gc.freeze()  # or each full collection walks all that was imported, and stalls a click
    sys.setswitchinterval(0.001)  # a request changes thread several times, and waits for the GIL each time


def _ensure_token(workspace: Workspace) -> str | None:
    settings = workspace.settings
    in_force = any(token.revoked_at is None for token in workspace.store.tokens.all())
    if not settings.reachable_by_others or settings.token or in_force:
        return None
    workspace.settings = settings.model_copy(update={"token": new_secret()})
    return workspace.settings.token


def _import(workspace: Workspace, paths: Sequence[Path], *, may_be_empty: bool) -> Upload | None:
    if not paths:
        return None
    try:
        upload = store_paths(workspace, paths)
    except BadInputError:
        if not (may_be_empty and all(path.is_dir() for path in paths)):
            raise
        typer.echo("No kernels yet. Watching for them.")
        return None
    report = workspace.store.uploads.report(upload.id)
    for warning in report.warnings[:_WARNINGS_SHOWN]:
        typer.echo(f"warning: {warning}", err=True)
    skipped = f"; skipped {len(report.skipped)} other files, listed on the page" if report.skipped else ""
    typer.echo(f"Read {upload.kernel_count} {plural(upload.kernel_count, 'kernel')}{skipped}.")
    return upload


def _first_page(workspace: Workspace, upload: Upload | None) -> str:
    if upload is None:
        return "/"
    if upload.kernel_count == 1:
        return f"/kernels/{workspace.store.kernels.of_upload(upload.id)[0].id}"
    return f"/uploads/{upload.id}"
