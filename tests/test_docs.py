"""The manual names what the product has, and its links lead somewhere."""

import re
from pathlib import Path

import typer

from app.cli.main import build
from app.core.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def test_every_setting_is_documented():
    documented = set(re.findall(r"^\| `TRITONSCOPE_(\w+)`", PAGES[ROOT / "docs/settings.md"], re.M))
    assert documented == {name.upper() for name in Settings.model_fields}


def test_every_command_is_documented():
    manual = "\n".join(PAGES.values())
    commands = typer.main.get_command(build()).commands
    assert [name for name in commands if f"tritonscope {name}" not in manual] == []


def test_the_readme_lists_every_page():
    assert [
        p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in PAGES[ROOT / "README.md"]
    ] == []


def test_links_lead_to_files_and_headings():
    def headings(text):
        return {
            re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", text, re.M)
        }

    broken = []
    for page, text in PAGES.items():
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.S)
        for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = (page.parent / file).resolve() if file else page
            if not target.exists() or (heading and heading not in headings(PAGES[target])):
                broken.append(f"{page.name}: {file}#{heading}")
    assert broken == []
