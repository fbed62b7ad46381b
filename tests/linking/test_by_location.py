import itertools
import re

import pytest

from app import linking
from app.core.exact_links import EXACT_LINKS, ExactLinks

LAYER_NORMS = ["3.2-sm_80-layer_norm", "3.4-sm_90-layer_norm", "3.6-sm_90-layer_norm", "3.9-sm_80-layer_norm"]


@pytest.mark.parametrize("case", LAYER_NORMS)
def test_each_global_load_links_to_its_own_op_in_every_stage(explore, case):
    kernel = explore(case)
    loads = kernel.find("ptx", "ld.global")
    assert len(loads) == 3
    for stage, word in (("llir", "ld.global"), ("ttgir", "tt.load"), ("ttir", "tt.load")):
        targets = kernel.targets("ptx", stage)
        assert [targets[line] for line in loads] == [[line] for line in kernel.find(stage, word)]
    assert kernel.links("ptx", "ttgir")["basis"] == "location"


# Earlier releases keep only the innermost and outermost frames, and these calls differ in between.
@pytest.mark.parametrize("case", LAYER_NORMS[2:])
def test_two_calls_of_one_helper_stay_apart(explore, case):
    kernel = explore(case)
    first, second = (kernel.linked("ttgir", line, "ptx") for line in kernel.find("ttgir", '"tt.reduce"'))
    assert set(kernel.find("ptx", "shfl.")) <= {*first, *second}
    assert set(first).isdisjoint(second)


@pytest.mark.parametrize("case", LAYER_NORMS[:2])
def test_a_stack_that_lost_its_middle_is_offered_every_op_that_it_could_be(explore, case):
    kernel = explore(case)
    assert kernel.linked("ptx", kernel.find("ptx", "shfl.")[0], "ttgir") == kernel.find(
        "ttgir", '"tt.reduce"'
    )


@pytest.mark.parametrize("case", ["3.9-sm_80-matmul", "2.2-sm_90-matmul", "3.9-gfx942-layer_norm"])
def test_links_read_the_same_in_both_directions(explore, case):
    kernel = explore(case, cubin=None, source=None)
    for pair in itertools.combinations(kernel.get("")["stages"], 2):
        edges = []
        for start, end in (pair, pair[::-1]):
            groups = kernel.links(start, end)["groups"]
            starts = [line for group in groups for line in group["from"]]
            assert len(starts) == len(set(starts)) > 20
            edges.append({(a, b) for group in groups for a in group["from"] for b in group["to"]})
        assert edges[0] == {(b, a) for a, b in edges[1]}


def test_an_op_without_code_is_offered_for_none(explore):
    kernel = explore("3.9-sm_80-add")
    assert set(kernel.targets("ttgir", "ptx")).isdisjoint(kernel.find("ttgir", "tt.splat"))
    assert kernel.ops("ttir", kernel.linked("ttgir", kernel.find("ttgir", "tt.splat")[0], "ttir")) == {
        "tt.splat"
    }


def test_the_prologue_links_to_the_function(explore):
    kernel = explore("3.9-sm_80-add")
    assert kernel.linked("ptx", kernel.find("ptx", "ld.param")[0], "ttgir") == kernel.find("ttgir", "tt.func")


def test_a_pipelined_copy_links_to_the_load_that_it_replaced(explore):
    kernel = explore("3.9-sm_80-matmul")
    for stage, op in (("ttgir", "ttg.async_copy_global_to_local"), ("ttir", "tt.load")):
        targets = kernel.targets("ptx", stage)
        assert kernel.ops(
            stage, {to for line in kernel.find("ptx", "cp.async.cg") for to in targets[line]}
        ) == {op}


def test_amd_loads_link_to_their_ops(explore):
    kernel = explore("3.9-gfx942-add")
    targets = kernel.targets("amdgcn", "ttir")
    assert {targets[line][0] for line in kernel.find("amdgcn", "global_load")} == set(
        kernel.find("ttir", "tt.load")
    )


def test_a_call_before_inlining_links_to_the_code_put_in_its_place(explore):
    kernel = explore("3.9-sm_80-layer_norm")
    call = kernel.find("source", "tt.call")[0]
    assert set(kernel.find("ptx", "shfl.")) < set(kernel.linked("source", call, "ptx"))


def test_a_closing_brace_links_as_its_op_does(explore):
    kernel = explore("3.9-sm_80-layer_norm")
    start, end = kernel.find("ttgir", '"tt.reduce"')[0], kernel.find("ttgir", "}) :")[0]
    assert kernel.linked("ttgir", end, "ptx") == kernel.linked("ttgir", start, "ptx") != []


@pytest.mark.triton
def test_sass_links_through_ptx_instruction_by_instruction(explore):
    kernel = explore("3.9-sm_80-layer_norm")
    (store,) = kernel.find("sass", "STG.")
    assert kernel.links("sass", "ptx", line=store)["basis"] == "exact"
    assert kernel.links("sass", "ptx")["basis"] == "location"  # the prologue is of no PTX instruction's kind
    assert kernel.linked("sass", store, "ptx") == kernel.find("ptx", "st.global")
    assert kernel.linked("sass", store, "ttir") == kernel.find("ttir", "tt.store")
    assert store in kernel.linked("python", 16, "sass", file=kernel.source("layer_norm.py"))
    assert [frame["line"] for frame in kernel.get(f"/stages/sass/lines/{store}")["frames"]] == [16]


@pytest.mark.triton
def test_sass_is_not_linked_to_ptx_that_was_edited_since(explore):
    kernel = explore("3.9-sm_80-add", ptx=lambda text: text.replace("\n{\n", "\n{\n\n", 1))
    reply = kernel.links("sass", "ttgir")
    assert (reply["basis"], reply["groups"]) == ("none", [])
    assert "another PTX text" in reply["reason"]


def test_sass_without_lines_says_why_it_has_no_links(explore):
    reply = explore("3.9-sm_90-dump-add", cubin=None).links("ptx", "sass")
    assert reply["basis"] == "none"
    assert "names no PTX lines" in reply["reason"]


def test_exact_links_take_over_as_soon_as_they_are_cached(explore, workspace):
    kernel = explore("3.9-sm_80-matmul")
    copy = kernel.find("ptx", "cp.async.cg")[0]
    candidates = kernel.linked("ptx", copy, "ttgir")
    assert len(candidates) > 1
    held = workspace.kernel(kernel.id)
    EXACT_LINKS.save(held.cache, held.key, ExactLinks(toolchain="3.9.0", problem="The instructions differ."))
    assert kernel.links("ptx", "ttgir")["basis"] == "location"
    EXACT_LINKS.save(held.cache, held.key, ExactLinks(toolchain="3.9.0", ptx_to_ttgir={copy: candidates[0]}))
    assert kernel.links("ttgir", "ptx")["groups"] == [
        {"from": candidates[:1], "to": [copy], "basis": "exact"}
    ]
    assert kernel.links("ptx", "ttir")["groups"] == [
        {"from": [copy], "to": kernel.find("ttir", "tt.load")[:1], "basis": "location"}
    ]


def test_exact_links_give_back_the_frames_that_ptx_lost(explore, workspace):
    kernel = explore("3.2-sm_80-layer_norm")
    shuffle, reduce = kernel.find("ptx", "shfl.")[0], kernel.find("ttgir", '"tt.reduce"')[0]
    assert [end["line"] for end in kernel.linked("ptx", shuffle, "python")] == [267, 15]
    held = workspace.kernel(kernel.id)
    EXACT_LINKS.save(held.cache, held.key, ExactLinks(toolchain="3.2.0", ptx_to_ttgir={shuffle: reduce}))
    assert [end["line"] for end in kernel.linked("ptx", shuffle, "python")] == [267, 8, 13, 15]


def test_locations_that_name_the_ttgir_lead_to_its_line_and_on_to_python(explore):
    load = explore("3.9-sm_80-add").find("ttgir", "tt.load")[1]

    def located_in_ir(ptx):
        ptx = re.sub(r"\.loc\t1 .*", f".loc\t1 {load} 4", ptx)
        return re.sub(r"\.file\t1 .*", '.file\t1 "vector_add.ttgir"', ptx)

    kernel = explore("3.9-sm_80-add", ptx=located_in_ir, cubin=None, llir=None)
    line = kernel.find("ptx", "ld.global")[0]
    assert kernel.links("ptx", "ttgir", line=line)["groups"] == [
        {"from": [line], "to": [load], "basis": "exact"}
    ]
    assert kernel.linked("ptx", line, "python") == kernel.linked("ttgir", load, "python") != []


def test_lines_of_one_source_line_share_a_band(explore, workspace):
    kernel = explore("3.9-sm_80-layer_norm")
    held = workspace.kernel(kernel.id)
    for stage, word in (("ttir", "tt.load"), ("ptx", "ld.global")):
        bands = linking.bands(held, stage)
        assert len(bands) == held.document(stage).line_count
        assert [bands[line - 1] for line in kernel.find(stage, word)] == [12, 13, 14]
    assert linking.bands(held, "ptx")[kernel.find("ptx", "shfl.")[0] - 1] == 15
    assert linking.bands(held, "python", kernel.source("layer_norm.py"))[5:12] == [0, 0, 8, 9, 10, 11, 12]


@pytest.mark.parametrize(
    ("route", "status", "cause"),
    [
        ("/links?from=amdgcn&to=ptx", 404, "no amdgcn stage"),
        ("/links?from=ptx&to=ttir&line=99999", 404, "no line 99999"),
        ("/links?from=python&to=ptx&file=7", 404, "no source file 7"),
        ("/links?from=python&to=ptx&column=3", 422, "needs a line"),
        ("/stages/ptx/lines/0", 404, "count from 1"),
        ("/stages/python/lines/5000", 404, "no line 5000"),
    ],
)
def test_a_bad_question_names_its_fault(explore, client, route, status, cause):
    reply = client.get(f"/api/v1/kernels/{explore('3.9-sm_80-add').id}{route}")
    assert reply.status_code == status
    assert cause in reply.json()["detail"]
