import signal
import threading

import pytest

from app.core.errors import BusyError
from app.jobs.handlers import handler_named
from app.jobs.running import run_job
from app.running.devices import no_gpu_message
from app.services.workspace import Workspace
from app.storage import tables
from app.storage.workers import Worker
from tests.server import handlers
from tests.server.services import eventually
from tests.server.setups import on_both_queues, on_cluster
from tests.support import FIXTURES

ADD = FIXTURES / "dumps/3.9-sm_80-add"


@pytest.fixture
def start_worker(background):
    def start():
        worker = background("worker")
        worker.line_with("is ready")
        return worker

    return start


@pytest.fixture
def queue(workspace, setup, start_worker):
    if setup == "cluster":
        start_worker()
    return workspace.jobs


def ended(finish, job):
    # Always from the route: a quick worker may have ended the job before `submit` returned.
    return finish({"id": job.id, "state": "queued"})


def running_in(workspace, job, other_than=None):
    """The id of the process that has the job."""

    def pid():
        step = workspace.store.jobs.get(job.id).step
        return step and int(step.split()[-1]) != other_than and int(step.split()[-1])

    return eventually(pid)


@on_both_queues
def test_each_way_for_a_job_to_end(queue, workspace, client, upload, finish, tmp_path):
    kernel_id = upload(ADD)["kernels"][0]["id"]
    done = ended(finish, queue.submit(handlers.name_kernel, {"kernel_id": kernel_id}, lane="compile"))
    assert (done["state"], done["result"], done["log"]) == ("done", {"name": "vector_add"}, "looking it up\n")

    refused = ended(finish, queue.submit(handlers.refuse, {}, lane="compile"))
    assert (refused["state"], refused["error"], refused["result"]) == (
        "failed",
        "It does not compile.",
        {"line": 3},
    )
    assert "ZeroDivisionError" in ended(finish, queue.submit(handlers.crash, {}, lane="background"))["error"]

    waiting = queue.submit(handlers.wait_for_file, {"file": tmp_path / "go"}, lane="compile", once="k")
    running_in(workspace, waiting)
    assert queue.submit(handlers.crash, {}, lane="compile", once="k").id == waiting.id
    assert client.delete(f"/api/v1/jobs/{waiting.id}").json()["state"] == "cancelled"
    eventually((tmp_path / "go.saw-cancel").exists)
    assert client.delete(f"/api/v1/jobs/{done['id']}").json()["state"] == "done"
    assert queue.submit(handlers.refuse, {}, lane="compile", once="k").id != waiting.id


@on_both_queues
@pytest.mark.settings(max_queued_jobs=3)
def test_the_queue_is_bounded(queue, finish, tmp_path):
    jobs = [queue.submit(handlers.wait_for_file, {"file": tmp_path / "go"}, lane="compile") for _ in range(3)]
    with pytest.raises(BusyError, match="3 compile jobs"):
        queue.submit(handlers.refuse, {}, lane="compile")
    (tmp_path / "go").touch()
    assert [ended(finish, job)["state"] for job in jobs] == ["done"] * 3


def test_a_job_that_the_server_died_under_is_failed_at_the_next_start(settings, serve):
    with Workspace(settings) as died:
        job = died.store.jobs.add("tests.server.handlers:crash", {}, lane="compile", worker_id="gone")
        died.store.jobs.claim(job.id, "gone")
    _, http = serve()
    found = http.get(f"/api/v1/jobs/{job.id}").json()
    assert (found["state"], found["error"]) == (
        "failed",
        "The server stopped before this job ended. Start it again.",
    )


@pytest.mark.triton
def test_jobs_that_the_first_release_queued_still_run(workspace, client, upload):
    def run(handler, **payload):
        job = workspace.store.jobs.add(f"app.services.{handler}", payload, lane="compile")
        run_job(workspace.store.jobs, job.id, "upgraded", workspace, threading.Event())
        return workspace.store.jobs.get(job.id)

    posted = upload(ADD)
    kernel_id = posted["kernels"][0]["id"]
    assert run("analysis:analyse_upload", upload_id=posted["id"]).result == {"kernels": 1}
    assert run("compiling:exact_links_job", kernel_id=kernel_id).result["state"] == "exact"
    child = run("compiling:compile_job", kernel_id=kernel_id, request={"target": "sm_90"}).result["kernel_id"]
    assert client.get(f"/api/v1/kernels/{child}").json()["target"].startswith("sm_90")
    assert run("passes:passes_job", kernel_id=child).state == "done"
    assert len(client.get(f"/api/v1/kernels/{child}/passes").json()) > 10
    assert len(client.get("/api/v1/jobs").json()["items"]) == 4  # so that request did not collect them
    ran = run("runs:run_job", kernel_id=child, request={})
    assert ran.result["median_us"] > 0 if ran.state == "done" else ran.error == no_gpu_message()


@pytest.mark.parametrize("name", ["analyse-upload", "compile", "exact-links", "passes", "run"])
def test_a_job_is_stored_under_a_name_that_outlives_a_move(workspace, name):
    workspace.jobs.submit(handler_named(name), {}, lane="compile")
    assert workspace.store.database.row(tables.jobs.select()).handler == name


@on_cluster
def test_a_job_whose_worker_dies_is_retried_once(workspace, start_worker, finish, tmp_path):
    workers = {worker.process.pid: worker for worker in (start_worker(), start_worker())}
    job = workspace.jobs.submit(handlers.wait_for_file, {"file": tmp_path / "go"}, lane="compile")
    first = running_in(workspace, job)
    workers[first].kill()
    second = running_in(workspace, job, other_than=first)
    (tmp_path / "go").touch()
    done = ended(finish, job)
    assert (done["state"], done["attempts"], done["result"]) == ("done", 2, {"pid": second})

    doomed = workspace.jobs.submit(handlers.wait_for_file, {"file": tmp_path / "never"}, lane="compile")
    running_in(workspace, doomed)
    workers[second].kill()
    third = start_worker()
    running_in(workspace, doomed, other_than=second)
    third.kill()
    assert ended(finish, doomed)["error"] == "The worker died while running this job, 2 times over."


@on_cluster
def test_a_stopped_worker_finishes_its_job_and_leaves(workspace, start_worker, finish, tmp_path):
    worker = start_worker()
    job = workspace.jobs.submit(handlers.wait_for_file, {"file": tmp_path / "go"}, lane="compile")
    running_in(workspace, job)
    worker.process.send_signal(signal.SIGTERM)
    (tmp_path / "go").touch()
    assert (ended(finish, job)["state"], worker.process.wait(60)) == ("done", 0)
    assert workspace.store.workers.alive() == []


@on_cluster
def test_a_job_with_no_fitting_worker_says_so(workspace, client):
    def refusal(**routing):
        return workspace.jobs.submit(handlers.refuse, {}, **routing).error

    assert "Start `tritonscope worker`" in refusal(lane="compile")
    assert "No worker with a GPU" in refusal(lane="gpu")
    workspace.store.workers.beat(Worker(id="w", name="box", lanes=("gpu",), gpus=("NVIDIA L4",)))
    assert client.get("/api/v1/gpus").json() == [{"name": "NVIDIA L4"}]
    assert refusal(lane="gpu", gpu="NVIDIA H100").endswith("'NVIDIA H100'. On offer: NVIDIA L4.")
    assert refusal(lane="gpu", gpu="NVIDIA L4") is None


@on_cluster
@pytest.mark.triton
def test_a_worker_compiles_for_two_web_processes(start_worker, serve, upload, finish):
    start_worker()
    _, other = serve()
    kernel_id = upload(ADD)["kernels"][0]["id"]
    job = finish(other.post(f"/api/v1/kernels/{kernel_id}/compile", json={"target": "sm_90"}))
    assert job["state"] == "done", job
    assert other.get(f"/api/v1/kernels/{job['result']['kernel_id']}").json()["target"].startswith("sm_90")


def test_a_worker_names_the_settings_that_it_lacks(tritonscope):
    finished = tritonscope("worker")
    assert (finished.returncode, "TRITONSCOPE_BROKER_URL" in finished.stderr) == (2, True)
