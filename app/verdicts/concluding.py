"""From a diagnosis to its verdict, whether the demands were estimated or measured."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from app.analysis.findings import findings
from app.core.manifest import Stage
from app.linking.places import Place, place_at
from app.verdicts.causes import Diagnosis, certain
from app.verdicts.demands import FLAWS
from app.verdicts.evidence import Evidence
from app.verdicts.machine import PIPES, Machine
from app.verdicts.records import Saving, UnitLoad, Verdict, Waves
from app.verdicts.wording import UNIT_NAMES, sentence

NOTICEABLE = 0.02  # of the time
_MOST_PLACES, _MINOR_PLACE = 4, 0.2


def concluded(work: Evidence, diagnosis: Diagnosis, **known: Any) -> Verdict:
    places = _places(work, diagnosis)
    savings = sorted(diagnosis.savings.items(), key=lambda each: -each[1])
    message, trials = sentence(work, diagnosis, places)
    return Verdict(
        cause=diagnosis.cause,
        is_flaw=diagnosis.cause in FLAWS,
        message=message,
        trials=trials,
        frames=tuple(each.source for each in places if each.source),
        places=tuple(places),
        units=tuple(sorted(_units(work), key=lambda each: -each.busy_us)),
        savings=tuple(
            Saving(cause=flaw, saved_us=microseconds(saved))
            for flaw, saved in savings
            if saved > NOTICEABLE * diagnosis.seconds
        ),
        **known,
    )


def waves_of(machine: Machine) -> Waves:
    return Waves(
        blocks=machine.blocks,
        blocks_per_sm=machine.blocks_per_sm,
        sms=machine.gpu.sms,
        waves=round(machine.blocks / machine.slots, 3),
    )


def _places(work: Evidence, diagnosis: Diagnosis) -> list[Place]:
    """The Python lines that account for most, in the order written."""
    kernel = work.kernel
    if diagnosis.cause in ("unknown", "launch-overhead"):
        return []
    if diagnosis.cause == "spills":  # the values that fill the registers, and not where they are reloaded
        blamed = [place for each in findings(kernel) if each.rule == "spills" for place in each.places]
        if blamed:
            return list({str(each): each for each in blamed}.values())[:_MOST_PLACES]
    if diagnosis.cause == "no-tensor-cores":
        plain = [each.dot.place for each in work.products.all if each.dot.tensor_cores is False]
        plain += [place_at(kernel, "ttgir", op.line) for op in work.products.by_hand.values()]
        return list({str(each): each for each in plain}.values())[:_MOST_PLACES]
    lines: dict[tuple[Stage, int], float] = defaultdict(float)
    for demand, seconds in diagnosis.blame:
        if at := demand.shown_at(kernel):
            lines[at] += seconds
    shares: dict[str, tuple[Place, float]] = {}
    for (stage, line), seconds in sorted(lines.items(), key=lambda each: -each[1])[:40]:
        place = place_at(kernel, stage, line)
        if place.source.line if place.source else stage == "ttgir" or not shares:
            first, before = shares.get(str(place), (place, 0))
            shares[str(place)] = first, before + seconds
    ranked = sorted(shares.values(), key=lambda each: -each[1])[:_MOST_PLACES]
    major = (place for place, seconds in ranked if seconds >= _MINOR_PLACE * ranked[0][1])
    return sorted(
        major, key=lambda each: (each.source.file, each.source.line) if each.source else ("", each.line)
    )


def _units(work: Evidence) -> Iterator[UnitLoad]:
    busy = work.machine.busy(certain(work.demands))
    measures = {"dram": "bytes", "l2": "bytes", "tensor": "flops", "atomic": "turns"} | dict.fromkeys(
        PIPES, "instructions"
    )
    for unit, name in UNIT_NAMES.items():
        if busy.get(unit):
            measure: Any = measures.get(unit, "wavefronts")
            yield UnitLoad(
                name=name, amount=round(work.amount(unit)), measure=measure, busy_us=microseconds(busy[unit])
            )


def microseconds(seconds: float) -> float:
    return float(f"{seconds * 1e6:.3g}")
