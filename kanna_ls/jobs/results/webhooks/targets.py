"""One `[webhooks.NAME]` table: what it lacks, what it hears, and sending it a message."""

from collections.abc import Mapping

from attrs import evolve

from kanna_ls.config import Config, WebhookSettings
from kanna_ls.jobs.results.webhooks.formats import WebhookMessage, as_post, format_for_host
from kanna_ls.jobs.results.webhooks.posting import post
from kanna_ls.model.errors import UserError
from kanna_ls.model.ids import new_id
from kanna_ls.model.limits import one_line

Environment = Mapping[str, str]


def named(config: Config, name: str) -> WebhookSettings:
    if settings := config.settings.webhooks.get(name):
        return settings
    name = one_line(name)
    message = f"There is no webhook “{name}”. Add [webhooks.{name}] with its url to {config.path}."
    raise UserError("notFound", message, field="to")


def missing_secret(settings: WebhookSettings, environment: Environment) -> str | None:
    names = filter(None, (settings.url_env, settings.token_env))
    return next((name for name in names if not environment.get(name, "").strip()), None)


def url_of(settings: WebhookSettings, environment: Environment) -> str:
    return settings.url or environment.get(settings.url_env or "", "").strip()


def is_chat_service(settings: WebhookSettings) -> bool:
    return settings.format not in (None, "json")


def events_words(name: str, settings: WebhookSettings) -> str:
    match sorted(set(settings.events)):
        case ["inbox", "result"]:
            return f"webhook:{name} gets each result, and what needs you, such as a failure."
        case ["inbox"]:
            return f"webhook:{name} gets what needs you, such as a failure, and no results."
        case ["result"]:
            advice = 'For those, add events = ["result", "inbox"] to its table.'
            return f"webhook:{name} gets each result, and no failures. {advice}"
    return f"webhook:{name} gets nothing, since its events are empty."


def format_advice(name: str, settings: WebhookSettings, environment: Environment) -> str | None:
    if settings.format is None and (service := format_for_host(url_of(settings, environment))):
        advice = f'Add format = "{service}" to [webhooks.{name}].'
        return f"webhook:{name} looks like {service}, which wants a body of its own. {advice}"
    return None


async def send(
    settings: WebhookSettings, environment: Environment, message: WebhookMessage
) -> str | None:
    """Send a message to a webhook. Returns what went wrong, or None."""
    if name := missing_secret(settings, environment):
        return f"{name} is not set"
    request = as_post(message, settings.format or "json")
    # An answer may be lost after the receiver has acted, so it is given a way to tell a repeat.
    headers = {**request.headers, "Idempotency-Key": message.key}
    if settings.token_env:
        headers["Authorization"] = f"Bearer {environment[settings.token_env].strip()}"
    return await post(url_of(settings, environment), evolve(request, headers=headers), environment)


async def send_test(settings: WebhookSettings, environment: Environment) -> str | None:
    heading, text = "kanna-ls", "This is a test from `kanna-ls doctor`."
    fields = {"event": "test", "title": heading, "text": text}
    return await send(settings, environment, WebhookMessage(heading, text, fields, new_id("test")))
