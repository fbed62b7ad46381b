"""What a diff sees through."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias, get_args

from app.core.errors import BadInputError

Aspect: TypeAlias = Literal["values", "labels", "aliases", "locations", "comments", "debug", "dialects"]
ASPECTS: tuple[Aspect, ...] = get_args(Aspect)

DiffStage: TypeAlias = Literal["python", "source", "ttir", "glir", "ttgir", "llir", "ptx", "amdgcn", "sass"]


class DiffOptions(NamedTuple):
    strict: frozenset[Aspect] = frozenset()  # these count as differences; the others do not
    ignore_layouts: bool = False  # the one option that hides real changes, so it is off unless asked for

    def ignores(self, aspect: Aspect) -> bool:
        return aspect not in self.strict

    def within_a_release(self) -> "DiffOptions":
        """What two releases may only spell differently, such as an attribute's default, is then a change."""
        return self._replace(strict=self.strict | {"dialects"})


DEFAULT_OPTIONS = DiffOptions()


def read_options(strict: Iterable[str], ignore_layouts: bool) -> DiffOptions:
    """Each of `strict` is an aspect, several with commas between them, or "all"."""
    names = {name for text in strict for name in text.split(",") if name}
    if unknown := sorted(names - {*ASPECTS, "all"}):
        raise BadInputError(f"strict does not know {unknown[0]!r}. It takes {', '.join(ASPECTS)} or all.")
    return DiffOptions(frozenset(each for each in ASPECTS if names & {each, "all"}), ignore_layouts)
