import sys

from app.running.cpu import session  # noqa: F401  (loaded while the parent prepares its call)
from app.running.cpu.child import serve

serve(int(sys.argv[1]))
