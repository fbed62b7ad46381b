"""A diagnosis in one sentence: what limits the kernel, where, and what to try."""

import math
from collections import defaultdict
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from app.analysis.advice import Advice, Trials, as_advice, warps_times
from app.analysis.findings import findings
from app.analysis.pressure import spill_culprits
from app.analysis.rules.finding import listed
from app.analysis.stalls import more_stages, stalled_loads
from app.core.wording import counted, plural, quantity
from app.layouts.banks import LINE_BYTES
from app.linking.places import Place, place_at
from app.verdicts.causes import Diagnosis
from app.verdicts.demands import FLAWS, Cause, Unit
from app.verdicts.evidence import Evidence, Pieces
from app.verdicts.products import Product
from parsers.mlir import Op
from parsers.mlir.regions import enclosing_loop

UNIT_NAMES: dict[Unit, str] = {
    "dram": "DRAM",
    "l2": "L2",
    "l1": "L1",
    "shared": "shared memory",
    "tensor": "tensor cores",
    "issue": "instruction issue",
    "f32": "f32 and multiply pipe",
    "integer": "integer and logic pipe",
    "special": "special-function pipe",
    "f64": "f64 pipe",
    "atomic": "atomics",
}
_MOST_STREAMS = 12
_HASHED_NAME = 50  # characters
_NOTABLE = 1.3  # times the bytes that are needed


class _Scene(NamedTuple):
    work: Evidence
    diagnosis: Diagnosis
    places: list[Place]

    @property
    def at(self) -> str:
        return _at(self.places)

    @property
    def ops(self) -> list[Op]:
        return list(dict.fromkeys(each.op for each, _ in self.diagnosis.blame if each.op))

    @property
    def streams(self) -> list[Pieces]:
        """The costliest first. Only those at the named lines, where there are any."""
        kernel, named = self.work.kernel, set(map(str, self.places))
        found: dict[Pieces, bool] = {}
        for demand, _ in self.diagnosis.blame:
            if len(found) < _MOST_STREAMS and (pieces := self.work.pieces(demand)) and pieces not in found:
                at = demand.shown_at(kernel)
                found[pieces] = at is not None and str(place_at(kernel, *at)) in named
        return [pieces for pieces, is_named in found.items() if is_named] or list(found)

    @property
    def products(self) -> list[Product]:
        return next(filter(None, map(self.work.products.runs_with, self.ops)), [])

    def advice(self, *rules: str) -> Advice | None:
        found = (each for each in findings(self.work.kernel) if each.rule in rules and each.advice)
        return next((Advice(each.advice, each.trials) for each in found), None)

    def access(self, stream: Pieces) -> str:
        buffer = stream.access and stream.access.buffer
        preposition = {"load": "from", "store": "to", "atomic": "on"}[stream.kind]
        return f"the {stream.kind}" + f" {preposition} `{buffer}`" * bool(buffer)


_Words = tuple[str, Advice | str | None]  # the limit, and what to try


def _few_blocks(scene: _Scene) -> _Words:
    machine = scene.work.machine
    blocks, sms = counted(machine.blocks, "block"), machine.gpu.sms
    if machine.blocks < 0.75 * sms:
        fact = f"With only {blocks}, {sms - machine.blocks} of the {sms} SMs stay idle"
    elif machine.skew > 1.5:
        fact = (
            f"The longest of only {blocks} has {machine.skew:.1f} times the mean work, and SMs idle beside it"
        )
    else:
        last = machine.blocks % machine.slots or machine.slots
        wave = "" if machine.blocks < machine.slots else "in the last wave "
        fact = f"With {blocks}, {wave}the SMs hold only {last:,} of the {machine.slots:,} that would fit"
    advice = "give each program less work, with smaller tiles or by splitting its loop among several programs"
    return fact + f" during the work{scene.at}" * bool(scene.at), advice


def _uncoalesced(scene: _Scene) -> _Words:
    worst = scene.streams[0]
    short = [each for each in scene.streams if each.run_bytes <= 2 * worst.run_bytes]
    sizes = " or ".join(map(str, sorted({round(each.run_bytes) for each in short})))
    subject, access = listed(list(dict.fromkeys(map(scene.access, short))), 3), worst.access
    if worst.run_bytes > 64 and (widen := scene.advice("vector-width")) and access and access.limits:
        fact = f"With only {access.width_bits} bits for each instruction in {subject}{scene.at}"
        return f"{fact}, each sector is asked for many times", widen
    if worst.run_bytes > 64:
        fact = f"The lanes of a warp are far apart in {subject}{scene.at}, so each request takes many turns"
        return fact, "index the block in the order in which it lies in memory"
    if worst.walks_along_rows:
        fact = f"Each pass takes only {sizes} bytes of each row in {subject}{scene.at}"
        advice = "take 128 bytes or more of a row at a time, with a block that is wider and has fewer rows"
    else:
        fact = f"Only {sizes} bytes lie together in {subject}{scene.at}"
        advice = "make the block cover neighbouring elements, 128 bytes or more, or change how the data lies"
    return f"{fact}, so most of what memory moves for it goes unused", advice


def _not_pipelined(scene: _Scene) -> _Words:
    loop = next(filter(None, map(enclosing_loop, scene.ops)), None)
    stalled = next(stalled_loads(scene.work.kernel, loop), None) if loop else None
    fact = f"Each pass of the loop waits for its loads{scene.at}, with too few other blocks to fill the time"
    if stalled:
        return f"{fact} ({_lowered(stalled.reason)})", Advice(stalled.advice, stalled.trials)
    if scene.products:
        trials = more_stages(scene.work.kernel, loop)
        return fact, Advice("raise num_stages, so that they are issued further ahead", trials)
    return fact, "load more in each pass, or let tl.range(..., num_stages=3) issue the loads ahead"


def _small_tile(scene: _Scene) -> _Words:
    if not scene.products and not scene.streams:
        return "Its blocks are so small that starting them takes most of the time", "use a larger block"
    if not scene.products:
        fact = f"A thread has so few bytes in flight{scene.at} that its time goes to starting and waiting"
        advice = "use a larger block or fewer warps, so that a thread loads 32 bytes or more at a time"
        return fact, Advice(advice, warps_times(scene.work.kernel, 0.5))
    rows, columns, _ = max((each.shape for each in scene.products), key=math.prod)
    fact = (
        f"A tile of {rows}x{columns} reuses its operands so little that feeding them{scene.at} is the limit"
    )
    return fact, f"use larger tiles, such as 128x{scene.work.products.ample_side}"


def _no_tensor_cores(scene: _Scene) -> _Words:
    dot = next((each.dot for each in scene.work.products.all if each.dot.tensor_cores is False), None)
    if dot is None:
        fact = f"The products and sums{scene.at} make a matrix product, which runs on the FMA units"
        return fact, "write it with tl.dot, on blocks of at least 16 along K"
    return f"The dot{scene.at} runs on the FMA units ({_lowered(dot.reason or '')})", dot.advice


def _spills(scene: _Scene) -> _Words:
    moved = LINE_BYTES * sum(each.amount for each, _ in scene.diagnosis.blame if each.unit == "l1")
    values = listed([each.label for each in spill_culprits(scene.work.kernel)], 2) or "the values"
    fact = f"The registers have no room for {values}{scene.at}, and spills move {quantity(moved, 'B')}"
    return fact, as_advice(scene.advice("spills")).text  # its options come after the sentence that is shown


def _atomics(scene: _Scene) -> _Words:
    fact = f"The updates of {scene.access(scene.streams[0])}{scene.at} wait for each other in L2"
    return fact, "sum within the block first, with tl.sum or tl.histogram, and update each address once"


def _bank_conflicts(scene: _Scene) -> _Words:
    ways = round(1 / (1 - scene.diagnosis.blame[0][0].waste["bank-conflicts"]))
    advice = scene.advice("bank-conflicts") or "change the tile's shape or layout"
    return f"Shared memory is held up by {ways}-way bank conflicts{scene.at}", advice


def _bandwidth(scene: _Scene) -> _Words:
    work, unit = scene.work, scene.diagnosis.unit
    if unit == "l1":
        fact = f"It is limited by the requests that L1 can serve{scene.at}"
        return fact, "make fewer and wider ones, by loading each element once and in aligned blocks"
    moved, needed = work.amount(unit), work.needed_bytes
    fact = f"It is limited by the bandwidth of {UNIT_NAMES[unit]}, moving {quantity(moved, 'B')}{scene.at}"
    wasted = sum(seconds * each.waste.get("uncoalesced", 0) for each, seconds in scene.diagnosis.blame)
    if scene.streams and wasted > sum(seconds for _, seconds in scene.diagnosis.blame) / 4:
        fact = f"It is limited by the bandwidth of {UNIT_NAMES[unit]}, in sparse requests{scene.at}"
        return fact, _uncoalesced(scene)[1]
    if needed is None or moved < _NOTABLE * needed:
        return fact, "only fewer bytes will help, through narrower types or fusion with a neighbouring kernel"
    return (
        f"{fact} for {quantity(needed, 'B')} of data",
        "keep what is read again in registers, or share it in a block",
    )


def _plain(fact: str, advice: str, *rules: str) -> Callable[[_Scene], _Words]:
    def words(scene: _Scene) -> _Words:
        unit = UNIT_NAMES[scene.diagnosis.unit]
        return fact.format(at=scene.at, unit=unit), (rules and scene.advice(*rules)) or advice

    return words


_WORDS: dict[Cause, Callable[[_Scene], _Words]] = {
    "too-few-blocks": _few_blocks,
    "uncoalesced": _uncoalesced,
    "not-pipelined": _not_pipelined,
    "small-tile": _small_tile,
    "no-tensor-cores": _no_tensor_cores,
    "spills": _spills,
    "atomics": _atomics,
    "bank-conflicts": _bank_conflicts,
    "float64": _plain("It is held up by arithmetic in f64{at}", "compute in f32, if the precision allows"),
    "integer-division": _plain(
        "It is held up by integer division{at}, whose divisor is known only at run time",
        "make the divisor a tl.constexpr, keep the indices in 32 bits, or give each dimension its own index",
    ),
    "operand-order": _plain(
        "Threads transpose an 8-bit operand byte by byte{at}",
        "store it so that K is its contiguous dimension",
    ),
    "emulated-dot": _plain(
        "The dot{at} is emulated in a wider type",
        "use a format that this GPU's tensor cores take",
        "emulated-dot",
    ),
    "wgmma-serialized": _plain(
        "ptxas makes each wgmma{at} wait for the one before", "see the findings for why", "ptxas-warning"
    ),
    "memory-bandwidth": _bandwidth,
    "tensor-cores": _plain(
        "It is limited by the tensor cores{at}", "only fewer products or a narrower format will help much"
    ),
    "arithmetic": _plain(
        "It is limited by arithmetic{at} ({unit})", "only fewer or cheaper operations will help much"
    ),
    "shared-memory": _plain(
        "It is limited by the bandwidth of shared memory{at}",
        "pass less through it, or keep values in registers",
    ),
    "launch-overhead": _plain(
        "It has so little work that the launch itself and a few trips to memory take most of the time",
        "fuse it with a neighbouring kernel, or use a CUDA graph",
    ),
    "unknown": _plain(
        "No unit is near its limit, and no flaw that the model knows accounts for that",
        "profile it to see what its warps wait for",
    ),
}


def _lowered(sentence: str) -> str:
    is_word = sentence[1:2].islower() or sentence[1:2] == " "
    return (
        sentence[:1].lower() if is_word and not sentence.startswith("Triton") else sentence[:1]
    ) + sentence[1:].rstrip(".")


def sentence(work: Evidence, diagnosis: Diagnosis, places: list[Place]) -> tuple[str, Trials]:
    """With the options that it names."""
    fact, said = _WORDS[diagnosis.cause](_Scene(work, diagnosis, places))
    advice, trials = as_advice(said)
    if diagnosis.also and diagnosis.cause not in ("unknown", "launch-overhead"):
        other = diagnosis.also.replace("-", " ")
        fact += (
            f" ({other} is the next limit)"
            if diagnosis.cause in FLAWS
            else f", and almost as much by {other}"
        )
        advice = advice if diagnosis.cause in FLAWS else "both must shrink for it to get much faster"
    return f"{fact}; {_lowered(advice.partition('. ')[0])}." if advice else f"{fact}.", trials


def _at(places: list[Place]) -> str:
    """` at lines 12 and 14 of kernel.py`. Inductor names its files by a hash, which says nothing."""
    by_file: dict[str, list[str]] = defaultdict(list)
    for each in places:
        name = PurePosixPath(each.source.file).name if each.source else f"the {each.stage.upper()}"
        by_file[name if len(name) < _HASHED_NAME else ""].append(str((each.source or each).line))
    parts = [
        f"{plural(len(at), 'line')} {listed(at)}" + f" of {name}" * bool(name) for name, at in by_file.items()
    ]
    return f" at {' and '.join(parts)}" * bool(parts)
