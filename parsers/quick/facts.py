"""The few facts that name a build: its entry, its target and its warps."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from parsers.detect import MLIR_STAGES, Stage
from parsers.mlir import parse_mlir
from parsers.mlir.syntax import without_comments
from parsers.targets import AMD_NAME, parse_target, target_in_metadata

_NAME = r'(?:"([^"\n]{1,1000})"|([\w$.]{1,1000}))'
# tt.func public @add(   func public @add(   func.func @add(   tt.func public add(
_MLIR_ENTRY = re.compile(rf"func(?:\s++public\s++@?|\s*+(?:public)?@){_NAME}\s*+\(")
# llvm.func @add(%arg0: i32) attributes {nvvm.kernel = 1 : ui1} {
_LOWERED_ENTRY = re.compile(rf"^ {{0,16}}llvm\.func @{_NAME}\((?=[^\n]*\{{$)", re.MULTILINE)
_GENERIC_ENTRY = re.compile(
    r'sym_name\s*+=\s*+"([^"\n]{1,1000})"(?!\s*+,\s*+sym_visibility\s*+=\s*+"private")'
)
_MLIR_PRIVATE = re.compile(rf"func\s++private\s*+@{_NAME}")
_MLIR_WARPS = re.compile(r'\.num-warps"\s*+=\s*+(\d{1,4})')
_MLIR_TARGET = re.compile(r'\.target"?\s*+=\s*+"((?:cuda|hip):[\w-]{1,20})')
_MLIR_CAPABILITY = re.compile(r'compute-capability"\s*+=\s*+(\d{2,3})')
_OPTION_TARGET = re.compile(r"(?<![\w-])target=((?:cuda|hip):[\w-]{1,20})")
_OPTION_WARPS = re.compile(r"(?<![\w-])num-warps=(\d{1,4})")
_SPECIALIZED = ("warp_specialize", "num-warp-groups-per-cta", "async_task_id", "total-num-warps")
_ENCODING = re.compile(r"#(?:(?:ttg|triton_gpu|gluon|ttng|triton_nvidia_gpu)\.|blocked|mma|shared|linear)")
_GPU_OP = re.compile(r"[\s\"={)>}](?:ttg|triton_gpu|ttng|triton_nvidia_gpu)\.[a-z]")
_SHAPE = re.compile(r"tensor\s*+<((?:\s*+\d{1,9}\s*+x){1,8})")
# tt.dot %a, %b, %c : tensor<16x32xf16> * tensor<32x64xf16>
_DOT = re.compile(
    r"dot %[^:\n]{0,300}: [!\w.]++<((?:\d{1,9}x){2,3})[^*\n]{0,500}\* [!\w.]++<((?:\d{1,9}x){2,3})"
)

_PTX_ENTRY = re.compile(r"\.entry\s+([\w$]{1,1000})")
_PTX_TARGET = re.compile(r"\.target[ \t]+(sm_\d{2,3}[a-z]?)")
_PTX_THREADS = re.compile(r"\.(?:reqntid|maxntid)[ \t]+(\d{1,4}(?:, *\d{1,4}){0,2})")
_LLVM_DEFINE = re.compile(rf"define ([^@\n]{{0,300}})@{_NAME}")
_LLVM_THREADS = re.compile(r'ntid(?:"="|x", i32 )(\d{1,4})')
_AMD_ENTRY = re.compile(r"\.amdhsa_kernel[ \t]+([\w$.]{1,1000})")
_GLOBAL = re.compile(r"\.globa?l[ \t]+([\w$.]{1,1000})")
_AMD_TARGET = re.compile(rf'\.amdgcn_target[ \t]+"[^"\n]{{0,100}}?({AMD_NAME})')
_AMD_THREADS = re.compile(r"\.max_flat_workgroup_size: *(\d{1,4})")
_AMD_WAVE = re.compile(r"\.wavefront_size: *(32|64)")
_SASS_ENTRY = re.compile(r"(?:Function ?: ?|\.text\.)([\w$]{1,1000})")
_SASS_TARGET = re.compile(r"(?:\.target\s+sm_|code for sm_|arch = sm_|EF_CUDA_SM)(\d{2,3}[af]?)")


@dataclass(frozen=True)
class BuildFacts:
    name: str | None = None
    target: str | None = None
    num_warps: int | None = None
    specialized: bool = False  # launches more warps than its IR says

    def conflict(self, other: "BuildFacts") -> str | None:
        """Why the two cannot be one build."""
        if self.name and other.name and self.name != other.name:
            return f"their entries are {self.name} and {other.name}"
        if self.target and other.target and parse_target(self.target).name != parse_target(other.target).name:
            return f"their targets are {self.target} and {other.target}"
        if self.num_warps and other.num_warps and self.num_warps != other.num_warps:
            fewer = self if self.num_warps < other.num_warps else other
            if not fewer.specialized:
                return f"they have {self.num_warps} and {other.num_warps} warps"
        return None


def _first(pattern: re.Pattern[str], text: str) -> str | None:
    match = pattern.search(text)
    return match[match.lastindex or 0] if match else None


def _target(pattern: re.Pattern[str], text: str) -> str | None:
    return str(parse_target(_first(pattern, text))) or None


def _warps(threads: str | None, warp_size: int = 32) -> int | None:
    return prod(map(int, threads.split(","))) // warp_size or None if threads else None


def _may_hold_several(mlir: str) -> bool:
    return "llvm.func" not in mlir and len(_MLIR_ENTRY.findall(mlir) or _GENERIC_ENTRY.findall(mlir)) > 1


def mlir_kernel_spans(text: str) -> Sequence[tuple[int, int]]:
    """Where each kernel stands, if there may be more than one. Only then is the text parsed."""
    return parse_mlir(text).kernel_spans if _may_hold_several(without_comments(text)) else ()


def _mlir(text: str) -> BuildFacts:
    text = without_comments(text)
    first = parse_mlir(text).entry_name if _may_hold_several(text) else None
    lowered = _first(_LOWERED_ENTRY, text) if "tt.func" not in text else None
    name = lowered or _first(_MLIR_ENTRY, text) or _first(_GENERIC_ENTRY, text) or _first(_MLIR_PRIVATE, text)
    return BuildFacts(
        first or name,
        _target(_MLIR_TARGET, text) or _target(_MLIR_CAPABILITY, text),
        int(_first(_MLIR_WARPS, text) or 0) or None,
        any(sign in text for sign in _SPECIALIZED),
    )


def _llvm(text: str) -> BuildFacts:
    defined = [(match[1], match[2] or match[3]) for match in _LLVM_DEFINE.finditer(text)]
    kernels = [name for linkage, name in defined if "_kernel " in linkage]
    visible = [name for linkage, name in defined if not re.search("internal|private|linkonce", linkage)]
    names = kernels or visible or [name for _, name in defined]
    return BuildFacts(names[0] if names else None, None, _warps(_first(_LLVM_THREADS, text)))


def _ptx(text: str) -> BuildFacts:
    return BuildFacts(_first(_PTX_ENTRY, text), _first(_PTX_TARGET, text), _warps(_first(_PTX_THREADS, text)))


def _amdgcn(text: str) -> BuildFacts:
    wave = _first(_AMD_WAVE, text)
    warps = _warps(_first(_AMD_THREADS, text), int(wave)) if wave else None
    return BuildFacts(_first(_AMD_ENTRY, text) or _first(_GLOBAL, text), _first(_AMD_TARGET, text), warps)


def _sass(text: str) -> BuildFacts:
    return BuildFacts(_first(_SASS_ENTRY, text), _target(_SASS_TARGET, text[:4096]))


_SCANS: dict[Stage, Callable[[str], BuildFacts]] = {
    **dict.fromkeys(MLIR_STAGES, _mlir),
    "llir": _llvm,
    "ptx": _ptx,
    "amdgcn": _amdgcn,
    "sass": _sass,
}


def facts_of(stage: Stage, text: str) -> BuildFacts:
    return _SCANS[stage](text)


def mlir_stage(text: str, extension: str = "") -> Stage:
    """The stage that the content shows, or the extension's where the content fits that too."""
    if extension == "source":
        return "source"
    text = without_comments(text)
    has_layouts = _ENCODING.search(text) is not None
    if extension == "ttir" and not has_layouts:
        return "ttir"
    for_gpu = has_layouts or '.num-warps"' in text or _GPU_OP.search(text) is not None
    if extension == "glir" and for_gpu:
        return "glir"
    return "ttgir" if for_gpu else "ttir"


def tile_shapes(mlir: str) -> tuple[str, ...]:
    """The largest shapes among those with the most dimensions, such as a matmul's three tiles."""
    written = set(_SHAPE.findall(without_comments(mlir)))
    shapes = {tuple(map(int, found.split("x")[:-1])) for found in written}
    rank = {shape: (sum(extent > 1 for extent in shape), len(shape)) for shape in shapes}
    highest = max(rank.values(), default=None)
    tiles = sorted((s for s in shapes if rank[s] == highest), key=lambda s: (prod(s), s), reverse=True)
    return tuple("x".join(map(str, shape)) for shape in tiles[:3])


def dot_shape(mlir: str) -> str | None:
    """The first dot's M x N x K, after its batch if it has one."""
    found = _DOT.search(without_comments(mlir))
    if found is None:
        return None
    *rows, depth = found[1].split("x")[:-1]
    shape = [*rows, found[2].split("x")[-2]]
    # Prefetching splits a dot on registers along K, so what is left of K there says nothing.
    return "x".join(shape if "dot_op" in found[0] else [*shape, depth])


def whole_number(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 31 else None


def pipeline_facts(options: str) -> BuildFacts:
    """A reproducer's TTIR states no target or warps, but the options of its passes do."""
    return BuildFacts(
        None, _target(_OPTION_TARGET, options), int(_first(_OPTION_WARPS, options) or 0) or None
    )


def metadata_facts(metadata: dict[str, Any]) -> BuildFacts:
    name = metadata.get("name")
    return BuildFacts(
        name if isinstance(name, str) else None,
        target_in_metadata(metadata).name or None,
        whole_number(metadata.get("num_warps")) or None,
        bool(metadata.get("enable_warp_specialization") or metadata.get("num_consumer_groups")),
    )
