import json
from email.header import decode_header

import pytest

from kanna_ls.config import WebhookSettings
from kanna_ls.jobs.results.webhooks import targets
from kanna_ls.jobs.results.webhooks.formats import WebhookMessage, as_post, format_for_host
from kanna_ls.jobs.results.webhooks.posting import reason_in, wait_asked_for


def sent(service, text):
    """The text that the service is given."""
    post = as_post(WebhookMessage("job", text, {}, "key"), service)
    if service == "ntfy":
        return post.body.decode()
    body = json.loads(post.body)
    if service == "teams":
        return body["attachments"][0]["content"]["body"][0]["text"]
    return body["content" if service == "discord" else "text"]


@pytest.mark.parametrize(
    ("service", "text", "expected"),
    [
        (
            "slack",
            "<!channel> <https://a|b> & c",
            "job\n&lt;!channel&gt; &lt;https://a|b&gt; &amp; c",
        ),
        ("discord", "[safe](https://a)", "job\n[safe] (https://a)"),
        ("teams", "[safe](https://a)", "job\n\n[safe] (https://a)"),
        ("telegram", "@all /start /usr/bin *a", "job\n@\u2060all /\u2060start /usr/bin *a"),
        ("ntfy", '{"é": 1}', '{"é": 1}'),
        ("teams", "[1]: https://a", "job\n\n[1] : https://a"),
        ("discord", "\x1b[1;31mred\x1b[0m\0\r\n\x1b]8;;http://a\x07\tb", "job\nred\n\tb"),
        ("slack", "a\udc80", "job\na?"),
        ("ntfy", " ", "job"),
    ],
)
def test_text_stays_text(service, text, expected):
    assert sent(service, text) == expected


def test_discord_may_mention_nobody_and_must_confirm():
    post = as_post(WebhookMessage("job", "<@1>", {}, "key"), "discord")
    assert (json.loads(post.body)["allowed_mentions"], post.query) == (
        {"parse": []},
        {"wait": "true"},
    )


@pytest.mark.parametrize("letter", ["a", "😀", "&", '"', "@a"])
@pytest.mark.parametrize(
    ("service", "limit", "encoding"),
    [
        ("slack", 80_000, "utf-16-le"),
        ("discord", 4_000, "utf-16-le"),
        ("telegram", 8_192, "utf-16-le"),
        ("ntfy", 4_096, "utf-8"),
    ],
)
def test_long_text_is_cut_to_fit_and_never_in_an_entity(service, limit, encoding, letter):
    text = sent(service, letter * 41_000)
    assert 0.9 * limit < len(text.encode(encoding)) <= limit
    assert text.endswith("&amp;\n[cut]" if (service, letter) == ("slack", "&") else "\n[cut]")


def test_a_teams_card_fits_as_a_whole():
    assert len(as_post(WebhookMessage("job", '"é\n' * 30_000, {}, "key"), "teams").body) < 28_000


def test_an_ntfy_title_is_one_header_in_any_script():
    headers = as_post(
        WebhookMessage("café\r\nX: 1", "a", {}, "key", is_urgent=True), "ntfy"
    ).headers
    assert decode_header(headers["Title"]) == [("café X: 1".encode(), "utf-8")]
    assert headers["Priority"] == "4"


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("https://hooks.slack.com/services/a", "slack"),
        ("https://ptb.discord.com/api/webhooks/1/a", "discord"),
        ("https://NTFY.sh/topic", "ntfy"),
        ("https://api.telegram.org/bot1/sendMessage?chat_id=2", "telegram"),
        ("https://prod-1.westus.logic.azure.com:443/workflows/a", "teams"),
        ("https://notdiscord.com/discord.com", None),
        ("https://[broken", None),
    ],
)
def test_a_well_known_host_suggests_its_format(url, service):
    assert format_for_host(url) == service
    advice = targets.format_advice("a", WebhookSettings(url_env="U"), {"U": url})
    assert f'format = "{service}"' in advice if service else advice is None
    assert targets.format_advice("a", WebhookSettings(url, format="json"), {}) is None


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("channel_is_archived\n", "channel_is_archived"),
        ('{"ok": false, "description": "chat not found"}', "chat not found"),
        ('{"error": {"message": "no flow"}}', "no flow"),
        ("<html>a page</html>", ""),
        ("Cannot POST /hook/s3cr3t-t0ken \x1b[0m", "Cannot POST /hook/… [0m"),
    ],
)
def test_an_error_quotes_the_service_and_no_secret(body, reason):
    assert reason_in(body, ["https://a.example/hook/s3cr3t-t0ken"]) == reason


@pytest.mark.parametrize(
    ("header", "body", "seconds"),
    [
        ("7", "", 7),
        ("Thu, 01 Jan 1970 00:00:30 GMT", "", 30),
        (None, '{"retry_after": 1.5}', 1.5),
        (None, '{"parameters": {"retry_after": 9}}', 9),
        ("soon", '{"retry_after": "x"}', None),
    ],
)
def test_the_wait_that_a_service_asks_for_is_read(header, body, seconds):
    assert wait_asked_for(header, body, now=0) == seconds
