"""The manual's examples are held to the code. The tutorial, the README's real book and the Python page are also run."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.main import get_command

from lender_ops.cli.main import app
from lender_ops.decisions.plan_files import read_plan
from lender_ops.intake.maps import Map
from lender_ops.reporting.pack_pages import SECTIONS
from lender_ops.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = {
    path: path.read_text("utf-8")
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md")))
}
RUN_ELSEWHERE = ("scenarios.md", "shadow.md")


def blocks(language):
    found = ((path, re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)) for path, page in PAGES.items())
    return [
        pytest.param(path.name, text, id=f"{path.stem}-{n}") for path, texts in found for n, text in enumerate(texts)
    ]


@pytest.mark.parametrize(("page", "text"), [each for each in blocks("toml") if each.values[0] not in RUN_ELSEWHERE])
def test_each_plan_map_and_setting_is_one_that_we_read(page, text):
    content = tomllib.loads(text)
    if "kind" in content:
        assert read_plan(content).name
    elif "columns" in content:
        assert Map.check(content, page).columns
    elif "summary" in content:
        assert content.keys() <= {"summary", *SECTIONS}
    else:
        named = [*content.get("catalog", ()), *(n for each in content.get("histories", {}).values() for n in each)]
        assert Settings.check({"features": {"numeric": named}} | content, page) is not None


@pytest.mark.parametrize(("page", "text"), blocks("sh"))
def test_each_command_and_its_options_exist(page, text):
    for line in re.findall(r"^lender-ops (.*)", text, re.MULTILINE):
        command, words = get_command(app), shlex.split(re.sub(r"^-w \S+ |[][]", "", line), comments=True)
        while hasattr(command, "commands"):
            command, words = command.commands[words[0]], words[1:]
        assert {word for word in words if word.startswith("--")} <= {opt for p in command.params for opt in p.opts}, (
            page
        )


def test_every_link_leads_to_a_page_and_a_heading_of_it():
    for path, page in PAGES.items():
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page):
            linked = (path.parent / target).resolve() if target else path
            assert linked.exists(), (path.name, target)
            headings = re.findall(r"^#+ (.*)", PAGES.get(linked, ""), re.MULTILINE)
            assert heading in ("", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)), (
                heading
            )
