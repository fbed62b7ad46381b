"""Bug checks, which listen to the interpreter."""

from collections.abc import Collection

from app.core.kernel import Kernel
from app.core.manifest import Stage
from app.interpreter.checks.alignment import Descriptors, Vectors
from app.interpreter.checks.bounds import Asserts, Bounds
from app.interpreter.checks.nans import Nans
from app.interpreter.checks.overflow import Overflows
from app.interpreter.checks.races import Races
from app.interpreter.checks.records import FirstNan, Problem, ProblemKind, Site
from app.interpreter.checks.report import Report
from app.interpreter.checks.undefined import Undefined, UndefinedUses
from app.interpreter.listener import Listener

__all__ = ["Checks", "FirstNan", "Problem", "ProblemKind", "Site", "Undefined"]


class Checks:
    """Give `listeners` to the interpreter. What they found can be read at any time, also after an error."""

    def __init__(self, kernel: Kernel, stage: Stage, proposed: Collection[int] = ()) -> None:
        """`proposed` are the positions of the arguments whose values or contents nobody gave."""
        report = self._report = Report(kernel, stage, proposed)
        vectors = Vectors(report)
        # A cause goes before what follows from it.
        self.listeners: tuple[Listener, ...] = (
            Overflows(report),
            UndefinedUses(report, vectors),
            Bounds(report),
            vectors,
            Descriptors(report),
            Asserts(report),
            Races(report),
            Nans(report),
        )

    @property
    def problems(self) -> tuple[Problem, ...]:
        """In the order met, once for each place."""
        return self._report.problems

    @property
    def first_nan(self) -> FirstNan | None:
        return self._report.first_nan

    @property
    def notes(self) -> tuple[str, ...]:
        """What a limit left unchecked."""
        return tuple(self._report.notes)

    @property
    def remarks(self) -> tuple[str, ...]:
        """Risks that do not count as problems."""
        return tuple(self._report.remarks.values())
