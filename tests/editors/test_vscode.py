"""The packaged extension in real VS Code, against the real server and Claude CLI.

Starting the editor takes longer than most of these tests, so they share one. Each has a new chat.
"""

import re

import pytest
from playwright.sync_api import expect

from tests.editors import vscode_driving as vscode
from tests.editors.driving import commit, git, jobs_in, leave_tasks_to_review
from tests.support.client import tool_call
from tests.support.sandbox import open_sandbox

pytestmark = [pytest.mark.xdist_group("vscode"), pytest.mark.timeout(300)]

PASTE_AN_IMAGE = """async (box) => {
  const canvas = new OffscreenCanvas(8, 8);
  canvas.getContext("2d");
  const clipboardData = new DataTransfer();
  const image = await canvas.convertToBlob();
  clipboardData.items.add(new File([image], "dot.png", { type: image.type }));
  box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""

CHAT_HAS_THE_ROOM = """() => {
  const [chats, chat] = document.querySelectorAll(".sidebar .pane");
  return chat && chat.clientHeight > 1.2 * chats.clientHeight;
}"""


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    with open_sandbox(tmp_path_factory.mktemp("vscode")) as opened:
        yield opened


@pytest.fixture(scope="module")
def first_window(sandbox):
    vsix = vscode.package(sandbox.root / "kanna.vsix")
    with vscode.code_server(sandbox, vsix) as address, vscode.chromium() as browser:
        yield vscode.Window(browser, address, sandbox.project)


@pytest.fixture
def window(first_window, tmp_path, request):
    failures = request.session.testsfailed
    first_window.new_chat()
    yield first_window
    if request.session.testsfailed > failures:
        first_window.page.screenshot(path=tmp_path / "window.png")
        first_window.press("Escape")  # A menu left open would fail the next test too.
    assert first_window.our_errors() == []


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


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
    window.box.fill(f"/cron {instruction} spwan every 2h permissions=auto")
    expect(chat.locator(".underlines mark")).to_have_text("spwan")
    window.press("Tab")
    expect(window.box).to_have_value(f"/cron {instruction} spawn every 2h permissions=auto")
    expect(chat.locator(".preview")).to_contain_text("every 2 hours")
    window.press("Enter")
    expect(window.entries("cronArmed")).to_contain_text("Each run gets a new chat")
    expect(window.status).to_contain_text("next in 1h 5")

    button(chat.locator(".jobs-panel"), "Run now").click()
    pill = window.entries("run").locator(".pill")
    expect(pill).to_have_text("Running")
    expect(button(chat.locator(".jobs-panel"), "Stop")).to_be_visible()
    (sandbox.project / "released").touch()
    expect(pill).to_have_text("Completed")
    button(window.entries("run"), "Open chat").click()
    expect(window.entries("assistant")).to_contain_text("CI is green")

    window.status.click()
    job = window.tab.get_by_role("listitem", name="check ci")
    expect(job.get_by_role("img", name="Recent runs: completed")).to_be_visible()
    expect(window.tab.get_by_role("region", name="Recent runs")).to_contain_text("CI is green")
    button(job, "Pause").click()
    expect(button(job, "Resume")).to_be_visible()
    assert [each["paused"] for each in jobs_in(sandbox) if "check ci" in each["title"]] == [True]
    window.close_tabs()


@pytest.mark.long
def test_a_reload_and_a_crash_keep_the_turn_the_queue_and_the_draft(window, sandbox):
    window.box.fill("think [[sleep 600]]")
    button(window.chat, "Send").dblclick()
    streamed = window.entries("assistant").first
    expect(streamed).to_contain_text("...")
    window.send("[[say the queued one]]")
    queued = window.entries("user").locator(".pill")
    expect(queued).to_have_text("Queued")
    window.send("never mind")
    expect(queued).to_have_text(["Queued", "Queued"])
    window.entries("user").last.get_by_role("button", name=re.compile("Cancel|Withdraw")).click()
    expect(queued).to_have_text(["Withdrawn", "Queued"])
    window.box.fill("/cron half typed spwan @daily")
    expect(window.chat.locator(".underlines mark")).to_have_text("spwan")

    window.reload()
    expect(window.box).to_have_value("/cron half typed spwan @daily")
    expect(queued).to_have_text(["Withdrawn", "Queued"])
    expect(streamed).to_contain_text(streamed.inner_text().strip() + "...")

    sandbox.kill_host()
    expect(window.entries("assistant").last).to_have_text("the queued one")
    expect(window.box).to_have_value("/cron half typed spwan @daily")
    window.box.fill("/cron half typed inlnie @daily")
    expect(window.chat.locator(".underlines mark")).to_have_text("inlnie")
    window.box.fill("")


@pytest.mark.long
def test_a_stopped_host_stays_stopped_and_a_missing_program_is_explained(window, sandbox):
    assert sandbox.run("stop").returncode == 0
    expect(window.status).to_contain_text("stopped")
    assert sandbox.run("status").returncode != 0

    hidden = (sandbox.bin / "kanna-ls").rename(sandbox.bin / "hidden")
    try:
        button(window.chat, "Start").click()
        expect(window.chat.get_by_role("alert")).to_contain_text("scripts/install")
    finally:
        hidden.rename(sandbox.bin / "kanna-ls")
    button(window.chat, "Try Again").click()
    expect(window.chat.get_by_role("heading", name="Ask now")).to_be_visible()


def test_a_second_click_does_not_answer_the_next_approval(window, sandbox):
    window.send("[[shell touch first]] [[shell touch second]]")
    allow = button(window.chat, "Allow for this chat")
    expect(allow).to_be_enabled()
    # In the page, so that the click comes at the very moment when the next card appears.
    allow.evaluate("""button => new Promise(done => {
        new MutationObserver((_, observer) => {
            const next = document.querySelector(".card.question");
            if (!next?.textContent.includes("second")) return;
            observer.disconnect();
            done(next.querySelector("button").click());
        }).observe(document.body, { childList: true, subtree: true });
        button.click();
    })""")
    expect(button(window.chat, "Deny")).to_be_enabled()
    window.chat.get_by_label("Deny with a reason").fill("one is enough")
    button(window.chat, "Deny").click()
    expect(window.entries("question").locator(".tag")).to_have_text(["Allow for this chat", "Deny"])
    expect(window.entries("assistant")).to_contain_text("one is enough")
    assert not (sandbox.project / "second").exists()


@pytest.mark.long
def test_it_keeps_in_step_with_another_client(window, sandbox):
    notes = sandbox.project / "notes.txt"

    async def ask(client):
        chat = await client.new_chat(title="take notes")
        await chat.send("/cron water the plants inline @weekly")
        await chat.send(2 * tool_call("Write", file_path=str(notes), content="a new line\n"))
        await chat.entry("question")

    vscode.from_another_client(sandbox, ask)
    expect(window.status).to_contain_text("1 waiting for you")
    expect(window.row("take notes, ")).to_have_accessible_name(re.compile("has a job"))
    window.status.click()
    expect(window.chat.locator(".question .diff .added")).to_contain_text("a new line")
    expect(window.box).to_be_focused()
    reason = window.chat.get_by_label("Deny with a reason")
    reason.fill("not yet")
    window.new_chat()
    window.row("take notes, ").click()
    expect(reason).to_have_value("not yet")
    reason.press("Enter")
    expect(window.entries("question")).to_have_count(2)
    assert "not yet" in sandbox.last_request()
    expect(button(window.chat, "Allow for this chat")).to_be_enabled()
    button(window.chat, "Allow for this chat").press("Enter")
    expect(window.entries("question").locator(".tag")).to_have_text(["Deny", "Allow for this chat"])
    expect(window.box).to_be_focused()
    expect(window.entries("assistant")).to_contain_text("tool result")
    assert notes.read_text() == "a new line\n"
    grants = window.chat.locator(".grants")
    grants.locator("summary").click()
    grants.get_by_role("button").click()
    expect(grants).to_have_count(0)

    window.box.fill("first draft")
    edit = button(window.chat.locator(".jobs-panel"), "Edit")
    edit.click()
    expect(window.chat.locator(".set-aside")).to_contain_text("first draft")
    window.box.fill("second draft")
    edit.click()
    expect(window.box).to_have_value(re.compile("^/cron update"))
    button(window.chat, "Bring it back").click()
    expect(window.box).to_have_value("first draft\nsecond draft")

    window.command("Kanna: Delete Chat")
    expect(window.dialog).to_contain_text("water the plants")
    button(window.dialog, "Delete").click()
    expect(window.row("take notes")).to_have_count(0)
    expect(window.chat.get_by_role("heading", name="Ask now")).to_be_visible()


def test_what_a_model_writes_stays_text(window, sandbox):
    (sandbox.project / "app.py").write_text("one = 1\ntwo = 2\n")
    image = f"{sandbox.anthropic.url}/pixel.png"
    html = f'<img src="{image}"><b>bold</b><script>document.title = 1</script>'
    link = "[click](command:workbench.action.openSettings)"
    markdown = f"{html}\n\n![chart]({image}) {link} [js](javascript:void(0)) in `app.py:2`"
    window.send(f"markup [[say {markdown}\n\n```html\n{html}\n```\n]]")

    answer = window.entries("assistant")
    expect(answer.locator("pre")).to_have_text(html)
    expect(answer.locator("pre .hljs-name").first).to_have_text("img")
    expect(answer.locator("p").first).to_have_text(html)
    expect(window.chat.locator("main").locator("img, b, script")).to_have_count(0)
    links = answer.locator("a[href]").evaluate_all("all => all.map((each) => each.href)")
    assert set(links) == {image}

    # Should an element ever slip through, the page's policy still stops it.
    blocked = answer.evaluate(
        """(_, src) => new Promise((resolve) => {
          addEventListener("securitypolicyviolation", (event) => resolve(event.blockedURI));
          Object.assign(new Image(), { src, onerror: () => setTimeout(resolve, 5000) });
        })""",
        image,
    )
    assert blocked == image

    answer.get_by_role("link", name="app.py:2").click()
    expect(window.page.locator(".statusbar-item", has_text="Ln 2, Col 1")).to_be_visible()
    window.close_tabs()

    window.send(f"/cron tell [[say {link} ]] spawn @yearly to=notify")
    button(window.chat.locator(".jobs-panel"), "Run now").click()
    toast = window.toasts.filter(has_text="command:workbench")
    expect(toast).to_be_visible()
    expect(toast.locator(".notification-list-item-message a")).to_have_count(0)
    toast.hover()
    toast.locator(".codicon-notifications-clear").click()


def test_a_job_from_a_file_has_a_finding_that_a_chat_fixes(window, sandbox):
    (sandbox.project / "sums.txt").write_text("1 + 1 = 2\n2 + 2 = 5\n")
    (sandbox.project / "found").write_text("sums.txt:2: that is four\n")
    line = '/cron inline @yearly trigger="cat found" to=problems'
    (sandbox.project / "jobs.kanna").write_text(f"{line}\n###\n/cron lint spwan @daily\n")

    window.open_file("jobs.kanna")
    expect(window.page.locator(".squiggly-error")).to_have_count(1)
    window.lens("Arm").click()
    window.lens("Run now").click()
    listed = vscode.from_another_client(sandbox, lambda client: client.call("kanna/job/list"))
    assert {job["timezone"] for job in listed["jobs"] if job["file"]} == {"Asia/Tokyo"}
    window.page.locator("[id='status.problems']").click()
    window.row("that is four at line 2").dblclick()
    expect(window.page.locator(".statusbar-item", has_text="Ln 2, Col 10")).to_be_visible()
    window.command("Quick Fix")
    expect(window.page.get_by_text("Fix in a new chat: that is four")).to_be_visible()
    window.press("Enter")
    expect(window.entries("assistant")).to_contain_text("that is four")

    window.command("Kanna: Add Selection to Kanna Chat")
    quoted = "sums.txt:2\n```plaintext\n2 + 2 = 5\n```\n"
    expect(window.box).to_have_value(quoted)
    window.box.press_sequentially("@jobs")
    expect(window.chat.get_by_role("option")).to_have_text(["@jobs.kanna"])
    window.chat.get_by_role("option").click()
    expect(window.box).to_have_value(f"{quoted}@jobs.kanna")
    window.close_tabs()
    window.page.locator(".part.panel .codicon-panel-close").click()


def test_a_long_history_loads_as_it_is_scrolled(window, sandbox):
    lines = [f"/cron pause number{number}" for number in range(40)]

    async def fill(client):
        chat = await client.new_chat(title="A long one")
        for line in lines:
            await chat.send(line)

    vscode.from_another_client(sandbox, fill)
    window.row("A long one").click()
    sent = window.entries("user")
    expect(sent).to_have_text(lines[10:])
    expect(sent.last).to_be_in_viewport()

    window.chat.get_by_label("Transcript").press("Home")
    expect(sent).to_have_text(lines)

    window.new_chat()
    window.command("Kanna: Search All Chats")
    window.pick("number0", "number0")
    expect(window.chat.locator(".entry[aria-current=true]", has_text="number0")).to_be_in_viewport()


def test_a_turn_gets_an_image_is_steered_and_is_resent(window, sandbox):
    window.choose("Permissions", "Auto")
    window.choose("Effort", "High")
    window.box.fill("/cron check ci every weekday at 9am")
    fixes = window.chat.locator(".feedback .fix code")
    expect(fixes).to_have_text([re.compile("spawn 0 9"), re.compile("inline 0 9")])
    fixes.last.click()
    expect(window.box).to_have_value(re.compile("^/cron check ci inline 0 9"))

    window.box.evaluate(PASTE_AN_IMAGE)
    expect(window.chat.get_by_label("Attachments")).to_have_text("dot.png")
    first = "[[think pondering]] [[shell until [ -e steered ]; do sleep 0.1; done]]"
    window.send(first)
    expect(window.entries("tool")).to_contain_text("steered")
    assert "image/png" in sandbox.last_request()
    expect(window.entries("thinking").first.get_by_text("pondering")).to_be_hidden()
    window.box.fill("and this too")
    window.press("Alt+Enter")
    expect(window.entries("user").last).to_contain_text("Joined the turn")
    (sandbox.project / "steered").touch()
    expect(window.entries("assistant")).not_to_have_count(0)
    expect(button(window.chat, "Stop")).to_have_count(0)
    assert "and this too" in sandbox.last_request()

    window.entries("user").first.get_by_role("button", name="Edit and resend").click()
    expect(window.box).to_have_value(first)
    expect(window.chat.get_by_label("Attachments")).to_have_text("Image 1")
    expect(window.entries("tool")).to_have_count(0)
    window.box.fill("")
    button(window.chat, "Remove Image 1").click()


def test_escape_stops_a_turn_and_up_brings_back_earlier_messages(window):
    sent = ["/cost", "think [[sleep 600]]"]
    for text in sent:
        window.send(text)
    expect(window.entries("assistant")).to_contain_text("...")
    window.box.press("Escape")
    expect(button(window.chat, "Stop")).to_have_count(0)
    for text in reversed(sent):
        window.box.press("ArrowUp")
        expect(window.box).to_have_value(text)
    window.box.fill("")


def test_trusting_the_folder_in_the_editor_trusts_its_commands(window, sandbox):
    commands = sandbox.project / ".claude/commands"
    commands.mkdir(parents=True)
    (commands / "ship.md").write_text("[[say shipped]]")
    window.until_offered("/ship(needs trust)")

    window.command("Workspaces: Manage Workspace Trust")
    modal = window.page.locator(".monaco-modal-editor-block")
    modal.locator(".monaco-button", has_text="Trust").first.click()
    modal.get_by_role("button", name="Close Modal").click()
    window.until_offered("/ship[[say")
    window.send("/ship")
    expect(window.entries("assistant")).to_have_text("shipped")
    expect(window.entries("question")).to_have_count(0)


def test_what_a_turn_changed_is_reviewed_and_undone(window, sandbox):
    before = "".join(f"line {number}\n" for number in range(1, 13))
    commit(sandbox, {"lines.txt": before})
    window.choose("Permissions", "Auto")
    window.send("[[shell sed -i '1s/.*/edited/' lines.txt; echo x > .gitattributes]]")
    card = window.entries("change")
    expect(card.get_by_role("listitem")).to_have_text([".gitattributes+1 −0", "lines.txt+1 −1"])
    card.get_by_role("link", name="lines.txt").click()
    expect(window.page.get_by_role("tab", name="lines.txt", selected=True)).to_be_visible()
    window.page.locator(".editor-instance .view-lines").click()
    window.page.keyboard.type("mine")

    button(card, "Review").click()
    expect(window.page.locator(".multiDiffEditor .view-line", has_text="edited")).to_be_visible()
    window.page.locator(".editor-actions").get_by_role("button", name="Undo").click()
    expect(window.dialog).to_contain_text("lines.txt")
    button(window.dialog, "Undo").click()
    button(window.dialog, "Save and Undo").click()
    expect(card.locator(".pill")).to_have_text("Reverted")
    assert (sandbox.project / "lines.txt").read_text() == before + "mine"
    assert git(sandbox, "status", "--short") == " M lines.txt\n"
    window.close_tabs()


def test_an_unproven_change_says_so_and_asks_before_it_is_applied(window, sandbox):
    commit(sandbox, {"check.sh": "echo 3 failed; false\n"})
    options = "spawn @yearly worktree permissions=auto verify='sh check.sh'"
    window.send(f"/cron [[shell echo true > check.sh; echo x > code.txt]] {options}")
    button(window.entries("cronArmed"), "Run now").click()
    card = window.entries("run")
    expect(card.locator(".pill")).to_have_text("Unproven")
    card.get_by_text("Unproven: failed before, passes now.").click()
    expect(card.locator("pre")).to_contain_text("3 failed")
    item = window.page.get_by_role("tree", name="Inbox").get_by_role("treeitem")
    expect(item.filter(has_text="unproven · ")).to_be_visible()
    item.filter(has_text="unproven · ").click()
    expect(button(window.page, "Show Output")).to_be_visible()
    window.page.locator(".editor-actions").get_by_role("button", name="Apply").click()
    expect(window.dialog).to_contain_text("its own version of check.sh")
    button(window.dialog, "Apply Anyway").click()
    expect(item.filter(has_text="unproven · ")).to_have_count(0)
    assert (sandbox.project / "check.sh").read_text() == "true\n"
    window.close_tabs()


def test_the_inbox_is_cleared_from_the_keyboard(window, sandbox):
    async def night(client):
        await client.call("kanna/inbox/dismiss")
        chat = await client.new_chat()
        for name in ("first", "second"):
            await client.run_now(await chat.arm(f"{name} [[fail 400]] spawn @yearly"))

    vscode.from_another_client(sandbox, night)
    expect(window.status).to_contain_text("2 in the inbox")
    items = window.page.get_by_role("tree", name="Inbox").get_by_role("treeitem")
    window.status.click()
    expect(items.first).to_have_class(re.compile("focused"))
    window.press("ArrowDown")
    window.press("Delete")
    expect(items).to_have_text([re.compile("^second")])
    window.press("Home")
    window.press("Enter")
    window.pick("Dismiss", "Dismiss")
    expect(window.page.get_by_role("heading", name="Inbox")).to_have_count(0)
    window.page.wait_for_function(CHAT_HAS_THE_ROOM)


def test_tasks_are_handed_off_and_reviewed_from_the_keyboard(window, sandbox):
    commit(sandbox, {"todo.txt": "# TODO: tidy up\n"})
    leave_tasks_to_review(sandbox, "one", "two", "three")
    commit(sandbox, {"two": "mine\n"})
    sandbox.run("inbox")
    window.command("Kanna: Show Tasks")
    rows = window.page.get_by_role("tree", name="Tasks").get_by_role("treeitem")
    expect(rows.filter(has_text="add two")).to_contain_text("no longer merges")
    window.press("End")
    expect(rows.filter(has_text="add three")).to_have_class(re.compile("focused"))
    window.press("Control+Alt+A")
    expect(rows.filter(has_text="add three")).to_have_count(0)
    rows.filter(has_text="add one").click()
    window.page.locator(".multiDiffEditor .view-line", has_text="one").click()
    expect(
        window.page.locator(".editor-actions").get_by_role("button", name="Apply")
    ).to_be_visible()
    window.press("Control+Alt+A")
    expect(rows.filter(has_text="add one")).to_have_count(0)
    window.press("Control+Alt+R")
    expect(window.page.get_by_role("tab", name="add one")).to_have_count(0)
    expect(window.toasts.filter(has_text="no longer merges")).to_be_visible()
    window.page.locator(".editor-actions").get_by_role("button", name="Update").click()
    expect(window.toasts.filter(has_text="Updating")).to_be_visible()
    window.close_tabs()

    window.open_file("todo.txt")
    window.page.locator(".editor-instance .view-lines").click()
    window.press("Control+Home")
    window.press("Control+.")
    expect(window.page.get_by_text("Do in a Kanna Task")).to_be_visible()
    window.press("Enter")
    box = window.page.locator(".quick-input-box input")
    expect(box).to_have_value("Do the TODO “tidy up” in todo.txt:1")
    box.press("End")
    box.press_sequentially(" permissions=read")
    box.press("Enter")
    expect(button(window.page, "Show Tasks")).to_be_visible()
    window.close_tabs()
