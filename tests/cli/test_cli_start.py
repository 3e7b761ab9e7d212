"""What keeps the everyday commands quick."""

import json
import pkgutil
import subprocess
import sys
from enum import EnumType
from importlib import import_module
from types import UnionType
from typing import Literal, get_args, get_origin

import attrs

from kanna_ls.clients.conversion import from_plain, to_json
from kanna_ls.server import codec, wire

LIBRARIES = {"attr", "attrs", "click"}
SLOW_STANDARD_MODULES = {"asyncio", "hashlib", "sqlite3", "ssl", "subprocess"}
OWN = (
    *("__main__", "clients", "handshake", "jsonrpc", "lazy_attrs", "model", "paths", "relay"),
    *("server.wire", "syntax.messages", "syntax.values"),
)
# On a busy machine the watchdog would be imported too, to look at a host that is slow to answer.
PRINT_IMPORTS = """
import atexit, sys
before = set(sys.modules)
atexit.register(lambda: print(*set(sys.modules) - before))
from kanna_ls.clients import client
client._PROMPT_SECONDS = None
from kanna_ls.__main__ import main
main()
"""


def is_light(module):
    package, _, rest = module.partition(".")
    if package == "kanna_ls":
        return rest in ("", "server", "syntax") or rest.startswith(OWN)
    return package in LIBRARIES | (sys.stdlib_module_names - SLOW_STANDARD_MODULES)


def test_everyday_commands_import_only_light_modules(sandbox, shared_host):
    for arguments in (["inbox"], ["jobs"], ["tasks"], ["send", "/cron list"]):
        command = [sys.executable, "-c", PRINT_IMPORTS, *arguments]
        printed = subprocess.check_output(
            command, input="", env=sandbox.env, cwd=sandbox.project, text=True
        )
        loaded = printed.splitlines()[-1].split()
        assert f"kanna_ls.clients.cli.{arguments[0]}" in loaded
        assert [each for each in loaded if not is_light(each)] == []


def example(kind):
    """A value of a wire type that has all its optional parts."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return parts[0]
    if origin is UnionType:
        return example(parts[0])
    if origin is dict:
        return {"some_key": example(parts[1])}
    if origin:
        return origin([example(parts[0])])
    if attrs.has(kind):
        return kind(**{each.name: example(each.type) for each in attrs.fields(kind)})
    if isinstance(kind, EnumType):
        return next(iter(kind))
    return {bool: True, int: 1, float: 0.5}.get(kind, "text")


def test_a_client_reads_and_writes_every_wire_type_as_the_host_does():
    names = (each.name for each in pkgutil.iter_modules(wire.__path__, f"{wire.__name__}."))
    kinds = {each for name in names for each in vars(import_module(name)).values() if is_wire(each)}
    assert len(kinds) > 100
    for kind in kinds:
        value = example(kind)
        sent = json.loads(codec.frame(value).partition(b"\r\n\r\n")[2])
        assert repr(from_plain(sent | {"newerField": 1}, kind)) == repr(value)
        assert json.loads(to_json(value)) == sent


def is_wire(value):
    return isinstance(value, type) and attrs.has(value)
