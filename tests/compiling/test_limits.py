"""A worker that goes wrong fails its own job, and can reach nothing of the server's."""

import json
import shutil
import socket
import time

import psutil
import pytest

from app.compiling.sandbox import sandbox_command
from app.compiling.texts import without_library_paths
from app.core.errors import BadInputError
from tests.compiling.support import DUMPS, INSTALLED, python, replaced, running_first

pytestmark = pytest.mark.triton

both_ways = pytest.mark.parametrize(
    "sandbox", [pytest.param(way, marks=pytest.mark.settings(sandbox=way)) for way in ("auto", "off")]
)


def sleepers():
    def is_sleeper(process):
        try:
            return process.cmdline() == ["sleep", "59.25"]
        except psutil.Error:
            return False

    return list(filter(is_sleeper, psutil.process_iter()))


def wait_until(condition):
    deadline = time.monotonic() + 50
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@both_ways
def test_a_worker_that_aborts_fails_only_its_job(compile_job, compiled, sandbox):
    job = compile_job(**running_first("os.abort()"))

    assert (job["state"], job["error"]) == ("failed", "The compiler crashed with SIGABRT.")
    assert compiled(**python())["name"] == "copy"


@pytest.mark.settings(compile_seconds=2)
def test_a_worker_that_hangs_is_stopped(compile_job):
    job = compile_job(**running_first("time.sleep(60)"))

    assert job["state"] == "failed"
    assert "did not finish within 2 seconds" in job["error"]


@both_ways
def test_cancelling_ends_the_worker_and_what_it_started(client, finish, sandbox):
    job = client.post("/api/v1/compile", json=running_first("os.system('exec sleep 59.25')")).json()
    wait_until(sleepers)
    assert "Running the Python file" in client.get(f"/api/v1/jobs/{job['id']}").json()["step"]

    client.delete(f"/api/v1/jobs/{job['id']}")

    assert finish(job)["state"] == "cancelled"
    wait_until(lambda: not sleepers())


@pytest.mark.settings(compile_memory_bytes=1 << 30)
def test_memory_is_limited(compile_job):
    assert "ran out of memory" in compile_job(**running_first("return bytes(2 << 30)"))["error"]


@pytest.mark.settings(compile_output_bytes=1 << 20)
def test_output_is_limited(compile_job):
    job = compile_job(**running_first("for _ in range(8000): print('x' * 1000)"))

    assert "wrote more than 1,048,576 bytes" in job["error"]
    assert len(job["log"]) < 20_000


@pytest.mark.settings(sandbox="off")
def test_the_environment_and_the_folder_are_not_the_servers(compile_job, monkeypatch, tmp_path):
    monkeypatch.setenv("A_SECRET", "1")
    monkeypatch.chdir(tmp_path)

    job = compile_job(**running_first("print('saw', 'A_SECRET' in os.environ, os.listdir())"))

    assert "saw False []" in job["log"]


def test_the_sandbox_hides_the_store_and_the_network(settings, compile_job):
    if not sandbox_command(INSTALLED, settings):
        pytest.skip("bubblewrap does not work here")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connects = f"__import__('socket').socket().connect_ex({listener.getsockname()}) == 0"
        job = compile_job(
            **running_first(f"print('saw', os.path.exists({str(settings.data)!r}), {connects})")
        )

    assert "saw False False" in job["log"]


@pytest.mark.settings(sandbox="off", token="secret")
def test_a_shared_server_without_a_sandbox_compiles_ir_but_not_python(client, kernel_of, compiled):
    client.headers["Authorization"] = "Bearer secret"

    reply = client.post("/api/v1/compile", json=python())

    assert reply.status_code == 403
    assert "TRITONSCOPE_ALLOW_UNSANDBOXED_PYTHON" in reply.json()["detail"]
    assert compiled(kernel_of("3.9-sm_80-add"))["name"] == "vector_add"


@pytest.mark.parametrize("name", ["extern_libs", "ptx_options", "ir_override"])
def test_a_request_cannot_name_files_or_flags(client, kernel_of, name):
    reply = client.post(
        f"/api/v1/kernels/{kernel_of('3.9-sm_80-add')}/compile", json={"options": {name: "x"}}
    )

    assert reply.status_code == 422
    assert name in reply.json()["detail"]


@pytest.mark.settings(sandbox="off")
def test_metadata_cannot_name_files_or_flags(tmp_path, kernel_of, compiled, text_of):
    folder = shutil.copytree(DUMPS / "3.9-sm_80-layer_norm", tmp_path / "dump")
    (tmp_path / "other.ptx").write_text("not PTX")
    hostile = {
        "extern_libs": [["libdevice", str(tmp_path / "other.ptx")]],
        "ptx_options": "--no-such-flag",
        "ir_override": str(tmp_path / "other.ptx"),
    }
    path = folder / "layer_norm.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | hostile))

    child = compiled(kernel_of(folder))

    assert ".entry layer_norm" in text_of(child["id"], "ptx")
    assert not set(hostile) & set(child["metadata"])


@pytest.mark.settings(sandbox="off")
@pytest.mark.parametrize("secret", ["swordfish", "swordfish é"])
def test_an_error_does_not_quote_the_file_that_a_location_names(tmp_path, compile_job, secret):
    (tmp_path / "private").write_text(secret + "\n")
    ttir = f'module {{\ntt.func public @k() {{\ntt.return\n}}\n}} loc("{tmp_path / "private"}":1:1)\n'

    job = compile_job(stage="ttir", text=ttir, target="gfx999")

    assert "gfx999" in job["error"]
    assert "swordfish" not in json.dumps(job)


@pytest.mark.parametrize(
    ("stage", "old", "new"),
    [
        ("amdgcn", "s_endpgm", '.INCBIN "file"'),
        ("llir", "define ", 'module asm "\\2Einclude \\22file\\22"\ndefine '),
    ],
)
def test_amd_assembly_cannot_include_a_file(kernel_of, text_of, compile_job, stage, old, new):
    parent = kernel_of("3.9-gfx942-add")

    job = compile_job(parent, stage=stage, text=replaced(text_of(parent, stage), old, new))

    assert "could read a file" in job["error"]


def test_old_toolchains_get_their_own_libdevice_whatever_the_ir_names():
    named = 'tt.assert "libpath = \\"x\\"" {libpath = "/a", "l\\69bpath" = // why\n "/b"}'

    assert without_library_paths(named, "/own") == named.replace('"/a"', '"/own"').replace('"/b"', '"/own"')
    for indirect in ("{libpath = #path}", 'module attributes {"triton_gpu.externs" = {a = "/a"}}'):
        with pytest.raises(BadInputError, match="to name a library"):
            without_library_paths(indirect, "/own")
