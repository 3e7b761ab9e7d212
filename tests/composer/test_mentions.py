import pytest

from kanna_ls.composer.mentions import mention_at
from kanna_ls.server.handlers.composers import complete_mention, walk
from kanna_ls.syntax.document import Document
from tests.composer.world import at_cursor


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name in ("src/app.py", "src/deep/wrap.py", "my docs/a b.md", ".env", "node_modules/app.js"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join(f"line {n}\n" for n in range(1, 26)))
    return folder


@pytest.mark.parametrize(
    ("marked", "offered"),
    [
        ("see @$0", ['@"my docs/', "@node_modules/", "@src/"]),
        ("see (@src/$0)", ["@src/app.py", "@src/deep/", "@src/deep/wrap.py"]),
        ("@AP$0", ["@src/app.py", "@src/deep/wrap.py"]),
        ("@.e$0", ["@.env"]),
        ("@node_modules/$0", ["@node_modules/app.js"]),
        ('@"my docs/a $0', ['@"my docs/a b.md"']),
        ("@src/app.py:$0", ["@src/app.py:1-11", "@src/app.py:1-21", "@src/app.py:1-25"]),
        ("@src/app.py:10-2$0", ["@src/app.py:10-20", "@src/app.py:10-25"]),
        ('@"my docs/a b.md":20$0', ['@"my docs/a b.md":20-25']),
        ("@src/app.py:99$0", []),
        ("@src:1$0", []),
        ("@nope/\0/$0", []),
        ("/cron review @wr$0 spawn @daily", ["@src/deep/wrap.py"]),
        ("me@s$0", None),
        ("@src $0", None),
        ("/cron a spawn @$0", None),
        ("/cron update cron-a2 @$0", None),
    ],
)
def test_what_is_offered_for_a_path(project, marked, offered):
    text, cursor = at_cursor(marked)
    mention = mention_at(Document(text), cursor)
    offers = mention and complete_mention(mention, project, walk(project))
    assert (offers and [each.text for each in offers]) == offered
    assert all(each.span == (text.index("@"), cursor) for each in offers or ())
