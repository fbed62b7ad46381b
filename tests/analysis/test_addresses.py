"""`shifted_copy` loads `src[offset + i * stride]` on line 8 and stores `dst[i]` on line 9, for i < n."""

import json
import shutil

import pytest

from tests.support import FIXTURES


@pytest.fixture
def faults(client, kernel_at):
    def plan(name, **given):
        reply = client.post(f"{kernel_at(name)}/launch-plan", json=given)
        assert reply.status_code == 200, reply.text
        return [(each["rule"], each["source"]["line"], each["message"]) for each in reply.json()["findings"]]

    return plan


def test_an_access_past_the_end_is_found_at_its_line(faults):
    launch = {
        "scalars": {"n": 1024, "offset": 3},
        "buffers": {"src": {"bytes": 4096}, "dst": {"bytes": 4096}},
    }
    assert faults("misaligned", **launch) == [
        ("out-of-bounds", 8, "This launch reaches 12 bytes past the end of `src`, which has 4,096.")
    ]
    assert faults("misaligned", **launch | {"scalars": {"n": 1024, "offset": 0}}) == []


def test_an_access_before_the_start_is_found(faults):
    assert faults("misaligned", scalars={"n": 1024, "offset": -2}) == [
        ("out-of-bounds", 8, "This launch reaches 8 bytes before the start of `src`.")
    ]


def test_an_offset_that_overflows_is_found(faults):
    (found,) = faults("strided", scalars={"n": 2**20 + 16, "stride": 2048, "offset": 0})
    assert found[:2] == ("address-overflow", 8)
    assert faults("strided", scalars={"n": 2**20, "stride": 2048, "offset": 0}) == []


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("misaligned", {"buffers": {"src": {"bytes": 64}}}),
        ("misaligned", {"grid": [64], "buffers": {"src": {"bytes": 64}}}),
        ("strided", {"scalars": {"stride": 2**20}}),
    ],
)
def test_a_guessed_size_raises_no_alarm(faults, name, given):
    assert faults(name, **given) == []


def test_guessed_contents_raise_no_alarm(faults):
    launch = {"grid": [4], "buffers": {"table": {"bytes": 0}, "dst": {"bytes": 4}}}
    assert [message.split("`")[1] for _, _, message in faults("look-up", **launch)] == ["dst"]


@pytest.mark.parametrize(("shape", "strides", "expected"), [([1000], [1], ["src"]), ([2, 488], [512, 1], [])])
def test_a_recorded_tensor_has_a_known_end_only_without_gaps(
    client, upload, tmp_path, shape, strides, expected
):
    folder = shutil.copytree(FIXTURES / "findings" / "aligned", tmp_path / "captured")
    arguments = [
        {"name": "src", "dtype": "float32", "shape": shape, "strides": strides},
        {"name": "dst", "dtype": "float32", "shape": [1024], "strides": [1]},
        {"name": "n", "value": 1024},
        {"name": "offset", "value": 0},
    ]
    build = json.loads((folder / "shifted_copy.json").read_text())["hash"]
    launch = {"tritonscope_capture": 1, "build": build, "grid": [2, 1, 1], "arguments": arguments}
    (folder / "launches.jsonl").write_text(json.dumps(launch) + "\n")
    (kernel,) = upload(folder)["kernels"]
    plan = client.post(f"/api/v1/kernels/{kernel['id']}/launch-plan").json()
    assert plan["recorded_launch"] == 0
    assert [each["subject"] for each in plan["findings"]] == expected
