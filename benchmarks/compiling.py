"""From Ctrl+Enter to new PTX on screen, beside a bare `triton.compile` of the same file in a warm process.

Each round edits a kernel's TTGIR in the page, so that nothing is cached. The clock runs in the page,
from the key press to the first frame that has lines of the new PTX, and to the first that has the new
kernel's own pane. `--beside PYTHON` times the release in that environment too, in turns.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from benchmarks.harness import Server, browser_page, report, serving

if TYPE_CHECKING:
    from playwright.sync_api import Page

KERNELS = ("vector_add", "layer_norm", "matmul")
ROUNDS = 7
QUIET_SECONDS = 1.0
ALLOWANCE_MS = 300

_BARE = """
import json, sys, time, triton
from triton.backends.compiler import GPUTarget
for line in sys.stdin:
    path, capability = json.loads(line)
    start = time.perf_counter()
    triton.compile(path, target=GPUTarget("cuda", capability, 32), options={"enable_fp_fusion": True})
    print((time.perf_counter() - start) * 1000, flush=True)
"""
_EDIT = """([before, after]) => {
  const area = document.querySelector(".editor-input");
  const start = area.value.indexOf(before);
  area.focus();
  area.setSelectionRange(start, start + before.length);
  document.execCommand("insertText", false, after);
  window.elapsed = new Promise((resolve) => {
    addEventListener("keydown", function onKey(event) {
      if (event.key !== "Enter") return;
      removeEventListener("keydown", onKey, true);
      const old = document.querySelector(".pane[data-pane=ptx]");
      let first;
      const look = () => {
        const pane = document.querySelector(".pane[data-pane=ptx]");
        const isNew = pane !== old && pane?.querySelector(".line") && !pane.querySelector(".line-pending");
        const now = performance.now() - event.timeStamp;
        if (isNew && !pane.querySelector(".compile-preview")) resolve([first ?? now, now]);
        else requestAnimationFrame(look);
        if (pane?.querySelector(".compile-preview .line")) first ??= now;
      };
      look();
    }, true);
  });
  return area.value;
}"""


class BareCompiler:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        environment = {"TRITON_CACHE_DIR": str(folder / "cache"), "TRITON_ALWAYS_COMPILE": "1", "PATH": ""}
        command = [sys.executable, "-I", "-c", _BARE]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)

    def milliseconds(self, ttgir: str, target: str) -> float:
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        path = self._folder / "kernel.ttgir"
        path.write_text(ttgir)
        print(json.dumps([str(path), int(target[3:].rstrip("a"))]), file=self._process.stdin, flush=True)
        return float(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def wait_until_quiet(server: Server) -> None:
    """A person looks at one result before the next edit. Meanwhile the server loads its spare compiler."""
    root = psutil.Process(server.process.pid)

    def used() -> float:
        with suppress(psutil.NoSuchProcess):
            return sum(sum(each.cpu_times()[:2]) for each in [root, *root.children(recursive=True)])
        return -time.monotonic()

    before = -1.0
    while abs((now := used()) - before) > 0.01:
        before = now
        time.sleep(QUIET_SECONDS)


class Session:
    """One kernel, being edited on one server."""

    def __init__(self, server: Server, page: "Page", name: str) -> None:
        found = server.api.get("/kernels", params={"query": name}).json()["items"]
        self._kernel: dict[str, Any] = next(each for each in found if each["name"] == name)
        self._server, self._page, self._name = server, page, name
        # For each round: the bare compile, the first PTX on screen, and the new kernel's pane.
        self.times: list[tuple[float, float, float]] = []
        page.goto(f"{server.url}/kernels/{self._kernel['id']}?panes=python,edit,ptx&edit=ttgir")
        page.wait_for_selector(".editor-input")
        self.text = page.locator(".editor-input").input_value()
        self.target: str = self._kernel["target"]
        wait_until_quiet(server)

    def edit(self, bare: BareCompiler) -> None:
        page, edited = self._page, f"{self._kernel['name']}_{len(self.times)}"
        text = page.evaluate(_EDIT, [f"@{self._name}(", f"@{edited}("])
        alone = bare.milliseconds(text, self.target)
        page.keyboard.press("Control+Enter")
        first, whole = page.evaluate("window.elapsed")
        self.times.append((alone, first, whole))
        shown = page.url.partition("?")[0].rpartition("/")[2]
        assert f".entry {edited}(" in self._server.api.get(f"/kernels/{shown}/stages/ptx/text").text
        self._name = edited
        wait_until_quiet(self._server)


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--beside", metavar="PYTHON", help="the Python of another release's environment")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("kernels", nargs="*", default=KERNELS)
    asked = parser.parse_args()
    met = True
    with ExitStack() as stack:
        pythons = [sys.executable, *filter(None, [asked.beside])]
        servers = [stack.enter_context(serving("--examples", python=python)) for python in pythons]
        page = stack.enter_context(browser_page())
        assert page.context.browser is not None
        pages = [page, *(page.context.browser.new_page(viewport=page.viewport_size) for _ in servers[1:])]
        bare = BareCompiler(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.callback(bare.close)
        for name in asked.kernels:
            sessions = [Session(server, page, name) for server, page in zip(servers, pages, strict=True)]
            bare.milliseconds(sessions[0].text, sessions[0].target)
            for session in sessions * asked.rounds:
                session.edit(bare)
            alone = statistics.median(times[0] for session in sessions for times in session.times)
            report(f"{name}: bare triton.compile in a warm process", alone, "ms")
            over = [
                [statistics.median(times[at] for times in each.times) - alone for at in (1, 2)]
                for each in sessions
            ]
            met &= report(
                f"{name}: more than that, to new PTX on screen", over[0][0], "ms", at_most=ALLOWANCE_MS
            )
            report(f"{name}: more than that, to the new kernel's pane", over[0][1], "ms")
            for first, _ in over[1:]:
                report(f"{name}: the other release, to new PTX on screen", first, "ms")
                met &= report(f"{name}: this release's share of that", over[0][0] / first, "", at_most=0.5)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
