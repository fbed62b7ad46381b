"""The editor's drafts, parameters and options, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.compiling.support import replaced

pytestmark = pytest.mark.triton

COMPILED = {"timeout": 120_000}
NORM = """\
import triton
import triton.language as tl


@triton.jit
def norm(x, y, bias, step, n, eps, BLOCK: tl.constexpr = 128):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets * step, offsets < n) + eps
    if bias is not None:
        values += tl.load(bias + offsets)
    tl.store(y + offsets, values, offsets < n)
"""


def field(page, name):
    return page.locator(f".editor [name={name}]")


def test_a_tab_neither_deletes_nor_replaces_the_draft_of_another(page):
    other = page.context.new_page()
    first, second = (tab.locator(".editor-input") for tab in (page, other))
    for tab in (page, other):
        tab.goto("/write?stage=ptx")
        tab.wait_for_selector(".editor-input")
    second.fill("// from B")
    expect(other.get_by_role("button", name="Revert")).to_be_visible()

    page.reload()
    expect(first).to_have_value("// from B")

    first.fill("// from A")
    for tab, text in ((page, "// from A"), (other, "// from B")):
        tab.reload()
        expect(tab.locator(".editor-input")).to_have_value(text)


def test_the_form_follows_the_text_and_says_where_it_does_not(page):
    page.goto("/write")
    text = page.locator(".editor-input")
    field(page, "BLOCK").fill("512")
    text.fill(NORM)
    expect(field(page, "BLOCK")).to_have_value("128")
    guessed = {name: field(page, name).input_value() for name in ("x", "y", "bias", "step", "eps")}
    assert guessed == {"x": "*fp32:16", "y": "*fp32:16", "bias": "*fp32:16", "step": "i32", "eps": "fp32"}
    expect(page.get_by_text("Guessed: x, y, bias, step, n, eps.")).to_be_visible()

    field(page, "BLOCK").fill("32")
    expect(page.get_by_text("BLOCK is 32, typed here, and not the text's default.")).to_be_visible()
    field(page, "x").fill("*f33")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("x has the type '*f33', which Triton does not know")

    field(page, "x").fill("*f16")
    text.fill(replaced(NORM, "= 128", "= 256"))
    page.keyboard.press("Control+Enter")
    expect(page.locator(".pane[data-pane=ttgir]")).to_contain_text("tt.load", **COMPILED)
    ttir = page.request.get(f"/api/v1{page.url[page.url.index('/kernels') :].split('?')[0]}/stages/ttir/text")
    assert "tensor<256xf16>" in ttir.text()


def test_a_dump_is_edited_with_its_fixed_arguments_a_new_default_and_no_cap(
    page, client, compiled, kernel_of, text_of, tmp_path
):
    made = compiled(
        stage="python",
        text=NORM,
        signature={"x": "*fp32:16", "y": "*fp32:16", "n": "i32", "eps": "fp32"},
        constexprs={"bias": None, "step": 1, "BLOCK": 512},
        options={"maxnreg": 64},
    )
    (dump := tmp_path / "dump").mkdir()
    (dump / "kernel.py").write_text(NORM)
    for stage in ("ttir", "ttgir", "ptx"):
        (dump / f"norm.{stage}").write_text(text_of(made["id"], stage))
    parent = kernel_of(dump)
    page.goto(f"/kernels/{parent}?panes=edit,ptx&edit=python")
    for name, value in {"bias": "None", "step": "1", "BLOCK": "512"}.items():
        expect(field(page, name)).to_have_value(value)
    expect(page.get_by_text("BLOCK is 512, from")).to_be_visible()

    page.locator(".editor-choices").get_by_role("button", name="More").click()
    expect(field(page, "maxnreg")).to_have_value("64")
    field(page, "maxnreg").select_option(label="no cap")
    page.locator(".editor-input").fill(replaced(NORM, "= 128", "= 256"))
    page.keyboard.press("Control+Enter")
    page.wait_for_url(lambda address: parent not in address, **COMPILED)

    child = page.url.split("?")[0].rpartition("/")[2]
    assert "tensor<256xf32>" in text_of(child, "ttir")
    assert [".maxnreg" in text_of(each, "ptx") for each in (parent, child)] == [True, False]
    assert "maxnreg" not in client.get(f"/api/v1/compile/defaults?kernel_id={child}").json()["options"]
