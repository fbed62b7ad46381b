"""GPU targets: how they are spelled, what they can do, and their limits.

Sources:
- NVIDIA, warps and blocks per SM: the launch bounds that ptxas accepts, as the tests check.
- NVIDIA, shared memory: `cuda/__device/arch_traits.h` in CCCL; for sm_107, CUTLASS, as for its tensor memory.
  Allocation units and register partitions: `cuda_occupancy.h`, which ships in Triton's wheel.
- AMD, waves, registers, barriers and LDS: the `; Occupancy:` comment that LLVM writes, as the tests check.
  The LDS unit of gfx950: `AMDGPUBaseInfo.cpp` in LLVM. That of RDNA: `lds_alloc_granularity` in Mesa.
- Assumed: that sm_107 has the allocation units of sm_100, and that sm_72 has the shared memory of sm_70.
  The shared memory of sm_50 to sm_53 and of sm_101 is not checked against a source.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

from parsers.release import OLDEST, Version

KIB = 1024
SECTOR_BYTES = 32
MOST_THREADS = 1024  # in a block, on every GPU of either vendor

Vendor: TypeAlias = Literal["nvidia", "amd"]
TensorCores: TypeAlias = Literal["mma.sync", "wgmma", "tcgen05.mma", "mfma", "wmma"]
# "f32 matrix": some tensor-core instruction takes f32 operands. "tf32": one rounds them to tf32.
Feature: TypeAlias = TensorCores | Literal["f32 matrix", "tf32", "ldmatrix", "stmatrix", "cp.async"]

# What every NVIDIA GPU has from a compute capability on. Rows list the rest.
_SINCE: Mapping[Feature, int] = {
    "mma.sync": 70,
    "ldmatrix": 75,
    "cp.async": 80,
    "f32 matrix": 80,
    "tf32": 80,
    "stmatrix": 90,
}


class Architecture(NamedTuple):
    """Its limits are those of one SM. On AMD that is a CU; on RDNA, a pair of them (a WGP)."""

    name: str
    gpus: str
    warps: int
    blocks: int
    shared_bytes: int
    features: tuple[Feature, ...] = ()
    since: Version = OLDEST  # no earlier Triton release compiles for it
    ptx: int = 0  # the first PTX version that has it: 78 for 7.8
    compared: bool = False  # whether kernels for other GPUs are shown against its limits too
    offered: bool = False  # whether the form for a recompile lists it
    reserved_shared_bytes: int = KIB  # taken from each block by the driver
    shared_unit: int = 128
    most_shared_bytes: int | None = None  # where a block cannot have all that is not reserved
    registers: int = 64 * KIB
    register_unit: int = 256  # a warp's registers are rounded up to this
    sgprs: int | None = None  # per SIMD, where they can run out
    barriers: int | None = None  # where they can run out: each block of several warps takes one
    tensor_memory_columns: int = 512
    warp_size: int = 32
    partitions: int = 4  # the register file is split among an SM's schedulers, or a CU's SIMDs
    has_cu_mode: bool = False

    @property
    def shared_bytes_per_block(self) -> int:
        return self.most_shared_bytes or self.shared_bytes - self.reserved_shared_bytes

    def halved(self) -> "Architecture":
        """One CU of a WGP, which is all that a block has if it was compiled for CU mode."""
        halves = ("warps", "blocks", "shared_bytes", "registers", "partitions")
        return self._replace(**{name: getattr(self, name) // 2 for name in halves})


def _sm(capability: int, gpus: str, warps: int, blocks: int, kib: int, **more: Any) -> Architecture:
    older: dict[str, Any] = {"reserved_shared_bytes": 0, "shared_unit": 256} if capability < 80 else {}
    older |= {"most_shared_bytes": 48 * KIB} if capability < 70 else {}
    return Architecture(f"sm_{capability}", gpus, warps, blocks, kib * KIB, **older | more)


def _gfx(name: str, gpus: str, waves: int, vgprs: int, kib: int, **more: Any) -> Architecture:
    """`waves` is what one SIMD holds, and `vgprs` what each of its lanes has, handed out in 64 parts."""
    facts: dict[str, Any]
    if name.startswith("9"):
        facts = {"warp_size": 64, "shared_unit": 512, "sgprs": 800, "barriers": 16}
    else:
        facts = {"warp_size": 32, "shared_unit": KIB, "most_shared_bytes": 64 * KIB, "has_cu_mode": True}
    lanes = facts["warp_size"] * vgprs
    facts |= {"registers": 4 * lanes, "register_unit": lanes // 64}
    facts |= {"reserved_shared_bytes": 0, "since": (3, 0)}
    return Architecture(f"gfx{name}", gpus, 4 * waves, 4 * waves, kib * KIB, **facts | more)


_LISTED = {"compared": True, "offered": True}
_TCGEN05, _WMMA, _MFMA = ("tcgen05.mma",), ("wmma",), ("mfma", "f32 matrix")
_CDNA5 = {"features": ("wmma", "f32 matrix"), "since": (3, 3), "barriers": 16, "shared_unit": 2 * KIB}
_CDNA5 |= {"most_shared_bytes": None, "has_cu_mode": False}

ARCHITECTURES = (
    _sm(50, "GTX 750", 64, 32, 64),
    _sm(52, "M40, GTX 900", 64, 32, 96),
    _sm(53, "Jetson Nano", 64, 32, 64),
    _sm(60, "P100", 64, 32, 64, partitions=2),
    _sm(61, "P40, GTX 10", 64, 32, 96),
    _sm(62, "Jetson TX2", 64, 32, 64),
    _sm(70, "V100", 64, 32, 96, **_LISTED),
    _sm(72, "Jetson Xavier", 64, 32, 96),
    _sm(75, "T4, RTX 20", 32, 16, 64, **_LISTED),
    _sm(80, "A100", 64, 32, 164, ptx=70, **_LISTED),
    _sm(86, "A10, RTX 30", 48, 16, 100, ptx=71, **_LISTED),
    _sm(87, "Jetson Orin", 48, 16, 164, ptx=74, compared=True),
    _sm(88, "Ampere", 48, 16, 100, ptx=90),
    _sm(89, "L4, L40, RTX 40", 48, 24, 100, ptx=78, **_LISTED),
    _sm(90, "H100, H200", 64, 32, 228, ptx=80, features=("wgmma",), **_LISTED),
    _sm(100, "B200", 64, 32, 228, ptx=86, features=_TCGEN05, since=(3, 3), **_LISTED),
    _sm(101, "Jetson Thor, up to CUDA 12", 48, 24, 228, ptx=86, features=_TCGEN05, since=(3, 3)),
    _sm(103, "B300", 64, 32, 228, ptx=88, features=_TCGEN05, since=(3, 6), **_LISTED),
    _sm(
        107,
        "Rubin",
        32,
        16,
        328,
        ptx=94,
        features=_TCGEN05,
        since=(3, 6),
        tensor_memory_columns=576,
        offered=True,
    ),
    _sm(110, "Jetson Thor", 48, 24, 228, ptx=90, features=_TCGEN05, since=(3, 6), offered=True),
    _sm(120, "RTX 50", 48, 24, 100, ptx=87, since=(3, 3), **_LISTED),
    _sm(121, "DGX Spark", 48, 24, 100, ptx=88, since=(3, 6), compared=True),
    _gfx("906", "MI50, MI60", 10, 256, 64),
    _gfx("908", "MI100", 10, 256, 64, features=_MFMA),
    _gfx("90a", "MI210, MI250", 8, 512, 64, features=_MFMA, **_LISTED),
    _gfx("942", "MI300", 8, 512, 64, features=(*_MFMA, "tf32"), **_LISTED),
    _gfx("950", "MI350", 8, 512, 160, features=_MFMA, since=(3, 3), shared_unit=1280, **_LISTED),
    _gfx("1030", "RX 6800, 6900", 16, 1024, 128, compared=True),
    *(_gfx(f"103{model}", "RDNA 2", 16, 1024, 128) for model in range(1, 7)),
    _gfx("1100", "RX 7900", 16, 1536, 128, features=_WMMA, **_LISTED),
    _gfx("1101", "RX 7700, 7800", 16, 1536, 128, features=_WMMA, compared=True),
    _gfx("1102", "RX 7600", 16, 1024, 128, features=_WMMA, compared=True),
    _gfx("1103", "Radeon 780M", 16, 1024, 128, features=_WMMA),
    _gfx("1150", "Radeon 890M", 16, 1024, 128, features=_WMMA),
    _gfx("1151", "Ryzen AI Max", 16, 1536, 128, features=_WMMA, compared=True),
    *(_gfx(f"115{model}", "RDNA 3.5", 16, 1024, 128, features=_WMMA) for model in (2, 3, 4)),
    *(_gfx(f"117{model}", "RDNA 4m", 16, 1024, 128, features=_WMMA) for model in (0, 1, 2)),
    _gfx("1200", "RX 9060", 16, 1536, 128, features=_WMMA, since=(3, 3), compared=True),
    _gfx("1201", "RX 9070", 16, 1536, 128, features=_WMMA, since=(3, 3), **_LISTED),
    _gfx("1250", "MI400", 16, 1024, 320, **_CDNA5, offered=True),
    _gfx("1251", "MI400", 16, 1024, 320, **_CDNA5),
)
_BY_NAME = {architecture.name: architecture for architecture in ARCHITECTURES}

AMD_NAME = r"gfx[0-9]{2,3}[0-9a-f](?:-strict)?"
# sm_90a   sm90   cuda:90   90   hip:gfx942
_SPELLING = re.compile(rf"(?:sm_?|cuda:)?([1-9][0-9]{{1,2}})([af]?)|(?:hip:)?({AMD_NAME})")


@dataclass(frozen=True)
class Target:
    """What a kernel is compiled for, which need not be in the table. It is false where nothing says."""

    name: str = ""  # "sm_90" or "gfx942"
    vendor: Vendor | None = None
    capability: int = 0  # 90 for sm_90, and 0 for other vendors
    suffix: str = ""  # code for sm_90a runs on no later GPU; that for sm_100f only within its family

    def __bool__(self) -> bool:
        return bool(self.name)

    def __str__(self) -> str:
        return self.name + self.suffix

    @property
    def is_amd(self) -> bool:
        return self.vendor == "amd"

    @property
    def plain(self) -> "Target":
        """Without its suffix, as Triton takes it."""
        return parse_target(self.name)

    @property
    def architecture(self) -> Architecture | None:
        return _BY_NAME.get(self.name.removesuffix("-strict"))

    @property
    def warp_size(self) -> int:
        return 64 if self.name.startswith("gfx9") else 32

    @property
    def first_release(self) -> Version:
        return self.architecture.since if self.architecture else (3, 0) if self.is_amd else OLDEST

    @property
    def in_mlir(self) -> str:
        return f"hip:{self.name}" if self.is_amd else f"cuda:{self.capability}"

    @property
    def in_ptx(self) -> str:
        """With the suffix that Triton chooses."""
        return self.name + "a" * (self.capability >= 90)

    def has(self, feature: Feature) -> bool:
        own = self.architecture.features if self.architecture else ()
        return feature in own or (feature in _SINCE and self.capability >= _SINCE[feature])

    def lacks(self, feature: Feature) -> bool:
        """Neither this nor `has` holds where the target is not known well enough."""
        known = self.architecture or (self.capability and feature in _SINCE)
        return bool(known) and not self.has(feature)

    def runs_on(self, gpu: "Target") -> bool:
        """A cubin also runs on the later GPUs of its own generation. AMD's code runs only on its target."""
        own, other = self.capability, gpu.capability
        if self.is_amd or gpu.is_amd:
            return self.name == gpu.name
        return own == other or (self.suffix != "a" and own // 10 == other // 10 and own < other)

    def comparable(self) -> tuple[Architecture, ...]:
        """Its own row, and the usual ones of its vendor and warp size. With no target, NVIDIA's."""
        kind = (self.is_amd, self.warp_size)
        usual = (each for each in ARCHITECTURES if each.compared or each is self.architecture)
        return tuple(each for each in usual if (parse_target(each.name).is_amd, each.warp_size) == kind)


@lru_cache(maxsize=256)
def parse_target(text: str | None) -> Target:
    if found := _SPELLING.fullmatch(text or ""):
        return (
            Target(found[3], "amd")
            if found[3]
            else Target(f"sm_{found[1]}", "nvidia", int(found[1]), found[2])
        )
    return Target(vendor="amd" if (text or "").startswith("gfx") else None)


def target_in_metadata(metadata: Mapping[str, Any]) -> Target:
    """It is absent (2.0), `arch` (2.1), `{capability}` (2.2), a list (2.3) or `{arch}` (3.x)."""
    arch = metadata.get("target", metadata.get("arch"))
    if isinstance(arch, dict):
        arch = arch.get("gfx_arch") or arch.get("capability") or arch.get("arch")
    elif isinstance(arch, list):
        arch = arch[1] if len(arch) > 1 else None
    return parse_target(str(arch) if isinstance(arch, int | str) else None)
