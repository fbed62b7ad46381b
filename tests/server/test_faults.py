"""A server outlives damage to what is disposable, and never hangs on what has died or frozen."""

import io
import os
import signal
import socket
import sqlite3
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import redis
import yaml

from app.compiling.toolchains import RECORD_NAME, Toolchain
from app.services.workspace import Workspace
from app.storage.store import CACHE_FILE
from app.storage.workers import Worker
from tests.server import handlers
from tests.server.services import Background, eventually, variables_for
from tests.server.setups import on_cluster
from tests.support import FIXTURES, packed

ADD = FIXTURES / "dumps/3.9-sm_80-add"
TTIR = (ADD / "vector_add.ttir").read_bytes()
LARGE = [("files", ("k.ttir", TTIR)), ("files", ("padding", bytes(300_000)))]  # read in another process


def overwrite_pages(file):
    content = file.read_bytes()
    file.write_bytes(content[:4096] + b"\xa5" * (len(content) - 4096))


def change_values(file):
    with closing(sqlite3.connect(file)) as connection, connection:
        [(value,)] = connection.execute("SELECT value FROM derived")
        connection.execute("UPDATE derived SET value = ?", [value.replace(b"kept", b"lost")])


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(b"no database " * 999),
        lambda file: file.write_bytes(file.read_bytes()[:5000]),
        overwrite_pages,
        change_values,
    ],
    ids=["header", "cut", "pages", "value"],
)
def test_a_damaged_cache_is_made_anew(settings, damage):
    with Workspace(settings) as before:
        before.store.derived.put("key", b"kept")
    damage(settings.data / CACHE_FILE)
    with Workspace(settings) as after:
        assert after.store.derived.get("key") is None
        after.store.derived.put("key", b"again")
        assert after.store.derived.get("key") == b"again"


def test_all_processes_move_on_from_a_cache_that_is_damaged_in_use(workspace, settings, client, upload):
    address = f"/api/v1/kernels/{upload(ADD)['kernels'][0]['id']}/resources"
    first = client.get(address).json()
    with Workspace(settings) as other:
        other.store.derived.put("key", b"old")
        with closing(sqlite3.connect(settings.data / CACHE_FILE)) as connection:
            connection.execute("DROP TABLE derived")
        assert client.get(address).json() == first
        other.store.derived.put("key", b"new")
        assert workspace.store.derived.get("key") == b"new"


def test_a_damaged_archive_among_other_files_is_in_the_download(client, tmp_path):
    cut = packed(ADD)[:-600]
    posted = client.post(
        "/api/v1/uploads", files=[("files", ("k.ttir", TTIR)), ("files", ("a.tgz", cut))]
    ).json()
    assert [each["path"] for each in posted["skipped"] if "damaged" in each["reason"]] == ["a.tgz"]
    with zipfile.ZipFile(
        io.BytesIO(client.get(f"/api/v1/uploads/{posted['id']}/download").content)
    ) as download:
        download.extractall(tmp_path / "out")
    assert [file.read_bytes() for file in (tmp_path / "out").rglob("a.tgz") if file.is_file()] == [cut]


def test_compose_passes_on_the_choice_to_compile_without_a_sandbox():
    services = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_text())["services"]
    name = "TRITONSCOPE_ALLOW_UNSANDBOXED_PYTHON"
    assert {services[each]["environment"][name] for each in ("worker", "gpu-worker")} == {f"${{{name}:-}}"}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_idle_child_costs_no_upload_and_a_busy_server_stops_cleanly(serve):
    command, http = serve(start_new_session=True)
    server = psutil.Process(command.process.pid)
    assert http.post("/api/v1/uploads", files=LARGE).status_code == 201
    pool = [child for child in server.children() if "spawn_main" in " ".join(child.cmdline())]
    pool[0].kill()
    eventually(lambda: not any(child.is_running() for child in pool))
    assert http.post("/api/v1/uploads", files=LARGE).status_code == 201

    # Neither a request whose body never ends nor work in a child that never ends may hold it up.
    children = server.children(recursive=True)
    for child in children:
        if "spawn_main" in " ".join(child.cmdline()):
            child.suspend()
    head = "POST /api/v1/uploads HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n"
    body = TTIR + b"\n" * 300_000
    address = ("127.0.0.1", http.base_url.port)
    with socket.create_connection(address) as endless, socket.create_connection(address) as stuck:
        endless.sendall(head.format(99).encode())
        stuck.sendall(head.format(len(body)).encode() + body)
        assert http.get("/api/v1/uploads").status_code == 200
        os.killpg(server.pid, signal.SIGINT)  # as a terminal does
        assert command.process.wait(60) == 0
    eventually(lambda: all(map(has_ended, children)))
    assert ("Traceback" in command.output, "Warning" in command.output) == (False, False), command.output


@on_cluster
def test_a_frozen_broker_fails_the_job_and_is_used_again_once_it_thaws(workspace, settings):
    def submit():
        workspace.store.workers.beat(Worker(id="w", name="box", lanes=("compile",)))
        return workspace.jobs.submit(handlers.refuse, {}, lane="compile")

    assert submit().state == "queued"
    with redis.Redis.from_url(settings.broker_url) as connection:
        broker = psutil.Process(connection.info()["process_id"])
    broker.suspend()
    try:
        eventually(lambda: broker.status() == psutil.STATUS_STOPPED)  # the signal takes a moment
        failed = submit()
    finally:
        broker.resume()
    assert (failed.state, "broker cannot be reached" in failed.error) == ("failed", True)
    assert submit().state == "queued"


TWO_GPUS = """
from app.core.settings import Settings
from app.jobs.worker import work
from app.services.workspace import Workspace
work(lambda: Workspace(Settings()), ["NVIDIA L4"] * 2, lambda _: print("is ready"))
"""


@on_cluster
def test_a_worker_keeps_its_lanes_apart_and_tells_its_toolchains(
    workspace, settings, client, tmp_path, monkeypatch
):
    theirs = Toolchain(name="3.1.0", version="3.1.0", kind="added", python="python", package="triton")
    (tmp_path / "toolchains/3.1.0").mkdir(parents=True)
    (tmp_path / "toolchains/3.1.0" / RECORD_NAME).write_text(theirs.model_dump_json())
    assert client.get("/api/v1/toolchains").json() == []
    variables = variables_for(settings) | {"TRITONSCOPE_TOOLCHAINS": str(tmp_path / "toolchains")}
    monkeypatch.setattr("tests.server.services.COMMAND", [sys.executable])
    worker = Background(["-c", TWO_GPUS], variables, tmp_path / "log", cwd=Path(__file__).parents[2])
    jobs = workspace.store.jobs

    def states(submitted):
        return sorted(jobs.get(job.id).state for job in submitted)

    def waiting(lane, count):
        payload = {"file": tmp_path / lane}
        return [workspace.jobs.submit(handlers.wait_for_file, payload, lane=lane) for _ in range(count)]

    try:
        worker.line_with("is ready")
        for route in (
            client.get("/api/v1/toolchains").json(),
            client.get("/api/v1/compile/defaults").json()["toolchains"],
        ):
            assert "3.1.0" in [each["name"] for each in route]
        runs, analyses = waiting("gpu", 5), waiting("background", 3)
        eventually(lambda: states(runs + analyses).count("running") == 4)
        compiles = waiting("compile", 2)
        eventually(lambda: states(compiles) == ["running"] * 2)
        assert states(runs) == ["queued"] * 3 + ["running"] * 2

        # A lane's death ends the worker, so that its jobs can go to another.
        for lane in ("compile", "background"):
            (tmp_path / lane).touch()
        step = eventually(lambda: next(filter(None, (jobs.get(job.id).step for job in runs)), None))
        os.kill(int(step.split()[-1]), signal.SIGKILL)
        assert worker.process.wait(60) != 0
        assert "The process for gpu jobs died" in worker.output
        assert workspace.store.workers.alive() == []
    finally:
        worker.kill()
