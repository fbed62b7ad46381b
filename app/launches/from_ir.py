"""A launch plan from TTIR or TTGIR."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from app.core.budget import OverBudgetError, one_analysis
from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.evaluation.addresses import Evaluator, Launch, Ramp, Site
from app.evaluation.addresses.windows import window_parts
from app.launches import fills, ramps
from app.launches.checks import flaws
from app.launches.contents import ANY_INDICES, Contents
from app.launches.descriptors import FROM_ARRAY, parts_from_arrays
from app.launches.plan import (
    BY_USER,
    UNUSED,
    Argument,
    BufferOverride,
    BufferPlan,
    BufferUse,
    LaunchPlan,
    PlanOverrides,
    Reason,
    full_grid,
    short_grid,
)
from app.launches.recorded import real_launch
from app.launches.roles import Roles
from app.launches.signature import check_overrides, given_scalars, ir_arguments
from app.launches.sizing import Sizing
from app.launches.structure import structures
from app.launches.survey import ITERATIONS, Reach, Survey, rough_survey, survey
from app.linking.places import place_at
from parsers.dtypes import is_float, item_bytes

_MEMORY_BUDGET = 512 << 20  # for all the buffers of a proposal
_SMALL_BUDGET = 256 << 20  # as much as a server keeps of a run's outputs
_BUSY_PROGRAMS = 128
_FEW_PROGRAMS = 8  # for the CPU
_UNBOUNDED_BYTES = 64 << 20
_POINTER_ALIGNMENT = 256
_MOST_USES = 64
WRAPPED_BYTES = 1 << 30  # only an offset that overflowed reaches this far below a pointer


def roles_of(kernel: Kernel, stage: Stage) -> Roles:
    return kernel.memo(("argument roles", stage), lambda: Roles(Evaluator(kernel.mlir(stage))))


Surveyor: TypeAlias = Callable[[Evaluator, Launch], Survey]


class Sketch(NamedTuple):
    """A launch without its buffers."""

    launch: Launch
    arguments: tuple[Argument, ...]
    guessed_sizes: frozenset[int]  # positions of scalars
    guessed_contents: frozenset[int]
    unbounded: frozenset[int]  # those of them that are indices, with no assert or size to limit them
    grid_origin: Reason


@dataclass(frozen=True)
class _Attempt:
    launch: Launch
    grid_reason: Reason | None
    reasons: dict[int, Reason]
    content_reasons: dict[int, Reason]
    survey: Survey


class IrPlanner:
    def __init__(self, kernel: Kernel, stage: Stage, overrides: PlanOverrides) -> None:
        self._kernel, self._stage, self._overrides = kernel, stage, overrides
        self.roles = roles_of(kernel, stage)
        self._arguments = ir_arguments(kernel, self.roles.evaluator.entry)
        check_overrides(self._arguments, overrides)
        self._given = given_scalars(self._arguments, overrides)
        self._buffers = {
            position: overrides.buffers.get(argument.name, BufferOverride())
            for position, argument in enumerate(self._arguments)
            if argument.kind != "scalar"
        }
        self._dtypes = {
            at: fills.given_dtype(self._arguments[at].name, self._arguments[at].dtype, given)
            for at, given in self._buffers.items()
        }
        self._fills = {
            at: fills.given_fill(self._arguments[at].name, self._dtypes[at], given)
            for at, given in self._buffers.items()
        }
        self._real = real_launch(kernel, self._arguments, overrides.recorded_launch)
        if self._departs_from_real_launch():
            self._real = replace(self._real, grid=None, sizes={}, shapes={})
        described = parts_from_arrays(self._arguments, self._buffers, self._real.scalars | self._given)
        self._given_reasons = dict.fromkeys(self._given, BY_USER) | dict.fromkeys(described, FROM_ARRAY)
        self._given |= described
        given_sizes = {at: given.bytes for at, given in self._buffers.items() if given.bytes is not None}
        self._grid = overrides.grid or self._real.grid
        self._budget = _SMALL_BUDGET if overrides.is_small and not self._grid else _MEMORY_BUDGET
        self._held = {
            at: fills.integers_of(fill)
            for at, fill in self._fills.items()
            if fill and not is_float(self._dtypes[at])
        }
        self._structures = kernel.memo(("structures", stage), lambda: structures(self.roles))
        self._contents = Contents(
            self.roles, self._arguments, self._real.sizes | given_sizes, self._structures
        )

    def sizing(self, programs: int = 1, shrink: int = 1) -> Sizing:
        grid = self._grid and full_grid(self._grid)
        proposed = ramps.proposed_ramps(self._structures, self._arguments, self._held, grid or None, shrink)
        scalars = self._real.scalars | self._given
        return Sizing(
            self.roles,
            self._arguments,
            scalars,
            programs,
            proposed | self._held,
            self._structures,
            shrink,
            self._contents.is_hasty,
            self._overrides.is_small,
        )

    def plan(self) -> LaunchPlan:
        try:
            with one_analysis():
                return self._evaluated_plan()
        except OverBudgetError as error:
            return self._given_plan(str(error))

    def _given_plan(self, why: str) -> LaunchPlan:
        """Only what was recorded or given. The kernel can still run, once that is everything."""
        unknown = Reason(basis="unknown", text=why)
        scalars, sizes = self._real.scalars | self._given, dict(self._real.sizes)
        reasons = dict.fromkeys([*self._real.scalars, *sizes], self._real.reason)
        reasons |= self._given_reasons
        names, buffers = [argument.name for argument in self._arguments], {}
        for at, given in self._buffers.items():
            if given.bytes is not None:
                sizes[at], reasons[at] = given.bytes, BY_USER
            kinds: set[str] = {site.kind for site in self._sites_of(at)}
            role = fills.role_of(kinds, bool(self.roles.evaluator.entry.arguments[at].uses))
            fill = fills.usual_fill(self._dtypes[at], role) | self._fills[at]
            buffer = BufferPlan(bytes=sizes.get(at), dtype=self._dtypes[at], role=role, **fill)
            buffers[names[at]] = fills.with_shape(buffer, given.shape or self._real.shapes.get(at))
        lacking = {
            "a value for": [at for at in range(len(names)) if at not in {*scalars, *self._buffers}],
            "a size for": [at for at in self._buffers if at not in sizes],
            "a file or a range for": [at for at in self._contents.chosen if not self._fills[at]],
        }
        wanted = ["the grid"] * (not self._grid)
        wanted += [f"{what} {', '.join(names[at] for at in ats)}" for what, ats in lacking.items() if ats]
        return LaunchPlan(
            grid=self._grid and tuple(self._grid),
            scalars={name: scalars.get(at) for at, name in enumerate(names) if at not in self._buffers},
            buffers=buffers,
            seed=self._overrides.seed,
            arguments=self._arguments,
            grid_origin=BY_USER if self._overrides.grid else self._real.reason if self._grid else unknown,
            origins={name: reasons.get(at, unknown) for at, name in enumerate(names)},
            stage=self._stage,
            recorded_launch=self._real.index,
            needs=(f"What the launch needs is unknown. {why} Give {'; '.join(wanted)}.",) * bool(wanted),
            notes=(f"Whether the kernel stays inside its buffers is unknown. {why}",) * (not wanted),
        )

    def _sites_of(self, position: int) -> list[Site]:
        return [site for site in self.roles.evaluator.sites if position in self.roles.buffers_of(site)]

    def _evaluated_plan(self) -> LaunchPlan:
        attempt, shrunk = self._within_budget()
        names = [argument.name for argument in self._arguments]
        reasons = dict.fromkeys(self._real.scalars, self._real.reason) | attempt.reasons
        reasons |= self._given_reasons
        buffers = {}
        for position in self._buffers:
            buffers[names[position]], reasons[position] = self._buffer(position, attempt)
        notes = list(self._notes(attempt, buffers))
        needs = list(self._needs(attempt.survey))
        total = sum((each.bytes or 0) + each.bytes_before for each in buffers.values())
        budget = f"{self._budget >> 20} MiB"
        if shrunk and total <= self._budget:
            notes.append(f"The launch was made smaller to keep its buffers within {budget}.")
        elif shrunk:
            notes.append(f"The launch was made smaller, but its buffers still take more than {budget}.")
        if loop := self.roles.evaluator.flow.backward_branch():
            unsized = [names[at] for at in self._buffers if reasons[at].basis in ("derived", "proposed")]
            text = f"The loop at {place_at(self._kernel, self._stage, loop.line)} was lowered to branches"
            if unsized:
                needs.append(
                    f"{text}, which are not followed. Give the TTIR, or a size for {', '.join(unsized)}."
                )
        elif not needs:
            self._judge(attempt, needs, notes)
        return LaunchPlan(
            grid=self._overrides.grid or short_grid(attempt.launch.grid),
            scalars={names[at]: value for at, value in sorted(attempt.launch.scalars.items())},
            buffers=buffers,
            seed=self._overrides.seed,
            arguments=self._arguments,
            grid_origin=attempt.grid_reason or (BY_USER if self._overrides.grid else self._real.reason),
            origins={names[at]: reason for at, reason in sorted(reasons.items())},
            stage=self._stage,
            recorded_launch=self._real.index,
            needs=tuple(needs),
            notes=tuple(dict.fromkeys(notes)),
        )

    def _judge(self, attempt: _Attempt, needs: list[str], notes: list[str]) -> None:
        """A proposal that does no real work is not offered. With the user's values, it is theirs to run."""
        own = self._given.keys() | {at for at, fill in self._fills.items() if fill}
        own |= {at for at, given in self._buffers.items() if given.bytes is not None}
        for flaw in flaws(self.roles, self._arguments, attempt.launch, attempt.survey):
            proposed = sorted(flaw.causes - own - self._real.scalars.keys())
            scalars = [
                self._arguments[at].name
                for at in proposed
                if at in attempt.reasons and at not in self._buffers
            ]
            buffers = [self._arguments[at].name for at in proposed if at in attempt.content_reasons]
            wanted = [f"a file or a range for {', '.join(buffers)}"] * bool(buffers)
            wanted += [f"a value for {', '.join(scalars)}"] * bool(scalars)
            if wanted and not flaw.causes & own:
                needs.append(
                    f"With the values that can be proposed, {flaw.text}. Give {', or '.join(wanted)}."
                )
            else:
                notes.append(f"With these values, {flaw.text}.")

    def _departs_from_real_launch(self) -> bool:
        """Whether the user has changed a size, after which the recorded grid and buffers mean nothing."""
        changed = [at for at, value in self._given.items() if self._real.scalars.get(at, value) != value]
        return any(self.roles.role(at) or self._arguments[at].name.endswith("numel") for at in changed)

    def sketch(self) -> Sketch:
        """Much the launch of `plan`, but sized by the corners of the grid and of the tiles alone."""
        self._contents.is_hasty = True
        # Nothing is allocated, so only a grid that is a guess is shrunk as a run's would be.
        attempt = self._attempt(1, 1, None) if self._grid else self._within_budget(rough_survey)[0]
        guessed = [at for at, reason in attempt.reasons.items() if reason.basis != "unused"]
        return Sketch(
            attempt.launch,
            self._arguments,
            frozenset(at for at in guessed if at in attempt.launch.scalars and self.roles.role(at)),
            frozenset(attempt.content_reasons),
            frozenset(at for at, reason in attempt.content_reasons.items() if reason == ANY_INDICES),
            attempt.grid_reason or (BY_USER if self._overrides.grid else self._real.reason),
        )

    def _within_budget(self, surveyor: Surveyor = survey) -> tuple[_Attempt, bool]:
        if self._overrides.is_small:
            programs = _FEW_PROGRAMS
        elif self.roles.has("tt.print", "tt.atomic_cas"):  # their cost explodes with the number of programs
            programs = 128
        else:
            programs = 1024 if self.roles.has("dot") else 8192
        first = attempt = self._attempt(programs, shrink := 1, surveyor)
        # Fewer programs come first, while they still fill the GPU, and then shorter loops and smaller tables.
        for fewest, shortest in ((_BUSY_PROGRAMS, 1), (programs, 16), (1, 1), (programs, 1024)):
            while (total := attempt.survey.total_bytes) > self._budget:
                halvings = (total // self._budget).bit_length()
                if programs > fewest:
                    trial = max(programs >> halvings, fewest), shrink
                elif shrink < shortest:
                    trial = programs, min(shrink << halvings, shortest)
                else:
                    break
                if (smaller := self._attempt(*trial, surveyor, attempt)) is attempt:
                    break
                attempt, (programs, shrink) = smaller, trial
        if attempt.survey.iterations < ITERATIONS and surveyor is survey:
            return replace(attempt, survey=survey(self.roles.evaluator, attempt.launch)), attempt is not first
        return attempt, attempt is not first

    def _attempt(
        self, programs: int, shrink: int, surveyor: Surveyor | None, before: _Attempt | None = None
    ) -> _Attempt:
        sizing = self.sizing(programs, shrink)
        launch, grid_reason = sizing.settle(self._grid)
        launch, content_reasons = self._contents.settle(launch, self._held, shrink)
        if before and launch == before.launch:
            return before
        found = rough_survey(self.roles.evaluator, launch) if surveyor else Survey()
        # The grid's corners need not reach furthest.
        if surveyor is survey and found.total_bytes <= self._budget:
            found = survey(self.roles.evaluator, launch)
        return _Attempt(launch, grid_reason, sizing.reasons, content_reasons, found)

    def _buffer(self, position: int, attempt: _Attempt) -> tuple[BufferPlan, Reason]:
        sites = self._sites_of(position)
        kinds: set[str] = {site.kind for site in sites}
        is_used = bool(self.roles.evaluator.entry.arguments[position].uses)
        dtype, role = self._dtypes[position], fills.role_of(kinds, is_used)
        reach = attempt.survey.buffers[position]
        if is_used and not sites:
            reach = Reach(doubt="may be formed in inline assembly or a library")
        size, reason = self._size(position, reach, attempt.survey.exhaustive)
        extent, count = reach.end - reach.start, -(-size // item_bytes(dtype))
        fill: dict[str, Any] = fills.usual_fill(dtype, role)
        if why := attempt.content_reasons.get(position):
            held = attempt.launch.contents[position]
            fill = (
                fills.ramp_fill(held, count, why) if isinstance(held, Ramp) else fills.ranged_fill(*held, why)
            )
        if "atomic" in kinds:
            fill = {"fill": "zeros", "fill_origin": fills.ZEROS_FOR_ATOMICS}
        fill |= self._fills[position]
        if fill["fill"] == "ascending" and self._fills[position] and self._buffers[position].high is None:
            fill["high"] = min(fill["high"], fill["low"] + max(count - 1, 0) * fill["step"])
        buffer = BufferPlan(
            bytes=size + -size % item_bytes(dtype),
            bytes_before=self._room_below(sites, reach, reason, attempt),
            dtype=dtype,
            role=role,
            reach=None if reach.doubt else reach.end,
            moved_bytes=None if reach.doubt else round(min(reach.read, extent) + min(reach.written, extent)),
            uses=tuple(
                BufferUse(kind=site.kind, place=place_at(self._kernel, self._stage, site.op.line))
                for site in sites[:_MOST_USES]
            ),
            **fill,
        )
        shape = self._buffers[position].shape or self._real.shapes.get(position)
        return fills.with_shape(buffer, shape), UNUSED if reason.basis == "derived" and not sites else reason

    def _room_below(self, sites: list[Site], reach: Reach, size: Reason, attempt: _Attempt) -> int:
        """The CPU reports an access below a buffer, so it gets room only where a proposal may lead there."""
        room = -reach.start + reach.start % _POINTER_ALIGNMENT
        if self._overrides.device == "gpu":
            return room
        moved_by = self.roles.of(site.pointer for site in sites).arguments
        is_settled = size.basis in ("user", "recorded") or moved_by.isdisjoint(attempt.reasons)
        return 0 if is_settled or room >= WRAPPED_BYTES else room

    def _size(self, position: int, reach: Reach, exhaustive: bool) -> tuple[int, Reason]:
        if (given := self._buffers[position].bytes) is not None:
            return given, BY_USER
        # A GPU must not fault. The CPU is there to find what leaves the real buffer.
        if self._real.sizes.get(position, -1) >= (reach.end if self._overrides.device == "gpu" else 0):
            return self._real.sizes[position], self._real.reason
        if reach.doubt:
            text = f"A guess, because an address {reach.doubt}."
            return max(reach.end, _UNBOUNDED_BYTES), Reason(basis="proposed", text=text)
        over = "" if exhaustive else ", by sampling"
        return reach.end, Reason(basis="derived", text=f"Up to the highest address used{over}.")

    def _needs(self, found: Survey) -> Iterator[str]:
        for site, doubt in [each for each in found.stray.items() if each[0].form != "descriptor"][:1]:
            place = place_at(self._kernel, self._stage, site.op.line)
            yield (
                f"The {site.kind} at {place} needs memory that no plan can provide: "
                f"its address starts from no pointer argument, and {doubt}."
            )
        for site in self.roles.evaluator.sites:
            made_from = (
                self.roles.evaluator.flow.ancestry([site.pointer]) if site.form == "descriptor" else ()
            )
            if made_from and not any(map(window_parts, made_from)):
                place = place_at(self._kernel, self._stage, site.op.line)
                yield f"The {site.kind} at {place} needs a tensor map whose shape the IR does not give."
                break
        for argument in self._arguments:
            if argument.kind != "pointer" and argument.dtype is None:
                yield f"{argument.name} has a type that cannot be passed from here."

    def _notes(self, attempt: _Attempt, buffers: dict[str, BufferPlan]) -> Iterator[str]:
        if self._kernel.manifest.launches and self._real.index is None:
            yield "No recorded launch fits this build's arguments, so these values are proposed."
        empty = [name for name, buffer in buffers.items() if buffer.uses and buffer.bytes == 0]
        odd = [f"{self._arguments[at].name} is {value}" for at, value in self._given.items() if value <= 0]
        if empty and odd:
            yield f"{', '.join(odd)}, and these buffers are empty: {', '.join(empty)}."
        for name, buffer in buffers.items():
            if buffer.reach is not None and buffer.bytes is not None and buffer.reach > buffer.bytes:
                yield f"{name} has {buffer.bytes:,} bytes, but the kernel can reach {buffer.reach:,}."
            if buffer.bytes_before >= WRAPPED_BYTES:
                yield f"An offset into {name} overflows 32 bits with these sizes, and turns negative."
            elif buffer.bytes_before:
                yield f"The kernel reaches below the start of {name}, so room is left there."
        for position in sorted(self._contents.steering & attempt.content_reasons.keys()):
            name = self._arguments[position].name
            yield f"How much work is done depends on what {name} holds. Give real data to time it."
        for op in sorted(attempt.survey.failing, key=lambda each: each.line):
            if all(self._fills[at] for at in self.roles.of(op.operands[:1]).loaded_from):
                place = place_at(self._kernel, self._stage, op.line)
                yield f"The assert at {place} may fail with these values."
