import pytest

from kanna_ls.catalog.listing import Listing
from kanna_ls.composer.completion import complete
from kanna_ls.model.command import BUILT_INS
from kanna_ls.syntax.document import Document
from kanna_ls.syntax.recipes import ProjectCommands, recipes
from tests.composer.world import at_cursor, command, composer_context, edited

ACTIVE, PAUSED = "cron-a2b3c4d5", "cron-a9x8y7z6"
CHAT_COMMANDS = "/cost /diff /effort /help /model /permissions /provider /undo"


def offered(marked, is_file=False, **changes):
    text, cursor = at_cursor(marked)
    return complete(Document(text, is_file), cursor, composer_context(**changes))


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("/$0", f"/clear /compact /cron /task /deploy /kit:preview /review {CHAT_COMMANDS}"),
        ("/c$0", "/clear /compact /cron /cost"),
        ("/model $0", "default opus sonnet"),
        (" /Model NN$0", "sonnet"),
        ("/model opus $0", ""),
        ("/permissions a$0", "ask auto read"),
        ("  /REV$0", "/review /kit:preview"),
        ("/kit:$0", "/kit:preview"),
        ("/loo$0", "/kit:preview"),
        ("$0", ""),
        ("/task fix it ver$0", "verify="),
        ("/task fix it $0", ""),
        ("/task fix ver$0 of it", ""),
        ("/task fix it permissions=a$0", "ask auto"),
        ("please /c$0", ""),
        ("/review s$0", ""),
        ("/usr/$0", ""),
        (
            "/cron $0",
            f"list pause resume run update remove help {' '.join(recipes(ProjectCommands()))}",
        ),
        ("/cron test$0", "fix-tests flaky-tests"),
        ("/cron test$0 it spawn @daily", ""),
        ("/cron re$0", "resume remove"),
        ("/cron pause $0", ACTIVE),
        ("/cron resume $0", PAUSED),
        ("/cron remove $0", f"{ACTIVE} {PAUSED}"),
        ("/cron run a9$0", PAUSED),
        ("/cron update cron-a2$0", ACTIVE),
        ("/cron remove stand$0", PAUSED),
        ("/cron /$0", "/deploy /kit:preview /review"),
        ("/cron /dep$0 spawn @daily", "/deploy"),
        ("/cron check ci $0", "inline spawn"),
        ("/cron check ci sp$0 @daily", "spawn"),
        ("/cron check s$0 spawn @daily", ""),
        ("/cron fix the inline styles sp$0", "spawn"),
        ("/cron a inline @h$0", "@hourly"),
        ("/cron a inline every 7$0", "7m 7h 7s"),
        ("/cron a inline in 2$0", "2m 2h 2s 2d 20m"),
        ("/cron a inline 0 9 * * mon-f$0", "fri"),
        ("/cron a inline 0 9 * j$0", "jan jun jul"),
        ("/cron a inline 0 9 * * 1$0", ""),
        ("/cron a inline 0 9 $0", ""),
        ("/cron a inline @daily r$0", "runs="),
        ("/cron a spawn @daily r$0", "runs= retain="),
        ("/cron a spawn @daily runs=3 r$0", "retain="),
        ("/cron a spawn @daily r$0 runs=3", "retain="),
        ("/cron a spawn 0 9 * * 1 j$0", "jitter"),
        ("/cron a spawn @daily h$0", ""),
        ("/cron a spawn @daily o$0", ""),
        ("/cron a spawn @daily trigger=ls o$0", "on="),
        ("/cron a spawn @daily worktree g$0", ""),
        ("/cron a spawn @daily sandbox h$0", "hosts="),
        ("/cron a spawn @daily fallback=$0", "claude codex"),
        ("/cron run tidy$0", PAUSED),
        ("/cron update tidy-up every 1h ex$0", "expires="),
        ("/cron a spawn @daily tz=berl$0", "Europe/Berlin"),
        ("/cron a spawn @daily on=exit$0", "exit_zero exit_non_zero"),
        ("/cron a spawn @daily permissions=$0", "read ask edit auto"),
        ("/cron a spawn @daily provider=$0", "claude codex"),
        ("/cron a spawn @daily model=$0", "opus sonnet gpt-5"),
        ("/cron a spawn @daily model=$0 provider=codex", "gpt-5"),
        ("/cron a spawn @daily to=notify,$0", "problems chat: webhook:"),
        ("/cron a spawn @daily to=notify,webhook:$0", "webhook:alerts"),
        ("/cron a spawn @daily to=chat:$0", "chat:chat-1"),
        ('/cron a spawn @daily trigger="git r$0', ""),
        ('/cron a spawn @daily trigger="git $0"', ""),
        ('/cron a spawn @daily trigger="awk {$0', ""),
        ('/cron a spawn @daily template="got {std$0"', "{stdout} {stderr}"),
        ("/cron explain {o$0 spawn @daily", "{output}"),
        (f"/cron update {ACTIVE} i$0", "inline|in 20m|issues=|instruction="),
        (f"/cron update {ACTIVE} every 1h ex$0", "expires="),
        (f"/cron update {ACTIVE} tz=Asia/Tok$0", "Asia/Tokyo"),
        (f"/cron update {ACTIVE} /rev$0", "/review /kit:preview"),
    ],
)
def test_completion_offers_what_fits_at_the_cursor(marked, expected):
    labels = expected.split("|" if "|" in expected else None)
    assert [each.label for each in offered(marked)] == labels
    in_file = f"\ufeff/cron 🚀 spawn @daily\r\n### b\r\n# c\r\n{marked}\r\n\r\n### d\r\nhello"
    assert [each.label for each in offered(in_file, is_file=True)] == labels


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("# 🚀\r\n/prev$0 src", "# 🚀\r\n/kit:preview src"),
        ("/cron bump$0", recipes(ProjectCommands())["bump-deps"].line),
        ("/cron a inline  $0", "/cron a inline  every 5m"),
        (
            "/cron a inline @daily to=notify,pr$0 runs=1",
            "/cron a inline @daily to=notify,problems runs=1",
        ),
        ("/cron a inline @daily tz=tokyo$0", "/cron a inline @daily tz=Asia/Tokyo"),
    ],
)
def test_taking_the_first_offer(marked, expected):
    text, _ = at_cursor(marked)
    first = offered(marked, is_file=True)[0]
    assert edited(text, first) == expected
    assert first.filter_text.startswith(text[slice(*first.span)])


@pytest.mark.parametrize(
    "marked", ["# /c$0", "### /c$0\nhi", "# /c$0\n/cron", "/cron a spawn @daily\n# t$0"]
)
def test_nothing_is_offered_in_comments_and_names(marked):
    assert offered(marked, is_file=True) == []


def test_a_long_list_is_cut_and_every_command_stays_reachable():
    names = sorted({f"{'a' * (number % 7)}{number}" for number in range(997)} | {"a", "A", "1"})
    listing = Listing(BUILT_INS + tuple(map(command, names)))
    assert len(offered("/$0", commands=listing)) == 100
    for name in [*names[::9], "a", "A", "1"]:
        assert offered(f"/{name}$0", commands=listing)[0].label == f"/{name}"


def test_with_nothing_known_the_built_ins_are_still_offered():
    assert len(offered("/$0", commands=None)) == 12
    assert offered("/cron pause $0", jobs=None) == []
