"""Runs from a capture, held bit for bit against the captured program's own launches."""

import importlib.util
import shutil
import subprocess
import sys

import numpy as np
import pytest

from app.running.devices import list_gpus
from tests.support import COMMAND, FIXTURES

pytestmark = [pytest.mark.gpu, pytest.mark.triton]


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    if not importlib.util.find_spec("torch") or list_gpus()[0].arch != "sm_90":
        pytest.skip("This needs PyTorch and an sm_90 GPU")
    folder = tmp_path_factory.mktemp("captured")
    program = [sys.executable, FIXTURES / "programs/structured.py", folder]
    subprocess.run([*COMMAND, "capture", "--out", folder / "kernels.zip", "--", *program], check=True)
    shutil.unpack_archive(folder / "kernels.zip", folder / "unpacked")
    return folder


def repeat(api, kernel, captured, name, **body):
    """Run on the tensors that the program had. Each one written must end as it did there."""
    before, after = (np.load(captured / f"{name}.{when}.npz").values() for when in ("before", "after"))
    planned = api.plan(kernel, **body)["buffers"]
    buffers = {each: api.send(kernel, tensor) for each, tensor in zip(planned, before, strict=True)}
    run = api.run(kernel, buffers=buffers, **body)
    assert run["outputs"]
    for each, expected in zip(planned, after, strict=True):
        if each in run["outputs"]:
            assert api.output(run, each).tobytes() == expected.tobytes(), each
    return run


def from_capture(upload, captured, name):
    return next(each["id"] for each in upload(captured / "kernels.zip")["kernels"] if each["name"] == name)


def as_dump(api, captured, tmp_path, name):
    """With neither metadata nor a recorded launch."""
    [ttgir] = (captured / "unpacked").rglob(f"{name}.ttgir")
    return api.kernel(shutil.copytree(ttgir.parent, tmp_path / name, ignore=shutil.ignore_patterns("*.json")))


def test_a_ragged_descriptor_is_padded_with_nan(api, upload, captured):
    run = repeat(api, from_capture(upload, captured, "copy_tiles"), captured, "copy_tiles")
    assert run["outputs"]["dst"]["nan"] == 24 * 64 - 20 * 48
    assert "src is padded with NaN." in run["notes"]


def test_a_user_chooses_padding_and_rounding(api, upload, captured):
    kernel = from_capture(upload, captured, "copy_tiles")
    run = api.run(kernel, scalars={"src.padding": 0, "src.roundF32ToTF32": 1})
    [source], found = api.inputs(run, "src"), api.output(run, "dst").reshape(24, 64)
    expected = np.pad(source.reshape(20, 48), ((0, 4), (0, 16)))
    np.testing.assert_allclose(found, expected, rtol=2**-11)
    assert (expected.view(np.uint32) % (1 << 13)).any()
    assert not (found.view(np.uint32) % (1 << 13)).any()


@pytest.mark.parametrize("name", ["extremes", "scale_rows", "copy_in_clusters"])
def test_a_captured_launch_is_repeated(api, upload, captured, name):
    run = repeat(api, from_capture(upload, captured, name), captured, name)
    assert run["plan"]["grid_origin"]["basis"] == "recorded"


@pytest.mark.parametrize("name", ["extremes", "copy_in_clusters"])
def test_signs_and_a_clusters_box_need_no_metadata(api, upload, captured, tmp_path, name):
    plan = api.plan(from_capture(upload, captured, name))
    kernel = as_dump(api, captured, tmp_path, name)
    assert api.plan(kernel)["recorded_launch"] is None
    repeat(api, kernel, captured, name, grid=plan["grid"], scalars=plan["scalars"])


def test_the_program_tells_signed_from_unsigned(captured):
    before, after = (
        list(np.load(captured / f"extremes.{when}.npz").values()) for when in ("before", "after")
    )
    for source, target in ((0, 1), (2, 3)):
        assert np.array_equal(after[target][:40], np.maximum(before[source], before[target][:40]))
    assert after[1].tobytes() != after[3].tobytes()


def test_descriptors_that_were_lowered_for_sm_80_give_the_same(api, upload, captured, tmp_path):
    program = [sys.executable, FIXTURES / "programs/structured.py", tmp_path, "80"]
    subprocess.run([*COMMAND, "capture", "--out", tmp_path / "kernels.zip", "--", *program], check=True)
    repeat(api, from_capture(upload, tmp_path, "extremes"), captured, "extremes")
    run = api.run(from_capture(upload, tmp_path, "copy_tiles"))
    assert run["outputs"]["dst"]["nan"] == 24 * 64 - 20 * 48
