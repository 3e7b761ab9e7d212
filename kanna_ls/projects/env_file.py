"""The `env_file` that config.toml names."""

import io
import re
from pathlib import Path
from typing import Self

from attrs import frozen

_OPENS_A_QUOTE = re.compile(r"[^=\n]*=\s*['\"]")


@frozen
class EnvFile:
    path: Path
    # Those that could be read, also when there is a problem.
    variables: dict[str, str]
    # It names lines by number, since their text may be a key.
    problem: str | None = None

    @classmethod
    def named(cls, setting: str, config_file: Path) -> Self:
        """Read the `env_file` of the settings. A relative one lies beside `config.toml`. Blocks."""
        from dotenv.parser import parse_stream

        path = config_file.parent / Path(setting).expanduser()
        try:
            text = path.read_text("utf-8-sig")
            # UTF-16 with no byte order mark decodes, into text that no environment can hold.
            if "\0" in text:
                raise UnicodeError
        except OSError as error:
            problem = f"Cannot read the env_file {path}: {error.strerror}. Fix it, or config.toml."
            return cls(path, {}, problem)
        except UnicodeError:
            problem = f"The env_file {path} is not UTF-8 text; it may be UTF-16. Save it as UTF-8."
            return cls(path, {}, problem)
        bindings = list(parse_stream(io.StringIO(text)))
        variables = {
            each.key: each.value for each in bindings if each.key and each.value is not None
        }
        errors = [
            _line_error(*each.original)
            for each in bindings
            if each.error or (each.key and each.value is None)
        ]
        problem = f"In the env_file {path}, {'; '.join(errors)}. Fix it."
        return cls(path, variables, problem if errors else None)


def _line_error(text: str, line: int) -> str:
    """Describe a bad line. `text` is what the parser gave up on, with the blank lines before it."""
    first = line + text[: len(text) - len(text.lstrip())].count("\n")
    last = first + text.strip().count("\n")
    if not _OPENS_A_QUOTE.match(text.lstrip()):
        return f"line {first} is not NAME=value, and is ignored"
    lost = "it is" if first == last else f"lines {first} to {last} are"
    return f"line {first} has a quote that is not closed at the end of its value, so {lost} ignored"
