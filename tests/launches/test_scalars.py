"""Scalars are used as they were recorded or given, whatever their value or their name."""

import json
import re

import numpy as np
import pytest

from tests.tuning.taking_home import command

KERNEL = """module {
  tt.func public @k(%out: !tt.ptr<f32>, %fill: f32, %nan: f32, %zero: f32, %grC3B6C39Fe: i32 LOCATION) {
    %at = tt.addptr %out, %grC3B6C39Fe : !tt.ptr<f32>, i32
    tt.store %at, %fill : !tt.ptr<f32>
    tt.store %out, %nan : !tt.ptr<f32>
    %next = tt.addptr %at, %grC3B6C39Fe : !tt.ptr<f32>, i32
    tt.store %next, %zero : !tt.ptr<f32>
    tt.return
  }
}
"""
LOCATED = KERNEL.replace("LOCATION", r'loc("gr\C3\B6\C3\9Fe"("k.py":1:0))')


def captured(folder):
    (build := folder / "triton" / ("A" * 52)).mkdir(parents=True)
    (build / "k.ttir").write_text(KERNEL.replace("LOCATION", ""))
    arguments = [
        {"name": "out", "dtype": "float32", "shape": [16], "strides": [1]},
        {"name": "fill", "value": -np.inf},
        {"name": "nan", "value": np.nan},
        {"name": "zero", "value": -0.0},
        {"name": "größe", "value": 5},
    ]
    record = {"tritonscope_capture": 1, "build": build.name, "grid": [1, 1, 1], "arguments": arguments}
    (folder / "launches.jsonl").write_text(json.dumps(record) + "\n")
    return folder


def test_a_recorded_scalar_reaches_a_run_and_its_stored_plan(api, client, tmp_path):
    kernel = api.kernel(captured(tmp_path / "capture"))
    run = api.run(kernel, device="cpu")
    assert list(map(str, api.output(run, "out")[[0, 5, 10]])) == ["nan", "-inf", "-0.0"]
    [stored] = client.get(f"/api/v1/kernels/{kernel}/runs").json()["items"]
    assert stored["plan"]["scalars"] == {"fill": "-inf", "nan": "nan", "zero": 0, "größe": 5}
    assert {each["basis"] for each in stored["plan"]["origins"].values()} == {"recorded"}


def test_a_request_gives_an_infinity_as_text_and_only_to_a_float(api):
    kernel = api.kernel(LOCATED)
    given = {"fill": "inf", "nan": "nan", "zero": 0.5, "größe": 3}
    assert api.plan(kernel, scalars=given)["scalars"] == given
    for text in ("inf", "nan"):
        reply = api.post(kernel, "launch-plan", scalars={"größe": text})
        assert reply.json()["detail"] == f"größe is an integer, and {text} is not."


def test_the_command_line_takes_an_infinity_and_prints_valid_json(tmp_path):
    (file := tmp_path / "k.ttir").write_text(LOCATED)
    flags = ["--device", "cpu", "--arg", "fill=-inf", "--arg", "größe=2", "--save", tmp_path, "--json"]
    printed = json.loads(command("run", file, *flags), parse_constant=pytest.fail)
    assert printed["plan"]["scalars"]["fill"] == "-inf"
    assert np.load(tmp_path / "out.out.npy")[2] == -np.inf


@pytest.mark.triton
def test_a_reproducer_passes_what_was_recorded(tmp_path):
    command("reproduce", captured(tmp_path / "capture"), "--out", tmp_path / "out")
    script = (tmp_path / "out/reproduce.py").read_text()
    assert re.search(r'float\("-inf"\),.*float\("nan"\),.*"zero": -0.0,.*"gr.+e": 5,', script, re.DOTALL)
