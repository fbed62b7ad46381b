"""Clicks on the kernel page beside another release, given as the Python of its environment.

Both servers hold the same kernel and show the same panes, each in its default view. The same lines are
clicked in both, turn by turn, so that a drift in the machine's speed hits both alike. A click is timed
until the frame with every other pane's highlights has been drawn. The CPU time of the page's main thread
also counts the hover, and the 200 ms after the click, in which a pane draws the lines beyond its edges.
"""

import statistics
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.harness import browser_page, report, serving
from benchmarks.large_kernels import large_kernels
from benchmarks.pages import HOVER_MS, PATIENCE, wait_for_jobs

if TYPE_CHECKING:
    from playwright.sync_api import Page

PANES = (("python", "ttgir", "ptx"), ("ttir", "llir", "ptx", "sass"))
CLICKS_PER_PANE = 4

# Lines have no one height, so this closes in on the line.
SCROLL_TO = """
async ([id, line]) => {
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
  const scroller = document.querySelector(`.pane[data-pane=${id}] .code-scroll`);
  const find = () => scroller.querySelector(`[data-line="${line}"]`);
  let step = scroller.scrollHeight / 2;
  do {
    for (; !find(); step = Math.max(300, step / 2)) {
      scroller.scrollTop += Number(scroller.querySelector("[data-line]").dataset.line) < line ? step : -step;
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    }
    find().scrollIntoView({ block: "center" });
    await new Promise((resolve) => setTimeout(resolve, 400));
  } while (!find()?.matches(".line"));
}
"""

TIME_CLICK = """
async ([id, number, hoverTime]) => {
  const others = [...document.querySelectorAll(`.pane:not([data-pane=${id}])`)];
  const answered = (other) => other.querySelector(".line.current, .link-counter > :is(a, .badge):only-child");
  const line = document.querySelector(`.pane[data-pane=${id}] .line[data-line="${number}"]`);
  if (hoverTime) {
    line.dispatchEvent(new PointerEvent("mouseover", { bubbles: true }));
    await new Promise((resolve) => setTimeout(resolve, hoverTime));
  }
  const start = performance.now();
  await new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`a click in ${id} got no answer`)), 60000);
    new MutationObserver((_, observer) => others.every(answered) && resolve(observer.disconnect()))
      .observe(document.querySelector(".panes"), { childList: true, attributes: true, subtree: true });
    line.click();
  });
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const time = performance.now() - start;
  await new Promise((resolve) => setTimeout(resolve, 200));
  return time;
}
"""


def click(page: "Page", pane: str, line: int, hover: int) -> tuple[float, float]:
    """The wait and the CPU time, in milliseconds."""
    page.evaluate(SCROLL_TO, [pane, line])
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    wait = page.evaluate(TIME_CLICK, [pane, line, hover])
    metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    return wait, 1000 * metrics["TaskDuration"]


def measure(name: str, folder: Path, other: str) -> list[bool]:
    met = []
    with ExitStack() as stack:
        first = stack.enter_context(browser_page())
        assert first.context.browser is not None
        pages = [first, first.context.browser.new_page(viewport=first.viewport_size)]
        servers = [stack.enter_context(serving(str(folder), python=each)) for each in (sys.executable, other)]
        kernels = [server.api.get("/kernels").json()["items"][0] for server in servers]
        for panes in PANES:
            for page, server, kernel in zip(pages, servers, kernels, strict=True):
                page.goto(f"{server.url}{kernel['url']}?panes={','.join(panes)}")
                page.wait_for_selector(f".pane:nth-child({len(panes)})[data-ready]", timeout=PATIENCE)
                wait_for_jobs(server, page)
            times: dict[int, list[list[tuple[float, float]]]] = {0: [[], []], HOVER_MS: [[], []]}
            for pane in panes:
                bands = servers[0].api.get(f"/kernels/{kernels[0]['id']}/stages/{pane}/bands").json()
                lines = [line for line, band in enumerate(bands, 1) if band]
                for turn in range(2 * CLICKS_PER_PANE):
                    line, hover = lines[int(len(lines) * (turn * 0.382 % 1))], HOVER_MS * (turn % 2)
                    for side in (0, 1) if turn % 4 < 2 else (1, 0):
                        times[hover][side].append(click(pages[side], pane, line, hover))
            for hover, both in times.items():
                for index, figure in enumerate(("wait", "CPU")):
                    what = f"{name}, {len(panes)} panes, {'after a' if hover else 'no'} hover, {figure}"
                    ours, theirs = (statistics.median(each[index] for each in side) for side in both)
                    report(f"{what}: the other", theirs, "ms")
                    met.append(report(f"{what}: this", ours, "ms", at_most=round(theirs, 1)))
    return met


def main() -> int:
    """After the other release's Python, arguments choose among the kernels."""
    if len(sys.argv) < 2:
        sys.exit("Usage: python -m benchmarks.clicks OTHER_PYTHON [KERNEL]...")
    kernels = large_kernels()
    met = [each for name in sys.argv[2:] or kernels for each in measure(name, kernels[name], sys.argv[1])]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
