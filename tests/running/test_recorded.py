"""Plans from records of descriptors and tuples: traces, wrappers, and an earlier release's captures."""

import json

import pytest

from app.core.kernel import Kernel
from app.core.recorded_launch import RecordedLaunch
from app.launches import launch_plan
from tests.ingest.inputs import read
from tests.support import FIXTURES

MATRIX = {"dtype": "float16", "shape": [1000, 512], "strides": [512, 1]}
EXTENTS = [1000, 512, 512, 1]


def ttir(name):
    return (FIXTURES / f"running/recorded/{name}.ttir").read_text()


def stored_plan(name, *launches):
    ingested = read({"k.ttir": ttir(name).encode()})
    records = tuple(RecordedLaunch(origin="capture", grid=(16, 8), arguments=each) for each in launches)
    return launch_plan(
        Kernel(ingested.kernels[0].model_copy(update={"launches": records}), ingested.read_blob)
    )


def traced_plan(name, *launches):
    metadata = {"hash": "ab", "name": "k", "num_warps": 4, "shared": 0, "triton_version": "3.9.0"}
    events = [
        {
            "event_type": "compilation",
            "payload": {"metadata": metadata, "file_content": {"k.ttir": ttir(name)}},
        }
    ]
    events += [
        {"event_type": "launch", "grid": [16, 8], "compilation_metadata": metadata, "extracted_args": each}
        for each in launches
    ]
    ingested = read("".join(json.dumps(event) + "\n" for event in events).encode())
    return launch_plan(Kernel(ingested.kernels[0], ingested.read_blob))


def traced_descriptor(dtype, padding="zero"):
    base = {"type": "tensor", "shape": [2000, 512], "stride": [512, 1], "dtype": f"torch.{dtype}"}
    return {
        "type": "TensorDescriptor",
        "base": base,
        "shape": [1000, 512],
        "strides": [512, 1],
        "padding": padding,
    }


def test_a_capture_that_did_not_mark_its_descriptors_still_gives_their_extents():
    plan = stored_plan("desc_copy", [{"name": "src", **MATRIX}, {"name": "dst", **MATRIX}])
    assert (list(plan.scalars.values()), plan.buffers["src"].shape) == (EXTENTS * 2, (1000, 512))
    assert plan.grid_origin.text == "From the captured launch. It does not give src.padding, dst.padding."


def test_a_capture_without_its_tuples_says_what_it_lacks():
    plan = stored_plan("tup", [{"name": "ptrs"}, {"name": "strides"}, {"name": "n", "value": 100}])
    assert (plan.scalars["n"], plan.origins["strides.0"].basis) == (100, "derived")
    assert plan.grid_origin.text.endswith("It does not give ptrs.0, ptrs.1, strides.0, strides.1.")


def test_a_descriptor_of_another_rank_is_no_fit():
    plan = stored_plan("desc_copy", [{"name": "src", "shape": [2, 8, 64], "strides": [512, 64, 1]}])
    assert plan.recorded_launch is None
    assert any("No recorded launch fits" in note for note in plan.notes)


def test_a_trace_gives_descriptors():
    plan = traced_plan(
        "desc_copy", {"src": traced_descriptor("float16", "nan"), "dst": traced_descriptor("float16")}
    )
    assert (list(plan.scalars.values()), plan.buffers["dst"].bytes) == (EXTENTS * 2, 1_024_000)
    assert plan.grid_origin.text == "From the launch in the TritonParse trace. src is padded with NaN."


def test_a_trace_gives_lowered_descriptors_but_not_their_rounding():
    plan = traced_plan(
        "lowered", {"src": traced_descriptor("float32", "nan"), "dst": traced_descriptor("float32")}
    )
    recorded = [value for name, value in plan.scalars.items() if plan.origins[name].basis == "recorded"]
    assert recorded == [*EXTENTS, 1, *EXTENTS, *EXTENTS, 0, *EXTENTS]
    assert plan.grid_origin.text.endswith("It does not give src.roundF32ToTF32, dst.roundF32ToTF32.")


@pytest.mark.parametrize(
    ("printed", "strides"),
    [
        ("(300, 500)", [300, 500]),
        ("Strides(source=300, inner=1, target=-500)", [300, -500]),
        ("((300, constexpr[7]), None, 'mode', (1, (500,)))", [300, 500]),
        ("torch.Size([300, 500])", [300, 500]),
        ("(300, 500, 700)", []),
        ("(300, 5...", []),
        ("(" * 20 + "300, 500" + ",)" * 20, None),
    ],
)
def test_a_traces_printed_tuple_gives_its_numbers_if_they_fit(printed, strides):
    tensors = {"type": "tuple", "repr": "(tensor([0.5, 1.5], device='cuda:0'), tensor([0., 0.]))"}
    given = {
        "ptrs": tensors,
        "strides": {"type": "tuple", "repr": printed},
        "n": {"type": "int", "value": 100},
    }
    plan = traced_plan("tup", given)
    recorded = [value for name, value in plan.scalars.items() if plan.origins[name].basis == "recorded"]
    assert recorded == ([] if strides is None else [*strides, 100])


def test_the_fullest_launch_is_taken():
    descriptor = traced_descriptor("float16")
    skipped = {"_note": "argument extraction skipped during CUDA graph capture"}
    assert (
        traced_plan(
            "desc_copy", skipped, {"src": descriptor}, {"src": descriptor, "dst": descriptor}
        ).recorded_launch
        == 2
    )
