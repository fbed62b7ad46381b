"""The parts of a run that happen on the host: inputs, comparisons, and the choice of a binary."""

import io
import subprocess
import sys

import numpy as np
import pytest

from app.core.kernel import Kernel
from app.core.manifest import LaunchArgument, RecordedLaunch
from app.core.progress import CancelledError, Silent
from app.ingest.local import load_kernels
from app.launches import BufferPlan, PlanOverrides, launch_plan, matching_plan
from app.launches.plan import BY_USER
from app.running import arrays, devices
from app.running.binaries import assembler_target, machine_code
from app.running.outputs import Captured, compare, summarize
from app.running.programs import ample_shared_bytes
from app.running.timings import speedup_of
from parsers.dtypes import DTYPES, numpy_dtype
from parsers.elf import read_cubin
from parsers.targets import parse_target
from tests.support import FIXTURES


def load(path, settings):
    [kernel] = load_kernels([FIXTURES / "dumps" / path], settings)
    return kernel


def changed(kernel, **fields):
    return Kernel(kernel.manifest.model_copy(update=fields), kernel.read_blob)


@pytest.mark.parametrize("dtype", DTYPES)
def test_fills_are_seeded_finite_and_survive_a_download(dtype):
    fill = {"fill": "normal"} if "float" in dtype else {"fill": "uniform", "low": 0, "high": 1}
    buffer = BufferPlan(bytes=4096, dtype=dtype, role="input", fill_origin=BY_USER, **fill)
    values, npy = arrays.generate("x", buffer, 1), io.BytesIO()
    assert (values.dtype, values.nbytes) == (numpy_dtype(dtype), 4096)
    assert 0.4 < values.astype(float).std() < 1.1
    assert (
        values.tobytes()
        == arrays.generate("x", buffer, 1).tobytes()
        != arrays.generate("x", buffer, 2).tobytes()
    )
    arrays.write_npy(npy, values)
    assert arrays.initial_contents("x", buffer, 9, npy.getvalue()).tobytes() == values.tobytes()


def captured(values, dtype="float32", **fields):
    return Captured(dtype, np.array(values, numpy_dtype(dtype)), (2, len(values) // 2), **fields)


def test_the_largest_errors_are_found_with_their_places():
    found = compare(captured([100, 0.01, np.nan, 110]), captured([100, 0.02, np.nan, 100]), None)
    assert (found.verdict, found.differing, found.beyond_tolerance) == ("different", 2, 1)
    assert (found.largest_absolute.error, found.largest_absolute.index) == (10, (1, 1))
    assert (found.largest_relative.error, found.largest_relative.index) == (0.5, (0, 1))


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"),
    [
        (captured([0.0, np.nan]), captured([-0.0, -np.nan]), "identical"),
        (captured([1, 1.0078125], "bfloat16"), captured([1, 1], "bfloat16"), "close"),
        (captured([1, np.nan]), captured([1, 1]), "different"),
        (captured([1, np.inf]), captured([1, -np.inf]), "different"),
        (captured([1, 2**62 + 1], "int64"), captured([1, 2**62], "int64"), "different"),
        (captured([1, 0], unwritten=np.array([False, True])), captured([1, 0]), "different"),
        (captured([1, 2]), captured([1, 3], repeated=np.float32([1, 4])), "unstable"),
        (captured([1, 2]), captured([1, 3], repeated=np.float32([1, 3.000001])), "different"),
    ],
)
def test_verdicts(ours, theirs, verdict):
    assert compare(ours, theirs, None).verdict == verdict


def test_a_summary_leaves_out_what_was_not_written():
    output = summarize(captured([0, 5, np.nan, -np.inf], unwritten=np.arange(4) == 0), kept=False)
    assert (output.nan, output.infinite, output.unwritten, output.minimum) == (1, 1, 1, 5)
    assert (output.preview_start, output.preview) == (1, ("5", "nan", "-inf"))


@pytest.mark.parametrize(
    ("ratio", "jitter", "exceeds"), [(1.05, 0.01, True), (1.005, 0, False), (1.03, 0.3, False)]
)
def test_a_speedup_must_exceed_the_noise(ratio, jitter, exceeds):
    ours, theirs = 100 + 100 * jitter * np.random.default_rng(1).standard_normal((2, 50))
    assert speedup_of(ours, ratio * theirs).exceeds_noise == exceeds


def cubin_fits(built_for, gpu):
    return parse_target(built_for).runs_on(parse_target(gpu))


@pytest.mark.parametrize(
    ("built_for", "gpu", "fits", "assembled_for"),
    [
        ("sm_80", "sm_89", True, "sm_89"),
        ("sm_89", "sm_80", False, None),
        ("sm_80", "sm_90", False, "sm_90"),
        ("sm_90a", "sm_90", True, "sm_90a"),
        ("sm_90a", "sm_100", False, None),
        ("sm_100a", "sm_103", False, None),
    ],
)
def test_which_code_suits_which_gpu(built_for, gpu, fits, assembled_for):
    assert (cubin_fits(built_for, gpu), assembler_target(built_for, gpu)) == (fits, assembled_for)


@pytest.mark.triton
@pytest.mark.parametrize(
    ("dump", "gpu", "source"),
    [
        ("3.9-sm_80-add", "sm_86", "cubin"),
        ("3.9-sm_80-add", "sm_90", "ptx"),
        ("2.2-sm_90-add", "sm_80", "recompiled"),
    ],
)
def test_the_nearest_machine_code_is_chosen(settings, dump, gpu, source):
    code = machine_code(load(dump, settings), gpu, settings, Silent())
    assert (code.source, cubin_fits(read_cubin(code.cubin).arch, gpu)) == (source, True)


@pytest.mark.parametrize(
    "dump", ["2.2-sm_90-matmul", "3.2-sm_80-layer_norm", "3.9-sm_80-matmul", "3.9-sm_90-gluon"]
)
def test_a_guess_at_shared_memory_is_enough_and_not_everything(settings, dump):
    kernel = load(dump, settings)
    assert (
        kernel.manifest.metadata["shared"]
        <= ample_shared_bytes(changed(kernel, metadata={}), 1 << 20)
        < 100_000
    )


@pytest.mark.triton
def test_another_config_gets_the_grid_for_the_same_work(settings, builds):
    large, small = (load(builds[name], settings) for name in ("large-shared", "small-tiles"))
    plan = launch_plan(large, PlanOverrides(grid=(3, 2)))
    other = matching_plan(large, plan, small, None)
    assert (other.grid, other.scalars) == ((6, 8), plan.scalars)
    assert [each.bytes for each in other.buffers.values()] == [each.bytes for each in plan.buffers.values()]


def test_a_recorded_launch_is_used_until_a_size_is_changed(settings):
    tensors = [LaunchArgument(name=name, shape=(8, 256)) for name in ("x_ptr", "y_ptr", "out_ptr")]
    launches = [
        RecordedLaunch(origin="capture", grid=(5,), arguments=(*tensors, LaunchArgument(name="n", value=n)))
        for n in (1001, 1024)  # the first belongs to a build with no divisibility hint
    ]
    kernel = changed(load("3.9-sm_80-add", settings), launches=tuple(launches))
    plan = launch_plan(kernel)
    assert (plan.recorded_launch, plan.grid, plan.scalars, plan.buffers["x_ptr"].shape) == (
        1,
        (5,),
        {"n": 1024},
        (8, 256),
    )
    plan = launch_plan(kernel, PlanOverrides(scalars={"n": 16}))
    assert (plan.grid, plan.buffers["x_ptr"].bytes) == ((1,), 64)


def test_a_gpu_is_reserved_across_processes(tmp_path):
    class GivesUp(Silent):
        waited = False

        def step(self, description):
            self.waited = True

        def cancelled(self):
            return self.waited

    fields = {"index": 0, "name": "G", "arch": "sm_90", "memory_bytes": 1, "shared_bytes": 1}
    gpu = devices.Gpu(uuid=f"test-{tmp_path.parent.name}", peak_gb_per_second=None, **fields)
    holder = (
        "import sys; from app.running.devices import *; from app.core.progress import Silent\n"
        "with reserved([Gpu.model_validate_json(sys.argv[1])], Silent()): print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", holder, gpu.model_dump_json()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        with pytest.raises(CancelledError), devices.reserved([gpu], GivesUp()):
            pass
    with devices.reserved([gpu], GivesUp()) as free:
        assert free == gpu
