"""Inline PTX that computes on registers alone."""

from app.interpreter.library.ptx.program import Statement, execute, parse
from app.interpreter.library.ptx.types import UnknownAssemblyError

__all__ = ["Statement", "UnknownAssemblyError", "execute", "parse"]
