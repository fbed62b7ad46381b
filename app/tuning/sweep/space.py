"""What a sweep can vary in one kernel, and the compile and the config for each choice of values."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import ValidationError

from app.analysis.rules.finding import listed
from app.compiling import CompileRequest, Options
from app.compiling.recipe import default_stage, inherited_options
from app.compiling.request import LAST_EFFECT, START_STAGES, StartStage
from app.core.errors import BadInputError
from app.core.kernel import Kernel
from app.tuning.sweep.autotuned import Autotuned, autotuned
from app.tuning.sweep.constexprs import Constexprs, plain, told_constexprs
from app.tuning.sweep.layouts import Blocked, blocked_layouts, warps_are_free, with_layouts
from app.tuning.sweep.records import TuneRequest, Values
from parsers.targets import Target

MOST_CANDIDATES = 4096
_OF_A_CONFIG = ("num_warps", "num_stages", "num_ctas", "maxnreg")  # its own parameters
Choices = dict[str, list[bool | int | float | str | None]]


@dataclass
class Space:
    """Made without compiling, so that a request can be refused at once. `constexprs` is filled in later."""

    kernel: Kernel
    target: Target
    stage: StartStage
    options: Values  # the original's
    layouts: dict[str, Blocked]
    given: Choices = field(default_factory=dict)
    constexprs: Constexprs = field(default_factory=Constexprs)

    @property
    def cap(self) -> str:
        return "waves_per_eu" if self.target.is_amd else "maxnreg"

    @property
    def is_portable(self) -> bool:
        """Whether the compile starts before layouts are chosen."""
        return self.stage in ("source", "ttir") and self.kernel.has("ttir")

    @property
    def given_constexprs(self) -> Choices:
        return {
            name: each
            for name, each in self.given.items()
            if name not in (*Options.model_fields, *self.layouts)
        }

    @property
    def is_automatic(self) -> bool:
        """One value for a constexpr that the dump does not tell only says what the original has."""
        found = self.constexprs.found
        return all(name in found and each == [found[name]] for name, each in self.given.items())

    def can_set(self, option: str) -> bool:
        if option == "num_warps" and self.layouts:
            return warps_are_free(self.kernel, self.layouts)
        return START_STAGES.index(self.stage) <= START_STAGES.index(LAST_EFFECT.get(option, "ttir"))

    def original(self) -> Values:
        """Its value of everything that is varied."""
        if self.is_automatic:
            options = ["num_warps", *["num_stages"] * self._can_be_pipelined(), self.cap]
            names = [*self.constexprs.tiles, *self.layouts, *filter(self.can_set, options)]
        else:
            names = list(self.given)
        known = (
            self.options | self.constexprs.values | {name: str(each) for name, each in self.layouts.items()}
        )
        return {name: known.get(name) for name in names}

    def _can_be_pipelined(self) -> bool:
        """The option applies to loops with a product or a descriptor's load. A constexpr can apply to any."""
        ops = self.kernel.mlir("ttir").walk() if self.is_portable else ()
        looped = (op for op in ops if any(each.has("loop") for each in op.ancestors()))
        return "num_stages" in self.constexprs.values or any(op.has("dot", "tile_copy") for op in looped)

    def product(self) -> Iterator[Values]:
        for values in itertools.product(*self.given.values()):
            yield self.settled(dict(zip(self.given, values, strict=True)))

    def settled(self, values: Values) -> Values:
        """With each layout spread over the number of warps."""
        return values | {name: str(each) for name, each in self._layouts(values).items() if name in values}

    def _layouts(self, values: Values) -> dict[str, Blocked]:
        """Unless their number is varied, each keeps its warps: a specialized partition has its own."""
        warps = int(values.get("num_warps") or 0)
        return {
            name: each.respelled(str(values.get(name, each))).for_warps(warps or math.prod(each.warps))
            for name, each in self.layouts.items()
        }

    def changed_constexprs(self, values: Values) -> Values:
        own = self.constexprs.values
        return {name: value for name, value in values.items() if name in own and own[name] != value}

    def request(self, values: Values) -> CompileRequest:
        options = {
            name: 0 if value is None else value
            for name, value in values.items()
            if name in Options.model_fields and value != self.options.get(name)
        }
        fields: dict[str, object] = {"stage": self.stage}
        if changed := self.changed_constexprs(values):
            fields = {"stage": "python", "constexprs": self.constexprs.found | changed}
        elif (layouts := self._layouts(values)) != self.layouts:
            fields["text"] = with_layouts(self.kernel, layouts, int(options.pop("num_warps", 0)))
        return CompileRequest.model_validate(fields | {"target": self.target.name, "options": options})

    @cached_property
    def autotuned(self) -> Autotuned:
        return autotuned(self.kernel)

    def autotuned_values(self) -> Values:
        """The original's value for each key of its autotuner's configs, where that is known."""
        options = self.kernel.manifest.metadata.items()  # such as AMD's kpack
        known: Values = {name: each for name, each in options if isinstance(each, int)}
        known |= self.autotuned.told | self.constexprs.values
        return {name: known[name] for name in self.autotuned.keys if name in known}

    def config(self, values: Values) -> str | None:
        if self._layouts(values) != self.layouts:
            return None
        tiles = {name: self.constexprs.values[name] for name in self.constexprs.tiles}
        own = {name: self.options.get(name) for name in (*_OF_A_CONFIG, self.cap)}
        stated = self.autotuned_values() | tiles | own | values
        left_out = {*self.layouts, *self.autotuned.passed}
        stated = {name: value for name, value in stated.items() if name not in left_out}
        stated = {name: value for name, value in stated.items() if value is not None or name not in own}
        keywords = ", ".join(
            f'"{name}": {value}' for name, value in stated.items() if name not in _OF_A_CONFIG
        )
        shown = (name for name in _OF_A_CONFIG if name in stated and (name, stated[name]) != ("num_ctas", 1))
        return (
            f"triton.Config({', '.join([f'{{{keywords}}}', *(f'{name}={stated[name]}' for name in shown)])})"
        )


def space_of(kernel: Kernel, target: Target, request: TuneRequest) -> Space:
    stage = default_stage(kernel)
    if START_STAGES.index(stage) > START_STAGES.index("ttgir"):
        raise BadInputError(f"Tuning needs TTIR or TTGIR, and this kernel can only be compiled from {stage}.")
    options: Values = {"num_warps": 4} | inherited_options(kernel, target)
    options["waves_per_eu"] = options.get("waves_per_eu") or None  # 0 is no cap
    space = Space(kernel, target, stage, options, blocked_layouts(kernel) if stage == "ttgir" else {})
    for written, values in request.vary.items():
        name = written.strip().removeprefix("#")
        space.given[name] = list(dict.fromkeys(_checked(space, name, value) for value in values))
    if (count := math.prod(map(len, space.given.values()))) > MOST_CANDIDATES:
        raise BadInputError(f"These values make {count:,} configs, and the limit is {MOST_CANDIDATES:,}.")
    return space


def _checked(
    space: Space, name: str, given: bool | int | float | str | None
) -> bool | int | float | str | None:
    value = plain(given) if isinstance(given, str) else given
    if name in space.layouts:
        return str(space.layouts[name].respelled(str(given).strip()))
    if name in Options.model_fields:
        if not space.can_set(name):
            raise BadInputError(f"{name} is settled before {space.stage}, so varying it needs the TTIR.")
        try:
            checked: int | str | None = getattr(Options.model_validate({name: value}), name)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise BadInputError(f"{name} cannot be {given}: {reason}.") from None
        if checked is None and name != space.cap:
            raise BadInputError(f"{name} needs a value.")
        return checked or None if name == space.cap else checked
    try:
        names = list(told_constexprs(space.kernel)) if space.is_portable else list(space.layouts)
    except BadInputError as error:
        raise BadInputError(
            f"{name} is no option, and varying a constexpr needs the Python. {error}"
        ) from None
    if name not in names:
        options = filter(space.can_set, ("num_warps", "num_stages", space.cap))
        raise BadInputError(f"There is no {name} to vary. This kernel has {listed([*names, *options], 40)}.")
    return repr(value.strip()) if isinstance(value, str) and value.strip().isidentifier() else value
