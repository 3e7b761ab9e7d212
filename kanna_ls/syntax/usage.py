"""What `/cron` with nothing after it shows."""

from kanna_ls.syntax.options import OPTIONS
from kanna_ls.syntax.segments import MODES

SUBCOMMANDS = {
    "list": "Show this chat's jobs",
    "pause": "Stop firing, and keep the job",
    "resume": "Start firing again",
    "run": "Fire now",
    "update": "Change a job, and keep its history",
    "remove": "End a job",
    "help": "Show how to write a job",
}

_MODE_LINES = "\n".join(f"- `{mode}`: {meaning}" for mode, meaning in MODES.items())
_OPTION_LINES = "\n".join(f"- `{each.usage}`: {each.help}" for each in OPTIONS.values())

CRON_HELP = f"""\
Arm a job with `/cron <instruction> <inline|spawn> <schedule> [options]`:

```
/cron explain failures: {{output}} inline every 15m trigger="gh run list" permissions=read
/cron summarise yesterday's commits spawn 0 9 * * mon-fri tz=Europe/Berlin permissions=read
/cron fix the failing tests spawn @daily sandbox verify="make test"
/cron remind me to stretch inline in 20m context=keep permissions=read
```

**Modes**

{_MODE_LINES}

**Schedules**

- `every 30s`, `every 5m`, `every 2h`: Counted from when you arm it
- `0 9 * * 1-5`: Minute, hour, day, month and weekday; a sixth field, put first, is the second
- `@hourly`, `@daily`, `@weekly`, `@monthly`, `@yearly`: At the start of each
- `now`, `in 20m`, `at 15:00`, `at 2027-01-05 09:00`: Once

**Managing jobs**, by id or name

- `/cron list`: {SUBCOMMANDS["list"]}
- `/cron pause <id>`: {SUBCOMMANDS["pause"]}
- `/cron resume <id>`: {SUBCOMMANDS["resume"]}
- `/cron run <id>`: {SUBCOMMANDS["run"]}
- `/cron update <id> [mode] [schedule] [options]`: {SUBCOMMANDS["update"]}; \
`instruction="…"` changes the instruction, and an empty value, as in `runs=`, removes an option
- `/cron remove <id>`: {SUBCOMMANDS["remove"]}

**Options**

{_OPTION_LINES}"""
