"""The plugin's surface in real Neovim: commands, options, windows, health and help."""

import re
import shutil
from datetime import datetime

import pytest

from tests.editors.driving import EDITORS, neovim


@pytest.fixture
def nvim(sandbox):
    with neovim(sandbox) as editor:
        yield editor


def completions(nvim, line):
    return nvim.lua("vim.fn.getcompletion(..., 'cmdline')", line)


def test_starting_neovim_loads_no_module_and_starts_no_host(sandbox, nvim):
    assert not [name for name in nvim.lua("vim.tbl_keys(package.loaded)") if "kanna" in name]
    assert nvim.lua("require('kanna').statusline()") == ""
    nvim.command("checkhealth kanna")
    nvim.see("Not connected")
    assert sandbox.host() is None


def test_subcommands_complete_and_mistakes_are_named(nvim):
    assert completions(nvim, "Kanna c") == ["cancel", "changes", "chats", "close", "connect"]
    assert completions(nvim, "'<,'>Kanna  permissions a") == ["ask", "auto"]
    assert completions(nvim, "Kanna send ") == []
    nvim.command("Kanna jbos")
    nvim.notice('No subcommand "jbos"')
    nvim.command("Kanna permissions all")
    nvim.notice("takes one of read, ask, edit, auto")


def test_the_help_covers_every_subcommand_map_key_and_option(nvim):
    nvim.command("help kanna")
    page = nvim.until(lambda: nvim.text("help"))
    maps = nvim.lua("vim.tbl_map(function(map) return map.lhs end, vim.api.nvim_get_keymap('n'))")
    options = nvim.lua("vim.tbl_keys((require('kanna.config').read()))")
    keys = nvim.lua("vim.tbl_keys(require('kanna.keys').defaults)")
    wanted = [
        *(f"*:Kanna-{name}*" for name in completions(nvim, "Kanna ")),
        *(name for name in maps if "kanna" in name),
        *(f"`{name}`" for name in options + keys),
    ]
    assert [each for each in wanted if each not in page] == []
    assert set(re.findall(r"\|(:?[kK]anna[\w.()-]*)\|", page)) <= set(
        re.findall(r"\*(\S+)\*", page)
    )


def test_the_help_tags_are_current(nvim, tmp_path):
    """They are committed, since neither way to install from a folder would build them."""
    doc = EDITORS / "nvim/doc"
    shutil.copy(doc / "kanna.txt", tmp_path)
    nvim.call("nvim_command", f"helptags {tmp_path}")
    assert (doc / "tags").read_text() == (tmp_path / "tags").read_text(), f"Run :helptags {doc}"


@pytest.mark.usefixtures("shared_host")
def test_a_missing_program_and_wrong_options_are_named_and_lose_no_draft(nvim):
    nvim.lua("require('kanna').setup(...)", {"cmd": ["no-kanna"], "width": "wide", "colour": 1})
    nvim.command("Kanna new")
    nvim.notice("no-kanna is not installed")
    nvim.notice("width must be a number")
    nvim.type("hello<C-s>")
    assert nvim.text("kanna") == "hello"
    nvim.command("checkhealth kanna")
    nvim.see('ERROR .*no option "colour"')
    nvim.see("ERROR no-kanna is not installed")

    nvim.command("close | let g:kanna = {} | Kanna connect")
    nvim.until(lambda: nvim.lua("#vim.lsp.get_clients()"))
    nvim.command("checkhealth kanna")
    nvim.see("OK Connected to host")
    nvim.see("OK claude is ready")


@pytest.mark.usefixtures("shared_host")
def test_the_windows_close_as_one_and_keys_can_be_changed(nvim):
    def windows():
        return nvim.lua("#vim.api.nvim_list_wins()")

    nvim.lua("require('kanna').setup(...)", {"keys": {"send_insert": "<C-j>", "close": False}})
    nvim.open_chat()
    nvim.type("/cron check ci spawn @yearly<C-j>a draft")
    nvim.until(lambda: windows() == 4)
    nvim.type("<Esc>g?")
    nvim.see("<C-j> +Send, in Insert mode")
    assert "Close" not in nvim.screen()
    nvim.type("q")

    for way_out in ("quit", "close", "Kanna toggle", "wincmd t | only"):
        nvim.command(way_out)
        nvim.until(lambda: windows() == 1)
        nvim.open_chat("toggle")
        nvim.until(lambda: windows() == 4)
        assert nvim.text("kanna") == "a draft"

    nvim.go_to("kanna-chat", "## You")
    transcript = nvim.text("kanna-chat")
    nvim.command("edit")
    assert nvim.text("kanna-chat") == transcript


def test_times_are_read_in_any_offset(sandbox):
    sandbox.env["TZ"] = "America/St_Johns"
    times = ["2028-02-29T23:59:59+05:45", "2027-01-01T00:00:00.25-03:30", "2100-03-01T12:00:00Z"]
    with neovim(sandbox) as nvim:
        read = [nvim.lua("require('kanna.time').parse(...)", each) for each in times]
        assert nvim.lua("require('kanna.time').zone()") == "America/St_Johns"
    assert read == [datetime.fromisoformat(each).timestamp() for each in times]
