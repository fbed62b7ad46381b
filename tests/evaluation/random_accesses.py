"""Writes seeded random kernels, and compiles them with the installed Triton as far as PTX.

    python -m tests.evaluation.random_accesses FOLDER SEED...

Each load is stored to consecutive addresses, which gives it a wide layout: only its facts can hold it down.
"""

import importlib.util
import random
import sys
from pathlib import Path

LOADS = 12
POINTERS = {"f32": "*fp32", "f16": "*fp16", "u8": "*u8"}
SCALARS = {"n16": "i32", "n1": "i32", "trips": "i32"}  # only n16 is known to be a multiple of 16
NUMBERS = (1, 2, 2, 3, 4, 4, 6, 8, 12, 16, 16, 32, 48, 64)
ROWS, COLUMNS = 8, 32


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        """Among functions, so that only the chosen one draws numbers."""
        return self.random.choice(choices)()

    def number(self):
        return self.random.choice(NUMBERS)

    def scalar(self):
        return self.random.choice(
            [self.number(), self.number(), "n16", "n1", f"(n1 * {self.number()})", f"(pid * {self.number()})"]
        )

    def index(self, extent, depth):
        """A 1-D tensor of integers."""
        if depth == 0:
            start = self.random.choice([0, 0, 0, self.number()])
            return f"tl.arange({start}, {start + extent})"

        def inner():
            return self.index(extent, self.random.randrange(depth))

        def mask():
            return self.mask(extent, depth - 1)

        return self.pick(
            lambda: f"({inner()} + {self.scalar()})",
            lambda: f"({inner()} - {self.scalar()})",
            lambda: f"({self.scalar()} - {inner()})",
            lambda: f"({inner()} {self.random.choice('++-*')} {inner()})",
            lambda: f"({inner()} * {self.scalar()})",
            lambda: f"({inner()} // {self.scalar()})",
            lambda: f"({inner()} % {self.scalar()})",
            lambda: f"({inner()} % ({inner()} + {self.number()}))",
            lambda: f"({inner()} // {self.number()} * {self.scalar()} + {inner()} % {self.number()})",
            lambda: f"({inner()} {self.random.choice(['<<', '>>'])} {self.random.randrange(4)})",
            lambda: f"({inner()} {self.random.choice('&|^')} {self.scalar()})",
            lambda: (
                f"tl.{self.random.choice(['minimum', 'maximum'])}({inner()}, {self.pick(inner, self.scalar)})"
            ),
            lambda: f"tl.where({mask()}, {inner()}, {self.pick(inner, self.scalar)})",
            lambda: f"tl.where(pid > n1, {inner()}, {inner()})",
            lambda: f"tl.multiple_of({inner()} + n1, {1 << self.random.randrange(5)})",
            lambda: f"tl.max_contiguous({inner()} % n1, {1 << self.random.randrange(5)})",
            lambda: f"tl.load(table + {inner()})",
            lambda: f"{inner()}.to(tl.int64).to(tl.int32)",
        )

    def mask(self, extent, depth):
        test = self.random.choice(["<", "<", "<", ">=", "<=", ">", "!="])
        sides = [
            self.index(extent, depth),
            self.pick(self.scalar, self.scalar, lambda: self.index(extent, 1)),
        ]
        return f"({sides[0]} {test} {sides[1]})"

    def access(self, number):
        """Lines of Python. The load is on a line of its own, and the only one on it."""
        depth, pointer = self.random.randrange(4), self.random.choice(list(POINTERS))
        if self.random.random() < 0.4:
            extent = ROWS * COLUMNS
            offsets, mask, tile = self.index(extent, depth), self.mask(extent, 1), f"tl.arange(0, {extent})"
            if self.random.random() < 0.2:
                offsets, mask, tile = (
                    f"tl.reshape({each}, {ROWS}, {COLUMNS})" for each in (offsets, mask, tile)
                )
        else:
            rows = self.pick(
                lambda: self.index(ROWS, depth), lambda: f"({self.index(ROWS, 1)} * {self.scalar()})"
            )
            offsets = f"{rows}[:, None] + {self.index(COLUMNS, self.random.randrange(2))}[None, :]"
            mask = f"{self.mask(ROWS, 1)}[:, None] & {self.mask(COLUMNS, 0)}[None, :]"
            tile = f"tl.arange(0, {ROWS})[:, None] * {COLUMNS} + tl.arange(0, {COLUMNS})[None, :]"
        name = f"p{number}"
        masked = f", m{number}" * (self.random.random() < 0.3)
        body = [
            f"v{number} = tl.load({name}{masked})",
            f"tl.store({pointer} + ({tile}) + {number * ROWS * COLUMNS}, v{number})",
        ]
        if self.random.random() < 0.25:
            step = self.pick(self.scalar, lambda: "k", lambda: tile)
            loop = f"for k in range({self.number()}, trips, {self.number()}):"
            body = [loop, *(f"    {line}" for line in [*body, f"{name} += {step}"])]
        return [f"{name} = {pointer} + ({offsets})", f"m{number} = {mask}", *body]

    def kernel(self):
        lines = ["pid = tl.program_id(0)", *(line for number in range(LOADS) for line in self.access(number))]
        head = "import triton\nimport triton.language as tl\n@triton.jit\n"
        return (
            f"{head}def k({', '.join([*POINTERS, 'table', *SCALARS])}):\n    " + "\n    ".join(lines) + "\n"
        )


def compile_to_ptx(path):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    class FarEnoughError(Exception):
        pass

    def add_writers(backend, stages, *_):
        def writing(stage, make):
            def write(module, metadata):
                made = make(module, metadata)
                path.with_suffix(f".{stage}").write_text(str(made))
                if stage == "ptx":
                    raise FarEnoughError  # ptxas would take most of the time
                return made

            return write

        stages.update({stage: writing(stage, stages[stage]) for stage in ("ttgir", "ptx")})

    triton.knobs.runtime.add_stages_inspection_hook = lambda *args: add_writers(*args) if args else ("", "")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    signature = POINTERS | {"table": "*i32"} | SCALARS
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(POINTERS) + 2)}
    try:
        triton.compile(
            ASTSource(module.k, signature, attrs=aligned), GPUTarget("cuda", 90, 32), {"num_warps": 1}
        )
    except FarEnoughError:
        return


if __name__ == "__main__":
    for seed in map(int, sys.argv[2:]):
        source = Path(sys.argv[1]) / f"seed{seed}.py"
        source.write_text(Writer(seed).kernel())
        compile_to_ptx(source)
