"""Real VS Code, as code-server in Chromium, with the packaged extension installed."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from playwright.sync_api import expect, sync_playwright

from tests.support.tools import tool

EXTENSION = Path(__file__).parents[2] / "editors/vscode"
PATIENCE_MILLISECONDS = 60_000

SETTINGS = {
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "security.workspace.trust.banner": "never",
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def npm(*arguments):
    done = subprocess.run([tool("npm"), *arguments], cwd=EXTENSION, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def install_dependencies():
    if not (EXTENSION / "node_modules").exists():
        npm("ci")


def package():
    install_dependencies()
    npm("run", "package")
    return EXTENSION / "kanna.vsix"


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
    # No marketplace, and no login shell to replace PATH.
    env = {**sandbox.env, "EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"}
    subprocess.run([*command, "--install-extension", vsix], env=env, check=True)
    command += ["--auth", "none", "--bind-addr", "127.0.0.1:0", "--disable-proxy", *flags]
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
        context = browser.new_context(viewport={"width": 1200, "height": 900}, timezone_id="UTC")
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        yield context
        browser.close()


class Window:
    def __init__(self, context, address, folder):
        self.page = context.new_page()
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack))
        self.page.goto(f"{address}?folder={folder}")
        self.status = self.page.locator(".statusbar-item", has_text="Kanna")
        self.toasts = self.page.locator(".notification-toast")
        self.dialog = self.page.locator(".monaco-dialog-box")
        self.chat = self._webview("[src*='purpose=webviewView']")
        self.tab = self._webview(":not([src*='purpose=webviewView']):visible")
        self.box = self.chat.get_by_role("textbox", name="Message")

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
        self.press("F1")
        self.page.locator(".quick-input-widget input:focus").fill(f">{title}")
        self.page.locator(".quick-input-list .monaco-list-row", has_text=title).first.click()

    def new_chat(self):
        expect(self.status).to_be_visible()
        self.command("Kanna: New Chat")
        expect(self.chat.get_by_role("heading", name="Ask now")).to_be_visible()
        expect(self.box).to_be_focused()

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")
        expect(self.box).to_have_value("")

    def entries(self, kind):
        return self.chat.locator(f".entry[data-kind={kind}]")

    def close(self):
        self.page.close()

    def reload(self):
        with self.page.expect_event("load"):
            self.command("Developer: Reload Window")
