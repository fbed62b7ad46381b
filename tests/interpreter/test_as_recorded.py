"""The kernels of fixtures/interpreter/edges.py give what they gave on an H200, with Triton 3.6."""

import json
import lzma
import subprocess
import sys

import numpy as np
import pytest

from app.interpreter import Buffer, interpret
from parsers.dtypes import is_float, numpy_dtype
from parsers.mlir import parse_mlir
from parsers.targets import parse_target
from tests.support import FIXTURES

FOLDER = FIXTURES / "interpreter"


def rows(name):
    return [json.loads(line) for line in lzma.decompress((FOLDER / name).read_bytes()).splitlines()]


RECORDED = {row["name"]: row for row in rows("edges-h200.jsonl.xz")}


def contents(buffer, when):
    return np.frombuffer(bytes.fromhex(buffer[when]), numpy_dtype(buffer["dtype"])).copy()


def outputs(case, ttir, batch=None):
    buffers = [Buffer(f"arg{at}", contents(each, "before")) for at, each in enumerate(case["buffers"])]
    interpret(parse_mlir(ttir), case["grid"], buffers, target=parse_target("sm_90"), batch=batch)
    return [each.array for each in buffers]


@np.errstate(invalid="ignore")
def differing(case, arrays):
    """Buffer, index, ours and the GPU's. With no tolerance, all bits count but those of a NaN."""
    found = []
    for at, (buffer, ours) in enumerate(zip(case["buffers"], arrays, strict=True)):
        theirs = contents(buffer, "after")
        wrong = ours.view(f"u{ours.itemsize}") != theirs.view(f"u{ours.itemsize}")
        if is_float(buffer["dtype"]):
            ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
            room = case["tolerance"] * (abs(theirs) + np.median(abs(theirs[np.isfinite(theirs)])))
            wrong &= ~(np.isnan(ours) & np.isnan(theirs)) & ~(abs(ours - theirs) < room)
        found += [(at, index, ours[index], theirs[index]) for index in np.flatnonzero(wrong)[:3]]
    return found


@pytest.mark.parametrize("name", RECORDED)
def test_a_kernel_gives_what_it_gave_on_a_gpu(name):
    case = RECORDED[name]
    assert differing(case, outputs(case, case["ttir"])) == []


@pytest.mark.parametrize("batch", [1, 2, 7])
def test_the_programs_that_run_together_do_not_change_the_result(batch):
    several = [case for case in RECORDED.values() if np.prod(case["grid"]) > 1]
    assert len(several) > 20
    for case in several:
        assert differing(case, outputs(case, case["ttir"], batch)) == [], case["name"]


@pytest.mark.parametrize("release", ["2.1.0", "2.3.1", "3.0.0", "3.9.0"])
def test_the_ttir_of_other_releases_gives_the_same(release):
    builds = [row for row in rows("edges-releases.jsonl.xz") if row["release"] == release]
    assert len(builds) > 30
    for build in builds:
        case = RECORDED[build["name"]]
        assert differing(case, outputs(case, build["ttir"])) == [], case["name"]


@pytest.mark.gpu
@pytest.mark.timeout(600)
def test_this_gpu_and_this_triton_agree_with_the_cpu(tmp_path):
    subprocess.run([sys.executable, FOLDER / "edges.py", tmp_path / "edges.jsonl"], check=True)
    cases = [json.loads(line) for line in (tmp_path / "edges.jsonl").read_text().splitlines()]
    assert len(cases) > 100
    assert [case["name"] for case in cases if differing(case, outputs(case, case["ttir"]))] == []
