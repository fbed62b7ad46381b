"""The pages as the browser tests see them."""

from contextlib import contextmanager
from pathlib import Path

import app

EXAMPLES = Path(app.__file__).parent / "examples"
LAPTOP = {"width": 1366, "height": 768}
PATIENCE = {"timeout": 30_000}
HOSTILE = "<img src=x onerror=alert(1)>'&amp;{{7*7}}"


def line_of(path, text):
    """The number of the first line that holds `text`."""
    return next(number for number, line in enumerate(path.read_text().split("\n"), 1) if text in line)


def drop(page, paths, x=400, y=240):
    """Drags files and folders from the desktop onto the page."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": x, "y": y, "data": data})


@contextmanager
def held_back(page, pattern):
    """The block makes at least one request that matches, and none reaches the server until the block ends."""
    held, released = [], False
    page.route(pattern, lambda route: route.continue_() if released else held.append(route))
    with page.expect_request(pattern):
        yield
    released = True
    for route in held:
        route.continue_()


class KernelView:
    def __init__(self, page):
        self.page = page
        self.inspector = page.locator("#inspector")

    def open(self, kernel_id, query=""):
        self.page.goto(f"/kernels/{kernel_id}{query and '?'}{query}")
        self.page.locator(".pane").first.wait_for()
        self.wait_until_ready()
        return self

    def wait_until_ready(self):
        self.page.locator(".pane:not([data-ready])").first.wait_for(state="detached")

    def pane(self, name):
        return self.page.locator(f'.pane[data-pane="{name}"]')

    def panes(self):
        return self.page.locator(".pane").evaluate_all("panes => panes.map((pane) => pane.dataset.pane)")

    def line(self, pane, number):
        return self.pane(pane).locator(f'.line[data-line="{number}"]')

    def token(self, pane, number, text):
        return self.line(pane, number).locator(".line-code").get_by_text(text, exact=True).first

    def click_line(self, pane, number):
        self.line(pane, number).locator(".line-number").click()

    def numbers(self, pane, state):
        """The numbers of the lines in a state such as "linked", for `expect(...).to_have_text([...])`."""
        return self.pane(pane).locator(f".line.{state} .line-number")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")
