"""Listen on a socket and serve the application."""

import errno
import socket

import uvicorn

from app.core.errors import UnavailableError
from app.core.settings import Settings
from app.services.workspace import Workspace
from app.web.application import create_app


def listen(settings: Settings) -> socket.socket:
    """Bound before anything slow, so that a taken port is the first thing that the user hears of."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=1024)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and "port" not in settings.model_fields_set:
            return listen(settings.model_copy(update={"port": 0}))
        raise UnavailableError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}."
        ) from error
    # Connections inherit this. asyncio only sets it on its own sockets, and without it replies wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket, settings: Settings) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{settings.root_path}"


def http_server(workspace: Workspace) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(workspace),
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)
