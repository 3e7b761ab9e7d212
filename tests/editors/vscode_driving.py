"""Real VS Code, as code-server in Chromium, with the packaged extension installed."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import expect, sync_playwright

from tests.support.client import Client
from tests.support.tools import tool

EXTENSION = Path(__file__).parents[2] / "editors/vscode"
PATIENCE_MILLISECONDS = 60_000
START_MILLISECONDS = 180_000

SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.banner": "never",
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    # Or a view that takes the focus a moment late would close the palette.
    "workbench.quickOpen.closeOnFocusLost": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.view.alwaysShowHeaderActions": True,
}
CHROMIUM_FLAGS = [
    "--disable-gpu",
    # No window lives long enough to repay the optimising compilers.
    "--js-flags=--no-opt --no-maglev",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def npm(*arguments):
    program = tool("npm")
    # It looks for node on PATH.
    env = {**os.environ, "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [program, *arguments], cwd=EXTENSION, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def install_dependencies():
    if not (EXTENSION / "node_modules").exists():
        npm("ci")


def package(vsix):
    install_dependencies()
    npm("run", "package", "--", "--out", vsix)
    return vsix


@contextmanager
def code_server(sandbox, vsix, *flags):
    """Yields its address."""
    prefix = tool("code-server").resolve().parents[1]
    user = sandbox.root / "vscode"
    (user / "User").mkdir(parents=True)
    (user / "User/settings.json").write_text(json.dumps(SETTINGS))
    # Its launcher script joins all the arguments into one.
    command = [prefix / "bin/node", prefix / "share/code-server/out/node/entry.js"]
    command += ["--user-data-dir", user, "--extensions-dir", user / "extensions"]
    command += ["--disable-telemetry", "--disable-update-check"]
    command += ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-proxy", *flags]
    # No marketplace, and no login shell to replace PATH.
    env = {**sandbox.env, "EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}
    # This is all that installing does, and it saves starting the editor twice.
    with zipfile.ZipFile(vsix) as packed:
        packed.extractall(user / "unpacked")
    shutil.move(user / "unpacked/extension", user / "extensions/kanna")
    log = sandbox.root / "code-server.log"
    with log.open("w") as output, psutil.Popen(command, env=env, stdout=output) as server:
        try:
            while not (found := re.search(r"listening on (http://\S+)", log.read_text())):
                with suppress(psutil.TimeoutExpired):
                    raise AssertionError(f"code-server exited {server.wait(0.05)}")
            yield found[1]
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in [server, *server.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()


@contextmanager
def chromium():
    """Yields a browser context. Its pages are the windows of one editor."""
    program = shutil.which("google-chrome") or tool("chromium")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        # Not the zone of the server, which is UTC.
        context = browser.new_context(
            viewport={"width": 1000, "height": 850}, timezone_id="Asia/Tokyo"
        )
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        yield context
        browser.close()


def from_another_client(sandbox, work):
    """Much faster than typing, or than a second window. Returns what `work(client)` does."""

    async def run():
        client = await Client(sandbox).start()
        try:
            return await work(client)
        finally:
            await client.close()

    # Playwright has this thread's event loop.
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, run()).result()


class Window:
    def __init__(self, context, address, folder):
        self.page = context.new_page()
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.goto(f"{address}?folder={folder}")
        self.status = self.page.locator("[id='kanna-ls.kanna.status']")
        self.toasts = self.page.locator(".notification-toast")
        self.dialog = self.page.locator(".monaco-dialog-box")
        self.chat = self._webview("[src*='purpose=webviewView']")
        self.tab = self._webview(":not([src*='purpose=webviewView']):visible")
        self.box = self.chat.get_by_role("textbox", name="Message")
        self._wait_for_extension()

    def _wait_for_extension(self):
        expect(self.status).to_be_visible(timeout=START_MILLISECONDS)

    def _webview(self, which):
        return self.page.frame_locator(f"iframe.webview.ready{which}").frame_locator(
            "#active-frame"
        )

    def row(self, name):
        """A row of a tree, such as the Chats view."""
        return self.page.get_by_role("treeitem", name=name)

    def press(self, key):
        self.page.keyboard.press(key)

    def command(self, title):
        # Not F1: a webview that is still loading loses the keys pressed in it.
        self.page.locator(".command-center-center").click()
        self.pick(f">{title}", title)

    def pick(self, typed, row):
        self.page.locator(".quick-input-box input").fill(typed)
        self.page.locator(".quick-input-list .monaco-list-row", has_text=row).first.click()

    def choose(self, menu, option):
        """In one of the message box's menus."""
        opener = self.chat.get_by_role("combobox", name=menu)
        opener.click()
        self.chat.get_by_role("option", name=re.compile(f"^{option}")).click()
        expect(opener).to_have_text(option)

    def open_file(self, name):
        self.command("View: Show Explorer")
        self.row(name).click()
        expect(self.page.get_by_role("tab", name=name, selected=True)).to_be_visible()

    def close_tabs(self):
        tabs = self.page.locator(".tabs-container .tab")
        for left in reversed(range(tabs.count())):
            tabs.first.click(button="middle")
            expect(tabs).to_have_count(left)

    def lens(self, title):
        return self.page.locator(".codelens-decoration a", has_text=title)

    def our_errors(self):
        """Those that the extension's pages threw. The editor throws some of its own."""
        return [each for each in self.errors if re.search(r"/dist/(chat|jobs)\.js", each or "")]

    def new_chat(self):
        # Its button is much quicker than the palette, but only there once the view shows.
        plus = self.page.locator(".pane-header .action-label[aria-label='New Chat']").last
        if plus.is_visible():
            plus.click()
        else:
            self.command("Kanna: New Chat")
        expect(self.chat.get_by_role("heading", name="Ask now")).to_be_visible()
        expect(self.box).to_be_focused()

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")
        expect(self.box).to_have_value("")

    def until_offered(self, words):
        """The picker asks only as you type, and nothing shows that the commands have changed."""
        deadline = time.monotonic() + PATIENCE_MILLISECONDS / 1000
        option = self.chat.get_by_role("option").filter(has_text=words)
        self.box.fill("/")
        while not option.count():
            assert time.monotonic() < deadline, f"The picker never offered {words}"
            self.box.press("Control+Space")
            self.page.wait_for_timeout(250)

    def entries(self, kind):
        return self.chat.locator(f".entry[data-kind={kind}]")

    def reload(self):
        with self.page.expect_event("load"):
            self.command("Developer: Reload Window")
        self._wait_for_extension()
