"""The owner's samples, through the Python API and with no word on their launch."""

import numpy as np
import pytest

import tritonscope
from tests.interpreter.gpu.harness import assert_close


@pytest.fixture
def run(corpus, tmp_path):
    def arrays(name):
        [kernel] = tritonscope.load(corpus / "samples" / name)
        result = kernel.run(device="cpu", save=tmp_path)
        assert result.problems == ()
        return result.plan, lambda stem: np.load(tmp_path / f"{stem}.npy", mmap_mode="r")

    return arrays


def layer_norm(rows, weights):
    return (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5) * weights


def test_add_norm(run):
    _, saved = run("add-norm.ttgir.txt")
    x, y, z, weights = (saved(f"arg{n}.in").reshape(-1, 256).astype(float) for n in range(4))
    assert_close(saved("arg4.out").reshape(-1, 256), layer_norm(x + y + z, weights), 4e-3)


def test_embedding_norm(run):
    _, saved = run("embedding-norm.ttgir.txt")
    tokens = saved("arg0.in")
    table, positions, x, weights = (saved(f"arg{n}.in").reshape(-1, 256) for n in range(1, 5))
    rows = table[tokens].astype(float) + positions[np.arange(len(tokens)) % 512] + x
    assert_close(saved("arg5.out").reshape(-1, 256), layer_norm(rows, weights), 4e-3)


def test_loss_scatter(run):
    _, saved = run("loss-scatter.ttir.txt")
    targets = saved("arg0.in")
    assert np.array_equal(np.flatnonzero(saved("arg1.out") == -1), np.arange(len(targets)) * 50257 + targets)


def test_volta_matmul(run):
    plan, saved = run("volta-matmul.ttgir.txt")
    m, n, k = (plan.scalars[f"arg{number}"] for number in (3, 4, 5))
    a, b = saved("arg0.in").reshape(m, k).astype(float), saved("arg1.in").reshape(k, n).astype(float)
    assert_close(saved("arg2.out").reshape(m, n), a @ b, 1e-3)
