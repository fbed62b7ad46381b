"""TTGIR whose evaluation grows far faster than its text."""

_HEAD = """\
#blocked = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", \
"ttg.threads-per-warp" = 32 : i32} {"""
_INDICES, _POINTERS = "tensor<1024xi32, #blocked>", "tensor<1024x!tt.ptr<f32>, #blocked>"


def _module(stride: int, body: list[str], functions: list[str]) -> str:
    """In `body`, `%q0` points at every `stride`th element, and `%one` is a tile of ones."""
    start = [
        "tt.func public @k(%x: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {",
        "%c0 = arith.constant 0 : i32",
        "%c1 = arith.constant 1 : i32",
        f"%one = arith.constant dense<1> : {_INDICES}",
        f"%stride = arith.constant dense<{stride}> : {_INDICES}",
        f"%r = tt.make_range {{end = 1024 : i32, start = 0 : i32}} : {_INDICES}",
        f"%i = arith.muli %r, %stride : {_INDICES}",
        f"%s = tt.splat %x : !tt.ptr<f32> -> {_POINTERS}",
        f"%q0 = tt.addptr %s, %i : {_POINTERS}, {_INDICES}",
    ]
    return "\n".join([_HEAD, *start, *body, "tt.return", "}", *functions, "}", ""])


def nested_loops(depth: int) -> str:
    loops = [f"scf.for %i{n} = %c0 to %n step %c1 : i32 {{" for n in range(depth)]
    return _module(16, [*loops, f"%v = tt.load %q0 : {_POINTERS}", *"}" * depth], [])


def call_chain(depth: int, calls: int = 2) -> str:
    """Each function calls the next one `calls` times, and the last one loads."""

    def call(level: int) -> str:
        return f"tt.call @f{level}(%q0) : ({_POINTERS}) -> ()"

    functions = []
    for level in range(depth + 1):
        body = [call(level + 1)] * calls if level < depth else [f"%v = tt.load %q0 : {_POINTERS}"]
        functions += [f"tt.func private @f{level}(%q0: {_POINTERS}) {{", *body, "tt.return", "}"]
    return _module(16, [call(0)], functions)


def unrolled_strided(loads: int, stride: int | None = None) -> str:
    """With the default stride, the loads fill one another's gaps."""
    body = []
    for n in range(loads):
        body.append(f"%v{n} = tt.load %q{n} : {_POINTERS}")
        body.append(f"%q{n + 1} = tt.addptr %q{n}, %one : {_POINTERS}, {_INDICES}")
    return _module(stride or loads, body, [])
