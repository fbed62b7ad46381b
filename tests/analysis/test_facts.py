"""What must not be claimed: no spills without evidence, room for a block that cannot launch, and the like."""

import pytest

from tests.support import FIXTURES

BUFFER = "!ttg.memdesc<4xi64, #s, #ttg.shared_memory, mutable>"
ALLOCATE = f"ttg.local_alloc : () -> {BUFFER}"


def text_of(name, suffix):
    return next((FIXTURES / "findings" / name).glob(f"*.{suffix}")).read_text()


@pytest.fixture
def analysed(client, upload):
    """The report on a module with these functions."""

    def read(functions, warps=4):
        ir = f"""#s = #ttg.swizzled_shared<{{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}}>
module attributes {{"ttg.num-warps" = {warps} : i32, ttg.target = "cuda:100"}} {{
{functions}
}}
"""
        return client.get(f"/api/v1/kernels/{upload(ir)['kernels'][0]['id']}/analysis").json()

    return read


def test_spills_in_a_listing_without_comments_are_counted(analysis):
    report = analysis("unmarked-spills")
    assert (report["resources"]["vgpr_spills"], report["resources"]["spill_store_bytes"]) == (160, 640)
    assert (report["findings"][0]["rule"], report["findings"][0]["severity"]) == ("spills", "warning")


@pytest.mark.parametrize(
    ("edit", "message"),
    [(None, "from 0 to 640 bytes"), ({"amdgcn": ("\tscratch_", "\tflat_")}, "VGPRs rose from 0 to 160")],
)
def test_the_gate_sees_unmarked_spills(client, upload, tmp_path, edit, message):
    head = text_of("unmarked-spills", "amdgcn")
    (tmp_path / "hoard.amdgcn").write_text(head.replace(*edit["amdgcn"]) if edit else head)
    sides = {"base": FIXTURES / "findings/unmarked-no-spills", "head": tmp_path / "hoard.amdgcn"}
    report = client.post("/api/v1/checks", json={side: upload(at)["id"] for side, at in sides.items()}).json()
    (violation,) = (each for each in report["kernels"][0]["violations"] if each["rule"] == "spills")
    assert message in violation["message"]


def test_spills_that_no_instruction_shows_are_unknown_and_still_a_warning(analysis):
    report = analysis("unmarked-spills", edit={"amdgcn": ("\tscratch_", "\tflat_")})
    assert report["resources"]["spill_store_bytes"] is None
    assert "160 spilled VGPRs" in report["findings"][0]["message"]


def test_spills_that_stay_in_registers_are_noted(analysis):
    report = analysis("unmarked-no-spills", edit={"amdgcn": ("sgpr_spill_count: 0", "sgpr_spill_count: 7")})
    (note,) = (each for each in report["findings"] if each["rule"] == "spills")
    assert (note["severity"], "7 SGPRs" in note["message"]) == ("info", True)


def test_a_listing_that_is_cut_off_does_not_pass_for_whole(analysis):
    text = text_of("integer-remainder", "amdgcn")
    report = analysis("integer-remainder", edit={"amdgcn": (text[text.index("\tv_rcp_f32") :], "")})
    assert report["damaged"] == ["amdgcn"]
    assert "AMDGCN is incomplete" in report["unchecked"]
    assert (report["resources"]["spill_store_bytes"], bool(report["numerics"]["unknown"])) == (None, True)


def test_a_target_with_no_limits_is_not_checked(analysis):
    report = analysis("integer-remainder", edit=dict.fromkeys(("ttgir", "amdgcn"), ("gfx942", "gfx999")))
    assert "gfx999 are not in the hardware table" in report["unchecked"]


def test_an_amd_block_of_too_many_threads_has_no_occupancy(analysis):
    report = analysis(
        "rdna-spills", edit={"amdgcn": (".max_flat_workgroup_size: ", ".max_flat_workgroup_size: 20")}
    )
    assert (report["findings"][0]["rule"], report["findings"][0]["severity"]) == ("launch", "error")
    assert (report["resources"]["occupancy_percent"], report["resources"]["occupancy"]["blocks"]) == (0, 0)


def test_registers_that_do_not_fit_are_an_error(warnings):
    edit = {"amdgcn": (".vgpr_count:     128", ".vgpr_count:     136")}  # 16 waves may have 128 each
    assert warnings("unmarked-spills", edit=edit)[0]["subject"] == "registers"


def specialized(default="", partition="", warps=1):
    return f"""ttg.warp_specialize(%n)
    default {{
      {default}
      ttg.warp_yield
    }}
    partition0(%m: i32) num_warps({warps}) {{
      {partition}
      ttg.warp_return
    }} : (i32) -> ()"""


def kernel(*lines):
    return "\n".join(["tt.func public @k(%n: i32, %c: i1) {", *lines, "tt.return", "}"])


@pytest.mark.parametrize(
    ("warps", "body", "launched", "rules"),
    [
        (32, "", 32, []),
        (64, "", 64, ["launch"]),
        (4, specialized(), 8, []),
        (32, specialized(), 36, ["launch"]),
    ],
)
def test_a_block_has_at_most_1024_threads_with_its_partitions(analysed, warps, body, launched, rules):
    report = analysed(kernel(body), warps)
    assert (report["resources"]["warps"], [each["rule"] for each in report["findings"]]) == (launched, rules)


FREE = f"ttg.local_dealloc %a : {BUFFER}"
HELPER = f"\ntt.func private @helper() {{\n%h = {ALLOCATE}\ntt.return\n}}"


@pytest.mark.parametrize(
    ("functions", "peak"),
    [
        (kernel(f"%a = {ALLOCATE}", "tt.call @helper() : () -> ()", FREE) + HELPER, 64),
        (kernel(f"%a = {ALLOCATE}", FREE, "tt.call @helper() : () -> ()") + HELPER, 32),
        (kernel(f"%a = {ALLOCATE}", "scf.if %c {", FREE, f"%b = {ALLOCATE}", "}"), 64),
        (kernel(specialized(f"%a = {ALLOCATE}", f"%b = {ALLOCATE}", warps=2)), 64 + 2),
        (kernel(specialized()), 4 + 1),
    ],
    ids=["held over a call", "freed before a call", "used in a branch", "partitions", "captures"],
)
def test_the_peak_counts_all_that_is_alive(analysed, functions, peak):
    assert analysed(functions)["shared_memory"]["peak_bytes"] == peak


@pytest.mark.parametrize(
    ("name", "keep", "shape", "dtype", "emulated_in"),
    [
        ("fp4-tcgen05", None, [128] * 3, "e2m1", None),
        ("fp4-sm120", None, [128] * 3, "e2m1", None),
        ("fp8-by-fp4-mi350", None, [128] * 3, "e4m3 x e2m1", None),
        ("fp4-emulated", None, [128] * 3, "e2m1", "bf16"),
        ("fp4-emulated", "ttgir", [128] * 3, "e2m1", "bf16"),
        ("fp8-emulated", None, [64] * 3, "f8E5M2", "f16"),
    ],
)
def test_a_dot_has_the_shape_and_formats_of_the_program(analysis, name, keep, shape, dtype, emulated_in):
    report = analysis(name, keep=keep)
    (dot,) = report["dots"]["items"]
    assert (dot["shape"], dot["dtype"], dot["emulated_in"]) == (shape, dtype, emulated_in)
    notes = [each["message"] for each in report["findings"] if each["rule"] == "emulated-dot"]
    assert [f"emulated in {emulated_in}" in note for note in notes] == [True] * bool(emulated_in)


@pytest.mark.parametrize("keep", [None, "amdgcn"])
@pytest.mark.parametrize(("name", "fused"), [("integer-remainder", []), ("divisions", [{"v_fma_f32": 1}])])
def test_the_fmas_of_an_integer_division_are_no_fused_arithmetic(analysis, name, fused, keep):
    uses = analysis(name, keep=keep)["numerics"]["items"]
    assert [use["instructions"] for use in uses if use["kind"] == "fused"] == fused


def test_rows_that_start_at_a_sum_of_ranges_are_aligned_to_two(analysis):
    load, store = analysis("overlap")["accesses"]["items"]
    assert (load["width_bits"], store["width_bits"]) == (64, 128)
    assert "the result of `+`" in load["limits"][0]["message"]


def test_an_atomic_load_is_made_once_and_passed_on_through_shared_memory(client, kernel_at):
    route = kernel_at("atomic-load")
    report = client.get(f"{route}/analysis").json()
    found = [(each["direction"], each["width_bits"]) for each in report["accesses"]["items"]]
    assert (found, report["shared_memory"]["peak_bytes"]) == ([("load", 32), ("store", 32)], 64)
    traffic = client.post(f"{route}/launch-plan", json={"grid": [1, 1, 1]}).json()["traffic"]
    assert (traffic["load_requests"], traffic["load_sectors"]) == (1, 2)  # not one for each of 4 warps


def test_the_thread_limit_is_not_applied_to_an_unknown_vendor(client, upload):
    attributes = '"ttg.num-warps" = 64 : i32, "ttg.threads-per-warp" = 16 : i32'
    ir = f"module attributes {{{attributes}}} {{\n{kernel()}\n}}\n"
    report = client.get(f"/api/v1/kernels/{upload(ir)['kernels'][0]['id']}/analysis").json()
    assert (report["resources"]["warps"], report["findings"]) == (64, [])
