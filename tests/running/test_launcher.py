"""The launch that goes to the GPU worker, held against what the installed Triton's launcher would do."""

import importlib.metadata
import itertools
import json
import re
import shutil
import struct
import subprocess
import sys

import pytest

from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.ingest.local import load_kernels
from app.launches import PlanOverrides, launch_plan
from app.running.binaries import MachineCode
from app.running.parameters import descriptor_flags, packed_parameters
from app.running.programs import program_for
from app.running.results import RunOptions
from app.running.runner import Subject, plan_run
from app.running.tensor_maps import CompiledDescriptor, compiled_descriptors, tensor_map
from app.running.worker.driver import cuda
from parsers.release import stated_release
from tests.support import COMMAND, FIXTURES

pytestmark = pytest.mark.triton

LAUNCHES = [
    (arch, name) for arch in (80, 90) for name in ("copy_tiles", "copy_pair", "extremes", "scale_rows")
]
FORMATS = {"bool": "?", "int32": "i", "int64": "q", "float16": "e", "float32": "f"}


@pytest.fixture(scope="module")
def captures(tmp_path_factory):
    """For each target, a folder with the capture and with the parameters that Triton's launcher made."""
    folders = {arch: tmp_path_factory.mktemp(f"sm_{arch}") for arch in (80, 90)}
    for arch, folder in folders.items():
        program = [sys.executable, FIXTURES / "programs/structured.py", folder, str(arch)]
        subprocess.run([*COMMAND, "capture", "--out", folder / "kernels.zip", "--", *program], check=True)
    return folders


@pytest.fixture
def captured(captures, settings):
    def load(arch, name):
        kernels = load_kernels([captures[arch] / "kernels.zip"], settings)
        return next(kernel for kernel in kernels if kernel.manifest.name == name)

    return load


def changed(kernel, **fields):
    return Kernel(kernel.manifest.model_copy(update=fields), kernel.read_blob)


def program_of(kernel, plan=None):
    code = MachineCode(kernel.binary(), kernel, "cubin", "")
    return program_for(code, plan or launch_plan(kernel), 0, {}, "0.cubin")


def as_triton_gives(parameter):
    if parameter.tensor_map is None:
        return parameter.hex or None
    element = getattr(cuda.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{parameter.tensor_map.element}")
    return parameter.tensor_map.model_dump(mode="json") | {"element": int(element)}


def tritons_parameters(folder, kernel):
    """With each scalar packed as driver.c packs it."""

    def packed(value, argument):
        if argument.kind != "scalar":
            return value
        is_cut = argument.dtype == "bfloat16"
        return (struct.pack("f", value)[2:] if is_cut else struct.pack(FORMATS[argument.dtype], value)).hex()

    values = json.loads((folder / f"{kernel.manifest.name}.json").read_text())
    return [packed(*pair) for pair in zip(values, launch_plan(kernel).arguments, strict=True)]


@pytest.mark.parametrize("metadata", [True, False], ids=["cache", "dump"])
@pytest.mark.parametrize(("arch", "name"), [*LAUNCHES, (90, "copy_in_clusters")])
def test_a_captured_launch_gets_the_parameters_that_triton_gave_it(captures, captured, arch, name, metadata):
    kernel = captured(arch, name)
    kernel = kernel if metadata else changed(kernel, metadata={})
    plan = launch_plan(kernel)
    assert plan.grid_origin.basis == "recorded"
    assert "does not give" not in plan.grid_origin.text
    ours = list(map(as_triton_gives, program_of(kernel).parameters))
    assert ours == tritons_parameters(captures[arch], kernel)


@pytest.mark.parametrize(("planned", "built"), [(80, 90), (90, 80)])
@pytest.mark.parametrize("name", ["copy_tiles", "extremes"])
def test_a_plan_suits_a_build_that_takes_descriptors_in_the_other_form(
    captures, captured, name, planned, built
):
    kernel, build = captured(planned, name), captured(built, name)
    plan = launch_plan(kernel)
    ours = packed_parameters(build, plan, {}, descriptor_flags(kernel, plan, {}))
    assert list(map(as_triton_gives, ours)) == tritons_parameters(captures[built], build)


@pytest.mark.parametrize(("first", "second"), [(80, 90), (90, 80)])
def test_the_kernel_to_compare_with_is_padded_and_rounded_alike(captured, first, second):
    kernel, other = captured(first, "copy_tiles"), changed(captured(second, "copy_tiles"), launches=())
    ours, theirs = plan_run(Subject(kernel, kernel), Subject(other, other), RunOptions(), bytes)
    made = list(packed_parameters(other, theirs.plan, theirs.names, theirs.flags))
    assert theirs.flags == ours.flags
    assert made[0].tensor_map.pads_with_nan if second == 90 else made[5].hex == "01"


@pytest.mark.parametrize(("arch", "name"), LAUNCHES)
def test_arguments_with_no_names_are_matched_by_order(captured, settings, tmp_path, arch, name):
    """Up to Triton 3.4, the IR only numbers its arguments."""
    kernel = captured(arch, name)
    text = re.sub(r'loc\("[\w.]+"\((#loc\d*)\)\)', r"loc(\1)", kernel.text("ttir"))
    for number, value in enumerate(kernel.mlir("ttir").entry.arguments):
        text = re.sub(rf"{re.escape(value.name)}(?![\w.])", f"%arg{number}", text)
    (tmp_path / "k.ttir").write_text(text)
    [unnamed] = load_kernels([tmp_path / "k.ttir"], settings)
    plan = launch_plan(changed(unnamed, launches=kernel.manifest.launches, sources=()))
    assert plan.arguments[0].name == "arg0"
    assert list(plan.scalars.values()) == list(launch_plan(kernel).scalars.values())


def test_the_plan_tells_a_descriptors_settings_and_a_user_can_change_them(captured):
    kernel = captured(90, "copy_tiles")
    given = PlanOverrides(scalars={"src.padding": 0, "dst.padding": 1})
    plan = launch_plan(kernel, given)
    assert "src is padded with NaN." in plan.origins["src"].text
    made = packed_parameters(kernel, plan, {}, descriptor_flags(kernel, plan, given.scalars))
    assert [each.tensor_map.pads_with_nan for each in made if each.tensor_map] == [False, True]

    integers = captured(90, "extremes")
    plan = launch_plan(integers)
    flags = descriptor_flags(integers, plan, {f"{plan.arguments[0].name}.padding": 1})
    with pytest.raises(BadInputError, match="cannot be padded with NaN: TMA takes its elements as UINT32"):
        list(packed_parameters(integers, plan, {}, flags))


def test_launch_attributes_follow_the_metadata(captured):
    programs = [program_of(captured(90, name)) for name in ("scale_rows", "copy_in_clusters")]
    assert [(each.grid, each.cluster, each.cooperative, each.dependent) for each in programs] == [
        ((7, 1, 1), (1, 1, 1), True, False),
        ((16, 8, 1), (2, 1, 1), False, True),
    ]


@pytest.mark.parametrize(
    ("version", "count", "dims", "cluster"),
    [
        ("3.4.0", 1, [2, 1, 1], (1, 1, 1)),
        ("3.4.0", 2, [1, 2, 1], (1, 2, 1)),
        ("3.4.0", 4, [2, 1, 1], (4, 1, 1)),
        ("3.6.0", 2, [1, 2, 1], (2, 1, 1)),
    ],
)
def test_cluster_dims_count_only_where_tritons_launcher_reads_them(captured, version, count, dims, cluster):
    metadata = {"triton_version": version, "num_ctas": count, "cluster_dims": dims}
    kernel = changed(captured(90, "scale_rows"), metadata=metadata, triton_version=version)
    assert program_of(kernel).cluster == cluster


def test_ptx_alone_gives_its_cluster_or_is_refused(captured, settings, tmp_path):
    whole, plain = captured(90, "copy_in_clusters"), captured(90, "scale_rows")
    plan = launch_plan(plain)

    def cluster_of(ptx):
        (tmp_path / "k.ptx").write_text(ptx)
        [kernel] = load_kernels([tmp_path / "k.ptx"], settings)
        return program_for(MachineCode(plain.binary(), kernel, "ptx", ""), plan, 0, {}, "").cluster

    directive = re.search(r"\.reqnctapercluster.*\n", whole.text("ptx"))[0]
    assert cluster_of(plain.text("ptx").replace(".reqntid", directive + ".reqntid")) == (2, 1, 1)
    with pytest.raises(BadInputError, match="does not give their size"):
        cluster_of(plain.text("ptx").replace("%ctaid", "%clusterid"))


@pytest.mark.parametrize("build", ["cluster", "host-descriptors", "warp-specialized", "device-descriptors"])
def test_a_dump_is_launched_as_its_metadata_would_have_it(builds, settings, tmp_path, build):
    dump = shutil.copytree(builds[build], tmp_path / build, ignore=shutil.ignore_patterns("*.json"))
    [kernel], [bare] = load_kernels([builds[build]], settings), load_kernels([dump], settings)
    stated, plan = kernel.manifest.metadata, launch_plan(kernel)
    program, guessed = program_of(kernel, plan), program_of(bare, plan)
    assert (program.threads, program.cluster) == (32 * stated["num_warps"], (stated["num_ctas"], 1, 1))
    assert program.scratch_bytes == (stated["global_scratch_size"], stated["profile_scratch_size"])
    assert all(
        ours >= needed for ours, needed in zip(guessed.scratch_bytes, program.scratch_bytes, strict=True)
    )
    assert guessed.model_dump(exclude={"scratch_bytes"}) == program.model_dump(exclude={"scratch_bytes"})


def descriptor_types(ctas):
    """Swizzles, element types, ranks and splits, with gathers' single rows and padded fp4."""
    elements = {"i8": 8, "f8E5M2": 8, "si16": 16, "f16": 16, "bf16": 16, "f32": 32, "f64": 64}
    elements |= {f"{sign}i{bits}": bits for sign in ("", "s", "u") for bits in (32, 64)}
    shapes = [(1024,), (1, 256), (64, 256), (512, 512), (4, 16, 256), (2, 1, 512, 256), (2, 2, 2, 8, 256)]
    wraps_tensor = stated_release(importlib.metadata.version("triton")).newest < (3, 8)
    for (element, bits), shape, width in itertools.product(elements.items(), shapes, (0, 32, 64, 128)):
        rank = len(shape)
        splits = [None] if ctas == 1 else [-1, *(axis for axis in range(rank) if shape[axis] > 1)]
        styles = ["transposed = false"] + ["transposed = true"] * (shape == (512, 512))
        for split, style in itertools.product(splits, styles):
            fields = f"swizzlingByteWidth = {width}, {style}, elementBitWidth = {bits}"
            basis = [int(axis == split) for axis in range(rank)]
            cluster = f", rank = {rank}" + f", CGALayout = [{basis}]" * (split is not None)
            for padding in ["", ", fp4Padded = true"][: 1 + (element == "i8" and width == 128)]:
                layout = f"#ttg.nvmma_shared<{{{fields}{padding}{cluster}}}>"
                tile = f"{'x'.join(map(str, shape))}x{element}, {layout}"
                yield f"!tt.tensordesc<tensor<{tile}>>" if wraps_tensor else f"!tt.tensordesc<{tile}>"


@pytest.mark.parametrize("ctas", [1, 2])
def test_boxes_and_element_codes_from_ttgir_are_tritons(settings, tmp_path, ctas):
    types = list(descriptor_types(ctas))
    arguments = ", ".join(f"%arg{number}: {kind}" for number, kind in enumerate(types))
    (path := tmp_path / "k.ttgir").write_text(
        f'module attributes {{"ttg.num-ctas" = {ctas} : i32, "ttg.num-warps" = 4 : i32}} {{\n'
        f"  tt.func public @k({arguments}) {{\n    tt.return\n  }}\n}}\n"
    )
    [stated] = json.loads(
        subprocess.check_output([sys.executable, FIXTURES / "running/descriptor_metadata.py", path])
    )
    ours = compiled_descriptors(*load_kernels([path], settings))
    theirs = map(CompiledDescriptor.model_validate, stated)
    assert dict(zip(types, ours, strict=True)) == dict(zip(types, theirs, strict=True))


def test_padded_fp4_counts_two_elements_to_a_byte():
    compiled = CompiledDescriptor(swizzle=3, elem_size=1, elem_type=14, block_size=(64, 128), fp4_padded=True)
    parts = {"shape.0": 100, "shape.1": 96, "stride.0": 96, "stride.1": 1}
    made = tensor_map("b", compiled, parts)
    assert (made.shape, made.strides, made.element) == ((100, 192), (96, 1), "16U4_ALIGN16B")
    with pytest.raises(BadInputError, match="multiples of 32 bytes"):
        tensor_map("b", compiled, parts | {"stride.0": 112})
