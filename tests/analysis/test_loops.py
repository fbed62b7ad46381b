"""The fixtures in `loops` are Triton 3.9's builds of looping.py. Line numbers are those of that file."""

import playwright.sync_api
import pytest

from app.analysis.dots import slowed_dots
from app.analysis.overlap import passes_ahead
from app.cli.choosing import kernels_at
from app.core.settings import Settings
from tests.support import FIXTURES

expect = playwright.sync_api.Expect()
expect.set_options(timeout=60_000)


def loads_of(loop):
    return {step["title"].removeprefix("Load "): step for step in loop["steps"] if step["kind"] == "load"}


def only(report, rule):
    (finding,) = (each for each in report["findings"] if each["rule"] == rule)
    return finding


def test_a_small_asynchronous_copy_does_not_make_a_loop_pipelined(analysis):
    report = analysis("used-twice")
    (loop,) = report["loops"]["items"]
    assert (loop["pipelined"], loop["overlap"], loop["load_bytes"]) == (False, "partial", 36 * 1024)
    assert loop["dot_operations"] == 2 * 16 * 32 * (512 + 64 + 512)
    timing = {name: (step["asynchronous"], step["passes_ahead"]) for name, step in loads_of(loop).items()}
    assert timing == {"big": (False, 0), "small": (True, 2)}
    finding = only(report, "pipelining")
    assert (finding["severity"], finding["subject"], finding["source"]["line"]) == ("warning", "big", 29)
    assert "once for each use" in finding["advice"]
    assert "tl.trans" in only(report, "layout-conversions")["advice"]


def test_a_copy_into_one_buffer_overlaps_nothing_and_the_advice_mends_it(analysis):
    report = analysis("paged")
    (loop,) = report["loops"]["items"]
    pages = loads_of(loop)["pages"]
    assert (loop["overlap"], pages["asynchronous"], pages["overlaps"]) == ("none", True, False)
    assert (pages["waited_after"], pages["waited_step"], loop["steps"][0]["kind"]) == (1, 0, "wait")
    assert "Raise num_stages to 5" in only(report, "pipelining")["advice"]

    mended = analysis("paged-five-stages")
    assert mended["loops"]["items"][0]["pipelined"]
    assert "pipelining" not in [each["rule"] for each in mended["findings"]]


def test_a_loaded_address_is_blamed_for_every_copy_that_it_leaves_one_buffer(analysis):
    finding = only(analysis("sparse"), "pipelining")
    assert (finding["subject"], "comes from another load" in finding["message"]) == ("a and b", True)


def test_the_passes_that_unrolling_leaves_over_raise_nothing(analysis):
    report = analysis("unrolled")
    assert [loop["overlap"] for loop in report["loops"]["items"]] == ["full", "none"]
    assert "pipelining" not in [each["rule"] for each in report["findings"]]


def test_one_buffer_is_noted_where_the_dump_does_not_state_its_stages(analysis):
    finding = only(analysis("tf32", keep="ttgir ptx"), "pipelining")
    assert (finding["severity"], "Its one buffer" in finding["message"]) == ("info", True)


def test_an_assertion_is_blamed_for_stopping_the_pipeline(analysis):
    report = analysis("asserting")
    assert "a loop with an assertion" in only(report, "pipelining")["message"]
    kinds = [step["kind"] for step in report["loops"]["items"][0]["steps"]]
    assert kinds == ["call", "load", "barrier", "on chip", "load", "on chip", "barrier", "dot", "wait"]


def test_a_stall_of_no_known_cause_is_still_a_warning(analysis):
    finding = only(
        analysis("asserting", keep="ttgir json", edit={"ttgir": ("tt.assert", "x.y")}), "pipelining"
    )
    assert (finding["severity"], finding["advice"]) == ("warning", None)


def test_a_load_that_lost_its_pointer_leaves_the_others_analysed(analysis):
    report = analysis("asserting", keep="ttgir json", edit={"ttgir": ("tt.load %x_21", "tt.load")})
    assert only(report, "pipelining")["subject"] == "b"


def test_a_prefetch_leaves_the_overlap_unknown(analysis):
    report = analysis("asserting", keep="ttgir json", edit={"ttgir": ("tt.assert", "ttig.prefetch")})
    assert (report["loops"]["items"][0]["overlap"], report["loops"]["items"][0]["stalled"]) == ("unknown", [])


def test_serialized_wgmma_is_read_from_the_cubin(analysis):
    finding = only(analysis("sm_90-serialized"), "ptxas-warning")
    assert (finding["severity"], finding["subject"]) == ("warning", "wgmma")
    assert "tl.device_assert" in finding["advice"]
    assert "ptxas-warning" not in [each["rule"] for each in analysis("3.6-sm_90-attention")["findings"]]


@pytest.mark.parametrize("name", ["int8-along-n", "fp8-along-n"])
def test_an_8_bit_operand_must_be_contiguous_along_k(analysis, name):
    finding = only(analysis(name), "operand-order")
    assert (finding["severity"], finding["subject"], finding["source"]["line"]) == ("warning", "b", 17)
    assert "as [N, K]" in finding["advice"]


def test_an_8_bit_operand_along_k_raises_nothing(warnings):
    assert warnings("int8-along-k") == []


def test_a_dot_that_is_emulated_for_its_tile_is_told_the_tile(analysis):
    assert "a multiple of 64" in only(analysis("fp8-short"), "emulated-dot")["advice"]


def test_partitions_have_their_own_warps_and_registers(analysis):
    consumer, producer = analysis("specialized")["loops"]["items"]
    limits = [(each["name"], each["warps"], each["registers"]) for each in consumer["partitions"]]
    assert limits == [("default", 4, 256), ("partition0", 1, 24), ("partition1", 2, 24)]
    assert [(each["partition"], each["method"]) for each in (consumer, producer)] == [
        (1, "another warp"),
        (2, "TMA"),
    ]
    assert [step["title"] for step in producer["steps"]] == [
        "Wait for a dot of partition0",
        "Load a",
        "Load b",
    ]
    assert producer["steps"][1]["waited_at"] == consumer["steps"][0]["place"]


@pytest.mark.parametrize(
    ("name", "ahead", "slowed"),
    [
        ("used-twice", [0, 2], []),
        ("int8-along-k", [1, 1], []),  # it reads the next tile early, so the wait comes a pass before the use
        ("fp8-along-n", [0, 2], ["operand order"]),
        ("fp8-short", [2, 2], ["emulated"]),
    ],
)
def test_other_analyses_get_each_loads_lead_and_each_dots_handicap(name, ahead, slowed, tmp_path):
    (kernel,) = kernels_at(FIXTURES / "loops" / name, None, Settings(data=tmp_path))
    assert (list(passes_ahead(kernel).values()), list(slowed_dots(kernel).values())) == (ahead, slowed)


def test_inspect_lists_a_pass(tritonscope):
    text = " ".join(tritonscope("inspect", FIXTURES / "loops" / "used-twice").stdout.split())
    assert "looping.py:28: Partly pipelined: 32 KB of 36 KB have no overlap." in text
    assert "ttgir:140 Load small: 4 KB, asynchronous, 2 passes ahead, waited for at ttgir:115" in text


def test_the_overview_draws_a_pass_whose_steps_lead_to_their_lines(page, kernel_at):
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(kernel_at("used-twice").removeprefix("/api/v1") + "?tab=overview")
    section = page.locator("[data-section=loops]")
    expect(section.locator("summary")).to_contain_text("partly pipelined")
    expect(section.locator(".step:has(.exposed-load .issue)")).to_contain_text("Load big")
    expect(section.locator(".step:has(.hidden-load .awaited)")).to_contain_text("Wait for small")
    assert section.evaluate("section => section.scrollWidth <= section.clientWidth")
    section.get_by_role("link", name="Load small").click()
    expect(page.locator('.pane[data-pane=ttgir] .line.selected[data-line="140"]')).to_be_visible()

    page.goto(kernel_at("specialized").removeprefix("/api/v1") + "?tab=overview")
    expect(section.locator(".loop-lane")).to_contain_text(
        ["default 4 warps, at most 256 registers", "Dot 128x32x32 f16", "Load a"]
    )
