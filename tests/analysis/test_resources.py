import json

import pytest

from app.analysis.occupancy import occupancy
from app.core.exact_links import EXACT_LINKS, ExactLinks
from parsers.targets import parse_target
from tests.support import FIXTURES

FACTS = json.loads((FIXTURES / "facts.json").read_text())


@pytest.mark.parametrize("name", [name for name, facts in FACTS.items() if facts["target"].startswith("sm_")])
def test_registers_and_stack_are_those_of_the_cubin(client, kernel_at, name):
    used = client.get(f"{kernel_at(name)}/resources").json()
    assert (used["registers"], used["stack_bytes"]) == (FACTS[name]["registers"], FACTS[name]["stack"])
    assert used["warps"] == FACTS[name]["num_warps"]
    assert "own cubin" in used["basis"]["registers"]


# The blocks are what cudaOccMaxActiveBlocksPerMultiprocessor of CUDA 13.1 answers.
@pytest.mark.parametrize(
    ("target", "warps", "registers", "shared", "blocks", "limit"),
    [
        ("sm_90a", 4, 18, 0, 16, "warps"),
        ("sm_90", 4, 32, 16384, 13, "shared memory"),
        ("sm_86", 1, 132, 928, 12, "registers"),
        ("sm_86", 4, 67, 7169, 7, "registers"),
        ("sm_86", 4, 80, 19253, 5, "shared memory"),
        ("sm_80", 12, 224, 0, 0, "registers"),
        ("sm_89", 1, 13, 170274, 0, "shared memory"),
        ("sm_120", 1, 16, 0, 24, "blocks"),
    ],
)
def test_occupancy_agrees_with_nvidias_calculator(target, warps, registers, shared, blocks, limit):
    found = occupancy(parse_target(target).architecture, warps, registers, shared)
    assert (found.blocks, found.limited_by) == (blocks, (limit,))


def test_tensor_memory_limits_occupancy():
    found = occupancy(parse_target("sm_100a").architecture, 4, 32, 0, tensor_columns=256)
    assert (found.blocks, found.limited_by) == (2, ("tensor memory",))


def test_a_dump_folder_has_no_shared_size_until_a_recompile_matches(client, kernel_at, workspace):
    route = kernel_at("3.9-sm_80-matmul", keep="ttgir ptx cubin")
    before = client.get(f"{route}/analysis").json()["resources"]
    assert (before["shared_bytes"], before["occupancy_percent"]) == (None, None)
    assert ".json" in before["unknown"]["shared_bytes"]
    assert before["occupancy_ceiling_percent"] > 0

    kernel = workspace.kernel(route.rpartition("/")[2])
    EXACT_LINKS.save(kernel.cache, kernel.key, ExactLinks(toolchain="3.9.0", shared_bytes=100_000))
    after = client.get(f"{route}/analysis").json()["resources"]
    assert after == client.get(f"{route}/resources").json()
    assert (after["shared_bytes"], after["occupancy_percent"]) == (100_000, 6.25)
    assert "recompile" in after["basis"]["shared_bytes"]


@pytest.mark.parametrize("keep", ["ttgir amdgcn hsaco json", "ttgir amdgcn json"])
def test_amd_kernels_show_their_own_registers(client, kernel_at, keep):
    text = next((FIXTURES / "dumps/3.9-gfx942-layer_norm").glob("*.amdgcn")).read_text()
    used = client.get(f"{kernel_at('3.9-gfx942-layer_norm', keep=keep)}/resources").json()
    assert f"; TotalNumVgprs: {used['vgprs']}\n" in text
    assert f"; TotalNumSgprs: {used['sgprs']}\n" in text
    assert (used["spill_store_bytes"], used["occupancy_percent"]) == (0, 100)


def test_ir_alone_has_unknown_registers_and_does_not_pass_for_healthy(analysis):
    report = analysis("aligned", keep="ttgir")
    assert (report["resources"]["registers"], report["resources"]["spill_store_bytes"]) == (None, None)
    assert "Compile it" in report["resources"]["unknown"]["registers"]
    assert "Spills were not checked" in report["unchecked"]


# The figures are those that `ptxas -v` prints for these kernels.
@pytest.mark.triton
@pytest.mark.parametrize(
    ("name", "stack", "stored", "loaded"),
    [("spills", 192, 484, 356), ("frame-and-spills", 224, 480, 352), ("frame", 24, 0, 0)],
)
def test_spills_are_told_from_the_stack_frame(analysis, name, stack, stored, loaded):
    report = analysis(name)
    used = report["resources"]
    assert (used["stack_bytes"], used["spill_store_bytes"], used["spill_load_bytes"]) == (
        stack,
        stored,
        loaded,
    )
    assert [each["rule"] for each in report["findings"] if each["severity"] == "warning"] == [
        "spills"
    ] * bool(stored)


@pytest.mark.triton
def test_spills_are_placed_by_source_line_and_loop(analysis):
    report = analysis("spills")
    worst, *others = report["spills"]["items"]
    assert (worst["place"]["source"]["line"], worst["in_loop"]) == (50, True)
    assert not all(site["in_loop"] for site in others)
    assert {"ttgir", "ptx", "sass"} <= set(report["findings"][0]["lines"])
    assert "maxnreg" in report["findings"][0]["advice"]


@pytest.mark.triton
def test_without_a_cubin_the_figures_come_from_ptxas_and_say_so(analysis):
    report = analysis("spills", keep="ttgir ptx json")
    assert report["resources"]["registers"] == 24
    assert "ptxas run here" in report["resources"]["basis"]["registers"]
    assert report["spills"]["items"][0]["place"]["stage"] == "ptx"
    assert report["resources"]["spill_store_bytes"] == 484
    assert sum(site["store_bytes"] for site in report["spills"]["items"]) == 484


@pytest.mark.parametrize(
    "name", [name for name, facts in FACTS.items() if facts["shared"] and "dump" not in name]
)
def test_the_breakdown_accounts_for_all_shared_memory(analysis, name):
    shared = analysis(name)["shared_memory"]
    assert shared["peak_bytes"] == shared["total_bytes"] == FACTS[name]["shared"]


def test_too_much_shared_memory_is_an_error_that_names_the_multiplier(analysis):
    report = analysis("too-big")
    at_peak = [
        (each["bytes"], each["copies"]) for each in report["shared_memory"]["buffers"] if each["at_peak"]
    ]
    assert at_peak == [(65536, 4), (65536, 4)]
    fits = {each["architecture"]: each["fits"] for each in report["shared_memory"]["limits"]}
    assert (fits["sm_89"], fits["sm_80"]) == (False, True)
    error = report["findings"][0]
    assert (error["rule"], error["severity"]) == ("shared-memory", "error")
    assert "131,072" in error["message"]
    assert "saves 32,768 bytes" in error["advice"]


def test_buffers_prove_an_overflow_without_metadata(warnings):
    (error,) = warnings("too-big", keep="ttgir")
    assert "at least 131,072" in error["message"]


def test_what_the_buffers_do_not_explain_is_reported(analysis):
    shared = analysis("too-big", edit={"json": ('"shared": 131072', '"shared": 131200')})["shared_memory"]
    assert (shared["peak_bytes"], shared["unaccounted_bytes"]) == (131072, 128)


def test_a_tensor_that_is_stored_twice_is_pointed_out(client, upload):
    ir = """
#a = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [1, 1], order = [1, 0]}>
#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 1], order = [0, 1]}>
#s = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "cuda:80"} {
  tt.func public @twice(%x: tensor<32x32xf16, #a>) {
    %t = tt.trans %x {order = array<i32: 1, 0>} : tensor<32x32xf16, #a> -> tensor<32x32xf16, #b>
    %0 = ttg.local_alloc %x : (tensor<32x32xf16, #a>) -> !ttg.memdesc<32x32xf16, #s, #ttg.shared_memory>
    %1 = ttg.local_alloc %t : (tensor<32x32xf16, #b>) -> !ttg.memdesc<32x32xf16, #s, #ttg.shared_memory>
    %2 = ttg.local_load %0 : !ttg.memdesc<32x32xf16, #s, #ttg.shared_memory> -> tensor<32x32xf16, #a>
    tt.return
  }
}
""".lstrip()
    shared = client.get(f"/api/v1/kernels/{upload(ir)['kernels'][0]['id']}/analysis").json()["shared_memory"]
    assert shared["peak_bytes"] == 4096
    assert shared["buffers"][1]["note"] == "A second copy of the tensor of line 7, transposed."
