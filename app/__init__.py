"""tritonscope. docs/architecture.md has the packages, and says which of their names are kept stable."""

import sys

from app.moved import MovedModules

__version__ = "0.1.0"

# Ahead of the usual finders, which would load a moved package's modules a second time.
sys.meta_path.insert(0, MovedModules())
