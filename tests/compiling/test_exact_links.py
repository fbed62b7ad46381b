"""Each instruction links to the one op that made it, once a recompile has given the same instructions."""

import shutil

import pytest

from tests.compiling.support import DUMPS, line_of, needs_triton_3_9, python, replaced

pytestmark = pytest.mark.triton


@pytest.fixture
def exact(client, finish):
    def ask(kernel_id):
        job = finish(client.post(f"/api/v1/kernels/{kernel_id}/exact-links"))
        assert job["state"] == "done", job["error"]
        assert client.get(f"/api/v1/kernels/{kernel_id}/exact-links").json() == job["result"]
        return job["result"]

    return ask


@pytest.fixture
def ops_behind(client, text_of):
    """For the instructions of a kind: their basis, and for each the names of the ops that it links to."""

    def find(kernel_id, stage, mnemonic):
        links = client.get(f"/api/v1/kernels/{kernel_id}/links", params={"from": stage, "to": "ttgir"}).json()
        code, ttgir = (text_of(kernel_id, each).split("\n") for each in (stage, "ttgir"))
        groups = [each for each in links["groups"] if any(mnemonic in code[at - 1] for at in each["from"])]
        [basis] = {group["basis"] for group in groups}
        return basis, {
            tuple(ttgir[op - 1].split(" = ", 1)[-1].split()[0] for op in group["to"]) for group in groups
        }

    return find


@needs_triton_3_9
def test_ptx_sass_and_llvm_instructions_link_to_one_op(client, kernel_of, exact, ops_behind):
    kernel_id = kernel_of("3.9-sm_80-transpose")
    assert client.get(f"/api/v1/kernels/{kernel_id}/exact-links").json()["state"] == "possible"
    assert ops_behind(kernel_id, "ptx", "st.shared")[0] == "location"

    assert exact(kernel_id)["state"] == "exact"

    assert ops_behind(kernel_id, "ptx", "st.shared") == ("exact", {("ttg.convert_layout",)})
    assert ops_behind(kernel_id, "sass", "STG") == ("exact", {("tt.store",)})
    assert ops_behind(kernel_id, "llir", "ld.global") == ("exact", {("tt.load",)})


@needs_triton_3_9
def test_amd_instructions_link_to_one_op(kernel_of, exact, ops_behind):
    kernel_id = kernel_of("3.9-gfx942-add")

    exact(kernel_id)

    assert ops_behind(kernel_id, "amdgcn", "_store_dword") == ("exact", {("tt.store",)})


@needs_triton_3_9
def test_the_line_that_a_device_assert_reports_may_differ(kernel_of, exact, ops_behind):
    kernel_id = kernel_of("3.9-sm_80-control")

    exact(kernel_id)

    assert ops_behind(kernel_id, "ptx", "__assertfail") == ("exact", {("tt.assert",)})


@needs_triton_3_9
def test_a_dump_without_metadata_learns_its_shared_memory(client, tmp_path, kernel_of, exact):
    without_metadata = shutil.ignore_patterns("*.json")
    kernel_id = kernel_of(
        shutil.copytree(DUMPS / "3.9-sm_80-matmul", tmp_path / "d", ignore=without_metadata)
    )
    resources = f"/api/v1/kernels/{kernel_id}/resources"
    assert client.get(resources).json()["shared_bytes"] is None

    exact(kernel_id)

    assert client.get(resources).json()["shared_bytes"] == 16384


def test_other_instructions_keep_the_old_basis_and_say_where(compiled, text_of, exact, ops_behind):
    parent = compiled(**python())["id"]
    ptx = text_of(parent, "ptx")
    child = compiled(parent, stage="ptx", text=replaced(ptx, "%ctaid.x", "%ctaid.y"))["id"]

    outcome = exact(child)

    assert (outcome["state"], outcome["shared_bytes"]) == ("differs", None)
    assert f"line {line_of(ptx, '%ctaid.x')} has" in outcome["reason"]
    assert ops_behind(child, "ptx", "st.global")[0] == "location"


def test_2x_gets_exact_links_on_its_upgraded_child(client, kernel_of, compiled, exact, ops_behind):
    parent = kernel_of("2.2-sm_90-layer_norm")
    refusal = client.post(f"/api/v1/kernels/{parent}/exact-links")
    assert (refusal.status_code, "upgraded child" in refusal.json()["detail"]) == (422, True)

    child = compiled(parent, stage="ttgir")["id"]
    exact(child)

    assert ops_behind(child, "ptx", "shfl.sync") == ("exact", {('"tt.reduce"(%16)',), ('"tt.reduce"(%23)',)})


def test_a_missing_toolchain_is_named(client, kernel_of):
    route = f"/api/v1/kernels/{kernel_of('3.4-sm_90-layer_norm')}/exact-links"

    status, refusal = client.get(route).json(), client.post(route)

    assert (status["state"], refusal.status_code) == ("unavailable", 409)
    assert status["reason"].endswith("tritonscope toolchain add 3.4.0")
