import json

import pytest

from app.core.settings import Settings
from app.ingest.local import load_kernels
from app.verdicts import VerdictRequest, verdict
from parsers.gpus import GPUS, gpu_named
from tests.support import FIXTURES


def launch_of(row):
    return {name: row[name] for name in ("grid", "scalars", "gpu")}


def amounts(found):
    return {each.name: each.amount for each in found.units}


@pytest.fixture(scope="module")
def verdicts(recorded, measured):
    kernels = {case: load_kernels([recorded / case], Settings())[0] for case in measured}
    return {case: verdict(kernels[case], VerdictRequest(**launch_of(row))) for case, row in measured.items()}


def test_each_measured_launch_gets_its_cause(verdicts, measured):
    assert len(verdicts) == 59
    assert {
        case: each.cause for case, each in verdicts.items() if each.cause not in measured[case]["causes"]
    } == {}


def test_a_flaw_is_blamed_on_its_lines(verdicts, measured):
    marked = {
        case: set(row["lines"]) for case, row in measured.items() if row["lines"] and verdicts[case].is_flaw
    }
    assert len(marked) > 25
    assert [
        case for case, lines in marked.items() if not lines & {each.line for each in verdicts[case].frames}
    ] == []
    assert max(len(each.frames) for each in verdicts.values()) <= 4


def test_no_measured_time_beats_its_floor_and_healthy_ones_come_close(verdicts, measured):
    shares = {case: each.floor_us / measured[case]["do_bench_us"] for case, each in verdicts.items()}
    assert max(shares.values()) < 1
    assert (
        min(shares[case] for case in ("rms-norm", "softmax", "gemm", "gemm-decode", "gemm-int8", "cumsum"))
        > 0.6
    )


@pytest.mark.parametrize(
    ("case", "unit", "metric"),
    [
        ("softmax", "DRAM", "dram_bytes"),
        ("softmax-2-warps", "DRAM", "dram_bytes"),
        ("one-field", "DRAM", "dram_bytes"),
        ("gemm", "L2", "l2_bytes"),
        ("mirror-unswizzled", "shared memory", "shared_wavefronts"),
        ("gemm-int8-by-rows", "shared memory", "shared_wavefronts"),
        ("causal-attention", "instruction issue", "instructions"),  # loops of differing lengths
        ("gemm-persistent", "instruction issue", "instructions"),  # a nest
        ("mirror", "instruction issue", "instructions"),  # a loop that LLVM unrolled
        ("rotary", "instruction issue", "instructions"),  # sin and cos, whose slow paths never run
    ],
)
def test_the_counts_are_those_of_nsight_compute(verdicts, measured, case, unit, metric):
    assert amounts(verdicts[case])[unit] == pytest.approx(measured[case]["profile"][metric], rel=0.15)


def test_a_loop_that_takes_short_pieces_of_rows_is_named(verdicts):
    assert "Each pass takes only 16 bytes of each row" in verdicts["center-narrow"].message


def test_the_floor_follows_the_gpus_bandwidth(kernel_at, judge):
    route = kernel_at("3.9-sm_80-add", keep="ttgir ptx json")
    floors = [
        judge(route, grid=[32768], scalars={"n": 1 << 25}, gpu=gpu)["floor_us"] for gpu in ("A100", "L4")
    ]
    assert floors == pytest.approx([12 * 2**25 / 2039e3, 12 * 2**25 / 300e3], rel=0.01)


def test_findings_are_ranked_by_what_they_cost_this_launch(route, judge, measured):
    found = judge(route("gemm-two-stages"), **launch_of(measured["gemm-two-stages"]))["findings"]
    assert [each["rule"] for each in found[:2]] == ["pipelining", "ptxas-warning"]
    assert found[0]["saved_us"] > 300 > found[1]["saved_us"] > 0
    assert "serialized" in found[0]["message"]


@pytest.mark.parametrize(
    ("case", "rule", "twin"),
    [
        ("oscillate-f64", "float64", "oscillate"),
        ("bias-by-division", "integer-division", "gemm"),
        ("loss-8-slots", "contended-atomics", "bias-gradient"),
    ],
)
def test_costly_arithmetic_is_a_finding_with_no_launch(client, route, measured, case, rule, twin):
    (found,) = (each for each in client.get(f"{route(case)}/findings").json() if each["rule"] == rule)
    assert (found["severity"], found["source"]["line"] in measured[case]["lines"]) == ("warning", True)
    assert rule not in [each["rule"] for each in client.get(f"{route(twin)}/findings").json()]


def test_a_guessed_grid_is_named_and_not_held_against_the_kernel(route, judge):
    kernel = route("rms-norm")
    guessed, given = judge(kernel), judge(kernel, grid=[8], scalars={"width": 1 << 21})
    assert (guessed["cause"], guessed["guessed"], guessed["gpu"]) == (
        "memory-bandwidth",
        ["grid", "width"],
        "H100",
    )
    assert (given["cause"], given["guessed"]) == ("too-few-blocks", [])


def test_a_loop_of_one_pass_is_not_told_to_pipeline(route, judge):
    found = judge(route("cumsum"), grid=[65536], scalars={"width": 1024})
    assert "not-pipelined" not in [found["cause"], *(each["cause"] for each in found["savings"])]


def test_indices_that_nothing_bounds_leave_the_limit_open_until_their_range_is_given(route, judge):
    kernel = route("gather-large")
    spread = judge(kernel, grid=[16384], buffers={"where": {"low": 0, "high": 2**26 - 1}}, gpu="H200")
    assert spread["cause"] == "uncoalesced"
    assert spread["estimated_us"] == pytest.approx(438, rel=0.3)
    assert (
        judge(kernel, grid=[16384], buffers={"where": {"low": 0, "high": 63}})["cause"] == "memory-bandwidth"
    )
    assert "random values from 0 to 1,023" in judge(kernel, grid=[16384])["assumptions"][0]


@pytest.mark.parametrize(
    ("name", "changes", "body", "reason"),
    [
        ("3.9-sm_80-add", {"keep": "ptx"}, {}, "needs the kernel's TTIR or TTGIR"),
        ("3.9-sm_80-control", {}, {}, "The limit is unknown, since"),
        ("3.9-sm_80-add", {}, {"grid": [64], "scalars": {"n": 0}}, "no program touches memory"),
        ("3.9-gfx942-add", {"keep": "ttgir amdgcn json"}, {"gpu": "H100"}, "cannot run on H100"),
        ("too-big", {}, {}, "cannot launch"),
        ("3.9-sm_80-add", {"edit": {"ttgir": ("tt.return", "tt.return ((")}}, {}, "incomplete or damaged"),
    ],
)
def test_what_cannot_be_known_is_unknown_with_the_reason(kernel_at, judge, name, changes, body, reason):
    found = judge(kernel_at(name, **changes), **body)
    assert (found["cause"], found["frames"], found["estimated_us"]) == ("unknown", [], None)
    assert reason in found["message"]


@pytest.mark.parametrize(
    ("body", "cause"), [({"gpu": "H300"}, "No GPU is called 'H300'"), ({"scalars": {"m": 1}}, "'m'")]
)
def test_a_wrong_name_is_refused(client, kernel_at, body, cause):
    reply = client.post(f"{kernel_at('3.9-sm_80-add')}/verdict", json=body)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]


@pytest.mark.triton
def test_a_kernel_that_is_only_ir_is_compiled_first(upload, recorded, judge):
    (kernel,) = upload((recorded / "digit-sums/digit_sums.ttgir").read_bytes())["kernels"]
    found = judge(f"/api/v1/kernels/{kernel['id']}", grid=[16384])
    assert (found["cause"], found["places"][0]["stage"]) == ("integer-division", "ttgir")
    assert "Its TTGIR was compiled for sm_90" in found["assumptions"][-1]


def test_every_release_and_vendor_gets_a_verdict():
    kernels = load_kernels([FIXTURES / "dumps"], Settings())
    adds = {
        each.manifest.path: verdict(each).cause for each in kernels if each.manifest.path.endswith("-add")
    }
    assert len(adds) >= 4
    assert set(adds.values()) == {"memory-bandwidth"}


def test_inspect_leads_with_the_verdict(tritonscope, recorded):
    flags = ("--gpu", "h200", "--grid", "8", "--arg", "width=2097152")
    lines = tritonscope("inspect", recorded / "rms-norm", recorded / "softmax", *flags).stdout.splitlines()
    assert lines[1].startswith("  verdict [too-few-blocks], estimated for H200: With only 8 blocks")
    (kernel,) = json.loads(tritonscope("inspect", recorded / "rms-norm", "--json", *flags).stdout)["kernels"]
    assert (kernel["verdict"]["cause"], kernel["verdict"]["floor_us"]) == ("too-few-blocks", 14.9)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("NVIDIA H100 PCIe", "H100 PCIe"),
        ("NVIDIA A100-SXM4-80GB", "A100"),
        ("rtx4090", "RTX 4090"),
        ("AMD Instinct MI300X", "MI300X"),
        ("NVIDIA A100-SXM4-40GB", None),
        ("NVIDIA H100 NVL", None),
    ],
)
def test_a_gpu_is_known_by_its_drivers_name_but_not_as_another_variant(name, model):
    assert getattr(gpu_named(name), "name", None) == model


def test_sms_and_clocks_give_the_f32_rate_of_each_data_sheet():
    sheets = {"V100": 15.7, "T4": 8.1, "A100": 19.5, "A10": 31.2, "RTX 4090": 82.6, "L4": 30.3, "L40S": 91.6}
    sheets |= {"H100": 67, "H100 PCIe": 51, "H200": 67, "B200": 75, "RTX 5090": 104.8, "MI300X": 163.4}
    assert {gpu.name: 2 * gpu.f32_lanes * gpu.clocks_per_s / 1e12 for gpu in GPUS} == pytest.approx(
        sheets, rel=0.01
    )
    assert all(gpu.target.architecture for gpu in GPUS)
