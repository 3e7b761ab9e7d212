"""Lines as hurried fingers make them."""

import random

from tests.cases import rows

AWKWARD = [
    *" \n\t\"'“”‘’`=,#\\*/-@{}🚀",
    *("\r\n", "###", "\n# ", " inline ", " spawn", "update cron-a1b2 ", "/cron ", "a", 'x="'),
    *(" trigger=", " tz=", " to=", " jitter", " every ", " at ", "0", "İ", "{output}"),
]

_LINES = [row["line"] for row in rows("cron_lines") + rows("cron_options")] + [
    '/cron update cron-a1b2 spawn every 2h runs= instruction="say hi"',
    "/cron /review src spawn at 2027-01-05 09:00 provider=codex to=notify,webhook:ops",
    "/cron a inline in 20m expires=7d budget=2usd permissions=read goal template='x {stdout}'",
] * 10


def mangled_lines(seed, count):
    chance = random.Random(seed)
    for _ in range(count):
        line = chance.choice(_LINES)
        for _ in range(chance.randint(1, 3)):
            at, other = chance.randint(min(6, len(line)), len(line)), chance.choice(_LINES)
            head, tail = line[:at], line[at:]
            line = chance.choice(
                [
                    head,
                    head + tail[1:],
                    head + tail[1::-1] + tail[2:],
                    head + chance.choice(AWKWARD) + tail,
                    head + other[chance.randrange(len(other)) :],
                ]
            )
        yield line
