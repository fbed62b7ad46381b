"""Whether a launch does real work, by evaluating it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from app.core.budget import current_budget
from app.evaluation.addresses import Access, Launch, Ramp, Site
from app.launches.plan import Argument
from app.launches.roles import Roles, Traits
from app.launches.survey import Survey, live_addresses, per_program


class Flaw(NamedTuple):
    text: str
    causes: frozenset[int]  # the arguments whose values, contents or sizes bring it about


def flaws(roles: Roles, arguments: Sequence[Argument], launch: Launch, found: Survey) -> list[Flaw]:
    sites = roles.evaluator.sites
    writes = [site for site in sites if site.kind != "load"]
    data = [site for site in sites if site.kind == "load" and site.op.result not in roles.evaluator.needed]
    for needed, text in ((writes, "nothing is stored"), (data, "no input data is read")):
        if needed and found.live.isdisjoint(needed):
            return [Flaw(text, _causes(roles, needed))]
    live = [site for site in sites if site in found.live]
    for position, held in launch.contents.items():
        if isinstance(held, Ramp) and position in found.buffers and found.buffers[position].start < 0:
            reads = [site for site in live if position in roles.buffers_of(site)]
            return [Flaw(f"{arguments[position].name} is read before its start", _causes(roles, reads))]
    aliases = [*_one_row(roles, arguments, launch, live), *_one_place(roles, arguments, launch, live)]
    return list({flaw.text: flaw for flaw in aliases}.values())


def _causes(roles: Roles, sites: Iterable[Site]) -> frozenset[int]:
    """All that decides where these accesses go, and where the loads do that steer them."""
    causes: set[int] = set()
    pending = list(sites)
    while pending:
        around = roles.around(pending.pop())
        new = around.loaded_from - causes
        causes |= around.arguments | new
        pending += [site for site in roles.evaluator.sites if roles.buffers_of(site) & new]
    return frozenset(causes)


def _address(roles: Roles, site: Site) -> Traits:
    return roles.of([site.pointer, *site.indices])


def _names(roles: Roles, arguments: Sequence[Argument], site: Site) -> str:
    return " or ".join(arguments[at].name for at in sorted(roles.buffers_of(site)))


def _one_row(roles: Roles, arguments: Sequence[Argument], launch: Launch, live: list[Site]) -> Iterator[Flaw]:
    """Indices that cannot tell rows apart: there is just one, or it is multiplied by 0."""
    for site in live:
        if not _address(roles, site).loaded_from:
            continue
        made_from = roles.evaluator.flow.ancestry([site.pointer, *site.indices])
        current_budget().spend(len(made_from) / 16)  # in unrolled code, each site's is longer than the last
        for value in made_from:
            if (op := value.producer) is None or op.kind != "arith.muli" or len(op.operands) != 2:
                continue
            for index, stride in (op.operands, op.operands[::-1]):
                rows, step = roles.of([index]), roles.of([stride])
                if not (rows.loaded_from and rows.varies) or step.varies or step.loaded_from:
                    continue
                held = [launch.contents.get(at, (0, 1)) for at in rows.loaded_from]
                is_single = not (rows.lanes or rows.looped) and all(each[0] == each[1] for each in held)
                is_zero = step.arguments and not any(launch.scalars.get(at, 1) for at in step.arguments)
                if is_zero or (is_single and index.producer in roles.evaluator.flow.sites):
                    text = f"every index leads to the same row of {_names(roles, arguments, site)}"
                    yield Flaw(text, _causes(roles, [site]) if not is_zero else step.arguments)


def _one_place(
    roles: Roles, arguments: Sequence[Argument], launch: Launch, live: list[Site]
) -> Iterator[Flaw]:
    """Stores that follow the program's id, and yet go to the same addresses in all programs."""
    moving = {axis for axis, length in enumerate(launch.grid) if length > 1}
    stores = [site for site in live if site.kind == "store" and _address(roles, site).axes & moving]
    if not stores:
        return
    numbers = np.unique(np.linspace(0, launch.program_count - 1, 32).astype(np.int64))
    programs = np.vstack([launch.programs(numbers), np.eye(3, dtype=np.int64)[sorted(moving)]])
    alike: dict[Site, bool] = {}
    for access in roles.evaluator_for(stores).events(launch, programs, 4, corners_only=True):
        if isinstance(access, Access) and access.site in stores:
            low, high, is_live = map(per_program, live_addresses(access))
            if (storing := is_live.any(1)).sum() > 1:
                same = (low[storing] == high[storing][:1]).all() and (low[storing] == high[storing]).all()
                alike[access.site] = alike.get(access.site, True) and bool(same)
    for site in (site for site in stores if alike.get(site)):
        text = f"all programs store to the same place in {_names(roles, arguments, site)}"
        yield Flaw(text, _causes(roles, [site]))
