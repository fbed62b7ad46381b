"""Why a launch is slow, from a model of the machine. See docs/verdicts.md."""

from app.verdicts.building import verdict_of_build
from app.verdicts.judging import verdict
from app.verdicts.records import Verdict, VerdictRequest

__all__ = ["Verdict", "VerdictRequest", "verdict", "verdict_of_build"]
