"""How fast layout maps answer: `python -m benchmarks.layouts`.

Times are taken inside the page, from the input event to the frame that shows its result.
"""

import statistics
import sys
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from benchmarks.harness import Server, browser_page, report, serving

if TYPE_CHECKING:
    from playwright.sync_api import Page

_CLICKS = 20
_HOVER_MS = 200
_FRAMES = 120
_FRAME_MS = 1000 / 60
_BLOCKED = (
    "#ttg.blocked<{{sizePerThread = [{}, {}], threadsPerWarp = [{}, {}], "
    "warpsPerCTA = [4, 2], order = [1, 0]}}>"
)

# Resolves after the frame in which a new map has first been painted.
_TIME_NEXT_CLICK = """() => {
  const before = document.querySelector(".layout-grid");
  window.clickTime = new Promise((resolve) => addEventListener("pointerdown", (event) => {
    new MutationObserver((_, observer) => {
      const grid = document.querySelector(".layout-grid[data-zoom]");
      if (!grid || grid === before) return;
      observer.disconnect();
      setTimeout(() => resolve(performance.now() - event.timeStamp));
    }).observe(document.body, {subtree: true, attributeFilter: ["data-zoom"]});
  }, {once: true, capture: true}));
}"""

# One event a frame. Gives the time from each frame to the next, which includes the browser's own painting.
_TIME_FRAMES = """async ([kind, frames]) => {
  const canvas = document.querySelector(".layout-cells");
  const box = canvas.getBoundingClientRect();
  const times = [];
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < frames; frame++) {
    const share = (frame + 0.5) / frames;
    const at = {clientX: box.x + box.width * share, clientY: box.y + box.height * share, cancelable: true};
    const deltaY = Math.floor(frame / 30) % 2 ? 50 : -50;  // all the way in to the labels, and out again
    const wheel = new WheelEvent("wheel", {...at, deltaY});
    canvas.dispatchEvent(kind === "zoom" ? wheel : new PointerEvent("pointermove", at));
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times;
}"""


def _kernel() -> str:
    """Each 256 x 128 value has a layout of its own, so that no click is answered from a cache."""
    tilings = [
        (rows, columns, lanes, 32 // lanes)
        for rows in (1, 2)
        for columns in (1, 2, 4, 8)
        for lanes in (2, 4, 8)
    ]
    aliases = [f"#blocked{n} = {_BLOCKED.format(*tiling)}" for n, tiling in enumerate(tilings[:_CLICKS])]
    ops = [f"    %{n} = tt.splat %x : f32 -> tensor<256x128xf32, #blocked{n}>" for n in range(_CLICKS)]
    head = ['module attributes {"ttg.num-warps" = 8 : i32} {', "  tt.func public @maps(%x: f32) {"]
    return "\n".join([*aliases, *head, *ops, "    tt.return", "  }", "}"])


def _click_times(server: Server, page: "Page", hover_ms: int) -> list[float]:
    kernel = server.api.post("/uploads", content=_kernel()).json()["kernels"][0]
    page.goto(f"{server.url}{kernel['url']}")
    page.get_by_text("All layouts").wait_for(state="attached")
    times = []
    for number in range(_CLICKS):
        value = page.locator(f'.line[data-line="{_CLICKS + 3 + number}"] .t-value').first
        if hover_ms:
            value.hover()
            page.wait_for_timeout(hover_ms)
        page.evaluate(_TIME_NEXT_CLICK)
        value.click()
        times.append(page.evaluate("window.clickTime"))
    return times


def main() -> bool:
    met = []
    for how, hover_ms in (("after a hover", _HOVER_MS), ("no hover", 0)):
        with serving() as server, browser_page() as page:
            clicks = _click_times(server, page, hover_ms)
        for which, figure in (("first", clicks[0]), (f"median of {_CLICKS}", statistics.median(clicks))):
            met.append(report(f"256 x 128 map, click, {how}, {which}", figure, "ms", at_most=100))
    with serving() as server, browser_page() as page:
        query = urlencode({"encoding": _BLOCKED.format(1, 4, 8, 4), "shape": "1024x1024"})
        page.goto(f"{server.url}/layout?{query}")
        page.wait_for_selector(".layout-grid[data-zoom]")
        for kind in ("hover", "zoom"):
            frames = page.evaluate(_TIME_FRAMES, [kind, _FRAMES])
            slow = statistics.quantiles(frames, n=20)[-1]
            met.append(
                report(f"{kind} on 1024 x 1024, median frame", statistics.median(frames), "ms", at_most=17)
            )
            met.append(
                report(
                    f"{kind} on 1024 x 1024, 95th percentile", slow, "ms", at_most=round(2 * _FRAME_MS + 1)
                )
            )
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
