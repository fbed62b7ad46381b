"""A folder for a bug report: a kernel, and one script that needs only Triton and PyTorch."""

from app.tuning.reproducing.choosing import ReproduceRequest, reproducer_for
from app.tuning.reproducing.scripts import Reproducer

__all__ = ["ReproduceRequest", "Reproducer", "reproducer_for"]
