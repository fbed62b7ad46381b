"""Facts that hold for the first element of a run do not hold for those inside it."""

import pytest

from app.evaluation.axes.flow import AxisFlow
from parsers.mlir import parse_mlir

T, POINTERS = "tensor<64xi32>", "tensor<64x!tt.ptr<i16>>"


@pytest.mark.parametrize(
    ("op", "contiguity", "divisibility"),
    [
        (f"arith.addi %range, %range : {T}", 1, 2),
        (f"arith.subi %sixteen, %range : {T}", 1, 1),
        (f"arith.minsi %range, %sixteen : {T}", 1, 1),
        (f"arith.remsi %short_runs, %sixteen : {T}", 1, 1),
        (f"arith.select %unknown, %sixteen, %scaled : tensor<64xi1>, {T}", 1, 1),
        (f"arith.select %flag, %sixteen, %scaled : {T}", 1, 16),
        (f"arith.select %flag, %range, %short_runs : {T}", 16, 16),
        (f"tt.bitcast %pointers : {POINTERS} -> tensor<64x!tt.ptr<i32>>", 1, 2),
    ],
)
def test_runs_that_are_cut_up(op, contiguity, divisibility):
    module = parse_mlir(f"""
tt.func public @k(%p: !tt.ptr<i16> {{tt.divisibility = 16 : i32}}, %flag: i1, %unknown: tensor<64xi1>) {{
  %range = tt.make_range {{end = 64 : i32, start = 0 : i32}} : {T}
  %sixteen = arith.constant dense<16> : {T}
  %scaled = arith.muli %range, %sixteen : {T}
  %short_runs = arith.remsi %range, %sixteen : {T}
  %bases = tt.splat %p : !tt.ptr<i16> -> {POINTERS}
  %pointers = tt.addptr %bases, %range : {POINTERS}, {T}
  %asked = {op}
  tt.return
}}""")
    (axis,) = AxisFlow(module)[module.entry.body[-2].result].axes
    assert (axis.contiguity.size, axis.divisibility.size) == (contiguity, divisibility)
