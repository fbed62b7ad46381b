"""Links, panes and the URL, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import FIXTURES
from tests.web.views import EXAMPLES, HOSTILE, PATIENCE, KernelView, held_back, line_of

PTX = EXAMPLES / "vector_add/vector_add.ptx"
FIRST_LOAD = line_of(PTX, "ld.global")


def test_the_overview_shows_until_code_is_clicked_and_stays_for_its_own_links(page, vector_add):
    view = KernelView(page)
    view.open(vector_add)
    tab = page.get_by_role("tab", selected=True)
    expect(tab).to_contain_text("Overview")
    view.click_line("ttgir", 19)
    expect(tab).to_have_text("Selection")
    view.press("Escape")
    page.locator("summary", has_text="Global").click(**PATIENCE)
    view.inspector.get_by_role("link", name="TTGIR 19").first.click()
    expect(view.numbers("ttgir", "selected")).to_have_text(["19"])
    expect(tab).to_contain_text("Overview")
    for old, new in (("findings", "Overview"), ("layout", "Selection")):
        view.open(vector_add, f"tab={old}")
        expect(tab).to_contain_text(new)


def test_a_click_on_an_expression_selects_only_its_code(view, vector_add):
    view.open(vector_add)
    assert view.panes() == ["python", "ttgir", "ptx"]

    view.token("python", 9, "load").click()
    expect(view.numbers("ttgir", "linked")).to_have_text(["19"])
    expect(view.line("ptx", FIRST_LOAD)).to_contain_class("linked")
    expect(view.inspector).to_contain_text("tl.load(x_ptr + idx, mask=live)")

    view.token("python", 9, "+").click()
    expect(view.numbers("ttgir", "linked")).to_have_text(["17", "18"])
    expect(view.line("ptx", FIRST_LOAD)).not_to_contain_class("linked")

    view.click_line("python", 9)
    expect(view.numbers("ttgir", "linked")).to_have_text(["17", "18", "19"])
    expect(view.pane("ttgir").locator(".link-counter")).to_have_text("by location1 of 3")
    view.pane("ttgir").get_by_role("button", name="Previous linked line").click()
    expect(view.numbers("ttgir", "current")).to_have_text(["19"])
    expect(view.pane("ttgir").locator(".link-count")).to_have_text("3 of 3")


@pytest.mark.triton
def test_from_python_to_sass_and_back(view, vector_add):
    view.open(vector_add, "panes=python,sass")

    view.token("python", 11, "store").click()
    store = view.pane("sass").locator(".line.linked", has_text="STG.E.128").first
    store.locator(".t-keyword").click()

    expect(view.numbers("python", "linked")).to_have_text(["11"])
    expect(view.inspector).to_contain_text("Writes global memory")
    expect(view.inspector.locator(".call-stack")).to_contain_text("vector_add.py:11:5")
    expect(view.inspector.locator("[data-stage=ptx]")).to_contain_text("1 lineexact")


def test_hover_previews_and_bands_agree_across_panes(view, vector_add):
    view.open(vector_add)

    def colour(pane, number):
        return view.line(pane, number).evaluate("line => getComputedStyle(line).backgroundColor")

    assert colour("python", 9) == colour("ttgir", 19) == colour("ptx", FIRST_LOAD) != colour("python", 10)
    view.line("ttgir", 22).locator(".line-number").hover()
    expect(view.numbers("python", "previewed")).to_have_text(["10"])
    expect(view.page.locator(".line.linked")).to_have_count(0)


def test_inferred_links_are_labelled(view, old_add):
    view.open(old_add)

    view.pane("ttgir").locator(".t-keyword", has_text="tt.store").click()

    expect(view.pane("ptx").locator(".line.linked", has_text="st.global").first).to_be_visible()
    expect(view.pane("ptx").locator(".link-counter .badge")).to_have_text("inferred")
    expect(view.inspector.locator(".call-stack")).to_contain_text("inferred")


def test_the_view_lives_in_the_url_and_back_works(view, vector_add):
    page = view.open(vector_add).page
    view.click_line("ttgir", 19)
    expect(page).to_have_url(re.compile(r"\?at=ttgir:19$"))
    view.pane("ptx").get_by_role("combobox").select_option("llir")
    expect(view.pane("llir").locator(".line.linked", has_text="ld.global").first).to_be_visible()
    page.get_by_role("tab", name="Info").click()
    expect(page).to_have_url(re.compile(r"\?at=ttgir:19&panes=python,ttgir,llir&tab=info$"))

    page.reload()
    expect(view.numbers("ttgir", "selected")).to_have_text(["19"])
    expect(view.numbers("python", "linked")).to_have_text(["9"])
    expect(page.get_by_role("tab", name="Info")).to_have_attribute("aria-selected", "true")

    page.go_back()
    page.go_back()
    expect(view.line("ptx", FIRST_LOAD)).to_contain_class("linked")
    page.go_back()
    expect(page.locator(".line.selected, .line.linked")).to_have_count(0)


def test_an_address_that_does_not_fit_the_kernel_still_opens(view, vector_add):
    view.page.goto(f"/kernels/{vector_add}?panes=amdgcn,python.9,ttir,ttir,nothing&at=ttir:9999&tab=gone")

    expect(view.page.locator(".toast")).to_have_text("This kernel has no TTIR 9999.")
    expect(view.pane("nothing")).to_contain_text("no such view")
    expect(view.inspector).to_contain_text("Click any line")
    assert view.panes() == ["ptx", "ttir", "nothing"]


def test_panes_are_added_swapped_resized_and_closed(view, vector_add):
    page = view.open(vector_add, "panes=python,ttir,ptx").page
    page.get_by_role("button", name="Add a pane").click()
    page.get_by_role("button", name="Add a pane").click()
    expect(page.locator(".toast")).to_contain_text("Four panes is the most")
    view.pane("python").get_by_role("combobox").select_option("ttir")
    assert view.panes()[:2] == ["ttir", "python"]

    before = view.pane("ttir").bounding_box()["width"]
    edge = view.pane("python").bounding_box()["x"]
    page.mouse.move(edge + 2, 400)
    page.mouse.down()
    page.mouse.move(edge + 92, 400, steps=3)
    page.mouse.up()
    assert view.pane("ttir").bounding_box()["width"] == pytest.approx(before + 90, abs=3)

    for _ in range(3):
        page.get_by_role("button", name="Close this pane").last.click()
    assert view.panes() == ["ttir"]
    expect(page.get_by_role("button", name="Close this pane")).to_have_count(0)


@pytest.mark.triton
def test_the_other_panes_do_not_wait_for_the_disassembler(view, vector_add):
    held = []
    view.page.route(re.compile(r"/sass/|to=sass"), lambda route: held.append(route))
    view.page.goto(f"/kernels/{vector_add}?panes=python,ptx,sass")

    view.token("python", 9, "load").click()

    expect(view.line("ptx", FIRST_LOAD)).to_contain_class("linked")
    expect(view.pane("sass")).to_contain_text("Disassembling")
    assert held


def test_another_kernel_opens_in_place_with_the_same_panes(view, upload, folder):
    kernels = upload(folder(EXAMPLES / "vector_add", EXAMPLES / "transpose"))["kernels"]
    ids = {kernel["name"]: kernel["id"] for kernel in kernels}
    page = view.open(ids["vector_add"], "panes=ttir&at=ttir:12").page

    with held_back(page, "**/table"):
        view.press("K")
        page.keyboard.type("trans")
        view.press("Enter")

    expect(page).to_have_url(re.compile(rf"/{ids['transpose']}\?panes=ttir$"))
    expect(view.pane("ttir")).to_contain_text("@transpose")
    page.go_back()
    expect(view.pane("ttir")).to_contain_text("@vector_add")
    expect(view.numbers("ttir", "selected")).to_have_text(["12"])
    expect(page).to_have_title("vector_add · tritonscope")


def long_ptx():
    """The example, with its own instructions far below the first screen."""
    padding = "\tmov.u32 %r0, 0;\n" * 2000
    return PTX.read_text().replace("$L__tmp0:", f"{padding}$L__tmp0:")


def test_links_survive_a_slow_fetch_of_the_lines_they_lead_to(view, store_kernel):
    # With noise on show, a jump needs lines that do not come with the links.
    page = view.open(store_kernel(long_ptx()), "noise=1").page

    with held_back(page, "**/ptx/window*"):
        view.click_line("python", 11)
        expect(view.pane("ptx").locator(".link-count")).to_contain_text("1 of")
        page.wait_for_timeout(400)  # longer than the page waits before it calls links slow

    expect(view.pane("ptx").locator(".line.linked", has_text="st.global").first).to_be_in_viewport()


def test_a_jump_needs_no_second_request_and_its_lines_end_up_whole(view, store_kernel):
    page = view.open(store_kernel(long_ptx())).page
    page.set_viewport_size({"width": 1000, "height": 700})  # the pane is now narrower than a store
    page.route("**/ptx/window*", lambda route: None)

    view.click_line("python", 11)

    store = view.pane("ptx").locator(".line.linked", has_text="st.global").first
    expect(store).to_be_in_viewport()
    expect(store.locator(".line-code")).to_have_text(
        PTX.read_text().split("\n")[line_of(PTX, "st.global") - 1]
    )


@pytest.mark.parametrize("lines_after", [0, 200])
def test_code_shows_before_the_scripts_and_stays_where_it_is(view, store_kernel, tmp_path, lines_after):
    source = tmp_path / "vector_add.py"
    source.write_text((EXAMPLES / "kernels/vector_add.py").read_text() + f"# {HOSTILE}\n" * (lines_after + 1))
    page = view.page
    texts = {"python": "onerror=alert(1)", "ttgir": "tt.make_range", "ptx": "ld.param"}

    def corners():
        lines = (view.pane(pane).locator(".line-code", has_text=text).first for pane, text in texts.items())
        return [round(line.bounding_box()[axis]) for line in lines for axis in "xy"]

    with held_back(page, "**/kernel/main.js"):
        page.goto(f"/kernels/{store_kernel(EXAMPLES / 'vector_add', source)}", wait_until="commit")
        expect(view.pane("ptx").get_by_text("ld.param").first).to_be_in_viewport()
        expect(page.locator("img[src=x], .line")).to_have_count(0)
        before = corners()

    view.wait_until_ready()
    assert corners() == before


def test_the_switcher_closes_on_enter_and_keeps_the_assembly_of_another_vendor(view, upload, folder):
    builds = folder(FIXTURES / "dumps/3.9-sm_80-add", FIXTURES / "dumps/3.9-gfx942-add")
    nvidia = next(kernel for kernel in upload(builds)["kernels"] if "sm_80" in kernel["path"])
    page = view.open(nvidia["id"], "panes=ttgir,ptx").page

    for target, assembly in (("gfx942", "amdgcn"), ("sm_80", "ptx")):
        page.locator("#kernel-name").click()
        expect(page.locator(".switcher a")).to_have_count(2)
        page.keyboard.type(f"{target}\n")
        expect(view.pane(assembly).locator(".line").first).to_be_visible()
        expect(page.locator(".switcher")).to_have_count(0)
        assert view.panes() == ["ttgir", assembly]


@pytest.mark.triton
def test_exact_links_that_arrive_later_are_scrolled_to(page, matmul):
    view, ptx = KernelView(page), page.locator(".pane[data-pane=ptx]")
    page.set_viewport_size({"width": 1600, "height": 500})
    # This copy, before the loop, shares its location with one in the loop, where the PTX pane opens.
    copy = line_of(EXAMPLES / "matmul/matmul.ttgir", "async_copy_global")
    held = []
    page.route("**/exact-links", lambda route: held.append(route), times=1)
    view.open(matmul, f"at=ttgir:{copy}")
    expect(ptx.locator(".link-counter")).to_contain_text("by location")
    expect(ptx.locator(".line.current")).to_be_in_viewport()
    before = ptx.locator(".line.current").get_attribute("data-line")

    held[0].continue_()

    expect(ptx.locator(".link-counter")).to_contain_text("exact", timeout=120_000)
    expect(ptx.locator(".line.current")).to_be_in_viewport()
    expect(view.line("ptx", before)).not_to_be_in_viewport()
