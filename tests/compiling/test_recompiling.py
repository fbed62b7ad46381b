"""Compiling from each stage, through REST."""

import pytest

from tests.compiling.support import INSTALLED, line_of, replaced
from tests.support import FIXTURES

pytestmark = pytest.mark.triton

ADD = "3.9-sm_80-add"


def counts(kernel, stage):
    return kernel["stages"][stage]["counts"]


def test_an_edited_layout_gives_a_linked_kernel_that_knows_its_parent(client, kernel_of, text_of, compiled):
    parent = kernel_of(ADD)
    edited = replaced(text_of(parent, "ttgir"), "sizePerThread = [4]", "sizePerThread = [1]")

    child = compiled(parent, stage="ttgir", text=edited)

    assert child["parent"]["id"] == parent
    assert "ttgir edited" in child["origin"]["changes"]
    assert text_of(child["id"], "ttgir") == edited
    assert "ld.global.v4.b32" in text_of(parent, "ptx")
    assert counts(child, "ptx")["ld.global.b32"] == 16
    assert sum(counts(child, "sass").values()) > 20
    route = f"/api/v1/kernels/{child['id']}"
    assert client.get(f"{route}/resources").json()["registers"] > 0
    store = line_of(text_of(child["id"], "ptx"), "st.global")
    links = client.get(f"{route}/links", params={"from": "ptx", "to": "ttgir", "line": store}).json()
    assert line_of(edited, "tt.store") in links["groups"][0]["to"]


def test_options_default_to_the_metadata_and_can_be_changed(kernel_of, compiled):
    child = compiled(kernel_of("3.9-sm_80-matmul"), target="sm_90", options={"num_warps": 8})

    assert (child["target"], child["num_warps"], child["num_stages"]) == ("sm_90a", 8, 3)
    assert {"target sm_80 to sm_90", "num_warps 4 to 8"} <= set(child["origin"]["changes"])
    assert any(op.startswith("wgmma.mma_async") for op in counts(child, "ptx"))


def test_a_dump_folder_keeps_its_register_cap_and_is_told_of_assumed_stages(kernel_of, compiled):
    child = compiled(kernel_of(FIXTURES / "gate/stages/capped"))

    assert child["origin"]["options"]["maxnreg"] == 48
    assert any("does not state num_stages" in notice for notice in child["notices"])


def test_ttir_compiles_for_amd(kernel_of, compiled):
    child = compiled(kernel_of(ADD), target="gfx942")

    assert child["target"] == "gfx942"
    assert counts(child, "amdgcn")["s_endpgm"] >= 1
    assert "ptx" not in child["stages"]


def test_llvm_ir_compiles_and_keeps_the_parents_shared_memory(client, kernel_of, text_of, compiled):
    parent = compiled(kernel_of("3.9-sm_80-transpose"))["id"]

    child = compiled(parent, stage="llir", text=text_of(parent, "llir") + "; edited\n")

    assert text_of(child["id"], "ptx") == text_of(parent, "ptx")
    assert client.get(f"/api/v1/kernels/{child['id']}/resources").json()["shared_bytes"] == 4096


def test_a_ptx_edit_survives_the_next_recompile(kernel_of, text_of, compiled):
    parent = kernel_of(ADD)
    child = compiled(parent, stage="ptx", text=text_of(parent, "ptx").replace("add.f32", "mul.f32"))

    grandchild = compiled(child["id"], target="sm_100")

    assert grandchild["target"] == "sm_100a"
    assert counts(grandchild, "sass")["FMUL"] == 8


def test_ptx_that_is_newer_than_the_assembler_is_assembled(kernel_of, text_of, compiled):
    parent = kernel_of(ADD)
    ptx = text_of(parent, "ptx")
    version = ptx.split("\n")[line_of(ptx, ".version") - 1]

    child = compiled(parent, stage="ptx", text=replaced(ptx, version, ".version 19.9"))

    assert ".version 19.9" not in text_of(child["id"], "ptx")
    assert counts(child, "sass")["FADD"] == 8


def test_the_same_compile_is_answered_from_the_cache(kernel_of, compile_job):
    parent = kernel_of(ADD)
    first, again = compile_job(parent), compile_job(parent)
    from_another_upload = compile_job(kernel_of(ADD))

    assert again["result"]["kernel_id"] == first["result"]["kernel_id"]
    assert "compiled before" not in first["log"]
    assert "compiled before" in from_another_upload["log"]


@pytest.mark.parametrize(
    ("stage", "old", "new", "said"),
    [
        ("ttgir", "arith.addf", "arith.addff", "addff"),
        # The verifier blames the op's location, which is a line of Python.
        ("ttgir", "end = 1024", "end = 1000", "size of range"),
        ("llir", "fadd float", "fadd flot", "expected type"),
        ("ptx", "add.f32", "addd.f32", "addd"),
    ],
)
def test_an_error_is_placed_at_its_line(kernel_of, text_of, compile_job, stage, old, new, said):
    parent = kernel_of(ADD)
    text = text_of(parent, stage)

    job = compile_job(parent, stage=stage, text=replaced(text, old, new))

    (diagnostic,) = job["result"]["diagnostics"]
    assert (job["state"], diagnostic["stage"], diagnostic["line"]) == ("failed", stage, line_of(text, old))
    assert job["error"].startswith(f"Line {diagnostic['line']}: ")
    assert said in diagnostic["message"]
    assert "RuntimeError" not in diagnostic["message"]


def test_a_layout_error_says_what_is_wrong_with_it(kernel_of, text_of, compile_job):
    parent = kernel_of(ADD)
    text = replaced(text_of(parent, "ttgir"), "threadsPerWarp = [32]", "threadsPerWarp = [16]")

    assert "16 threads per warp" in compile_job(parent, text=text)["error"]


@pytest.mark.parametrize(
    ("request_", "status", "said"),
    [
        ({"stage": "ttgir", "options": {"num_warps": 8}}, 422, "compile from ttir"),
        ({"stage": "ttgir", "target": "gfx942"}, 422, "Compile from TTIR"),
        ({"stage": "amdgcn"}, 422, "no amdgcn stage"),
        ({"stage": "ttir", "text": " \n"}, 422, "empty"),
        ({"text": "import os\n\n\ndef f():\n    os.abort()\n"}, 422, "Say which stage"),
        ({"target": "sm_90; ls"}, 422, "sm_90 or gfx942"),
        ({"options": {"num_warps": 3}}, 422, "power of two"),
        ({"toolchain": "2.3.1"}, 409, "tritonscope toolchain add 2.3.1"),
    ],
)
def test_a_request_that_cannot_work_is_refused_at_once(client, kernel_of, request_, status, said):
    reply = client.post(f"/api/v1/kernels/{kernel_of(ADD)}/compile", json=request_)

    assert reply.status_code == status
    assert said in reply.json()["detail"]


def test_gluons_warps_are_settled_by_its_layouts(client, kernel_of):
    route = f"/api/v1/kernels/{kernel_of('3.9-sm_90-gluon')}/compile"

    reply = client.post(route, json={"stage": "source", "options": {"num_warps": 8}})

    assert (reply.status_code, "compile from python" in reply.json()["detail"]) == (422, True)


def test_defaults_name_the_command_that_gets_the_dumps_release(client, kernel_of):
    kernel_id = kernel_of("3.4-sm_90-layer_norm")

    defaults = client.get("/api/v1/compile/defaults", params={"kernel_id": kernel_id}).json()

    assert (defaults["stage"], defaults["target"], defaults["toolchain"]) == ("ttir", "sm_90", INSTALLED.name)
    assert defaults["advice"].endswith("tritonscope toolchain add 3.4.0")


@pytest.mark.parametrize(
    ("target", "row", "warps"),
    [("sm_107", "sm_107", 32), ("gfx908", "gfx908", 40), ("gfx1250-strict", "gfx1250", 64)],
)
def test_a_rare_target_compiles_and_has_an_occupancy(client, kernel_of, compiled, target, row, warps):
    made = compiled(kernel_of(ADD), target=target)
    assert made["target"].removesuffix("a") == target
    used = client.get(f"/api/v1/kernels/{made['id']}/analysis").json()["resources"]["occupancy"]
    assert (used["architecture"], used["warps"], used["percent"]) == (row, warps, 100)
