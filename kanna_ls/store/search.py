"""Full-text search of the transcripts. Triggers keep the index, `entry_words`, up to date."""

import asyncio
import re
from datetime import datetime

from attrs import frozen

from kanna_ls.model.limits import one_line
from kanna_ls.store.database import Database

QUERY_WORDS = 32
MERGE_PAGES = 100
EXCERPT_WORDS, EXCERPT_CHARS = 24, 240


@frozen
class Match:
    chat_id: str
    entry_id: str
    seq: int
    at: datetime
    excerpt: str
    title: str
    project: str


def search(database: Database, query: str, project: str | None, limit: int) -> list[Match]:
    """Entries with all the words of `query`, newest first. The last word may be unfinished."""
    # In quotes, nothing counts as FTS5's own syntax.
    words = [word for word in re.split(r'[\s"\0]+', query) if re.search(r"[^\W_]", word)]
    if not words:
        return []
    phrases = " ".join(f'"{word}"' for word in words[:QUERY_WORDS])
    # Whole words are found without reading their whole list, which a prefix needs.
    found = _matching(database, phrases, project, limit)
    return found if len(found) == limit else _matching(database, f"{phrases} *", project, limit)


async def compact(database: Database) -> None:
    """The words of a deleted entry stay in the index until it is rewritten, here bit by bit."""
    merge = "INSERT INTO entry_words (entry_words, rank) VALUES ('merge', ?)"
    # A negative number begins a merge of the whole index, and a positive one goes on with it.
    pages = -MERGE_PAGES
    while True:
        changes = database.value("SELECT total_changes()")
        database.write(merge, pages)
        if database.value("SELECT total_changes()") - changes < 2:
            return
        pages = MERGE_PAGES
        await asyncio.sleep(0)


def _matching(database: Database, expression: str, project: str | None, limit: int) -> list[Match]:
    rows = database.rows(
        "SELECT chats.id, entries.id, entries.seq, json_extract(entries.body, '$.at'),"
        f" snippet(entry_words, 0, '', '', '…', {EXCERPT_WORDS}),"
        " json_extract(chats.body, '$.title'), chats.project"
        " FROM entry_words CROSS JOIN entries ON entries.seq = entry_words.rowid"
        " CROSS JOIN chats ON chats.id = entries.chat_id"
        " WHERE entry_words MATCH ?1 AND (?2 IS NULL OR chats.project = ?2)"
        " ORDER BY entry_words.rowid DESC LIMIT ?3",
        expression,
        project,
        limit,
    )
    return [
        Match(
            chat_id,
            entry_id,
            seq,
            datetime.fromisoformat(at),
            one_line(excerpt, EXCERPT_CHARS),
            title or "",
            folder,
        )
        for chat_id, entry_id, seq, at, excerpt, title, folder in rows
    ]
