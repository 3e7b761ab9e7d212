"""The packaged extension in real VS Code, against the real server and Claude CLI.

Starting the editor takes longer than most of these tests, so they share one. Each has a new chat.
"""

import json
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.editors import vscode_driving as vscode
from tests.editors.driving import jobs_in
from tests.support.sandbox import open_sandbox

pytestmark = [pytest.mark.xdist_group("vscode"), pytest.mark.timeout(300)]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with open_sandbox(tmp_path_factory.mktemp("vscode")) as opened:
        yield opened


@pytest.fixture(scope="module")
def open_window(sandbox):
    with vscode.code_server(sandbox, vscode.package()) as address, vscode.chromium() as browser:
        yield lambda folder=sandbox.project: vscode.Window(browser, address, folder)


@pytest.fixture(scope="module")
def first_window(open_window):
    return open_window()


@pytest.fixture
def window(first_window, tmp_path):
    first_window.new_chat()
    yield first_window
    # pytest keeps this folder, so a failure leaves a picture behind.
    first_window.page.screenshot(path=tmp_path / "window.png")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def tool_call(name, **arguments):
    return f"[[tool {name} {json.dumps(arguments)}]]"


def test_the_pure_parts():
    vscode.install_dependencies()
    vscode.npm("test")


def test_a_misspelt_job_is_fixed_run_and_paused(window, sandbox):
    (sandbox.project / "held.sh").write_text("until [ -e released ]; do sleep 0.1; done")
    instruction = "check ci [[shell sh held.sh]] [[say CI is green]]"
    chat = window.chat

    window.box.press_sequentially("/cr")
    expect(chat.get_by_role("option")).to_have_text([re.compile("^/cron")])
    window.press("Enter")
    expect(window.box).to_have_value(re.compile("^/cron ?$"))
    window.box.fill(f"/cron {instruction} spwan every 2h")
    expect(chat.locator(".underlines mark")).to_have_text("spwan")
    window.press("Tab")
    expect(window.box).to_have_value(f"/cron {instruction} spawn every 2h")
    expect(chat.locator(".preview")).to_contain_text("every 2 hours")
    window.press("Enter")
    expect(window.entries("cronArmed")).to_contain_text("Each run gets a new chat")
    expect(window.status).to_contain_text("next in 1h 59m")

    button(chat.locator(".jobs-panel"), "Run now").click()
    pill = window.entries("run").locator(".pill")
    expect(pill).to_have_text("Running")
    (sandbox.project / "released").touch()
    expect(pill).to_have_text("Completed")
    button(window.entries("run"), "Open chat").click()
    expect(window.entries("assistant")).to_contain_text("CI is green")

    window.reload()
    expect(window.entries("assistant")).to_contain_text("CI is green")
    window.command("Kanna: Show Cron Jobs")
    job = window.tab.get_by_role("listitem", name="check ci")
    expect(job.get_by_role("img", name="Recent runs: completed")).to_be_visible()
    button(job, "Pause").click()
    expect(button(job, "Resume")).to_be_visible()
    assert [each["paused"] for each in jobs_in(sandbox) if "check ci" in each["title"]] == [True]
    window.command("View: Close All Editors")
