"""SASS for which the cubin's line table has no row, or the row of another instruction."""

import pytest

from app.core.nvidia_tools import assemble, disassemble
from parsers.sass import parse_sass
from tests.support import FIXTURES

pytestmark = pytest.mark.triton

ATTENTION = "../sass/3.6-sm_90-attention"


def bases(kernel, start, end):
    return {line: group["basis"] for group in kernel.links(start, end)["groups"] for line in group["from"]}


def partners(kernel, word):
    targets = kernel.targets("sass", "ptx")
    return [each for line in kernel.find("sass", word) for each in targets[line]]


def test_hoppers_multiplies_link_to_their_dots_through_every_stage(explore):
    kernel = explore(ATTENTION, python=False)
    multiplies, wgmmas = kernel.find("sass", "HGMMA"), kernel.find("ptx", "wgmma.mma_async")
    assert partners(kernel, "HGMMA") == wgmmas == [226, 231, 474, 478]
    dots = {"ttgir": kernel.find("ttgir", "warp_group_dot "), "ttir": kernel.find("ttir", "tt.dot")}
    for index, (line, python) in enumerate(zip(multiplies, (20, 20, 27, 27), strict=True)):
        described = kernel.get(f"/stages/sass/lines/{line}")
        assert ([each["line"] for each in described["frames"]], described["basis"]) == ([python], "inferred")
        assert kernel.linked("ptx", wgmmas[index], "sass")[-1] == line
        for stage, ops in dots.items():
            assert kernel.linked("sass", line, stage) == [ops[index // 2]]
            assert line in kernel.linked(stage, ops[index // 2], "sass")
    scores = kernel.links("python", "sass", line=20, file=kernel.source("attention.py"))
    assert (set(scores["groups"][0]["to"]) & set(multiplies), scores["basis"]) == (
        {*multiplies[:2]},
        "inferred",
    )


def test_costs_put_the_multiplies_on_the_lines_of_the_dots(explore):
    kernel = explore(ATTENTION, python=False)
    costs = kernel.get("/costs", stage="sass")
    python, ttgir = (
        {row["line"]: row["mix"]["tensor_core"] for row in costs[stage] if row["mix"]["tensor_core"]}
        for stage in ("python", "ttgir")
    )
    assert python == {20: 2, 27: 2}
    assert ttgir == dict.fromkeys(kernel.find("ttgir", "warp_group_dot "), 2)


def test_each_group_says_how_it_is_known(explore):
    kernel = explore(ATTENTION, python=False)
    known = bases(kernel, "sass", "ptx")
    for word, basis in (("SHFL", "exact"), ("STG", "exact"), ("MUFU", "exact"), ("HGMMA", "inferred")):
        assert {known[line] for line in kernel.find("sass", word)} == {basis}
    # The scaling around a division is no division, and ptxas's padding is no load.
    assert {known[line] for word in (", 0.25 ", "@!PT LDS") for line in kernel.find("sass", word)} == {
        "location"
    }
    backward = bases(kernel, "ptx", "sass")
    assert {backward[line] for line in kernel.find("ptx", "shfl.sync.bfly")} == {"exact"}
    assert {backward[line] for line in kernel.find("ptx", "wgmma.mma_async")} == {"inferred"}
    for stage in ("python", "ttir", "ptx", "sass"):
        assert kernel.links(stage, "sass")["basis"] == kernel.links("sass", stage)["basis"] == "inferred"
    assert bases(kernel, "sass", "python")[kernel.find("sass", "STG")[0]] == "location"


def test_a_multiply_keeps_its_partner_where_ptxas_unrolls_and_moves_the_code(explore, tmp_path):
    """A negated operand shows in the SASS, and so tells which wgmma each HGMMA is."""
    lines = (FIXTURES / "dumps" / ATTENTION / "attention_forward.ptx").read_text().split("\n")
    lines[230] = lines[230].replace(", 1, 1, ", ", -1, 1, ")
    loop = next(n for n, line in enumerate(lines) if "Inner Loop Header" in line)
    lines[loop] = lines[loop].partition("//")[0] + '.pragma "unroll 2";'
    (tmp_path / "k.ptx").write_text("\n".join(lines))
    (tmp_path / "k.cubin").write_bytes(assemble("\n".join(lines), "sm_90a").cubin)
    kernel = explore(tmp_path, python=False)
    assert set(partners(kernel, "negA")) == {231}
    assert set(partners(kernel, "HGMMA")) == {226, 231, 474, 478}


def test_serialized_multiplies_keep_the_waits_that_ptxas_adds(explore):
    kernel = explore("../sass/sm_90-serialized", python=False)
    wgmmas = kernel.find("ptx", "wgmma.mma_async")
    assert partners(kernel, "HGMMA") == partners(kernel, "WARPGROUP.ARRIVE") == wgmmas
    assert partners(kernel, "WARPGROUP.DEPBAR") == [*wgmmas[:3], *kernel.find("ptx", "wgmma.wait_group")]


def test_a_wait_for_a_barrier_object_and_its_retry_link_to_one_ptx_wait(explore):
    kernel = explore("../sass/3.9-sm_100-specialized", python=False)
    # ptxas swapped the last two partitions, as the barriers' offsets show.
    assert kernel.find("ptx", "mbarrier.try_wait") == [104, 179, 511, 630, 714]
    assert partners(kernel, "SYNCS.PHASECHK") == [104, 179, 511, 714, 630] * 2
    known = bases(kernel, "sass", "ptx")
    assert {known[line] for line in kernel.find("sass", "UTCHMMA")} == {"exact"}
    # The allocator of tensor memory is one PTX instruction, and the routines that it calls have no rows.
    assert {known[line] for line in kernel.find("sass", " ATOMS")} == {"location"}
    assert kernel.ops("ptx", partners(kernel, "BPT.TRAP")) <= {
        f"tcgen05.{name}.cta_group::1.sync.aligned{rest}.b32"
        for name, rest in (("alloc", ".shared::cta"), ("dealloc", ""))
    }


def test_spills_are_never_exact(explore):
    kernel = explore("../findings/spills", python=False)
    known = bases(kernel, "sass", "ptx")
    assert {known[line] for word in (" STL", " LDL") for line in kernel.find("sass", word)} == {"inferred"}


def test_a_multiply_with_no_partner_has_no_link_and_says_why(explore, tmp_path):
    dump = FIXTURES / "dumps" / ATTENTION
    sass = disassemble((dump / "attention_forward.cubin").read_bytes())
    (tmp_path / "k.sass").write_text(sass.replace("HGMMA.64x32", "HGMMA.64x64", 1))
    (tmp_path / "k.ptx").write_text((dump / "attention_forward.ptx").read_text())
    kernel = explore(tmp_path, python=False)
    reply = kernel.links("sass", "ptx", line=kernel.find("sass", "HGMMA.64x64")[0])
    assert (reply["basis"], reply["groups"]) == ("none", [])
    assert "no single PTX instruction" in reply["reason"]


def test_a_multiply_does_not_take_the_source_line_above_it():
    sass = parse_sass(
        '\t//## File "/k.py", line 7\n'
        "/*0000*/ FADD R1, R2, R3 ;\n"
        "/*0010*/ HGMMA.64x32x16.F32 R40, gdesc[UR8], R40 ;\n"
    )
    assert [len(sass.stack_at(line)) for line in (2, 3)] == [1, 0]
