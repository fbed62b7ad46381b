"""The address evaluator: runs a kernel's integer and pointer ops in NumPy, for chosen programs."""

from app.evaluation.addresses.evaluator import Access, Assertion, Evaluator
from app.evaluation.addresses.launch import Launch, Ramp
from app.evaluation.addresses.sites import Site

__all__ = ["Access", "Assertion", "Evaluator", "Launch", "Ramp", "Site"]
