/** The pure parts. tests/editors/test_vscode.py drives the rest in a real editor. */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { test } from "node:test";
import { BLANK, DraftStore } from "../src/extension/draftStore";
import { Outbox } from "../src/extension/outbox";
import type { SentPage, ToPage } from "../src/shared/bridge";
import type { Check, Entry } from "../src/shared/model";
import * as text from "../src/shared/text";
import { duration, folderName, runLook } from "../src/shared/words";
import { diffLines } from "../src/webview/chat/diffLines";
import { inReadingOrder, withNews } from "../src/webview/chat/entries";
import { Recall } from "../src/webview/composer/recall";

function entry(seq: number, id: string, fields: Partial<Entry> = {}): Entry {
  return { id, seq, kind: "user", at: "", text: "", format: "plain", actions: [], ...fields };
}

const ids = (entries: Entry[]) => entries.map((each) => each.id).join(" ");

test("entries are read by their place, and then as they came", () => {
  const entries = [
    entry(1, "a", { place: 1 }),
    entry(2, "b", { place: 9 }),
    entry(3, "a1", { place: 1 }),
  ];
  assert.equal(ids(inReadingOrder(entries)), "a a1 b");
});

test("news of an entry above the held pages waits for its page", () => {
  const held = { entries: [entry(5, "e")], cursor: "5" };
  assert.equal(withNews(held, { type: "entry", entry: entry(2, "b") }), held);
  const older = { type: "older" as const, before: "5", entries: [entry(2, "b")], cursor: null };
  assert.equal(ids(withNews(withNews(held, older), older).entries), "b e");
});

test("a removed line that looks like a header is still a removed line", () => {
  const diff = "--- a/q.sql\n+++ b/q.sql\n@@ -3,2 +3,2 @@\n keep\n--- old\n+++ new\n";
  assert.deepEqual(diffLines(diff), [
    { kind: "file", text: "q.sql" },
    { kind: "same", text: "keep", number: 3 },
    { kind: "removed", text: "-- old", number: 4 },
    { kind: "added", text: "++ new", number: 4 },
  ]);
});

test("places are paths with an optional line, and never URLs", () => {
  for (const [written, place] of [
    ["a/b.py", { path: "a/b.py" }],
    ["a/b.py:3:7", { path: "a/b.py", line: 3, column: 7 }],
    ["a/b.py:3-9", { path: "a/b.py", line: 3 }],
    ["a/b.py#L3", { path: "a/b.py", line: 3 }],
    ["command:workbench.action.quit", null],
    ["//host/share/a.py", null],
  ] as const) {
    assert.deepEqual(text.readPlace(written), place, written);
  }
});

test("offsets and positions agree at every place in a draft", () => {
  const draft = "a😀\n\nlast";
  for (let offset = 0; offset <= draft.length; offset++) {
    assert.equal(text.offsetAt(draft, text.positionAt(draft, offset)), offset);
  }
});

test("a selection cannot close its own code block", () => {
  assert.equal(text.fenced("```\r\nx\r\n", "md"), "````md\n```\nx\n````");
});

test("marks that would disguise a command are spelt out", () => {
  assert.equal(text.revealed("rm\u202e a\u001b\n\tb"), "rm‹U+202E› a‹U+001B›\n\tb");
});

test("a length of time has its two largest units", () => {
  const lengths = [-5, 1, 59_001, 3_600_000, 90_061_000].map((each) => duration(each));
  assert.deepEqual(lengths, ["0s", "1s", "1m 0s", "1h 0m", "1d 1h"]);
});

test("folders of one name are told apart by the folders above them", () => {
  const folders = ["/home/a/app", "/home/b/app", "/app", "/home/docs"];
  const names = folders.map((each) => folderName(each, folders));
  assert.deepEqual(names, ["a/app", "b/app", "/app", "docs"]);
});

test("a busy page gets one batch, with its words joined and its news in order", ({ mock }) => {
  mock.timers.enable({ apis: ["setTimeout"] });
  const delta = (entryId: string, text: string): ToPage => ({ type: "delta", entryId, text });
  const turn: ToPage = { type: "turn" };
  const batches: ToPage[][] = [];
  const outbox = new Outbox((batch) => batches.push(batch));
  for (const news of [turn, delta("a", "1"), delta("a", "2"), turn, delta("a", "3")])
    outbox.add(news);
  mock.timers.runAll();
  assert.deepEqual(batches, [[turn]]);
  outbox.taken();
  outbox.add(delta("a", "4"));
  outbox.taken();
  mock.timers.runAll();
  assert.deepEqual(batches.slice(1), [
    [delta("a", "12"), turn, delta("a", "3")],
    [delta("a", "4")],
  ]);
});

test("Up and Down walk through what was sent, across pages and past repeats", async () => {
  const pages: Record<string, SentPage> = {
    newest: { texts: ["b", "c", "c"], cursor: "middle" },
    middle: { texts: [], cursor: "oldest" },
    oldest: { texts: ["a", "b"], cursor: null },
  };
  const recall = new Recall((before = "newest") => Promise.resolve(pages[before] ?? assert.fail()));
  const steps = [1, 1, 1, 1, -1, -1, -1, -1] as const;
  const seen = await Promise.all(steps.map((by) => recall.step(by).then(() => recall.text)));
  assert.deepEqual(seen, ["c", "b", "a", "a", "b", "c", "", ""]);
});

test("a window takes over the drafts of closed windows, and of no others", (context) => {
  const folder = mkdtempSync(path.join(tmpdir(), "drafts"));
  context.after(() => rmSync(folder, { recursive: true }));
  const windowOf = (pid: number) => new DraftStore(folder, assert.ifError, pid);
  const [open, closed] = [process.ppid, spawnSync("true").pid];
  const attachments = [{ label: "log", text: "a trace" }];
  for (const [pid, text] of [
    [open, "theirs"],
    [closed, "left"],
    [process.pid, "mine"],
  ] as const) {
    const drafts = windowOf(pid);
    drafts.set("new", { text, attachments: pid === closed ? attachments : [] });
    drafts.save();
  }
  const reloaded = windowOf(process.pid);
  assert.equal(reloaded.get("new").text, "mine\nleft");
  assert.deepEqual(reloaded.get("new").attachments, attachments);
  reloaded.set("new", BLANK);
  reloaded.save();
  assert.deepEqual(readdirSync(folder), [`new.${open}.json`]);
});

test("only a run that has succeeded looks so", () => {
  const check = (verdict: Check["verdict"]) => ({ verdict }) as Check;
  for (const [run, look] of [
    [{}, "completed"],
    [{ round: 2 }, "ended"],
    [{ round: 2, check: check("verified") }, "completed"],
    [{ round: 25, check: check("failed") }, "failed"],
    [{ check: check("unproven") }, "attention"],
    [{ attention: true }, "attention"],
  ] as const) {
    assert.equal(runLook("completed", run), look, JSON.stringify(run));
  }
});

test("a command in a row is in quotes, and a lone backtick stays", () => {
  assert.equal(text.withoutBackticks("`make` and `ls` fail at `"), "‘make’ and ‘ls’ fail at `");
});
