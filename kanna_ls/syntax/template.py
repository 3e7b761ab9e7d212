"""The placeholders that a trigger's result fills."""

import re
from collections.abc import Mapping

PLACEHOLDERS = {
    "output": "What the trigger printed, stdout and then stderr",
    "stdout": "What the trigger printed to stdout",
    "stderr": "What the trigger printed to stderr",
    "exit_code": "The trigger's exit code",
}
PLACEHOLDER = re.compile(r"\{(" + "|".join(PLACEHOLDERS) + r")\}")
# A backlog's item. Such a job has no trigger, so this never meets the others.
ITEM = "{item}"


def fill(text: str, values: Mapping[str, str]) -> str:
    """Fill the placeholders in one pass, so that a value which holds one stays as it is."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text)


def placeholders(text: str) -> list[str]:
    """Return the placeholders' names, without braces, each once and in order of first use."""
    return list(dict.fromkeys(PLACEHOLDER.findall(text)))
