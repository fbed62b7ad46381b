import sys

from app.running.cpu.child import serve

serve(int(sys.argv[1]))
