"""The IR after each pass, and which pass brought something in."""

import pytest
from playwright.sync_api import expect

from tests.compiling.support import DUMPS, line_of, replaced

SNAPSHOTS = """\
// -----// IR Dump Before Canonicalizer (canonicalize) ('builtin.module' operation) //----- //
{0}
// -----// IR Dump Before CSE (cse) ('builtin.module' operation) //----- //
{0}
// -----// IR Dump Before SymbolDCE (symbol-dce) ('builtin.module' operation) //----- //
{1}
"""
MODULE = """\
module {{
  tt.func public @k(%p: !tt.ptr<i32>, %n: i32) {{
    %0 = {} %n, %n : i32
    tt.store %p, %0 : !tt.ptr<i32>
    tt.return
  }}
}}
"""
LOG = SNAPSHOTS.format(MODULE.format("arith.addi"), MODULE.format("arith.muli"))


@pytest.fixture
def ask(client):
    def get(kernel_id, route="", **query):
        reply = client.get(f"/api/v1/kernels/{kernel_id}/passes{route}", params=query)
        assert reply.status_code == 200, reply.text
        return reply.text if route.endswith("text") else reply.json()

    return get


@pytest.mark.triton
def test_a_recompile_tells_which_pass_brought_in_an_op_or_a_layout(kernel_of, compiled, text_of, ask):
    parent = kernel_of("3.9-sm_80-matmul")
    child = compiled(parent)["id"]
    ttgir = text_of(child, "ttgir")

    def origins(part):
        found = ask(child, "/origin", stage="ttgir", line=line_of(ttgir, part))
        return {each["text"]: each["name"] for each in found}

    passes = ask(child)
    assert ask(parent) == []
    assert passes[0]["name"] == "input"
    assert 5 < sum(each["changed"] for each in passes) < len(passes) - 5
    assert origins("async_copy_global_to_local")["ttg.async_copy_global_to_local"] == "TritonGPUPipeline"
    assert origins("#mma =") == {"#mma": "TritonGPUAccelerateMatmul"}
    assert origins("tt.store")["tt.store"] == "input"
    (found,) = ask(child, "/origin", text="nvidia_mma")
    assert passes[found["index"]]["name"] == "TritonGPUAccelerateMatmul"
    assert "nvidia_mma" in ask(child, f"/{found['index']}/text").split("\n")[found["line"] - 1]
    assert "nvidia_mma" not in ask(child, f"/{found['index'] - 1}/text")


def test_an_uploaded_log_opens_on_its_passes(page, kernel_of):
    page.goto(f"/kernels/{kernel_of(LOG)}")

    expect(page.locator(".pane[data-pane=passes] .line.added")).to_contain_text("arith.muli", timeout=60_000)
    expect(page.locator(".pass-list [aria-current]")).to_contain_text("CSE")


def test_find_follows_an_op_from_pass_to_pass_in_a_long_text(page, kernel_of):
    filler = "".join(f"    %c{n} = arith.constant {n} : i32\n" for n in range(2000))
    page.goto(f"/kernels/{kernel_of(LOG.replace('    %0 =', filler + '    %0 ='))}")
    pane = page.locator(".pane[data-pane=passes]")
    expect(pane.locator(".line.added")).to_be_in_viewport()
    assert pane.locator(".line").count() < 100

    pane.locator(".line.added .line-number").click()
    expect(pane.locator(".pass-origin").first).to_contain_text("came in with CSE")
    page.keyboard.press("g")
    page.keyboard.type("7\n")
    expect(pane.locator(".line.selected")).to_contain_text("%c4 =")
    page.keyboard.press("/")
    page.keyboard.type("arith.addi")
    expect(pane.locator(".finder [role=status]")).to_have_text("No match")
    page.get_by_role("button", name="The previous pass that changed the IR").click()
    expect(pane.locator(".line.found")).to_contain_text("arith.addi")
    expect(pane.locator(".line.added")).to_have_count(0)


def test_a_pass_is_read_in_windows_like_a_stage(client, kernel_of, ask):
    kernel = kernel_of(LOG)

    assert ask(kernel, "/2/outline")["lines"] == 7
    assert [ask(kernel, f"/{index}/find", text="muli") for index in range(3)] == [[], [], [3]]
    assert ["keyword", "arith.muli"] in ask(kernel, "/2/window", start=3, count=1)["lines"][0]
    missing = client.get(f"/api/v1/kernels/{kernel}/passes/9/window")
    assert (missing.status_code, "no pass 9" in missing.json()["detail"]) == (404, True)


def test_an_uploaded_log_shows_its_passes_with_no_compiler(client, kernel_of, ask):
    kernel_id = kernel_of(LOG)

    listed = [(each["name"], each["changed"]) for each in ask(kernel_id)]

    assert listed == [("input", False), ("Canonicalizer", False), ("CSE", True)]
    assert ask(kernel_id, "/2/changes") == {"added": 1, "removed": 1, "new_lines": [3]}
    (origin,) = ask(kernel_id, "/origin", index=2, line=3)
    assert (origin["text"], origin["name"], origin["basis"]) == ("arith.muli", "CSE", "inferred")
    assert ask(kernel_id, "/origin", text="tt.dot") == []
    assert client.get(f"/api/v1/kernels/{kernel_id}/passes/3/text").status_code == 404


def test_the_buttons_stay_put_and_the_list_the_search_and_the_diff_agree(page, kernel_of):
    ttgir = next((DUMPS / "3.9-sm_80-matmul").glob("*.ttgir")).read_text()
    checked = replaced(
        ttgir,
        '"ttg.threads-per-warp" = 32 : i32',
        '"ttg.threads-per-warp" = 32 : i32, "ttng.two-ctas" = false',
    )
    before = {
        "TritonGPUAccelerateMatmul": next((DUMPS / "3.9-sm_80-matmul").glob("*.ttir")).read_text(),
        "CheckMatmulTwoCTA": ttgir,
        "CSE": checked,
        "SymbolDCE": checked.replace("%acc", "%sum"),
    }
    header = "// -----// IR Dump Before {} (x) ('builtin.module' operation) //----- //\n{}\n"
    page.goto(f"/kernels/{kernel_of(''.join(header.format(*each) for each in before.items()))}")
    step, counts = page.get_by_role("button", name="The next pass that"), page.locator(".pass-counts")
    places = []
    for said in ("+", "+1\u22121", "names only"):
        if places:
            step.click()
        expect(counts).to_contain_text(said)
        places.append(step.bounding_box())
    assert places == places[:1] * 3

    page.get_by_role("searchbox", name="An op, a layout").fill("#mma")
    expect(page.locator(".pass-origin")).to_contain_text("came in with TritonGPUAccelerateMatmul")
    page.locator(".pass-list").get_by_role("button", name="CheckMatmulTwoCTA").click()
    expect(counts).to_contain_text("+1\u22121")
    counts.click()
    expect(page.get_by_text("two-ctas").first).to_be_attached()
