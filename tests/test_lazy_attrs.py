import inspect
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest

from kanna_ls.lazy_attrs import deferring


@pytest.fixture
def built():
    return []


@pytest.fixture
def frozen(built):
    package = __name__.partition(".")[0]
    return deferring(attrs.frozen, package, lambda kind: built.append(kind.__name__))


@pytest.mark.parametrize(
    "fields_of",
    [
        lambda kind: attrs.asdict(kind(1)),
        attrs.fields_dict,
        lambda kind: inspect.signature(kind).parameters,
    ],
)
def test_a_class_is_built_by_its_first_use(frozen, built, fields_of):
    @frozen
    class Point:
        x: int
        y: int = attrs.field(default=2)

    assert built == []
    assert list(fields_of(Point)) == ["x", "y"]
    assert {Point(1), Point(1, 2)} == {Point(x=1)}
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        Point(1).x = 2
    assert built == ["Point"]


def test_a_subclass_gets_its_options_and_the_fields_of_its_base(frozen, built):
    @frozen
    class Base:
        x: int = 0

    @frozen(kw_only=True)
    class Derived(Base):
        y: int

    assert attrs.asdict(Derived(y=1)) == {"x": 0, "y": 1}
    assert built == ["Base", "Derived"]


def test_threads_that_use_a_class_at_once_build_it_once(frozen, built):
    second_has_come = threading.Event()

    def wait_for_second(kind, fields):
        pool.submit(second_has_come.set)
        second_has_come.wait()
        return fields

    @frozen(field_transformer=wait_for_second)
    class Point:
        x: int

    with ThreadPoolExecutor(3) as pool:
        assert [each.x for each in pool.map(Point, (1, 2))] == [1, 2]
    assert built == ["Point"]


def test_lsprotocol_reads_what_real_editors_declare_as_it_does_when_built_at_once():
    from lsprotocol import types
    from pytest_lsp import client

    from kanna_ls.server import codec

    folder = inspect.getfile(client).removesuffix("client.py") + "clients"
    script = f"""
import json, pathlib
for path in sorted(pathlib.Path({folder!r}).glob("*.json")):
    read = codec.structure(json.loads(path.read_text()), types.InitializeParams)
    lines.append(codec.frame(read).decode() + repr(read))
"""
    eager = []
    exec(script, {"codec": codec, "types": types, "lines": eager})
    before = (
        "from kanna_ls.server import lsp_types; lsp_types.load_lazily()\n"
        "from kanna_ls.server import codec; from lsprotocol import types; lines = []"
    )
    lazy = subprocess.check_output([sys.executable, "-c", f"{before}{script}print(lines)"])
    assert len(eager) > 2
    assert lazy.decode().strip() == str(eager)


def test_importing_the_host_builds_few_of_its_classes():
    script = """
import sys, kanna_ls.host
kanna_ls.host._import_the_rest()
for package in ("kanna_ls", "lsprotocol"):
    modules = [each for name, each in sys.modules.items() if name.startswith(package)]
    kinds = {it for each in modules for it in vars(each).values() if isinstance(it, type)}
    fields = [vars(it)["__attrs_attrs__"] for it in kinds if "__attrs_attrs__" in vars(it)]
    print(sum(isinstance(each, tuple) for each in fields) / len(fields))
"""
    ours, lsprotocol = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert ours < 0.2
    assert lsprotocol < 0.05
