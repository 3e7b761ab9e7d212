"""Schedules in English, and the `/cron` lines that they stand for.

None of this is valid `/cron`: it only suggests lines. A phrase passes through `tokens` (one
spelling for each word), `clauses` (what it states) and `interpret` (the schedules that fit).
`locate` and `candidates` place it in a line. It gets one reading only if no other is plausible.
"""
