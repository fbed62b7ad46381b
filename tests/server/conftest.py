import secrets
from pathlib import Path

import httpx
import pytest

from app.core.settings import Settings
from tests.server.services import Background, postgres_server, redis_server, variables_for

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as address:
        yield address


@pytest.fixture
def empty_database(postgres):
    import psycopg

    name = f"store_{secrets.token_hex(4)}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres}/{name}"


@pytest.fixture
def broker():
    with redis_server() as address:
        yield address


@pytest.fixture
def setup():
    """ "single", "postgres" or "cluster". A test parametrizes this name to choose."""
    return "single"


@pytest.fixture
def settings(request, setup, tmp_path):
    marker = request.node.get_closest_marker("settings")
    return Settings(
        data=tmp_path / "store",
        database_url=request.getfixturevalue("empty_database") if setup != "single" else None,
        broker_url=request.getfixturevalue("broker") if setup == "cluster" else None,
        **(marker.kwargs if marker else {}),
    )


@pytest.fixture
def background(settings, tmp_path):
    """Start a command on the test's store. It is killed when the test ends."""
    started = []

    def start(*arguments, env=None, **options):
        variables = variables_for(settings) | {"PYTHONPATH": str(REPOSITORY)} | (env or {})
        started.append(Background(arguments, variables, tmp_path / f"command-{len(started)}.log", **options))
        return started[-1]

    yield start
    for command in started:
        command.kill()


@pytest.fixture
def serve(background):
    """Start `tritonscope serve`, and give it with a client for its address."""
    clients = []

    def start(*arguments, **options):
        command = background("serve", "--no-browser", "--port", 0, *arguments, **options)
        address = httpx.URL(command.line_with("tritonscope is at").split()[-1])
        clients.append(httpx.Client(base_url=address.copy_with(path="/"), timeout=120, trust_env=False))
        return command, clients[-1]

    yield start
    for opened in clients:
        opened.close()
