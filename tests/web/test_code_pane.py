"""Reading one pane: noise, names, find, copy and the keyboard, in Chromium."""

from playwright.sync_api import expect

from tests.support import FIXTURES
from tests.web.views import EXAMPLES, line_of

BARRIER = line_of(EXAMPLES / "matmul/matmul.ptx", "bar.sync")
TTGIR = (EXAMPLES / "vector_add/vector_add.ttgir").read_text()


def test_noise_is_hidden_and_line_numbers_stay_the_files(view, vector_add):
    view.open(vector_add, "panes=ttgir")
    shown = view.pane("ttgir").locator(".line-number")

    expect(shown).to_have_text([str(line) for line in (1, *range(7, 30))])
    expect(view.line("ttgir", 27).locator(".line-code")).to_have_text("tt.return", use_inner_text=True)

    view.page.get_by_role("button", name="Noise").click()
    expect(shown).to_have_count(47)
    expect(view.line("ttgir", 27).locator(".line-code")).to_have_text(
        "tt.return loc(#loc)", use_inner_text=True
    )


def test_a_value_shows_its_uses_and_an_alias_its_definition(view, vector_add):
    view.open(vector_add, "panes=ttgir")

    view.token("ttgir", 19, "#blocked").hover()
    expect(view.page.get_by_role("tooltip")).to_contain_text("#blocked = #ttg.blocked<{sizePerThread = [4]")

    view.token("ttgir", 19, "%live_4").click()
    expect(view.inspector.locator(".mentions .number")).to_have_text(["16", "19", "22", "26"])
    view.inspector.get_by_role("link", name="tt.store").click()
    expect(view.numbers("ttgir", "selected")).to_have_text(["26"])
    view.press("o")
    expect(view.numbers("ttgir", "selected")).to_have_text(["16"])


def test_it_all_works_from_the_keyboard(view, vector_add):
    page = view.open(vector_add).page

    view.press("g", "1", "8", "Enter")
    expect(view.numbers("ttgir", "selected")).to_have_text(["18"])
    view.press("ArrowDown")
    expect(view.numbers("ttgir", "selected")).to_have_text(["19"])
    expect(view.numbers("python", "linked")).to_have_text(["9"])
    view.press("ArrowRight")
    expect(view.inspector.locator(".symbol-heading")).to_contain_text("%x_6")
    view.press("n")
    expect(view.pane("ptx").locator(".link-count")).to_contain_text("2 of")
    view.press("3", "Enter")
    expect(view.numbers("ptx", "selected")).to_have_count(1)
    expect(view.numbers("ttgir", "linked")).to_have_text(["19"])

    view.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Previous or next linked line")
    view.press("Escape")
    expect(view.numbers("ptx", "selected")).to_have_count(1)
    view.press("Escape", "i")
    expect(page.locator(".line.selected")).to_have_count(0)
    expect(view.inspector).to_be_hidden()


def test_a_range_is_copied_as_shown_and_a_stage_downloads_whole(view, vector_add):
    page = view.open(vector_add, "panes=ttgir").page

    view.click_line("ttgir", 27)
    view.line("ttgir", 29).click(modifiers=["Shift"])
    view.press("Control+c")
    expect(page.locator(".toast")).to_have_text("Copied 3 lines.")
    assert view.clipboard() == "    tt.return\n  }\n}\n"

    view.pane("ttgir").get_by_role("button", name="More").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Download").click()
    assert download.value.suggested_filename == "vector_add.ttgir"
    assert download.value.path().read_text() == TTGIR


def test_find_reaches_lines_that_are_not_in_the_dom(view, store_kernel):
    body = "".join(f"    %c{n} = arith.constant {n} : i32\n" for n in range(20_000))
    kernel = store_kernel(f"module {{\n  tt.func public @long() {{\n{body}    tt.return\n  }}\n}}\n")
    page = view.open(kernel).page
    assert page.locator(".line").count() < 100

    view.press("Control+f")
    page.keyboard.type("%c1999")
    status = page.locator(".finder [role=status]")
    expect(status).to_have_text("1 of 11")
    view.press("Shift+Enter")

    expect(status).to_have_text("11 of 11")
    expect(view.line("ttir", 20_002)).to_be_in_viewport()
    assert page.locator(".line").count() < 100
    view.press("Escape")
    expect(view.numbers("ttir", "selected")).to_have_text(["20002"])

    view.press("g")
    page.keyboard.type("99999\n")
    expect(page.locator(".toast")).to_have_text("There is no line 99999. The last is 20,005.")


def test_a_held_arrow_key_scrolls_no_empty_lines_into_view(view, store_kernel):
    body = "".join(f"    %c{n} = arith.constant {n} : i32\n" for n in range(200))
    kernel = store_kernel(f"module {{\n  tt.func public @long() {{\n{body}    tt.return\n  }}\n}}\n")
    page = view.open(kernel).page
    view.click_line("ttir", 40)
    expect(view.numbers("ttir", "selected")).to_have_text(["40"])
    expect(view.pane("ttir").locator(".line > .line-code:empty")).to_have_count(0)

    hold = """async () => {
      for (let press = 0; press < 30; press++) {
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown", bubbles: true }));
        for (let turn = 0; turn < 20; turn++) await null;  // the page's promises settle, and no timer runs
      }
      return document.querySelector(".line.selected .line-code").textContent;
    }"""
    assert page.evaluate(hold) == "%c67 = arith.constant 67 : i32"


def test_find_and_copy_go_by_the_text_as_it_is_shown(view, matmul):
    page = view.open(matmul, f"at=ptx:{BARRIER}").page
    status = page.locator(".finder:visible [role=status]")
    matches = """() => [...CSS.highlights.get("match")].map((found) => {
      const range = new Range();
      range.setStart(found.startContainer, found.startOffset);
      range.setEnd(found.endContainer, found.endOffset);
      return String(range);
    })"""

    def copied():
        page.evaluate("document.querySelector('.toast')?.remove()")
        view.press("c")
        expect(page.locator(".toast")).to_have_text("Copied 1 line.")
        return view.clipboard()

    expect(view.numbers("ptx", "selected")).to_have_text([str(BARRIER)])
    assert copied() == " bar.sync 0;\n"
    view.press("/")
    page.keyboard.type("bar.sync 0")
    expect(status).to_have_text("1 of 4")
    assert set(page.evaluate(matches)) == {"bar.sync 0"}

    view.press("Escape", "2", "/")
    for text in ("-> 64x64 f32 #mma", "-> tensor<64x64xf32, #mma>"):
        page.locator(".finder:visible input").fill("nothing like it")
        expect(status).to_have_text("No match")
        page.locator(".finder:visible input").fill(text)
        expect(status).to_have_text("1 of 1")
        assert page.evaluate(matches) == ["-> 64x64 f32 #mma"]

    view.press("Escape", "g", "3", "Enter")
    noise = (EXAMPLES / "matmul/matmul.ttgir").read_text().split("\n")[2]
    assert noise.startswith("#loc = loc(")
    expect(view.pane("ttgir").locator(".selected .line-code")).to_have_text(noise)
    assert copied() == f"{noise}\n"


def test_next_use_visits_the_uses_of_all_of_a_values_results(view, store_kernel):
    text = (FIXTURES / "sass/3.6-sm_90-attention/attention_forward.ttgir").read_text()
    view.open(store_kernel(text), "panes=ttgir")
    view.token("ttgir", 96, "%acc_55").click()
    expect(view.inspector.locator(".symbol-heading")).to_contain_text("%acc_55")

    # Line 167 uses `%acc_55#2`, and line 171 `%acc_55#1`.
    for key, line in zip("uuuUo", (167, 171, 167, 171, 96), strict=True):
        view.press(key)
        expect(view.numbers("ttgir", "selected")).to_have_text([str(line)])
