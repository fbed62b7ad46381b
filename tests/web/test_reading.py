"""Windows of coloured lines, noise, find, names and explanations."""

import hypothesis
import pytest
from hypothesis import strategies

from app.core.manifest import STAGES
from app.web.views.colouring import colour_line, colour_python
from app.web.views.selecting import explain
from tests.support import FIXTURES
from tests.web.views import EXAMPLES, line_of

PTX = EXAMPLES / "vector_add/vector_add.ptx"


@pytest.fixture
def ask(client):
    def get(kernel, route, **query):
        reply = client.get(f"/api/v1/kernels/{kernel}/stages/{route}", params=query)
        assert reply.status_code == 200, reply.text
        return reply.json() if "json" in reply.headers["content-type"] else reply.text

    return get


@pytest.fixture
def mentions(ask):
    """The lines that define a name, and those that use it."""

    def look_up(kernel, stage, line, name):
        symbol = ask(kernel, f"{stage}/lines/{line}/symbol", name=name)
        return [[each["line"] for each in symbol[kind]] for kind in ("definitions", "uses")]

    return look_up


@pytest.mark.parametrize("stage", ["python", "ttgir", "llir", "ptx"])
def test_a_windows_tokens_add_up_to_the_text(ask, vector_add, stage):
    lines = ask(vector_add, f"{stage}/window", count=500)["lines"]

    assert ["".join(text for _, text in line) for line in lines] == ask(
        vector_add, f"{stage}/text"
    ).splitlines()


def test_links_bring_the_screen_around_their_first_line(ask, vector_add):
    found = ask(vector_add, "python/lines/11/linked", to=["ttgir", "ptx"], screen="ptx", rows=9)
    screen = {
        int(line): "".join(text for _, text in tokens) for line, tokens in found["ptx"]["screen"].items()
    }

    assert found["ttgir"]["screen"] == {}
    assert (len(screen), sorted(screen)[3]) == (9, found["ptx"]["lines"][0])
    assert screen.items() <= dict(enumerate(PTX.read_text().split("\n"), 1)).items()
    assert not any(".loc" in text for text in screen.values())


@hypothesis.given(
    strategies.sampled_from([*STAGES, "python"]),
    strategies.lists(
        strategies.sampled_from([*'%#@!"\\()<>{},; \t\r\x0cé😀', "loc(", ", float" * 9, "//", "x1"])
    ),
)
def test_colouring_never_loses_a_character(stage, pieces):
    line = "".join(pieces)

    assert "".join(text for _, text in colour_line(stage, line)) == line


def test_a_docstring_is_a_string_on_all_its_lines():
    assert colour_python('def f():\n    """one\n    for two"""\n')[2] == [("string", '    for two"""')]


def test_a_long_struct_folds_and_leaves_the_operands_coloured():
    tokens = colour_line("llir", f"  %5 = extractvalue {{ float{', float' * 255} }} %4, 17, !dbg !9")

    assert ("repeat", ", float" * 255) in tokens
    assert ("value", "%4") in tokens
    assert tokens[-1] == ("noise", ", !dbg !9")


def test_a_huge_line_is_cut_and_says_so():
    assert colour_line("ptx", "x" * 1_000_000)[-1] == (
        "cut",
        " … 990,000 more characters; copy the line to get them",
    )


def test_noise_is_outlined_and_left_out_of_find_and_copy(ask, vector_add):
    assert ask(vector_add, "ttgir/outline")["noise"] == [[2, 6], [30, 47]]
    assert ask(vector_add, "ttgir/find", text="loc20") == [19, 45]
    assert ask(vector_add, "ttgir/find", text="loc20", noise=False) == []
    assert ask(vector_add, "ttgir/excerpt", first=27, last=40, noise=False) == "    tt.return\n  }\n}\n"
    assert ask(vector_add, "llir/find", text="!dbg", noise=False) == []
    assert "  ret void\n" in ask(vector_add, "llir/excerpt", first=1, last=500, noise=False)
    signature = ask(vector_add, "ttgir/excerpt", first=8, last=8, noise=False)
    assert "%x_ptr: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %y_ptr" in signature


def test_find_minds_case_only_when_given_a_capital(ask, vector_add):
    assert ask(vector_add, "python/find", text="block") == [6, 7]
    assert ask(vector_add, "python/find", text="Block") == []
    assert ask(vector_add, "python/find", text="(0) * ") == [7]


def test_a_value_and_an_alias_lead_to_their_definitions(ask, mentions, vector_add):
    assert mentions(vector_add, "ttgir", 19, "%live_4") == [[16], [19, 22, 26]]
    assert mentions(vector_add, "ttgir", 15, "%live") == [[15], [16]]
    assert mentions(vector_add, "ttgir", 8, "%n") == [[8], [15]]
    assert ask(vector_add, "ttgir/lines/16/symbol", name="%live_4")["type"] == "tensor<1024xi1, #blocked>"
    alias = ask(vector_add, "ttgir/lines/12/symbol", name="#blocked")
    assert alias["expansion"].startswith("#ttg.blocked<{sizePerThread = [4]")


def test_a_name_that_two_regions_reuse_is_two_values(mentions, store_kernel):
    kernel = store_kernel(
        "module {\n"
        "  tt.func public @twice(%c: i1, %a: i32) {\n"
        "    %r:2 = scf.if %c -> (i32, i32) {\n"
        "      %t = arith.addi %a, %a : i32\n"
        "      scf.yield %t, %a : i32, i32\n"
        "    } else {\n"
        "      %t = arith.muli %a, %a : i32\n"
        "      scf.yield %a, %t : i32, i32\n"
        "    }\n"
        "    %u = arith.addi %r#0, %a : i32\n"
        "    %v = arith.addi %r#1, %u : i32\n"
        "    tt.return\n"
        "  }\n"
        "}\n"
    )

    assert mentions(kernel, "ttir", 5, "%t") == [[4], [5]]
    assert mentions(kernel, "ttir", 7, "%t") == [[7], [8]]
    assert mentions(kernel, "ttir", 11, "%r#1") == [[3], [11]]
    assert mentions(kernel, "ttir", 3, "%r") == [[3], [10, 11]]


def test_a_register_is_not_confused_with_a_longer_name(mentions, vector_add):
    written = [line_of(PTX, "mov.u32 %r1, 0x0"), line_of(PTX, "{ %r1, %r2")]
    read = line_of(PTX, "%r17, %r1, %r9")

    assert mentions(vector_add, "ptx", read, "%r1") == [written, [read]]


def test_a_label_leads_to_the_branches_that_name_it(mentions, store_kernel):
    ptx = EXAMPLES / "matmul/matmul.ptx"
    lines = ptx.read_text().split("\n")
    branch = line_of(ptx, " bra ")
    label = lines[branch - 1].split()[-1].rstrip(";")

    definitions, uses = mentions(store_kernel(ptx), "ptx", branch, label)

    assert definitions == [line_of(ptx, f"{label}:")]
    assert uses == [number for number, line in enumerate(lines, 1) if line.endswith(f"{label};")]


def test_a_register_leads_to_the_wide_load_that_wrote_it(mentions, store_kernel):
    sass = next((FIXTURES / "dumps/3.9-sm_90-dump-add").glob("*.sass"))
    kernel, load = store_kernel(sass), line_of(sass, "LDG.E.128 R4,")
    read = line_of(sass, "FADD R6, R10, R6")

    assert load in mentions(kernel, "sass", read, "R6")[0]
    assert read in mentions(kernel, "sass", load, "R4")[1]


def test_a_reused_register_lists_only_the_value_on_its_line(ask, mentions, store_kernel):
    lines = (
        *("MOV R6, 0x0", "LDG.E.128 R4, [R2.64]", "@P0 BRA 0x40", "MOV R9, 0x1", "STS [RZ], R6"),
        *("MOV R6, 0x2", "TLD R4, R10", "STS [RZ], R6", "EXIT"),
    )
    text = "".join(f"        /*{16 * n:04x}*/  {each} ;\n" for n, each in enumerate(lines))
    kernel = store_kernel(f"\t\tFunction : reuse\n{text}")

    assert mentions(kernel, "sass", 6, "R6") == [[3], [6]]
    assert mentions(kernel, "sass", 9, "R6") == [[7, 8], [9]]
    notes = (ask(kernel, f"sass/lines/{line}/symbol", name="R6")["note"] for line in (6, 9))
    assert ["is not known" in note for note in notes] == [False, True]


def test_an_amd_register_is_found_inside_a_range(ask, mentions, store_kernel):
    folder = FIXTURES / "dumps/3.9-gfx942-add"
    kernel = store_kernel(folder)
    load = line_of(next(folder.glob("*.amdgcn")), "_load_dwordx4 v[")
    (tokens,) = ask(kernel, "amdgcn/window", start=load, count=1)["lines"]
    first = int(next(text for kind, text in tokens if kind == "value")[2:].partition(":")[0])

    assert load in mentions(kernel, "amdgcn", load, f"v{first + 2}")[0]


@pytest.mark.parametrize(
    ("stage", "op", "start"),
    [
        ("ttgir", "triton_gpu.convert_layout", "Deals the same tensor out"),
        ("ttir", '"tt.reduce"', "Combines the elements"),
        ("ptx", "ld.global.L1::evict_last.v4.b32", "Reads global memory"),
        ("ptx", "ld.shared::cta.b32", "Reads shared memory"),
        ("sass", "IMAD.MOV.U32", "Copies a value"),
        ("sass", "IMAD.X", "a * b + c"),
        ("amdgcn", "ds_read2_b64", "Reads LDS at two"),
    ],
)
def test_an_op_is_explained_in_any_spelling(stage, op, start):
    assert explain(stage, op).startswith(start)


def test_an_unknown_op_is_not_explained_by_a_lookalike():
    assert explain("ttir", "tt.load.fancy") is None
    assert explain("sass", "LDGX.E") is None
