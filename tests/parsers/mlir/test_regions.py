"""Where the variables and results of loops, branches, calls and partitions get their values."""

import pytest

from parsers.mlir import parse_mlir

MODULE = parse_mlir("""
tt.func public @kernel(%a: i32, %b: i32, %c: i1) {
  %for = scf.for %i = %a to %b step %a iter_args(%carried = %b) -> (i32) : i32 {
    %next = arith.addi %carried, %i : i32
    scf.yield %next : i32
  }
  %while = scf.while (%tested = %a) : (i32) -> i32 {
    %passed = arith.addi %tested, %a : i32
    scf.condition(%c) %passed : i32
  } do {
  ^bb0(%inside: i32):
    %again = arith.addi %inside, %a : i32
    scf.yield %again : i32
  }
  %if = scf.if %c -> (i32) {
    scf.yield %a : i32
  } else {
    scf.yield %for : i32
  }
  %called = tt.call @helper(%if) : (i32) -> i32
  %special = ttg.warp_specialize(%while)
  default {
    ttg.warp_yield %called : i32
  }
  partition0(%captured: i32) num_warps(4) {
    ttg.warp_return
  } : (i32) -> i32
  cf.br ^bb1(%special : i32)
^bb1(%joined: i32):
  tt.return
}
tt.func private @helper(%parameter: i32) -> i32 {
  %twice = arith.addi %parameter, %parameter : i32
  tt.return %twice : i32
}
""")
BLOCKS = [block for op in MODULE.walk() for region in op.regions for block in region.blocks]
VALUES = {
    value.name: value
    for block in BLOCKS
    for value in (*block.arguments, *(result for op in block.ops for result in op.results))
}


@pytest.mark.parametrize(
    ("name", "sources"),
    [
        ("%i", ""),
        ("%carried", "%b %next"),
        ("%for", "%b %next"),
        ("%tested", "%a %again"),
        ("%inside", "%passed"),
        ("%while", "%passed"),
        ("%if", "%a %for"),
        ("%parameter", "%if"),
        ("%called", "%twice"),
        ("%captured", "%while"),
        ("%special", "%called"),
        ("%joined", "%special"),
        ("%next", ""),
    ],
)
def test_sources(name, sources):
    value = VALUES[name]
    assert [each.name for each in value.sources] == sources.split()
    assert all(value in each.receivers for each in value.sources)
