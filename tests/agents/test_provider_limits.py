"""Limits, outages and spend, as policy sees them. Unchanged on every provider."""

import time

import pytest

from kanna_ls.agents.interface import Continue, Notice, UsageUpdate, Waiting
from kanna_ls.model.turn import FailureKind
from tests.agents.rig import until


@pytest.fixture(autouse=True)
def on_a_plan(sandbox):
    del sandbox.env["ANTHROPIC_API_KEY"]
    sandbox.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"


async def test_a_turn_goes_on_after_an_outage_or_a_limit_with_no_second_prompt(
    rig, provider, sandbox
):
    sandbox.env["CLAUDE_CODE_MAX_RETRIES"] = "1"
    config = sandbox.home / ".codex/config.toml"
    config.write_text(
        config.read_text().replace("stream_max_retries = 0", "stream_max_retries = 1")
    )
    talk = await rig.open(provider)
    failure = (await talk.say("the walrus [[outage 500 60]] [[say done]]")).failure
    assert failure.kind is FailureKind.OVERLOADED
    wait, *_, over = talk.seen(Waiting)
    assert ("Trying again" in wait.text, over.text) == (True, "")
    talk.api.outage_ends = 0
    assert (await talk.say(Continue())).text == "done"
    assert talk.sent.count("the walrus") == 1

    for prompt in ("the heron [[limit 3600]] [[say done]]", Continue()):
        failure = (await talk.say(prompt)).failure
        assert (failure.kind, failure.acted) == (FailureKind.LIMIT, False)
        assert (failure.retry_at.timestamp(), failure.one_model) == (talk.api.resets_at, False)
    await talk.session.close()

    talk.api.resets_at = 0
    resumed = await rig.open(provider, token=talk.token)
    outcome = await resumed.say(Continue())
    assert (outcome.text, outcome.usage.input_tokens) == ("done", 100)
    assert resumed.sent.count("the heron") == 1


async def test_each_failure_has_its_kind_and_advice(rig, provider):
    no_credit = "400 Your credit balance is too low"
    talk = await rig.open(provider)
    for script, kind, advice in [
        ("fail 401", FailureKind.AUTH, "in the environment"),
        ("fail 402", FailureKind.CREDIT, "Add credit"),
        ("fail 403", FailureKind.REFUSED, "guardrail"),
        ("fail 429", FailureKind.OVERLOADED, "rate or usage limit"),
        ("fail 529", FailureKind.OVERLOADED, "try again later"),
        (
            f"fail {'429 insufficient_quota' if provider == 'codex' else no_credit}",
            FailureKind.CREDIT,
            "Add credit",
        ),
        ("outage 0 60", FailureKind.UNREACHABLE, "Check the network"),
    ]:
        failure = (await talk.say(f"[[{script}]]")).failure
        assert (failure.kind, advice in failure.message) == (kind, True), failure
        assert failure.message.startswith(provider)
        assert script[5:] in failure.message or not script[5:].isdecimal()

    talk.api.shutdown()
    talk.api.server_close()
    failure = (await talk.say("anyone there?")).failure
    assert failure.kind is FailureKind.UNREACHABLE
    assert f"{provider} could not be reached" in failure.message


async def test_spend_is_told_in_mid_turn(rig, provider):
    talk = await rig.open(provider)
    if provider == "claude":  # Its total cost adds up across resumes.
        await talk.say("[[tokens 50000]]")
        await talk.session.close()
        talk = await rig.open(provider, token=talk.token)
    talk.allows = None
    turn = talk.begin(talk.say("[[tokens 50000]] [[shell echo a]] [[shell touch b]]"))
    await until(lambda: talk.approvals and talk.seen(UsageUpdate))
    await until(lambda: talk.seen(UsageUpdate)[-1].usage.input_tokens == 100_000)
    so_far = talk.seen(UsageUpdate)[-1].usage
    await talk.session.interrupt()
    total = (await turn).usage
    assert total.input_tokens == 100_000
    if provider == "claude":
        assert so_far.cost == pytest.approx(total.cost, abs=0.01)
        turn = talk.begin(talk.say("[[tokens 70000]] [[sleep 60]]"))
        await until(lambda: talk.text)
        assert talk.seen(UsageUpdate)[-1].usage.input_tokens == 70_000
        await talk.session.interrupt()
        assert (await turn).usage.input_tokens == 70_000


def plan_headers(provider, *, extra):
    reset = int(time.time()) + 7200
    if provider == "codex":
        headers = {"used-percent": 100 if extra else 93, "window-minutes": 300, "reset-at": reset}
        headers = {f"primary-{name}": value for name, value in headers.items()}
        headers |= {"credits-has-credits": "true", "credits-unlimited": "false"}
        return {f"x-codex-{name}": str(value) for name, value in headers.items()}
    headers = {"reset": reset, "5h-reset": reset, "representative-claim": "five_hour"}
    if extra:
        headers |= {"status": "rejected", "overage-status": "allowed"}
    else:
        headers |= {
            "status": "allowed_warning",
            "5h-utilization": 0.93,
            "5h-surpassed-threshold": 0.9,
        }
    return {f"anthropic-ratelimit-unified-{name}": str(value) for name, value in headers.items()}


async def test_the_user_hears_once_that_a_plan_runs_out(rig, provider):
    talk = await rig.open(provider)
    for extra, words in ((False, "93% of the plan"), (True, "paid extra usage has begun")):
        talk.api.reply_headers = plan_headers(provider, extra=extra)
        (warning,) = (await talk.say("hello")).warnings
        assert words in warning
        assert "resets in 2" in warning
        assert talk.seen(Notice) == [Notice(warning)]
        assert (await talk.say("hello")).warnings == ()
