"""How fast a value shows: `python -m benchmarks.values [DUMP]`, by default on the matmul example.

Times are taken inside the page, from the input event to the frame that shows the value.
"""

import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import app
from benchmarks.harness import Server, browser_page, report, serving

if TYPE_CHECKING:
    from playwright.sync_api import Page

_EXAMPLE = Path(app.__file__).parent / "examples/matmul"
_AROUND = 12  # lines on each side of the dot
_QUICK_MS = 200

_TIME_NEXT_VALUE = """() => {
  let start = 0;
  for (const type of ["pointerdown", "keydown"])
    addEventListener(type, (event) => { start ||= event.timeStamp; }, {once: true, capture: true});
  window.valueTime = new Promise((resolve) => new MutationObserver((changes, observer) => {
    if (!start || !changes.some(({target}) => target.matches('.value-section[aria-busy="false"]'))) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  }).observe(document.body, {subtree: true, attributeFilter: ["aria-busy"]}));
}"""


def _timed(page: "Page", act: Callable[[], None]) -> float:
    page.evaluate(_TIME_NEXT_VALUE)
    act()
    return float(page.evaluate("window.valueTime"))


def _run_on_cpu(server: Server) -> str:
    while not (uploads := server.api.get("/uploads").json()["items"]):
        time.sleep(0.1)
    kernel: str = server.api.get(f"/uploads/{uploads[0]['id']}").json()["kernels"][0]["id"]
    job = server.api.post(f"/kernels/{kernel}/runs", json={"device": "cpu"}).json()
    while job["state"] in ("queued", "running"):
        job = server.api.get(f"/jobs/{job['id']}", params={"wait": 1}).json()
    if job["error"]:
        raise RuntimeError(job["error"])
    return kernel


def main(dump: str = str(_EXAMPLE)) -> int:
    with serving(dump) as server, browser_page() as page:
        kernel = _run_on_cpu(server)
        lines = server.api.get(f"/kernels/{kernel}/stages/ttgir/text").text.split("\n")
        dot = next(number for number, line in enumerate(lines, 1) if "dot " in line and " = " in line)
        page.goto(f"{server.url}/kernels/{kernel}?panes=ttgir&at=ttgir:{dot}&tab=overview")
        page.wait_for_load_state("networkidle")
        first = _timed(page, page.get_by_role("tab", name="Selection").click)
        report("First value of a run, with the start of its process", first, "ms")
        step = _timed(page, lambda: page.keyboard.press("]"))
        met = report("The next pass of the dot", step, "ms", at_most=_QUICK_MS)
        around = range(dot - _AROUND, dot + _AROUND)
        near = [number for number in around if re.search(r"= (arith|tt)\.", lines[number - 1])]
        names = (page.locator(f'.line[data-line="{number}"] .t-value').first for number in near)
        before = server.cpu_seconds()
        clicks = [_timed(page, name.click) for name in names]
        spent = 1000 * (server.cpu_seconds() - before) / len(clicks)
        met &= report("A click on another value, median", statistics.median(clicks), "ms", at_most=_QUICK_MS)
        report("A click on another value, slowest", max(clicks), "ms")
        report("The server's CPU time for a click, with its links and its layout", spent, "ms")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
