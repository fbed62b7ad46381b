import json

import pytest

from tests.support import FIXTURES

DUMPS = list(json.loads((FIXTURES / "facts.json").read_text()))
HEALTHY = [
    "aligned",
    "pairs",
    "tail",
    "stencil",
    "persistent",
    "look-up",
    "tf32",
    "transposes",
    *(name for name in DUMPS if "strided" not in name and "control" not in name),
]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_kernel_has_no_warning(warnings, name):
    assert [each["message"] for each in warnings(name)] == []


@pytest.mark.parametrize(
    "name", [*DUMPS, "odd-length", "misaligned", "strided", "pairs", "look-up", "odd-rows"]
)
def test_widths_predicted_from_ttgir_are_those_of_the_assembly(analysis, name):
    def widths(report):
        return [each["width_bits"] for each in report["accesses"]["items"] if each["direction"] != "atomic"]

    whole = analysis(name)
    assert widths(analysis(name, keep="ttgir")) == widths(whole)
    assert widths(whole)
    assert None not in widths(whole)


def test_a_mask_is_blamed_on_its_argument(client, kernel_at):
    route = kernel_at("odd-length")
    (finding,) = client.get(f"{route}/findings").json()
    assert (finding["rule"], finding["severity"], finding["stage"]) == ("vector-width", "warning", "ttgir")
    assert "32 bits per instruction, where 128 are possible. The mask depends on `n`" in finding["message"]
    assert [place["source"]["line"] for place in finding["places"]] == [8, 9]
    ptx = client.get(f"{route}/stages/ptx/text").text.split("\n")
    assert sum("ld.global.b32" in ptx[line - 1] for line in finding["lines"]["ptx"]) == 4


@pytest.mark.parametrize(
    ("name", "instruction"),
    [
        ("odd-length", "ld.global.b32"),
        ("unswizzled", "ld.shared"),
        ("ordered", "atom.global"),
    ],
)
def test_a_link_leads_to_the_instruction_that_does_the_work(client, kernel_at, name, instruction):
    route = kernel_at(name)
    finding = client.get(f"{route}/findings").json()[0]
    ptx = client.get(f"{route}/stages/ptx/text").text.split("\n")
    assert instruction in ptx[finding["links"]["ptx"] - 1]
    assert finding["links"]["ttgir"] == finding["line"]


def test_an_unused_atomic_needs_no_ordering(warnings):
    (finding,) = warnings("ordered")
    assert (finding["rule"], finding["subject"], finding["source"]["line"]) == ("atomic-ordering", "dst", 10)
    assert 'sem="relaxed"' in finding["advice"]
    assert [each["subject"] for each in warnings("3.9-sm_80-control")] == ["bins_ptr"]


@pytest.mark.parametrize("change", [("acq_rel", "relaxed"), ("acq_rel", "release"), ("fadd,", "exch,")])
def test_an_ordering_that_was_chosen_or_may_guard_a_lock_is_left_alone(warnings, change):
    assert warnings("ordered", keep="ttgir ptx json", edit={"ttgir": change}) == []


def test_a_narrow_access_beside_a_long_loop_warns_only_if_it_wastes_sectors(warnings):
    assert warnings("swizzled") == []
    lanes_down_a_column = {"ttgir": ("[1, 32], warpsPerCTA = [4, 1]", "[32, 1], warpsPerCTA = [1, 4]")}
    assert "vector-width" in [each["rule"] for each in warnings("swizzled", edit=lanes_down_a_column)]


@pytest.mark.parametrize(
    ("name", "kind", "argument"),
    [
        ("misaligned", "alignment", "offset"),
        ("odd-rows", "alignment", "row"),
        ("strided", "stride", "stride"),
    ],
)
def test_an_address_is_blamed_on_its_argument(analysis, name, kind, argument):
    load, *others = [
        each for each in analysis(name)["accesses"]["items"] if each["width_bits"] < each["possible_bits"]
    ]
    assert [(limit["kind"], limit["arguments"]) for limit in load["limits"]] == [(kind, [argument])]
    assert others == []


def test_a_pointer_without_a_hint_is_blamed(warnings):
    unhinted = ("%src: !tt.ptr<f32> {tt.divisibility = 16 : i32}", "%src: !tt.ptr<f32>")
    (finding,) = warnings("aligned", keep="ttgir", edit={"ttgir": unhinted})
    assert "`src`, not known to be aligned to 16 bytes" in finding["message"]


def test_a_hint_on_the_offsets_lifts_the_limit(analysis):
    hint = (
        "tt.addptr %src, %offset :",
        "tt.addptr %src, %offset {tt.divisibility = dense<16> : tensor<1xi32>} :",
    )
    assert (
        analysis("misaligned", keep="ttgir", edit={"ttgir": hint})["accesses"]["items"][0]["width_bits"]
        == 128
    )


def test_a_narrow_layout_is_named(analysis):
    narrower = {"ttgir": ("sizePerThread = [4]", "sizePerThread = [1]")}
    load = analysis("aligned", keep="ttgir", edit=narrower)["accesses"]["items"][0]
    assert (load["width_bits"], load["basis"], load["limits"][0]["kind"]) == (32, "predicted", "layout")


def test_the_assembly_overrules_a_prediction_and_then_no_cause_is_given(analysis):
    report = analysis(
        "odd-length", edit={"ttgir": ("%n: i32 loc", "%n: i32 {tt.divisibility = 16 : i32} loc")}
    )
    load = report["accesses"]["items"][0]
    assert (load["width_bits"], load["limits"], report["findings"]) == (32, [], [])
    assert "no cause is given" in load["unknown"]


def test_ptx_alone_still_gives_widths(analysis):
    report = analysis("misaligned", keep="ptx")
    assert [(each["direction"], each["width_bits"]) for each in report["accesses"]["items"]] == [
        ("load", 32),
        ("store", 128),
    ]
    assert "no TTGIR" in report["unchecked"]


def test_a_gather_is_explained_but_is_no_warning(analysis):
    gather = analysis("look-up")["accesses"]["items"][1]
    assert (gather["buffer"], gather["limits"][0]["kind"]) == ("table", "indirect")


@pytest.mark.parametrize(
    ("name", "used", "cause"), [("strided", 2, "`stride`"), ("3.9-sm_80-strided", 4, "33")]
)
def test_a_stride_is_uncoalesced(warnings, name, used, cause):
    (finding,) = warnings(name)
    assert finding["rule"] == "uncoalesced"
    assert f"at most {used} bytes of each 32-byte sector" in finding["message"]
    assert f"are {cause}" in finding["message"]


def test_a_conversion_in_a_loop_names_the_ops_on_each_side(analysis):
    report = analysis("converts")
    (conversion,) = report["conversions"]["items"]
    assert (conversion["kind"], conversion["in_loop"], conversion["bytes"]) == ("shared", True, 4096)
    assert (conversion["producer"]["op"], conversion["consumer"]["op"]) == ("tt.dot", "tt.store")
    assert [(each["rule"], each["severity"]) for each in report["findings"]] == [
        ("layout-conversions", "warning"),
        ("pipelining", "info"),
    ]
    assert "store them once after the loop" in report["findings"][0]["advice"]


def test_the_shared_memory_moves_of_old_releases_are_not_conversions(analysis):
    assert [each["to_layout"] for each in analysis("2.2-sm_90-matmul")["conversions"]["items"]] == ["blocked"]


def test_an_ieee_dot_is_fma_and_says_why(warnings):
    (finding,) = warnings("ieee")
    assert (finding["rule"], finding["source"]["line"]) == ("tensor-cores", 33)
    assert "IEEE precision" in finding["message"]


def test_operands_that_the_compiler_widened_are_not_blamed_on_f32(warnings):
    (finding,) = warnings("turing")
    assert "32x32x32 f16 dot" in finding["message"]
    assert "does not use the tensor cores of sm_75 for f16" in finding["message"]


def test_a_tf32_dot_shows_its_instruction_and_is_information(analysis):
    report = analysis("tf32")
    halves = [(dot["instruction"], dot["shape"]) for dot in report["dots"]["items"]]  # split to prefetch
    assert halves == [("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", [16, 16, 8])] * 2
    notes = {(each["severity"], each["rule"], each["subject"]) for each in report["findings"]}
    assert notes == {("info", "numerics", "tf32"), ("info", "pipelining", "a and b")}  # it has two stages


@pytest.mark.parametrize(("name", "buffers"), [("3.9-sm_80-matmul", 2), ("2.2-sm_90-matmul", 3)])
def test_a_pipelined_loop_shows_its_copies_and_buffers(analysis, name, buffers):
    (loop,) = analysis(name)["loops"]["items"]
    assert (loop["method"], loop["async_copies"], loop["buffers"], loop["stalled"]) == (
        "async copies",
        2,
        buffers,
        [],
    )
    assert min(loop["waits"], loop["barriers"]) >= 1


def test_an_inner_loops_prologue_is_not_mistaken_for_either_loops_own_work(analysis):
    tiles, inner = analysis("persistent")["loops"]["items"]
    assert (tiles["pipelined"], tiles["barriers"]) == (False, 2)
    assert (inner["pipelined"], inner["barriers"]) == (True, 2)


def test_a_batched_dot_is_not_told_that_a_larger_tile_gets_the_newer_instruction(analysis):
    (dot,) = analysis("batched")["dots"]["items"]
    assert dot["instruction"] == "mma.sync"
    assert "batch dimension" in dot["reason"]


def test_a_stencils_shifted_loads_still_show_their_cause(analysis):
    narrow = [each for each in analysis("stencil")["accesses"]["items"] if each["width_bits"] == 32]
    assert [each["limits"][0]["offset"] for each in narrow] == [-1, 1]


def test_a_load_too_narrow_to_be_asynchronous_stalls_the_loop(warnings):
    narrow, stalled = warnings("odd-rows")
    assert (narrow["rule"], stalled["rule"], stalled["subject"]) == ("vector-width", "pipelining", "a")


def test_approximate_arithmetic_is_found(analysis):
    uses = {each["kind"]: each for each in analysis("3.9-sm_80-layer_norm")["numerics"]["items"]}
    assert "div.full.f32" in uses["approximate"]["instructions"]
    assert "fused" in uses
    assert "tf32" not in uses


def test_the_notes_on_rounding_are_one_finding(analysis):
    (folded,) = analysis("3.9-sm_80-layer_norm")["findings"]
    assert (
        folded["message"]
        == "Rounding is affected by fused multiply-adds, approximations and flushing to zero."
    )
    assert [each["subject"] for each in folded["parts"]] == ["fused", "approximate", "flush-to-zero"]
    assert "`div.full.f32`" in folded["parts"][1]["message"]


@pytest.mark.parametrize(
    "damage",
    [
        ("sizePerThread = [4]", "sizePerThread = [3]"),
        ("#ttg.blocked", "#vendor.secret"),
        ("tt.addptr %src, %offset", "tt.addptr %nowhere"),
        ("tensor<512x", "tensor<?x"),
        ("tt.return", ""),
    ],
)
def test_damaged_ir_gives_no_finding_and_no_failure(client, kernel_at, damage):
    route = kernel_at("aligned", keep="ttgir", edit={"ttgir": damage})
    assert client.get(f"{route}/findings").json() == []
    assert client.post(f"{route}/launch-plan").status_code < 500
