"""The editor and the passes, in a browser."""

import re
import threading

import pytest
from playwright.sync_api import expect

from app.core.errors import DiskFullError
from app.storage.kernels import Kernels
from tests.compiling.support import line_of, needs_triton_3_9
from tests.web.views import held_back

pytestmark = pytest.mark.triton

ADD = "3.9-sm_80-add"
COMPILED = {"timeout": 120_000}


def retype(page, old, new):
    """Select a piece of the editor's text, and type over it."""
    select = """(area, old) => {
      area.focus();
      area.setSelectionRange(area.value.indexOf(old), area.value.indexOf(old) + old.length);
    }"""
    expect(page.locator(".editor-input")).to_have_value(re.compile(re.escape(old)), **COMPILED)
    page.locator(".editor-input").evaluate(select, old)
    page.keyboard.type(new)


def open_editor(page, kernel_id):
    page.set_viewport_size({"width": 1600, "height": 2400})
    page.goto(f"/kernels/{kernel_id}?panes=ttgir,ptx")
    page.get_by_role("button", name="Edit", exact=True).click()


def test_editing_a_layout_changes_the_ptx(page, kernel_of):
    parent = kernel_of(ADD)
    open_editor(page, parent)
    ptx = page.locator(".pane[data-pane=ptx]")
    expect(ptx).to_contain_text("ld.global.v4.b32")

    retype(page, "sizePerThread = [4]", "sizePerThread = [2]")
    page.keyboard.press("Control+Enter")

    expect(ptx).to_contain_text("ld.global.v2.b32", **COMPILED)
    expect(ptx).not_to_contain_text("ld.global.v4.b32")
    assert parent not in page.url
    ptx.locator(".line", has_text="ld.global.v2.b32").first.click()
    expect(page.locator(".editor-lines .linked", has_text="tt.load")).to_have_count(1)
    expect(page).to_have_url(re.compile("at=ptx"))

    page.go_back()
    page.go_back()
    expect(ptx).to_contain_text("ld.global.v4.b32")
    expect(page.locator(".editor-input")).to_have_value(re.compile(r"sizePerThread = \[4\]"))


def test_a_syntax_error_shows_at_its_line(page, kernel_of, text_of):
    kernel_id = kernel_of(ADD)
    line = line_of(text_of(kernel_id, "ttgir"), "arith.addf")
    open_editor(page, kernel_id)

    retype(page, "arith.addf", "arith.addf oops")
    page.keyboard.press("Control+Enter")

    expect(page.locator(f".editor-note[data-line='{line}']")).to_contain_text("expected", **COMPILED)
    expect(page.locator(".editor-numbers .error")).to_have_text(str(line))
    expect(page.locator(".editor-lines .error")).to_contain_text("arith.addf oops")
    page.keyboard.type("x")
    expect(page.locator(".editor-note")).to_have_count(0)


def test_a_draft_survives_a_reload_until_it_is_reverted(page, kernel_of, text_of):
    kernel_id = kernel_of(ADD)
    open_editor(page, kernel_id)
    retype(page, "arith.addf", "arith.mulf")
    page.locator("select[name=target]").select_option("sm_90")

    page.reload()

    expect(page.locator(".editor-input")).to_have_value(re.compile("arith.mulf"))
    expect(page.locator("select[name=target]")).to_have_value("sm_90")
    page.get_by_role("button", name="Revert").click()
    page.reload()
    expect(page.locator(".editor-input")).to_have_value(text_of(kernel_id, "ttgir"))


def test_the_upgraded_text_takes_the_place_of_the_old(page, kernel_of):
    open_editor(page, kernel_of("2.2-sm_90-add"))
    expect(page.locator(".editor-input")).to_have_value(re.compile("#triton_gpu.blocked"))

    page.get_by_role("button", name="Compile").click()

    expect(page.locator(".editor-input")).to_have_value(re.compile("#ttg.blocked"), **COMPILED)


def test_a_written_kernel_opens_and_shows_its_passes(page):
    page.goto("/write")
    page.locator("input[name=x_ptr]").fill("*fp16:16")
    page.keyboard.press("Control+Enter")

    expect(page.locator(".pane[data-pane=ttgir]")).to_contain_text("1024 f16", **COMPILED)
    expect(page.locator("input[name=x_ptr]")).to_have_value("*fp16:16")
    page.locator(".pane[data-pane=ttgir] .code-scroll").evaluate("pane => pane.scrollTop = 0")
    alias = page.locator(".pane[data-pane=ttgir] .line", has_text="#blocked =")
    with held_back(page, "**/passes"):
        alias.click()
        page.get_by_role("button", name="Which pass brought this in?").click()
        alias.click()  # draws the inspector again while the answer is still on its way
        expect(page.get_by_text("Collecting the passes…")).to_be_visible()
    page.get_by_role("button", name="TritonGPUCoalesce").click(**COMPILED)
    expect(page.locator(".pane[data-pane=passes] .line.selected")).to_contain_text("sizePerThread = [8]")
    page.keyboard.press("w")  # or the load is too far down in so narrow a pane
    expect(page.locator(".line.added", has_text="tt.load")).to_have_count(1)


@needs_triton_3_9
def test_opening_a_kernel_gets_exact_links(page, client, kernel_of):
    kernel_id = kernel_of(ADD)

    page.goto(f"/kernels/{kernel_id}")

    expect(page.locator("[data-fact=exact]")).to_have_text("exact links", **COMPILED)
    assert client.get(f"/api/v1/kernels/{kernel_id}/links?from=ptx&to=ttgir").json()["basis"] == "exact"


def test_one_click_takes_bare_ir_to_its_ptx(page, kernel_of, text_of):
    bare = kernel_of(text_of(kernel_of(ADD), "ttgir"))
    page.goto(f"/kernels/{bare}")

    page.get_by_role("button", name="Get PTX").click()

    expect(page.locator(".pane[data-pane=ptx]")).to_contain_text("ld.global.v4.b32", **COMPILED)
    assert ".target sm_80" in text_of(page.url.split("?")[0].rpartition("/")[2], "ptx")
    expect(page.get_by_role("button", name="Edit", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Get PTX")).to_have_count(0)
    page.go_back()
    expect(page.get_by_role("button", name="Get PTX")).to_be_visible()


def test_bare_ir_that_does_not_compile_says_why(page, kernel_of, text_of):
    broken = text_of(kernel_of(ADD), "ttgir").replace("arith.addf", "arith.addf oops")
    page.goto(f"/kernels/{kernel_of(broken)}")

    page.get_by_role("button", name="Get PTX").click()

    said = f"Line {line_of(broken, 'oops')}: expected SSA operand"
    expect(page.get_by_role("dialog").get_by_role("alert")).to_have_text(said, **COMPILED)


def test_the_pane_of_passes_hides_locations_and_finds_like_any_other(page, kernel_of, compiled):
    child = compiled(kernel_of(ADD), stage="ttir")
    page.goto(f"/kernels/{child['id']}?panes=passes")
    location = page.locator(".pane[data-pane=passes] .t-noise").first

    expect(page.locator(".pane[data-pane=passes] .line").first).to_be_visible(**COMPILED)
    expect(location).to_have_count(0)
    page.get_by_role("button", name="Noise").click()
    expect(location).to_contain_text("loc(")

    page.get_by_role("button", name="Find in this pass").click()
    page.keyboard.type("tt.load\n")
    expect(page.locator(".finder [role=status]")).to_have_text("2 of 2")
    expect(page.locator(".line.found")).to_contain_text("%y")


def test_another_target_shows_its_notices_and_a_failure_leads_to_its_stages(page, kernel_of):
    page.goto(f"/kernels/{kernel_of(ADD)}?panes=ttir,ptx")
    page.get_by_role("button", name="Edit", exact=True).click()
    page.locator(".editor-choices select[name=target]").select_option("gfx942")
    page.get_by_role("button", name="Compile").click()
    expect(page.locator(".editor-outcome")).to_contain_text("allows buffer loads", **COMPILED)

    editor = page.locator(".editor-input")
    assembly = (
        r'tt.elementwise_inline_asm "bad" {constraints = "=v,v", packed_element = 1 : i32, pure = true}'
    )
    editor.fill(
        re.sub(r"arith\.addf (%\w+), %\w+ : (\S+)", rf"{assembly} \1 : \2 -> \2", editor.input_value())
    )
    page.keyboard.press("Control+Enter")
    link = page.get_by_role("link", name="Open the stages made before the failure")
    expect(link).to_be_visible(**COMPILED)
    link.click()

    expect(page.locator("#notices")).to_contain_text("It failed while making")


def test_the_new_ptx_shows_before_the_job_ends_and_goes_if_it_fails(page, kernel_of, monkeypatch):
    seen = threading.Event()

    def refuse_to_store(*_):
        seen.wait(120)
        raise DiskFullError

    monkeypatch.setattr(Kernels, "add", refuse_to_store)
    page.set_viewport_size({"width": 1366, "height": 2400})
    page.goto(f"/kernels/{kernel_of(ADD)}?panes=ttir,ttgir")
    page.get_by_role("button", name="Edit", exact=True).click()
    expect(page).to_have_url(re.compile("panes=edit(,|%2C)ptx"))
    ptx = page.locator(".pane[data-pane=ptx]")
    expect(ptx).to_contain_text("ld.global.v4.b32")
    retype(page, "sizePerThread = [4]", "sizePerThread = [2]")
    page.keyboard.press("Control+Enter")
    try:
        expect(ptx).to_contain_text("ld.global.v2.b32", **COMPILED)
        expect(ptx.locator(".compile-preview")).not_to_contain_text(".loc")
    finally:
        seen.set()

    expect(page.get_by_role("alert")).to_contain_text("disk")
    expect(ptx).not_to_contain_text("ld.global.v2.b32")
