/**
 * The drafts of one window, as files that outlive it.
 *
 * The editor's own storage will not do: windows on one folder share it, and the last to write wins.
 * Here each file names the process that wrote it, and a window takes over only those of ended ones.
 */

import * as fs from "node:fs";
import { uptime } from "node:os";
import * as path from "node:path";
import type { Content } from "../shared/bridge";

const SAVE_DELAY = 300;

export interface Kept extends Content {
  /** What was in the box before a job's line took its place. */
  setAside?: string;
  /** That line, as it was put there. */
  lent?: string;
}

export const BLANK: Kept = { text: "", attachments: [] };

export function joined(...texts: (string | undefined)[]): string {
  return texts.filter(Boolean).join("\n");
}

export class DraftStore {
  private readonly drafts = new Map<string, Kept>();
  private readonly unsaved = new Set<string>();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly folder: string,
    private readonly onError: (error: unknown) => void,
    private readonly pid = process.pid,
  ) {}

  /** This window's draft, joined with any that closed windows have left under that key. */
  get(key: string): Kept {
    this.guarded(() => {
      for (const file of this.leftBehind(key)) {
        const left = JSON.parse(fs.readFileSync(file, "utf8")) as Kept;
        this.set(key, merged(this.drafts.get(key) ?? BLANK, left));
        this.write(key);
        if (file !== this.fileOf(key)) fs.rmSync(file, { force: true });
      }
    });
    return this.drafts.get(key) ?? BLANK;
  }

  set(key: string, kept: Kept): void {
    this.drafts.set(key, kept);
    this.unsaved.add(key);
    this.timer ??= setTimeout(() => this.save(), SAVE_DELAY);
  }

  save(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    for (const key of this.unsaved) this.guarded(() => this.write(key));
  }

  private fileOf(key: string): string {
    return path.join(this.folder, `${key}.${this.pid}.json`);
  }

  private leftBehind(key: string): string[] {
    const own = this.drafts.has(key) ? [] : [this.fileOf(key)];
    const files = fs.readdirSync(this.folder).map((name) => path.join(this.folder, name));
    const others = files.filter((file) => {
      const [of, pid, ending] = path.basename(file).split(".");
      const isOthers = of === key && ending === "json" && Number(pid) !== this.pid;
      return isOthers && hasEnded(Number(pid), fs.statSync(file).mtimeMs);
    });
    // An earlier process may have had this one's id. Its file comes first, before it is replaced.
    return [...own.filter((file) => files.includes(file)), ...others];
  }

  private write(key: string): void {
    const [kept = BLANK, file] = [this.drafts.get(key), this.fileOf(key)];
    if (kept.text || kept.setAside || kept.attachments.length) {
      const partial = path.join(this.folder, `${this.pid}.partial`);
      fs.writeFileSync(partial, JSON.stringify(kept), { mode: 0o600 });
      fs.renameSync(partial, file);
    } else {
      fs.rmSync(file, { force: true });
    }
    this.unsaved.delete(key);
  }

  /** A disk that fails must not stop the typing. */
  private guarded(work: () => void): void {
    try {
      fs.mkdirSync(this.folder, { recursive: true });
      work();
    } catch (error) {
      this.onError(error);
    }
  }
}

function merged(first: Kept, second: Kept): Kept {
  return {
    text: joined(first.text, second.text),
    attachments: [...first.attachments, ...second.attachments],
    setAside: joined(first.setAside, second.setAside) || undefined,
    lent: first.lent ?? second.lent,
  };
}

/** After the machine has restarted, the id is another program's. */
function hasEnded(pid: number, seenAt: number): boolean {
  if (seenAt < Date.now() - uptime() * 1000) return true;
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
}
