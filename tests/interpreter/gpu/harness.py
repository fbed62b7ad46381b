"""Runs IR on arrays, with the bug checks on."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.interpreter import Buffer, interpret
from app.interpreter.checks import Checks
from parsers.mlir import parse_mlir
from tests.support import FIXTURES

HERE = Path(FIXTURES, "interpreter/gpu")
_NAMES = {"float16": "f16", "float32": "f32", "float64": "f64"}


def run(name, grid, *arguments, edit=None):
    """Gives the problems. An edit is a function of the text, and must change it."""
    text = (HERE / name).read_text()
    if edit:
        assert edit(text) != text
        text = edit(text)
    stage = name.rpartition(".")[2]
    with TemporaryDirectory() as folder:
        Path(folder, f"kernel.{stage}").write_text(text)
        [kernel] = load_kernels([Path(folder)], Settings())
    given = [
        Buffer(f"arg{n}", each) if isinstance(each, np.ndarray) else each for n, each in enumerate(arguments)
    ]
    checks = Checks(kernel, stage)
    interpret(kernel.mlir(stage), grid, given, checks.listeners, target=kernel.target)
    return checks.problems


def normal(*shape, dtype=np.float16, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def assert_close(got, wanted, tolerance=2e-3):
    np.testing.assert_allclose(got.astype(float), wanted, tolerance, tolerance * np.sqrt(np.mean(wanted**2)))


def elementwise(op, dtype, *operands):
    """The result of one op, whose text has `{}` for its operands."""
    result = np.zeros(len(operands[0]), dtype)
    arrays, count = [result, *map(np.ascontiguousarray, operands)], len(result)
    types = [_NAMES.get(each.dtype.name) or f"i{8 * each.itemsize}" for each in arrays]
    pointers = [f"tensor<{count}x!tt.ptr<{each}>>" for each in types]
    lines = [f"%i = tt.make_range {{end = {count} : i32, start = 0 : i32}} : tensor<{count}xi32>"]
    for n, (element, pointer) in enumerate(zip(types, pointers, strict=True)):
        lines.append(f"%s{n} = tt.splat %p{n} : !tt.ptr<{element}> -> {pointer}")
        lines.append(f"%a{n} = tt.addptr %s{n}, %i : {pointer}, tensor<{count}xi32>")
        lines.append(f"%v{n} = tt.load %a{n} : {pointer}")
    values = ", ".join(f"%v{n}" for n in range(1, len(arrays)))
    taken = ", ".join(f"tensor<{count}x{each}>" for each in types[1:])
    lines.append(f"%r = {op.replace('{}', values)} : ({taken}) -> tensor<{count}x{types[0]}>")
    lines.append(f"tt.store %a0, %r : {pointers[0]}")
    parameters = ", ".join(f"%p{n}: !tt.ptr<{each}>" for n, each in enumerate(types))
    text = "\n".join([f"tt.func public @kernel({parameters}) {{", *lines, "tt.return", "}"])
    interpret(parse_mlir(text), [1], [Buffer("each", each) for each in arrays])
    return result
