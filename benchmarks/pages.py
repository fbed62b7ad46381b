"""The kernel page on three large kernels, and the table of 5,000 kernels, in Chromium.

Each kernel is opened on two new servers with empty stores: once by its address in a browser that has
nothing cached, and once from its upload's table when that has been filled in. Times are the browser's own,
up to the frame after the change. Clicks are timed after the background recompile for exact links, both as a
mouse makes them, resting on the line first, and with no hover, so that nothing has been fetched ahead.
"""

import io
import statistics
import sys
import tarfile
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.harness import Server, browser_page, peak_memory, report, serving
from benchmarks.large_kernels import large_kernels

if TYPE_CHECKING:
    from playwright.sync_api import Page

LARGEST = "flash-spilling"
CLICKS_PER_PANE = 6
HOVER_MS = 200
OTHER_PANES = "?panes=ttir,llir,ptx,sass"
TABLE_KERNELS = 5000
PATIENCE = 120_000

# Notes when code, or a table's first row, was first drawn, and when every pane answered to clicks.
WATCH_FIRST_PAINT = """
window.painted = {};
const note = (what) => {
  if (what in painted) return;
  painted[what] = null;
  requestAnimationFrame(() => setTimeout(() => (painted[what] = performance.now())));
};
new MutationObserver((_, observer) => {
  const panes = [...document.querySelectorAll(".pane")];
  if (document.querySelector(".line, .first-screen .line-code, .kernel-link")) note("first");
  if (panes.length && panes.every((pane) => pane.querySelector(".line"))) note("all"), observer.disconnect();
}).observe(document, { childList: true, subtree: true });
"""

# Clicks lines that have a source position, and times each until every other pane has answered.
TIME_CLICKS = """
async ([id, count, hoverTime]) => {
  const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  const pane = document.querySelector(`.pane[data-pane=${id}]`);
  const others = [...document.querySelectorAll(".pane")].filter((each) => each !== pane);
  const answered = (other) => other.querySelector(".line.current, .link-counter > :is(a, .badge):only-child");
  const scroller = pane.querySelector(".code-scroll");
  const times = [];
  for (let turn = 0; turn < count; turn++) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape", bubbles: true }));
    scroller.scrollTop = (scroller.scrollHeight - scroller.clientHeight) * (turn / count);
    await pause(400);
    const lines = pane.querySelectorAll(".line.band");
    if (!lines.length) continue;
    const line = lines[Math.floor(lines.length * ((turn * 0.37 + hoverTime / 1000) % 1))];
    if (hoverTime) {
      line.dispatchEvent(new PointerEvent("mouseover", { bubbles: true }));
      await pause(hoverTime);
    }
    const start = performance.now();
    const done = new Promise((resolve, reject) => {
      setTimeout(() => reject(new Error(`a click in ${id} got no answer`)), 60000);
      new MutationObserver((_, observer) => others.every(answered) && resolve(observer.disconnect()))
        .observe(document.querySelector(".panes"), { childList: true, attributes: true, subtree: true });
    });
    line.click();
    await done;
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - start);
  }
  return times;
}
"""

TIME_SORT = """
async () => {
  const start = performance.now();
  document.querySelector(".table-head [data-sorts=name]").click();
  await new Promise(requestAnimationFrame);
  return performance.now() - start;
}
"""


def paint_time(page: "Page", what: str) -> float:
    while (time := page.evaluate("what => window.painted?.[what]", what)) is None:
        page.wait_for_timeout(200)
    return float(time)


def wait_for_jobs(server: Server, page: "Page") -> None:
    page.wait_for_timeout(1500)
    while any(job["state"] in ("queued", "running") for job in server.api.get("/jobs").json()["items"]):
        page.wait_for_timeout(300)
    page.wait_for_timeout(1500)


def report_clicks(what: str, server: Server, page: "Page") -> list[bool]:
    panes = page.locator(".pane").evaluate_all("panes => panes.map((pane) => pane.dataset.pane)")
    for pane in panes:
        page.wait_for_selector(f".pane[data-pane={pane}][data-ready]", timeout=PATIENCE)
    wait_for_jobs(server, page)
    met = []
    for how, hover in (("no hover", 0), ("after a hover", HOVER_MS)):
        times = [ms for pane in panes for ms in page.evaluate(TIME_CLICKS, [pane, CLICKS_PER_PANE, hover])]
        met.append(report(f"{what}: click, {how}, median", statistics.median(times), "ms", at_most=50))
    return met


def open_by_address(name: str, folder: Path, limit: int) -> list[bool]:
    with serving(str(folder)) as server, browser_page() as page:
        (kernel,) = server.api.get("/kernels").json()["items"]
        page.add_init_script(WATCH_FIRST_PAINT)
        page.wait_for_timeout(1000)  # for the browser's own start
        page.goto(server.url + kernel["url"])
        first, live = paint_time(page, "first"), paint_time(page, "all")
        with peak_memory(server) as peaks:  # only now, since sampling takes time from the browser
            wait_for_jobs(server, page)
            page.goto(f"{server.url}{kernel['url']}{OTHER_PANES}")
            paint_time(page, "all")
            server.api.get(f"/kernels/{kernel['id']}/links?from=sass&to=ttir").raise_for_status()
            wait_for_jobs(server, page)
    met = [
        report(f"{name}: first code, nothing cached", first, "ms", at_most=limit),
        report(f"{name}: server's peak memory", peaks[0], "MB", at_most=400),
    ]
    report(f"{name}: the same with its child processes", peaks[1], "MB")
    report(f"{name}: every pane takes clicks, nothing cached", live, "ms")
    return met


def measure_kernel(name: str, folder: Path) -> list[bool]:
    limit = 1500 if name == LARGEST else 500
    met = open_by_address(name, folder, limit)
    with serving(str(folder)) as server, browser_page() as page:
        (kernel,) = server.api.get("/kernels").json()["items"]
        page.add_init_script(WATCH_FIRST_PAINT)
        page.goto(f"{server.url}/uploads/{kernel['upload_id']}")
        wait_for_jobs(server, page)
        page.click(".kernel-link")
        page.wait_for_url("**/kernels/*")
        met.append(
            report(f"{name}: first code, from the table", paint_time(page, "first"), "ms", at_most=limit)
        )
        report(f"{name}: every pane takes clicks, from the table", paint_time(page, "all"), "ms")
        met += report_clicks(f"{name}, three panes", server, page)
        page.goto(f"{server.url}{kernel['url']}{OTHER_PANES}")
        met += report_clicks(f"{name}, four panes", server, page)
    return met


def many_kernels() -> bytes:
    """Copies of one example's TTGIR, four builds to a name."""
    text = (Path(__file__).parents[1] / "app/examples/vector_add/vector_add.ttgir").read_text()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for number in range(TABLE_KERNELS):
            content = f"{text}// {number}\n".replace("@vector_add", f"@kernel_{number // 4}").encode()
            member = tarfile.TarInfo(f"{number:032x}/kernel.ttgir")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def measure_table() -> None:
    with serving() as server, browser_page() as page:
        upload = server.api.post("/uploads", content=many_kernels()).raise_for_status().json()
        page.add_init_script(WATCH_FIRST_PAINT)
        page.goto(server.url + upload["url"])
        report(f"table of {len(upload['kernels']):,} kernels: first rows", paint_time(page, "first"), "ms")
        page.get_by_text(f"{TABLE_KERNELS:,} kernels", exact=True).wait_for(timeout=PATIENCE)
        report(
            "table: sorting by a column", statistics.median(page.evaluate(TIME_SORT) for _ in range(7)), "ms"
        )


def main() -> int:
    """Arguments choose among the kernels' names and `table`; with none, all are measured."""
    kernels = large_kernels()
    chosen = sys.argv[1:] or [*kernels, "table"]
    met = [each for name in chosen if name in kernels for each in measure_kernel(name, kernels[name])]
    if "table" in chosen:
        measure_table()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
