"""Bug checks, which listen to the interpreter."""

from app.interpreter.checks.records import FirstNan, Problem, ProblemKind, Site

__all__ = ["FirstNan", "Problem", "ProblemKind", "Site"]
