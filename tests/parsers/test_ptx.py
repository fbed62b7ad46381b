import pytest

from parsers.documents import Parameter
from parsers.ptx import parse_ptx, ptx_header
from tests.support import FIXTURES


def dumped(folder):
    return next((FIXTURES / "dumps" / folder).glob("*.ptx")).read_text()


def places(document, line):
    return [(frame.file.rpartition("/")[2], frame.line) for frame in document.stack_at(line)]


def lines_of(document, opcode):
    return [line for line, name in document.coded_lines() if name.startswith(opcode)]


def test_entry_parameters_and_threads():
    ptx = parse_ptx(dumped("3.9-sm_80-add"))
    assert (ptx.entry_name, ptx.target, ptx.version, ptx.entry.threads) == ("vector_add", "sm_80", "8.8", 128)
    assert ptx.entry.parameters[0] == Parameter("vector_add_param_0", "u64", 8, None, is_pointer=True)
    assert [parameter.size for parameter in ptx.entry.parameters] == [8, 8, 8, 4, 8, 8]
    assert ptx.lines[ptx.entry.end_line - 1] == "}"


def test_the_header_alone_gives_the_same_facts():
    header = ptx_header("// .entry old_name(\n" + dumped("2.2-sm_90-add"))
    assert header == (
        "vector_add_0d1d2d3de",
        "sm_90a",
        "8.2",
        128,
        ("/home/user/project/kernels/vector_add.py",),
    )


def test_an_array_parameter_has_its_size_and_alignment():
    ptx = parse_ptx(".entry k(.param .align 64 .b8 map[128]) .reqntid 32, 4 { ret; }")
    assert ptx.entry.parameters == (Parameter("map", "b8", 128, 64),)
    assert (ptx.entry.threads, ptx.counts, ptx.warnings) == (128, {"ret": 1}, [])


def test_a_call_spans_lines_and_a_helper_is_not_the_entry():
    ptx = parse_ptx(dumped("3.9-sm_80-noinline"))
    assert [function.is_entry for function in ptx.functions] == [True, False]
    (call,) = ptx.instructions_at(lines_of(ptx, "call")[0])
    assert call.operands[1] == ptx.functions[1].name
    spread = parse_ptx("call.uni\nfail,\n(\nparam0,\nparam1\n);\nret;\n")
    assert [(each.line, each.end_line, each.opcode) for each in spread.instructions] == [
        (1, 6, "call.uni"),
        (7, 7, "ret"),
    ]


@pytest.mark.parametrize(
    ("folder", "middle_frames"),
    [
        ("2.2-sm_90-layer_norm", True),  # .debug_info, with the wrong call_file
        ("3.2-sm_80-layer_norm", False),  # .debug_info
        ("3.4-sm_90-layer_norm", False),  # innermost and outermost in a comment
        ("3.6-sm_90-layer_norm", True),  # the chain in a comment
        ("3.9-sm_80-layer_norm", True),  # inlined_at
    ],
)
def test_each_release_gives_the_call_stack_of_a_reduction(folder, middle_frames):
    ptx = parse_ptx(dumped(folder))
    shuffles = lines_of(ptx, "shfl")
    for line, call in ((shuffles[0], 13), (shuffles[-1], 14)):
        (innermost, _), *callers = places(ptx, line)
        middle = [("stats.py", 8), ("stats.py", call)] if middle_frames else []
        assert (innermost, callers) == ("standard.py", [*middle, ("layer_norm.py", 15)])
    assert ptx.warnings == []


def test_overlapping_dwarf_ranges_keep_a_reduction_and_its_combiner_apart():
    ptx = parse_ptx(dumped("2.2-sm_90-layer_norm"))
    shuffles = lines_of(ptx, "shfl")
    assert {len(ptx.stack_at(line)) for line in shuffles} == {4}
    combiners = [line for line in lines_of(ptx, "add.f32") if ptx.stack_at(line)[0].line == 233]
    assert len(combiners) > 10
    assert {places(ptx, line)[1] for line in combiners} == {("standard.py", 243)}


def test_a_helper_reached_by_two_routes_keeps_its_caller_in_an_unrolled_loop():
    ptx = parse_ptx((FIXTURES / "ptx" / "two_routes.ptx").read_text())
    assert [[line for _, line in places(ptx, at)] for at in lines_of(ptx, "mul.f32")] == [
        [7, 12, 18],
        [7, 12, 19],
    ] * 2


def test_loc_lines_inside_inline_assembly_are_ignored():
    ptx = parse_ptx(dumped("3.9-sm_80-layer_norm"))
    assert [places(ptx, line) for line in lines_of(ptx, "ld.global")] == [
        [("layer_norm.py", n)] for n in (12, 13, 14)
    ]


def test_line_zero_means_no_location():
    ptx = parse_ptx('.loc 1 4 2\nret;\n.loc 1 0 2\nret;\n.file 1 "/caf\\303\\251/k.py"\n')
    assert (ptx.stack_at(2), ptx.stack_at(4)) == ((("/café/k.py", 4, 2),), ())


def test_a_fragment():
    ptx = parse_ptx(
        "$L__BB0_3:    // a loop\n"
        "\t.loc 1 30 4\n"
        "\tld.global.L2::128B.b32 { %r1 }, [ %rd1 + 0 ];   // not st.global.b32;\n"
        "\t{ .reg .b32 t; shr.u32 t, %r1, 2; sub.s32 %r2, t, 1; }\n"
        "\t/* mul.lo.s32 %r3, %r2, 2;\n\tmul.lo.s32 %r3, %r2, 2; */\n"
        "\t@!%p1 bra $L__BB0_3;\n"
    )
    assert ptx.counts == {"ld.global.L2::128B.b32": 1, "shr.u32": 1, "sub.s32": 1, "bra": 1}
    assert (ptx.labels, ptx.entry_name, ptx.target) == ({"$L__BB0_3": 1}, None, None)
    assert [(each.results, each.reads) for each in ptx.instructions] == [
        (("%r1",), ("%rd1",)),
        (("t",), ("%r1",)),
        (("%r2",), ("t",)),
        ((), ("%p1",)),
    ]
    assert ptx.stack_at(3) == (("<file 1>", 30, 4),)
    assert ptx.warnings == [(2, ".loc names file 1, which has no .file line")]


@pytest.mark.parametrize("damage", ["<<< merge conflict", "add.s32 %r1, %r2,", ".loc one two", "some words;"])
def test_a_bad_line_costs_only_itself(damage):
    whole = parse_ptx(dumped("3.6-sm_90-layer_norm"))
    line = lines_of(whole, "shfl")[0]
    damaged = parse_ptx("\n".join([*whole.lines[: line - 1], damage, *whole.lines[line - 1 :]]))
    assert [warning.line for warning in damaged.warnings] == [line]
    assert (damaged.counts, damaged.entry_name) == (whole.counts, whole.entry_name)


def test_a_cut_debug_section_costs_only_the_callers():
    text = dumped("2.2-sm_90-layer_norm")
    ptx = parse_ptx(text[: text.index(".debug_info") + 900])
    assert places(ptx, lines_of(ptx, "shfl")[0]) == [("standard.py", 243)]
    assert "cut off" in ptx.warnings[0].message


def test_noise_is_the_debug_information_and_the_markers():
    ptx = parse_ptx(dumped("2.2-sm_90-add"))
    shown = "\n".join(text for line, text in enumerate(ptx.lines, 1) if line not in ptx.noise_lines)
    assert not any(word in shown for word in (".loc", ".file", ".b8", ".section", "$L__tmp"))
    assert not any(line in ptx.noise_lines for line, _ in ptx.coded_lines())
