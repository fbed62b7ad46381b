import json

import pytest

from app.core.errors import OverLimitError
from app.diffing.options import read_options
from app.diffing.stage_diff import diff_texts
from tests.support import FIXTURES

DUMPS, GATE = FIXTURES / "dumps", FIXTURES / "gate"


@pytest.fixture
def pair(upload):
    """The query for a kernel before and after."""
    sides = [
        {each["name"]: each["id"] for each in upload(GATE / side)["kernels"]} for side in ("before", "after")
    ]
    return lambda name: {"left": sides[0][name], "right": sides[1][name]}


def get(client, route, **query):
    reply = client.get(f"/api/v1{route}", params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()


def marked(cell):
    return [cell["text"][start:end] for start, end in cell["marks"]]


@pytest.mark.parametrize(
    ("stage", "aspect"), [("ttgir", "locations"), ("ptx", "locations"), ("ptx", "comments")]
)
def test_a_kernel_that_only_moved_is_identical_until_a_toggle_says_otherwise(client, pair, stage, aspect):
    diff = get(client, "/diffs", **pair("row_sum"), stage=stage)
    assert (diff["identical"], diff["added"], diff["removed"], diff["rows"]) == (True, 0, 0, [])
    strict = get(client, "/diffs", **pair("row_sum"), stage=stage, strict=aspect + ",locations")
    assert not strict["identical"]
    assert strict["added"] == strict["removed"]


@pytest.mark.parametrize("release", ["2.3", "3.8"])
def test_cache_hints_atomics_and_scans_are_the_same_in_each_spelling(release):
    old, new = ((GATE / "hinted" / each / "hinted.ttir").read_text() for each in (release, "3.9"))
    assert diff_texts(old, new, "ttir").identical
    for written, other in (("evict_last", "evict_first"), ("= cg", "= ca"), ("acquire", "release")):
        assert diff_texts(old, new.replace(written, other), "ttir").added == 1


def test_rows_have_the_original_text_its_marks_and_its_source(client, pair):
    diff = get(client, "/diffs", **pair("copy_tile"))
    store = diff["rows"][-1]
    assert (diff["stage"], store["kind"]) == ("ttgir", "changed")
    lines = (GATE / "after/copy_tile/copy_tile.ttgir").read_text().split("\n")
    assert store["right"]["text"] == lines[store["right"]["line"] - 1]
    assert marked(store["right"]) == ["%7", "#blocked1"]
    assert (store["right"]["source"]["line"], store["right"]["source"]["text"][:8]) == (50, "tl.store")
    (change,) = store["layouts"]
    assert "order = [1, 0]" in change["left"]["encoding"]
    assert "order = [0, 1]" in change["right"]["encoding"]
    assert change["right"]["shape"] == [32, 32]


def test_index_arithmetic_that_is_copied_for_a_new_layout_is_only_added(client, pair):
    rows = get(client, "/diffs", **pair("copy_tile"))["rows"]
    assert {row["kind"] for row in rows if "make_range" in (row["right"] or row["left"])["text"]} == {"added"}


def test_the_summary(client, pair):
    summary = get(client, "/diffs/summary", **pair("scale"))
    assert summary["first_difference"] == "ttgir"
    assert [
        (each["left"], each["right"]) for each in summary["resources"] if each["name"] == "registers"
    ] == [(16, 24)]
    assert [
        (each["left"], each["right"]) for each in summary["instruction_classes"] if each["name"] == "memory"
    ] == [(4, 16)]
    assert {each["source"]["line"] for each in summary["findings_gained"]} <= {26, 27}
    assert (bool(summary["findings_gained"]), summary["findings_lost"]) == (True, [])
    # The lines moved down by three, and are followed.
    assert {each["right"]["line"] - each["left"]["line"] for each in summary["costs"]} == {3}
    assert "tl.load" in summary["costs"][0]["right"]["text"]


def test_changed_options(client, upload):
    left, right = (upload(GATE / "dots" / name)["kernels"][0]["id"] for name in ("pipelined", "unpipelined"))
    assert {"name": "num_stages", "left": "3", "right": "1"} in get(
        client, "/diffs/summary", left=left, right=right
    )["options"]


def test_a_missing_stage_is_named(client, pair):
    reply = client.get("/api/v1/diffs", params={**pair("scale"), "stage": "llir"})
    assert (reply.status_code, reply.json()["detail"][:34]) == (404, "The left kernel has no llir stage.")


def test_neighbouring_passes(client, upload):
    before = (DUMPS / "3.9-sm_80-add/vector_add.ttgir").read_text()
    after = before.replace("arith.addf", "arith.subf")
    log = "".join(
        f"// -----// IR Dump Before {name} ({name.lower()}) ('builtin.module' operation) //----- //\n{text}\n"
        for name, text in (("First", before), ("Second", after), ("Third", after))
    )
    kernel = upload(log)["kernels"][0]["id"]
    first, second = (get(client, "/diffs", left=kernel, right=kernel, **{"pass": index}) for index in (1, 2))
    assert [(marked(row["left"]), marked(row["right"])) for row in first["rows"]] == [
        (["arith.addf"], ["arith.subf"])
    ]
    assert second["identical"]
    assert client.get("/diff", params={"left": kernel, "right": kernel, "pass": 1}).status_code == 200
    assert client.get("/api/v1/diffs", params={"left": kernel, "right": kernel, "pass": 9}).status_code == 404


@pytest.mark.parametrize("older", ["2.0-sm_80-add", "2.2-sm_90-add"])
def test_dialects_are_seen_through(older):
    old, new = (next((DUMPS / folder).glob("*.ttgir")).read_text() for folder in (older, "3.9-sm_80-add"))
    diff = diff_texts(old, new, "ttgir")
    (row,) = (row for row in diff.rows if row.kind != "same")
    assert diff.right.code.text_lines[diff.right.code.numbers[row.right] - 1].startswith(
        "module"
    )  # its target
    assert diff_texts(old, new, "ttgir", read_options(["dialects"], False)).added > 10


@pytest.mark.parametrize(
    ("stage", "left", "right"),
    [
        ("ttir", "%2 = arith.subf %0, %1 : f32", "%2 = arith.subf %1, %0 : f32"),
        ("ttir", 'tt.print "%a  // x" : %0 : i32', 'tt.print "%b // x" : %0 : i32'),
        (
            "ttir",
            "%1 = tt.load %0 {cache = 1 : i32, evict = 3 : i32, isVolatile = false} : f32",
            "%1 = tt.load %0 : !tt.ptr<f32>",
        ),
        ("ttir", "%1 = tt.load %0 : !tt.ptr<f32, 3>", "%1 = tt.load %0 : !tt.ptr<f32>"),
        ("ttir", "%0:2 = a.b : i32, i32\na.c %0#0 : i32", "%0:2 = a.b : i32, i32\na.c %0#1 : i32"),
        ("llir", "  %2 = fsub float %0, %1", "  %2 = fsub float %1, %0"),
        ("ptx", "sub.s32 %r3, %r1, %r2;", "sub.s32 %r3, %r2, %r1;"),
        ("ptx", ".entry k() { mov.u32 %r1, %tid.x; }", ".entry k() { mov.u32 %r1, %tid.y; }"),
        ("ptx", "ld.global.s32 %rd2, [%rd1];", "ld.global.u32 %rd2, [%rd1];"),
        ("ptx", "cvt.u32.f32 %r1, %f1;", "cvt.f32.u32 %r1, %f1;"),
        ("sass", "LDG.E.128 R4, [R2.64];\nFADD R0, R5, -R6;", "LDG.E.128 R4, [R2.64];\nFADD R0, R6, -R5;"),
        # What a loop carries round its back edge.
        (
            "sass",
            "MOV R1, 0x1;\nLBB0:\nSTS [R0], R1;\nMOV R1, 0x2;\nBRA LBB0;",
            "MOV R1, 0x1;\nLBB0:\nSTS [R0], R1;\nMOV R2, 0x2;\nBRA LBB0;",
        ),
        ("python", "if a:\n    b()\n    c()", "if a:\n    b()\nc()"),
    ],
)
def test_changes_that_look_like_noise_still_show(stage, left, right):
    assert not diff_texts(left, right, stage).identical


@pytest.mark.parametrize(
    ("stage", "text"),
    [
        ("ptx", ".version %r1\n.loc\nadd.s32 %r2, %r1, 1;"),
        ("llir", "target datalayout = %1\n  %2 = add i32 %1, 1"),
        ("ttgir", "%2 = a.b @%1 : tensor<1xi1, #c.d<{e = %1}>>"),
        ("amdgcn", "v_mov_b32 v[9:2], 1\0"),
    ],
)
def test_odd_lines_are_compared_like_any_other(stage, text):
    diff = diff_texts(text, text + "\nmore", stage, read_options([], ignore_layouts=True))
    assert (diff.added, diff.removed, diff.right.code.numbers[-1]) == (1, 0, text.count("\n") + 2)


def test_aliases_that_explode_are_refused():
    uses = "".join(f"%{n} = a.b {{c = {n}}} : tensor<1xi1, #big>\n" for n in range(200))
    text = f"#big = #a.b<{'1' * 90_000}>\n{uses}"
    with pytest.raises(OverLimitError, match="aliases"):
        diff_texts(text, text, "ttgir")


def test_a_load_stands_beside_the_load_that_it_became():
    left = "%1 = tt.load %0 : a\ntt.return %1"
    right = "%1 = tt.load %0 : b\n%2 = ttg.convert_layout %1 : b -> a\ntt.return %2"
    assert diff_texts(left, right, "ttgir").rows == [("changed", 0, 0), ("added", None, 1), ("same", 1, 2)]


def test_a_reused_register_is_several_values():
    left = "S2R R0, SR_TID.X;\nSTS [RZ], R0;\nS2R R0, SR_TID.Y;\nSTS [RZ], R0;"
    assert diff_texts(left, left.replace("R0", "R7", 2), "sass").identical


def test_the_command(tritonscope):
    same = tritonscope("diff", GATE / "before/row_sum/row_sum.ptx", GATE / "after/row_sum/row_sum.ptx")
    assert (same.returncode, same.stdout.split()[:3]) == (0, ["Stages", "ptx", "same"])
    changed = tritonscope("diff", GATE / "before", GATE / "after", "--kernel", "copy*", "--stage", "ttgir")
    assert changed.returncode == 1
    assert "ttg.convert_layout 0 → 1" in changed.stdout
    assert any(line.startswith("+") and "ttg.convert_layout %" in line for line in changed.stdout.split("\n"))


def test_the_command_on_folders_as_json(tritonscope):
    result = tritonscope(
        "diff", GATE / "before", GATE / "after", "--kernel", "[rs]*", "--stage", "ptx", "--json"
    )
    statuses = {each["name"]: each["status"] for each in json.loads(result.stdout)["kernels"]}
    assert (result.returncode, statuses) == (1, {"row_sum": "same", "scale": "changed", "silu": "added"})


def test_the_command_refuses_two_different_stages(tritonscope):
    result = tritonscope("diff", GATE / "before/scale/scale.ptx", GATE / "after/scale/scale.ttgir")
    assert (result.returncode, "no stage in common" in result.stderr) == (2, True)


@pytest.mark.parametrize("stage", ["ttir", "ptx", pytest.param("sass", marks=pytest.mark.triton)])
def test_a_helpers_mangling_is_no_change(client, upload, stage):
    sides = (GATE / "releases/3.6", DUMPS / "3.9-sm_80-noinline")
    left, right = (upload(side)["kernels"][0]["id"] for side in sides)
    query = {"left": left, "right": right, "stage": stage}
    assert get(client, "/diffs", **query)["identical"]
    assert not get(client, "/diffs", **query, strict="labels")["identical"]


def test_a_call_of_another_specialization_is_a_change():
    text = (DUMPS / "3.9-sm_80-noinline/sgd_step.ttir").read_text()
    helper = text[text.index("  tt.func private") : text.rindex("\n} loc") + 1]
    both = text.replace(helper, helper + helper.replace("_fp32(", "_fp32_c1("))
    assert diff_texts(both, both.replace("_fp32(", "_fp32_c1(", 1), "ttir").added == 1


def test_a_row_that_differs_by_a_change_elsewhere_says_so(client, upload):
    left, right = (upload(GATE / "releases" / each)["kernels"][0]["id"] for each in ("3.8", "3.9"))
    rows = get(client, "/diffs", left=left, right=right, stage="ptx")["rows"]
    explained = [row for row in rows if row["elsewhere"]]
    assert [row["left"]["text"] == row["right"]["text"] for row in explained] == [True, True]
    assert all("what %r4 stands for" in row["elsewhere"] for row in explained)


def test_layouts_that_change_equally_many_lines_come_in_the_order_written(client, upload):
    text = (DUMPS / "3.9-sm_80-transpose/transpose.ttgir").read_text()
    rest = "threadsPerWarp = [32], warpsPerCTA = [4], order = [0]"
    layouts = [f"#l{n} = #ttg.blocked<{{sizePerThread = [{2**n}], {rest}}}>" for n in range(7)]
    types = ", ".join(f"%a{n}: tensor<8192xf32, #l{n}>" for n in range(7))
    text = (
        "\n".join(layouts)
        + "\n"
        + text.replace("  tt.func public", f"  tt.func private @f({types})\n  tt.func public")
    )
    left, right = (
        upload(each)["kernels"][0]["id"] for each in (text, text.replace("CTA = [4]", "CTA = [8]"))
    )
    changed = get(client, "/diffs", left=left, right=right, stage="ttgir")["layouts"]
    assert [each["left"]["written"] for each in changed] == [f"#l{n}" for n in range(7)]
