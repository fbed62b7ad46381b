"""A launch on a GPU: how its blocks fit, and how long a set of demands takes there."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from app.verdicts.demands import Demand, Flaw, Unit
from parsers.gpus import Gpu
from parsers.targets import KIB

# Fitted to Nsight Compute's figures on an H100, and taken for every GPU.
LAUNCH_S = 3e-6
DRAM_EFFICIENCY = 0.9
TENSOR_EFFICIENCY = 0.72
_PIPE_EFFICIENCY = 0.8
L1_HIT_S, L2_HIT_S, DRAM_S = 30e-9, 280e-9, 680e-9  # round trips under load
BLOCK_START_S = 300e-9
SAME_ADDRESS_S = 1.76e-9  # between two atomics on one line
PORT_BYTES_PER_CLOCK = 64  # between one SM and L2
_CLOCKS_PER_INSTRUCTION = 2  # of a warp that has its scheduler to itself
_IN_TURNS = 0.4  # of the arithmetic around dots, the share that does not overlap them
_USABLE_L2 = 0.55  # a line is often held twice, once in each half

PIPES: tuple[Unit, ...] = ("issue", "f32", "integer", "special", "f64")
_SHARPNESS = 8


@dataclass(frozen=True)
class Machine:
    gpu: Gpu
    blocks: int
    warps: int  # in a block
    blocks_per_sm: int  # that fit
    shared_bytes: int  # of a block
    skew: float = 1  # the longest block's work over the mean
    is_full: bool = False  # the grid is a guess, so its size is not held against the kernel
    specialized: bool = False  # the tensor cores are fed by other warps than those that do arithmetic

    @property
    def threads(self) -> int:
        return self.warps * self.gpu.target.warp_size

    @property
    def slots(self) -> int:
        return self.gpu.sms * self.blocks_per_sm

    @property
    def wave(self) -> int:
        """How many blocks run at once."""
        return min(self.blocks, self.slots)

    @property
    def resident(self) -> int:
        """How many blocks an SM has at once."""
        return math.ceil(self.wave / self.gpu.sms)

    @property
    def l1_bytes(self) -> int:
        carved = 0 if self.gpu.target.is_amd else self.blocks_per_sm * self.shared_bytes
        return max(self.gpu.l1_bytes - carved, 16 * KIB)

    @property
    def l2_bytes(self) -> float:
        return _USABLE_L2 * self.gpu.l2_bytes

    @cached_property
    def rates(self) -> Mapping[Unit, float]:
        """What the whole GPU does of each unit's amount in a second."""
        gpu = self.gpu
        lanes = (gpu.issue_lanes, gpu.f32_lanes, gpu.integer_lanes, gpu.special_lanes, gpu.f64_lanes)
        share = _PIPE_EFFICIENCY / gpu.target.warp_size
        per_clock = {unit: each * share for unit, each in zip(PIPES, lanes, strict=True)}
        per_clock |= {"l1": 1, "shared": 1, "l2": gpu.l2_bytes_per_clock}
        rates: dict[Unit, float] = {unit: each * gpu.clocks_per_s for unit, each in per_clock.items()}
        rates |= {"wait": self.wave, "lead": self.wave, "tensor": 1, "atomic": 1, "dispatch": 1}
        return rates | {"dram": DRAM_EFFICIENCY * gpu.dram_bytes_per_s}

    def busy(self, demands: Iterable[Demand], mended: Collection[Flaw] = ()) -> dict[Unit, float]:
        """The seconds that each unit needs, if all SMs share the work evenly."""
        seconds: dict[Unit, float] = defaultdict(float)
        for each in demands:
            kept = math.prod(1 - share for flaw, share in each.waste.items() if flaw in mended)
            seconds[each.unit] += each.amount * kept / self.rates[each.unit]
        return seconds

    def seconds(self, demands: Iterable[Demand], mended: Collection[Flaw] = ()) -> float:
        """The slowest of three: the SMs' units, the memory, and a block's own path times the waves."""
        busy, sms = self.busy(demands, mended), self.gpu.sms
        pipes, cache = max(busy[unit] for unit in PIPES), busy["l1"] + busy["shared"]
        port = busy["l2"] * self.gpu.l2_bytes_per_clock / PORT_BYTES_PER_CLOCK
        # One block alone, times the blocks for each SM. With few warps it cannot use all of an SM.
        alone = max(pipes * max(1, 4 / self.warps), busy["issue"] * 4 * _CLOCKS_PER_INSTRUCTION / self.warps)
        alone = max(alone, busy["tensor"]) if self.specialized else alone + busy["tensor"]
        path = max(sms * max(alone, cache), self.wave * busy["lead"]) + self.wave * busy["wait"]
        if self.is_full or "too-few-blocks" in mended:
            uneven, waves = 1.0, self.blocks / self.slots
        else:
            uneven = max(math.ceil(self.blocks / sms), self.skew) * sms / self.blocks
            waves = max(math.ceil(self.blocks / self.slots), self.skew)
        together = max(pipes, busy["tensor"]) + _IN_TURNS * min(pipes, busy["tensor"])
        bounds = (
            uneven * max(pipes, cache, port, busy["tensor"], together),
            max(busy["dram"], busy["l2"], busy["atomic"], busy["dispatch"]),
            max(waves * path / self.blocks, DRAM_S),
        )
        # Bounds that lie close together do not overlap perfectly.
        return LAUNCH_S + float(sum(each**_SHARPNESS for each in bounds) ** (1 / _SHARPNESS))
