"""The table of a 1,000-kernel upload beside another release, given as the Python of its environment.

The releases take turns, so that a drift in the machine's speed hits both alike. The upload and the filling
of the table are also given in CPU time, of the server with its children, which other load changes less.
"""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from benchmarks.caches import cache_archive
from benchmarks.harness import Server, browser_page, report, serving
from benchmarks.pages import PATIENCE, WATCH_FIRST_PAINT, paint_time

if TYPE_CHECKING:
    from playwright.sync_api import Browser

KERNELS = 1000
OPENINGS = 7

Figures = dict[tuple[str, str], list[float]]


@contextmanager
def timing(what: str, server: Server, figures: Figures) -> Iterator[None]:
    start, used = time.perf_counter(), server.cpu_seconds()
    yield
    figures[what, "s"].append(time.perf_counter() - start)
    figures[f"{what}, CPU", "s"].append(server.cpu_seconds() - used)


def time_openings(browser: "Browser", address: str, figures: Figures) -> None:
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.add_init_script(WATCH_FIRST_PAINT)
    # One opening must not start work that slows the next. Playwright's routes would turn the cache off.
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.setBlockedURLs", {"urls": ["*/analysis"]})
    for what in ("first rows, nothing cached", "first rows, scripts cached"):
        page.wait_for_timeout(1000)  # for the tab's own start, or the rest of the last opening
        page.goto(address, wait_until="commit", timeout=PATIENCE)
        figures[what, "ms"].append(paint_time(page, "first"))
        page.get_by_text(f"{KERNELS:,} kernels", exact=True).wait_for(timeout=PATIENCE)
        page.goto("about:blank")
    page.close()


def fill(server: Server, upload_id: str) -> None:
    route = f"/uploads/{upload_id}/analysis"
    job = server.api.post(route).raise_for_status().json()
    while job["state"] in ("queued", "running"):
        job = server.api.get(f"/jobs/{job['id']}", params={"wait": 1}).json()
    if (done := server.api.get(route).json()["done"]) != KERNELS:
        raise RuntimeError(f"only {done} of {KERNELS} kernels were examined: {job['error']}")


def compare(figures: list[Figures], share: float | None = None) -> bool:
    """Prints the medians so far, and forgets them. `share` of the other release's is the target."""
    met = []
    for what, unit in list(figures[0]):
        ours, theirs = (statistics.median(side.pop((what, unit))) for side in figures)
        report(f"{what}: the other release", theirs, unit)
        met.append(report(f"{what}: this one", ours, unit, at_most=share and round(theirs * share)))
    return all(met)


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m benchmarks.table OTHER_PYTHON")
    archive = cache_archive(KERNELS)[0]
    figures: list[Figures] = [defaultdict(list), defaultdict(list)]
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(python=each)) for each in (sys.executable, sys.argv[1])]
        uploads = []
        for server, own in zip(servers, figures, strict=True):
            with timing("upload", server, own):
                uploads.append(server.api.post("/uploads", content=archive).raise_for_status().json())
        compare(figures)
        with browser_page() as page:
            assert page.context.browser is not None
            for turn in range(OPENINGS):
                for side in (0, 1) if turn % 2 else (1, 0):
                    address = servers[side].url + uploads[side]["url"]
                    time_openings(page.context.browser, address, figures[side])
        is_met = compare(figures, 0.5)
        for server, upload, own in zip(servers, uploads, figures, strict=True):
            with timing("filling the table", server, own):
                fill(server, upload["id"])
        compare(figures)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
