"""Concrete execution of TTIR and TTGIR with NumPy. Bug checks and the value viewer listen to it."""

from app.interpreter.errors import HangError, RefusedError, StopRun
from app.interpreter.frame import Frame, Run
from app.interpreter.launch import Outcome, interpret
from app.interpreter.listener import Listener
from app.interpreter.memory import Access, Buffer

__all__ = [
    "Access",
    "Buffer",
    "Frame",
    "HangError",
    "Listener",
    "Outcome",
    "RefusedError",
    "Run",
    "StopRun",
    "interpret",
]
