"""The manual says what the code does."""

import re
from pathlib import Path

import pytest

from kanna_ls.config import JobSettings, Settings, read_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("spec/*.md"))]


def test_the_configuration_page_shows_every_key_at_its_default(tmp_path):
    def read(toml):
        (tmp_path / "config.toml").write_text(toml)
        return read_settings(tmp_path / "config.toml")

    page = (ROOT / "docs/configuration.md").read_text()
    defaults, webhooks = re.findall(
        r"(?s)```toml\n(.*?)```", page + (ROOT / "docs/inbox.md").read_text()
    )
    assert read(defaults) == Settings()
    assert list(read(webhooks).webhooks) == ["team", "bot"]
    assert read(re.sub(r"(?m)^# ", "", defaults)).jobs.keep_runs.days == 90
    keys = set(JobSettings.__annotations__) - {"task_budgets"}
    assert keys <= set(re.findall(r"(\w+) = ", defaults))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`+[^`]*`+", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
