"""Full-text search of the transcripts. Triggers keep the index, `entry_words`, up to date."""

import asyncio
import json
import re
import unicodedata
from collections.abc import Iterator

from attrs import frozen

from kanna_ls.model.limits import one_line
from kanna_ls.store.database import Database

QUERY_CHARS, QUERY_WORDS = 1_000, 32
MERGE_PAGES = 20
# Other clients get a turn after this many entries.
SCAN_ROWS = 500
# Emoji, and scripts with no spaces between their words: the index cannot tell those apart.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u2600-\u27bf\u3040-\u9fff\uac00-\ud7af\U0001f000-\U0003ffff]"
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_AFTER_ALL = 2**62
EXCERPT_LEAD, EXCERPT_CHARS = 40, 160


@frozen
class Match:
    chat_id: str
    entry_id: str
    seq: int
    # In ISO 8601, as it is stored and sent.
    at: str
    text: str
    title: str
    project: str


async def search(database: Database, query: str, project: str | None, limit: int) -> list[Match]:
    """Find the chats that only their title matches, and then the entries, each newest first."""
    words = re.findall(r'[^\s"\0]+', query[:QUERY_CHARS])[:QUERY_WORDS]
    entries = await _entries(database, words, project, limit)
    titles = await _titles(database, words, project, {each.chat_id for each in entries}, limit)
    return [*titles, *entries][:limit]


async def _titles(
    database: Database, words: list[str], project: str | None, known: set[str], limit: int
) -> list[Match]:
    """Find chats by title, each as its last entry. A run's chat counts once it is renamed."""
    sql = (
        "SELECT updated_at, id, json_extract(body, '$.title'), project FROM chats"
        " WHERE CASE WHEN json_valid(body) THEN json_extract(body, '$.run_label') IS NULL END"
        " AND (updated_at, id) < (?, ?) ORDER BY updated_at DESC, id DESC LIMIT ?"
    )
    last = "SELECT id, seq, json_extract(body, '$.at') FROM entries WHERE chat_id = ?"
    last += " ORDER BY place DESC, seq DESC LIMIT 1"
    starts = [re.compile(rf"(?<![a-z0-9]){re.escape(_folded(word))}") for word in words]
    found: list[Match] = []
    before = ["~", ""]  # in SQLite, text comes after every number
    while words and len(found) < limit and (rows := database.rows(sql, *before, SCAN_ROWS)):
        for _, chat_id, title, folder in rows:
            is_wanted = title and chat_id not in known and project in (None, folder)
            if is_wanted and all(start.search(_folded(title)) for start in starts):
                for entry_id, seq, at in database.rows(last, chat_id):
                    excerpt = one_line(title, EXCERPT_CHARS)
                    found.append(Match(chat_id, entry_id, seq, at, excerpt, title, folder))
        before = list(rows[-1][:2])
        await asyncio.sleep(0)
    return found


def _folded(text: str) -> str:
    """Drop case and accents, as the index does."""
    return _ACCENTS.sub("", unicodedata.normalize("NFD", text.casefold()))


async def _entries(
    database: Database, words: list[str], project: str | None, limit: int
) -> list[Match]:
    """Find the entries with all the words, of which the last may be unfinished."""
    if _UNSPACED.search(" ".join(words)):
        return await _gather(database, _holding(database, words), words, project, limit)
    # In quotes, nothing counts as FTS5's own syntax.
    if not (phrases := " ".join(f'"{word}"' for word in words if re.search(r"[^\W_]", word))):
        return []
    # Whole words are found without reading their whole list, which a prefix needs.
    found = await _gather(database, _indexed(database, phrases), words, project, limit)
    if len(found) < limit:
        return await _gather(database, _indexed(database, f"{phrases} *"), words, project, limit)
    return found


def _indexed(database: Database, expression: str) -> Iterator[list[int]]:
    sql = (
        "SELECT rowid FROM entry_words WHERE entry_words MATCH ? AND rowid < ?"
        " ORDER BY rowid DESC LIMIT ?"
    )
    # Each query walks down from the newest match, so they must be few.
    before, wanted = _AFTER_ALL, 100
    while seqs := [seq for (seq,) in database.rows(sql, expression, before, wanted)]:
        for start in range(0, len(seqs), SCAN_ROWS):
            yield seqs[start : start + SCAN_ROWS]
        if len(seqs) < wanted:
            return
        before, wanted = seqs[-1], min(wanted * 10, 50_000)


def _holding(database: Database, words: list[str]) -> Iterator[list[int]]:
    """Yield batches of the entries that hold all the words. This reads every entry."""
    holds = " AND ".join(["instr(lower(words), lower(?))"] * len(words))
    sql = f"SELECT seq, {holds} FROM entries WHERE seq < ? ORDER BY seq DESC LIMIT ?"
    before = _AFTER_ALL
    while rows := database.rows(sql, *words, before, SCAN_ROWS):
        yield [seq for seq, is_match in rows if is_match]
        before = rows[-1][0]


def _excerpt(text: str, words: list[str]) -> str:
    cores = [each for word in words for each in re.findall(r"[^\W_]+", word) or [word]]
    found = re.search("|".join(map(re.escape, cores)), text, re.IGNORECASE)
    start = max(found.start() - EXCERPT_LEAD, 0) if found else 0
    return one_line(("…" if start else "") + text[start:], EXCERPT_CHARS)


async def _gather(
    database: Database,
    batches: Iterator[list[int]],
    words: list[str],
    project: str | None,
    limit: int,
) -> list[Match]:
    found: list[Match] = []
    for seqs in batches:
        rows = database.rows(
            "SELECT chats.id, entries.id, entries.seq, json_extract(entries.body, '$.at'), words,"
            " coalesce(json_extract(chats.body, '$.title'), ''), chats.project"
            " FROM json_each(?1) CROSS JOIN entries ON entries.seq = value"
            " CROSS JOIN chats ON chats.id = entries.chat_id"
            " WHERE ?2 IS NULL OR chats.project = ?2 LIMIT ?3",
            json.dumps(seqs),
            project,
            limit - len(found),
        )
        for chat_id, entry_id, seq, at, text, title, folder in rows:
            found.append(Match(chat_id, entry_id, seq, at, _excerpt(text, words), title, folder))
        if len(found) == limit:
            break
        await asyncio.sleep(0)
    return found


async def compact(database: Database) -> None:
    """Rewrite the index bit by bit, since until then it keeps the words of deleted entries."""
    merge = "INSERT INTO entry_words (entry_words, rank) VALUES ('merge', ?)"
    # A negative number begins a merge of the whole index, and a positive one goes on with it.
    pages = -MERGE_PAGES
    while True:
        changes = database.value("SELECT total_changes()")
        database.execute(merge, pages)
        if database.value("SELECT total_changes()") - changes < 2:
            return
        pages = MERGE_PAGES
        await asyncio.sleep(0)
