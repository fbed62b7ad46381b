import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.linking.inference import align, match_ops
from parsers.mlir import parse_mlir
from parsers.ptx import parse_ptx
from tests.support import FIXTURES

TEXT = (FIXTURES / "dumps/3.9-sm_80-matmul/matmul.ttgir").read_text()
WHOLE = parse_mlir(TEXT)
PTX = parse_ptx((FIXTURES / "dumps/3.9-sm_80-matmul/matmul.ptx").read_text())
DOT, LOOP = (next(op for op in WHOLE.walk() if op.kind == kind) for kind in ("tt.dot", "scf.for"))


def with_line(number, text):
    return parse_mlir("\n".join([*WHOLE.lines[: number - 1], text, *WHOLE.lines[number:]]))


def messages(module):
    return " ".join(warning.message for warning in module.warnings)


@pytest.mark.parametrize("text", ["@@@ ??", "      ...", WHOLE.lines[DOT.line - 1][:90], "%x = = tt.dot"])
def test_a_bad_line_costs_that_line_and_is_named(text):
    module = with_line(DOT.line, text)
    assert module.counts == {**WHOLE.counts, "tt.dot": WHOLE.counts["tt.dot"] - 1}
    assert module.warnings[0].line == DOT.line
    assert module.stack_at(DOT.line + 1) == WHOLE.stack_at(DOT.line + 1) != ()


@pytest.mark.parametrize("line", [LOOP.line, LOOP.end_line])
def test_a_lost_brace_leaves_the_function_its_own_end(line):
    module = with_line(line, "    ...")
    assert module.entry.end_line == WHOLE.entry.end_line
    assert "cut off" not in messages(module)


def test_a_text_that_stops_midway_keeps_what_it_has():
    module = parse_mlir("\n".join(WHOLE.lines[: DOT.line])[:-40])
    assert module.entry_name == "matmul"
    assert module.op_on(LOOP.line).body[-1].line == DOT.line - 1
    assert f"region opened on line {LOOP.line} is never closed" in messages(module)


def test_a_fragment_says_what_it_lacks():
    module = parse_mlir("%1 = arith.addf %0, %0 : tensor<8xf32, #mma> loc(#loc3)")
    assert module.ops[0].result.type.encoding == module.resolve("#mma") == "#mma"
    assert (module.ops[0].operands[0].line, module.entry) == (0, None)
    for missing in ("fragment", "not defined: #mma, #loc3.", "not defined: %0."):
        assert missing in messages(module)


def test_a_name_without_its_at_sign_is_read_and_reported():
    module = parse_mlir(TEXT.replace("@matmul", "matmul"))
    assert module.entry_name == "matmul"
    assert [warning.line for warning in module.warnings] == [WHOLE.entry.line]


def test_an_op_is_never_its_own_operand():
    (op,) = parse_mlir("%0 = arith.addi %0, %0 : i32").ops
    assert op.operands[0].producer is None


def chain(first, step, count):
    return "\n".join([first, *(step.format(this=n + 1, last=n) for n in range(count))])


EXCESSIVE = {
    "nest more than 64": "scf.if %c {\n" * 5000 + "}\n" * 5000,
    "circular": "#a = #x.y<#b>\n#b = #x.y<#a>\n#l = loc(callsite(#l at #l))\n%0 = a.b : #a loc(#l)",
    "Brackets nest": "%0 = a.b : " + "tuple<" * 8000 + "i1" + ">" * 8000,
    "cut at 100 frames": "a.b loc(" + 'callsite("f":1:1 at ' * 3000 + "unknown" + ")" * 3001,
    "expand to too much": chain("#a0 = 1", "#a{this} = [#a{last}, #a{last}]", 90) + "\n%0 = a.b : #a90",
    "nest over 100 deep": chain('#a0 = loc("f":1:1)', "#a{this} = loc(#a{last})", 5000) + "\na.b loc(#a5000)",
    "lacks a '>'": "%0 = a.b : " + "tensor<" * 50_000,
    "could not be read": "partition0(" + " " * 200_000 + "x",
    "too large to be real": f"%0 = a.b : tensor<{'9' * 5000}x4xf32>",
    "%0 is already defined": "tt.func @f() { " + "%0 = a.b : i32 " * 5000 + "}",
    "Further problems are not listed": "?\n" * 20_000,
}


@pytest.mark.parametrize("warning", EXCESSIVE)
def test_excess_gives_a_warning(warning):
    module = parse_mlir(EXCESSIVE[warning])
    for op in module.walk():
        assert len(module.resolve("".join(value.type.text for value in op.results))) < 100_000
        assert len(op.stack) <= 100
    assert warning in messages(module)
    assert len(module.warnings) < 110


EDITS = st.tuples(
    st.integers(0, len(TEXT)), st.integers(0, 300), st.text('{}()<>[]"%#^:=,\n /x0-', max_size=6)
)


@settings(max_examples=30)
@given(st.lists(EDITS, min_size=1, max_size=8))
def test_any_edit_leaves_a_module_that_can_be_walked_and_linked(edits):
    text = TEXT
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    module = parse_mlir(text)
    lines = {line for line, name in enumerate(module.op_names) if name}
    assert {op.line for op in module.walk()} <= lines
    assert all(1 <= warning.line <= module.line_count for warning in module.warnings)
    assert set(match_ops(module, WHOLE).edges) <= lines
    assert set().union(*align(PTX, module).relation.edges.values()) <= lines
