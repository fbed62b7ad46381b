"""Each row of the table is checked against the compilers in Triton's wheel."""

import json
import re
import subprocess
import sys

import pytest

from app.analysis.occupancy import occupancy
from app.core import nvidia_tools
from parsers.targets import ARCHITECTURES, parse_target, target_in_metadata

NVIDIA = [each for each in ARCHITECTURES if not parse_target(each.name).is_amd]
AMD = [each for each in ARCHITECTURES if parse_target(each.name).is_amd]

# Prints the waves per SIMD that LLVM gives each of several kernels.
ASK_LLVM = r"""
import json, re, sys
from triton.backends.amd.compiler import compile_amdgpu, get_amd_codegen_target_triple

answers = {}
for name, kernels in json.load(sys.stdin).items():
    text = ""
    for n, (threads, vgprs, lds, sgprs) in enumerate(kernels):
        text += f'''
        @lds{n} = addrspace(3) global [{lds} x i8] poison
        define amdgpu_kernel void @k{n}() "amdgpu-flat-work-group-size"="{threads},{threads}" {{
          call void asm sideeffect "; $0", "v,~{{v{vgprs - 1}}},~{{s{sgprs - 7}}}"(ptr addrspace(3) @lds{n})
          ret void
        }}'''
    off = dict.fromkeys(("disable_optimization", "canonicalize_gep", "dump_ir", "enable_timing"), False)
    triple = get_amd_codegen_target_triple(name)
    code = compile_amdgpu(text, triple, name, "", flags=[], enable_fp_fusion=True, disabled_passes="", **off)
    answers[name] = [int(waves) for waves in re.findall(r"; Occupancy: (\d+)", code)]
print(json.dumps(answers))
"""
# Warps, VGPRs, bytes of LDS and SGPRs, of which LLVM reserves up to 6.
KERNELS = [(1, 4, 4), (2, 4, 4), (4, 4, 4), (1, 49, 4), (1, 97, 4), (1, 161, 4), (4, 4, 22000), (4, 4, 65536)]
KERNELS = [(*kernel, 16) for kernel in KERNELS] + [(1, 4, 4, sgprs) for sgprs in (64, 80, 88, 96, 104)]


@pytest.mark.parametrize(
    ("text", "named", "vendor", "capability", "lanes"),
    [
        ("sm_90a", "sm_90a", "nvidia", 90, 32),
        ("cuda:107", "sm_107", "nvidia", 107, 32),
        ("sm_130f", "sm_130f", "nvidia", 130, 32),
        ("hip:gfx90a", "gfx90a", "amd", 0, 64),
        ("gfx1250-strict", "gfx1250-strict", "amd", 0, 32),
        ("gfx", "", "amd", 0, 32),
        ("sm_90 --help", "", None, 0, 32),
        (None, "", None, 0, 32),
    ],
)
def test_spellings(text, named, vendor, capability, lanes):
    target = parse_target(text)
    assert (str(target), target.vendor, target.capability, target.warp_size) == (
        named,
        vendor,
        capability,
        lanes,
    )


@pytest.mark.parametrize(
    ("metadata", "name"),
    [
        ({"arch": 80}, "sm_80"),
        ({"target": {"capability": 86}}, "sm_86"),
        ({"target": ["cuda", 89]}, "sm_89"),
        ({"target": {"backend": "hip", "arch": "gfx942"}}, "gfx942"),
        ({"target": {"backend": "xpu", "arch": {"name": "pvc"}}}, ""),
        ({"arch": True}, ""),
    ],
)
def test_each_releases_metadata(metadata, name):
    assert target_in_metadata(metadata).name == name


def test_a_feature_of_an_unlisted_gpu_may_be_unknown():
    def answer(name, feature):
        return parse_target(name).has(feature), parse_target(name).lacks(feature)

    assert answer("sm_110a", "tcgen05.mma") == answer("sm_130", "cp.async") == (True, False)
    assert answer("sm_120", "tcgen05.mma") == answer("gfx1100", "f32 matrix") == (False, True)
    assert (
        answer("sm_130", "wgmma") == answer("gfx1400", "wmma") == answer(None, "cp.async") == (False, False)
    )


def test_a_rare_gpu_is_compared_only_with_its_own_kernels():
    own, others = ({each.name for each in parse_target(name).comparable()} for name in ("gfx908", "gfx942"))
    assert (own - others, others) == ({"gfx908"}, {"gfx90a", "gfx942", "gfx950"})


@pytest.mark.triton
def test_every_gpu_of_ptxas_has_a_row():
    tools = [nvidia_tools.find_tool(name) for name in ("ptxas", "ptxas-blackwell")]
    text = "".join(subprocess.check_output([tool, "--help"], text=True) for tool in tools)
    assert set(re.findall(r"'(sm_\d+)'", text)) == {each.name for each in NVIDIA}


@pytest.mark.triton
@pytest.mark.parametrize("row", NVIDIA, ids=lambda row: row.name)
def test_nvidias_limits_are_the_launch_bounds_that_ptxas_accepts(row):
    target, (major, minor) = parse_target(row.name).in_ptx, divmod(row.ptx or 70, 10)
    bounds = {"warps": (128, row.warps // 4), "blocks": (32, row.blocks)}
    bounds |= {"too_many_warps": (128, row.warps // 4 + 1), "too_many_blocks": (32, row.blocks + 1)}
    ptx = f".version {major}.{minor}\n.target {target}\n.address_size 64\n" + "".join(
        f".visible .entry {name}() .maxntid {threads} .minnctapersm {blocks} {{ret;}}\n"
        for name, (threads, blocks) in bounds.items()
    )
    refused = re.findall(r"entry (\w+) is out of range", nvidia_tools.assemble(ptx, target).log)
    assert set(refused) == {"too_many_warps", "too_many_blocks"}


@pytest.mark.triton
def test_amds_limits_give_the_occupancy_that_llvm_prints():
    asked = {row.name: [(warps * row.warp_size, *rest) for warps, *rest in KERNELS] for row in AMD}
    printed = subprocess.check_output([sys.executable, "-c", ASK_LLVM], input=json.dumps(asked), text=True)
    ours = {
        row.name: [occupancy(row, *rest, sgprs=sgprs).warps / row.partitions for *rest, sgprs in KERNELS]
        for row in AMD
    }
    assert ours == json.loads(printed)
