"""The files and settings that make a user's unchanged program run an edited kernel."""

from app.tuning.overriding.edits import Edit, edit_in
from app.tuning.overriding.packing import Override, override_for

__all__ = ["Edit", "Override", "edit_in", "override_for"]
