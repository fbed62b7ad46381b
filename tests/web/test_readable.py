"""Whole lines on a laptop: wrapping, compact types, a wide pane, and where a kernel opens."""

import re

import pytest
from playwright.sync_api import expect

from app.web.views.compacting import compact_line
from tests.support import FIXTURES
from tests.web.views import EXAMPLES, LAPTOP, line_of

TTGIR, PTX = (EXAMPLES / f"matmul/matmul.{stage}" for stage in ("ttgir", "ptx"))
LOOP, DOT = line_of(TTGIR, "scf.for"), line_of(TTGIR, "ttng.warp_group_dot ")

# Scrolls down a pane, and gives each line that was at some time wholly inside it.
READ_DOWN = """async (scroller) => {
  const read = {};
  for (let before = -1; scroller.scrollTop !== before; ) {
    const view = scroller.getBoundingClientRect();
    for (const line of scroller.querySelectorAll(".line")) {
      const text = new Range();
      text.selectNodeContents(line.lastElementChild);
      const { left, right, top, bottom } = text.getBoundingClientRect();
      if (left >= view.left && right <= view.right && top >= view.top && bottom <= view.bottom)
        read[line.dataset.line] = String(text);
    }
    before = scroller.scrollTop;
    scroller.scrollTop += 300;
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  }
  return read;
}"""


def test_a_laptop_opens_on_the_loop_and_shows_all_its_characters(view, matmul):
    view.page.set_viewport_size(LAPTOP)
    view.open(matmul)

    assert view.panes() == ["python", "ttgir"]
    pane = view.pane("ttgir").locator(".code-scroll")
    assert view.line("ttgir", LOOP).bounding_box()["y"] == pane.bounding_box()["y"]
    ttgir, python = (
        view.pane(each).locator(".code-scroll").evaluate(READ_DOWN) for each in ("ttgir", "python")
    )
    assert ttgir.keys() >= set(map(str, range(LOOP, line_of(TTGIR, "scf.yield") + 2)))
    assert ttgir[str(DOT)] == (
        "  %acc_72 = ttng.warp_group_dot %a_70, %b_71, %arg6 {inputPrecision = 0, isAsync = true}"
        " : 64x32 f16 #shared #smem * 32x64 f16 #shared1 #smem -> 64x64 f32 #mma"
    )
    assert python["20"] == "  tl.store(c_ptr + rows[:, None] * N + cols[None, :], acc.to(tl.float16))"


def test_types_wrapping_and_width_have_keys_and_stay_in_the_address(view, matmul):
    view.page.set_viewport_size(LAPTOP)
    page, dot = view.open(matmul).page, view.line("ttgir", DOT)

    view.token("ttgir", DOT, "f32").hover()
    expect(page.get_by_role("tooltip")).to_have_text("tensor<64x64xf32, #mma>")
    view.click_line("ttgir", DOT)
    expect(dot).to_contain_class("selected")
    before = dot.bounding_box()
    view.press("y", "w")
    expect(dot).to_contain_text("-> tensor<64x64xf32, #mma>")
    assert (dot.bounding_box()["y"], dot.bounding_box()["height"]) == (before["y"], 18)

    view.press("z")
    expect(page).to_have_url(re.compile("types=full&wrap=0&wide=ttgir"))
    page.reload()
    expect(dot).to_contain_text("-> tensor<64x64xf32, #mma>")
    assert view.pane("ttgir").bounding_box()["width"] == LAPTOP["width"]
    view.press("1")
    expect(view.pane("ttgir")).to_be_hidden()
    expect(view.pane("python")).to_be_visible()
    view.press("Escape")
    expect(view.inspector).to_be_visible()
    expect(dot).to_contain_class("selected")

    # With no wrapping, a jump leads to the beginning of its line.
    view.pane("python").locator(".code-scroll").evaluate("pane => pane.scrollLeft = 200")
    view.click_line("ttgir", line_of(TTGIR, "arith.truncf"))
    expect(view.numbers("python", "linked")).to_have_text(["20"])
    expect(view.pane("python").locator(".code-scroll")).to_have_js_property("scrollLeft", 0)


def test_scrolling_up_through_unmeasured_lines_moves_the_text_by_just_as_much(view, matmul):
    view.page.set_viewport_size(LAPTOP)
    view.open(matmul)
    moves = """async (scroller) => {
      const moved = [];
      for (let step = 0; step < 8; step++) {
        const line = [...scroller.querySelectorAll(".line")][8];
        const before = line.getBoundingClientRect().top;
        scroller.scrollTop -= 100;
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        moved.push(line.getBoundingClientRect().top - before);
      }
      return moved;
    }"""
    assert view.pane("ttgir").locator(".code-scroll").evaluate(moves) == [100] * 8


@pytest.mark.parametrize(
    ("dump", "source", "starts"),
    [
        (
            EXAMPLES / "matmul",
            [EXAMPLES / "kernels/matmul.py"],
            {"python": "for _ in", "ttir": "scf.for", "ptx": "Inner Loop Header"},
        ),
        (
            EXAMPLES / "vector_add",
            [EXAMPLES / "kernels/vector_add.py"],
            {"python": "idx = tl", "ttgir": "arith.constant", "ptx": "ld.param"},
        ),
        (FIXTURES / "dumps/2.2-sm_90-matmul", [], {"ttgir": "scf.for", "ptx": "$L__BB0_2:"}),
        (FIXTURES / "dumps/3.9-gfx942-add", [], {"amdgcn": "s_load_dword"}),
    ],
)
def test_each_stage_opens_on_its_loop_or_first_statement(client, store_kernel, dump, source, starts):
    kernel = store_kernel(dump, *source)

    for stage, wanted in starts.items():
        route = f"/api/v1/kernels/{kernel}/stages/{stage}"
        lines = client.get(f"{route}/text").text.split("\n")
        first = next(number for number, line in enumerate(lines, 1) if wanted in line)
        assert client.get(f"{route}/outline").json()["start"] == first, stage


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("tensor<32x1x!tt.ptr<f16>, #blocked>, tensor<8xi1>", "32x1 ptr<f16> #blocked, 8 i1"),
        ("tensor<64xf32, #ttg.slice<{dim = 1, parent = #mma}>>", "64 f32 slice<1, #mma>"),
        ("-> <2x32xf8E4M3FN, #shared, #smem, mutable>", "-> 2x32 f8E4M3FN #shared #smem"),
        ("!tt.tensordesc<tensor<64x64xbf16, #shared>>", "tensordesc<64x64 bf16 #shared>"),
        (
            "tensor<4xi32, #triton_gpu.blocked<{order = [1, 0], warps = [4]}>>",
            "4 i32 blocked<order = [1, 0], warps = [4]>",
        ),
        ("dense<0> {axis = 1 : i32} : i32", "dense<0> {axis = 1} : i32"),
        *((same, same) for same in ['"tensor<4xf32>" // tensor<4xf32>', "tensor<4xf32, #cut"]),
    ],
)
def test_compact_types(written, shown):
    assert compact_line(written) == shown
