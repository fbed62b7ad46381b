"""IR of earlier releases, carried over to the installed one."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.compiling.old_ops import UpgradeError
from app.compiling.texts import LineError, without_locations
from app.compiling.upgrade import upgrade
from parsers.mlir import parse_mlir
from tests.compiling.support import DUMPS, line_of, replaced

OLD_TTGIR = (DUMPS / "2.2-sm_90-layer_norm" / "layer_norm.ttgir").read_text()
HINTS = """\
module {
  tt.func public @k(%p: !tt.ptr<f32, 1>, %q: !tt.ptr<i32, 1>, %n: i32) attributes {noinline = false} {
    %a = tt.load %p {cache = 1 : i32, evict = 3 : i32, isVolatile = false} : f32
    %b = tt.load %p {cache = 3 : i32, evict = 1 : i32, isVolatile = false} : f32 // why
    %c = tt.load %q {cache = 1 : i32, evict = 1 : i32, isVolatile = true} : i32
    %m = arith.maximumf %a, %b : f32
    %ok = arith.cmpi slt, %c, %n : i32
    %all = tt.splat %ok : (i1) -> tensor<1xi1>
    tt.assert %all, "triton_gpu.x, index", "f.py", "k", 7 : tensor<1xi1>
    tt.store %p, %m {cache = 6 : i32, evict = 1 : i32} : f32
    tt.return
  }
}
"""
VOLTA = """\
#mma = #triton_gpu.mma<{version = 1, warpsPerCTA = [2, 2]}>
#shared = #triton_gpu.shared<{vec = 4, perPhase = 2, maxPhase = 4, order = [1, 0]}>
module attributes {"triton_gpu.num-warps" = 4 : i32} {
  func public @k(%arg0: !tt.ptr<f16>) {
    %cst = arith.constant dense<0.000000e+00> : tensor<64x64xf32, #mma>
    return
  }
}
"""


@pytest.mark.triton
@pytest.mark.parametrize(
    ("dump", "stage"),
    [
        ("2.0-sm_80-add", "ttgir"),
        ("2.2-sm_90-layer_norm", "ttgir"),
        ("2.2-sm_90-matmul", "ttir"),
        ("2.3-sm_80-softmax", "ttir"),
        ("3.2-sm_80-layer_norm", "ttgir"),
    ],
)
def test_old_ir_compiles_with_each_op_on_its_line(kernel_of, text_of, compiled, dump, stage):
    parent = kernel_of(dump)

    child = compiled(parent, stage=stage)

    before, after = (parse_mlir(text_of(each, stage)) for each in (parent, child["id"]))
    assert child["origin"]["upgraded"]
    assert "tritonscope toolchain add" in child["notices"][0]
    assert [(op.line, op.kind.replace("maximumf", "maxnumf"), op.stack) for op in before.walk()] == [
        (op.line, op.kind, op.stack) for op in after.walk()
    ]
    assert any(op.startswith("st.global") for op in child["stages"]["ptx"]["counts"])


@pytest.mark.triton
def test_hints_and_the_treatment_of_nan_keep_their_meaning(compiled, text_of):
    kernel = compiled(stage="ttir", text=HINTS)

    instructions = " ".join(kernel["stages"]["ptx"]["counts"])
    for wanted in ("evict_last", "ld.global.cg", "ld.volatile.global", "st.global.wt", "max.f32"):
        assert wanted in instructions
    upgraded = text_of(kernel["id"], "ttir")
    assert '"triton_gpu.x, index"' in upgraded
    assert "// why" in upgraded


@pytest.mark.triton
def test_an_op_that_cannot_be_carried_over_is_refused_by_name(kernel_of, text_of, compile_job):
    parent = kernel_of("2.2-sm_90-matmul")
    line = line_of(text_of(parent, "ttgir"), "triton_gpu.alloc_tensor")

    job = compile_job(parent, stage="ttgir")

    assert job["error"].startswith(f"triton_gpu.alloc_tensor on line {line} cannot be carried over")
    assert re.search(r"compile from TTIR.*tritonscope toolchain add 2\.[23]", job["error"])
    assert job["result"]["diagnostics"][0]["line"] == line


@pytest.mark.triton
def test_an_error_in_old_ir_is_at_its_line_of_the_old_text(compile_job):
    job = compile_job(stage="ttgir", text=replaced(OLD_TTGIR, "arith.subf", "arith.subi"))

    assert job["result"]["diagnostics"][0]["line"] == line_of(OLD_TTGIR, "arith.subf")


def test_volta_layouts_are_completed_for_2_0_only_where_that_is_known_to_be_right():
    assert "mma<{versionMajor = 1, versionMinor = 15, warpsPerCTA" in upgrade(VOLTA, (2, 0))
    with pytest.raises(UpgradeError, match="could compute wrongly"):
        upgrade(VOLTA.replace("order = [1, 0]", "order = [0, 1]"), (2, 0))
    with pytest.raises(UpgradeError, match=r"arith\.constant on line 5 .* Volta"):
        upgrade(VOLTA, (3, 9))


def test_ops_that_share_a_line_are_not_passed_on_unchanged():
    def within_a_line(op):
        return replaced(HINTS, "    tt.return", f"    scf.if %ok {{ {op} }}\n    tt.return")

    assert "maximumf" not in upgrade(within_a_line("%x = arith.maximumf %a, %b : f32"), (3, 9))
    with pytest.raises(LineError, match=r"tt\.store on line 11"):
        upgrade(within_a_line("tt.store %p, %m {cache = 6 : i32, evict = 1 : i32} : f32"), (3, 9))


@pytest.mark.parametrize("release", [(3, 6), (3, 9)])
def test_upgraded_text_needs_no_second_upgrade(release):
    once = upgrade(HINTS, release)

    assert once != HINTS
    assert upgrade(once, release) == once


@given(st.integers(0, len(OLD_TTGIR)), st.integers(0, 40), st.text('%:(){}<>,"=\n x1', max_size=4))
def test_damaged_ir_is_refused_or_keeps_its_line_count(start, length, inserted):
    damaged = OLD_TTGIR[:start] + inserted + OLD_TTGIR[start + length :]
    try:
        assert upgrade(damaged, (3, 9)).count("\n") == damaged.count("\n")
    except LineError as refusal:
        assert f"line {refusal.line}" in str(refusal)  # noqa: PT017


def test_locations_go_and_all_else_stays():
    text = (
        '#loc1 = loc("a(.py":1:2)\n'
        'tt.func @f(%a: i32 loc("a"(#loc1))) {\n'
        '  %m = memref.alloc() loc(callsite("b).py":3:4 at #loc1))\n'
        '  tt.print "loc(1)" loc(unknown) // loc(\n'
        "} loc(#loc1)\n"
    )

    assert without_locations(text) == (
        '\ntt.func @f(%a: i32) {\n  %m = memref.alloc()\n  tt.print "loc(1)" // loc(\n}\n'
    )


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("cache = 1 : i32, evict = 3", "cache = 1 : i32 evict = 3", "is not one attribute"),
        ("evict = 3", "evikt = 3", "no attribute `evikt`"),
        ("evict = 3 : i32", "evict = 3.5 : i32", "no value for `evict`"),
        ("evict = 3 : i32", "evict = 3 : i32, evict = 1 : i32", "an attribute twice"),
        ("isVolatile = true} : i32", "isVolatile = true} : f32", "types should be `i32`"),
        ("tt.store %p, %m", "tt.store %p %m", "among its operands"),
        ("(i1) -> tensor", "(i32) -> tensor", "types should be"),
        ('"k", 7', '"k", 7 8', "among its operands"),
        ("tt.load %q", "tt.load %r", "^%r on line 5 is not defined.$"),
    ],
)
def test_what_cannot_be_read_is_refused_at_its_line(old, new, said):
    with pytest.raises(LineError, match=said) as refusal:
        upgrade(replaced(HINTS, old, new), (3, 9))

    assert refusal.value.line == line_of(HINTS, old)


def test_no_missing_token_of_a_rewritten_op_is_made_up_for():
    lines, whole = HINTS.split("\n"), upgrade(HINTS, (3, 9))
    for index in (2, 4, 8, 9):
        for token in re.finditer(r'"[^"]*"|->|%?[\w.]+|\S', lines[index]):
            damaged = lines[index][: token.start()] + lines[index][token.end() :]
            try:
                upgraded = upgrade(replaced(HINTS, lines[index], damaged), (3, 9))
            except LineError:
                continue
            assert upgraded != whole
            assert damaged in upgraded  # left for the compiler to refuse


def test_a_damaged_module_line_is_refused():
    with pytest.raises(LineError, match="on line 2 "):
        upgrade(replaced(OLD_TTGIR, '90 : i32, "triton_gpu', '90 : i32 "triton_gpu'), (3, 9))
