import type { ToPage } from "../shared/bridge";

/** Streamed words wait this long for the next, since each batch costs the page a frame. */
const GATHER_FOR = 60;

/**
 * What waits to go to a page. A batch leaves only once the page has taken the last one, so a page
 * that is slow gets fewer and larger batches, and never falls behind. All news keeps its order.
 */
export class Outbox {
  private waiting: ToPage[] = [];
  private isUnderWay = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly send: (batch: ToPage[]) => void) {}

  add(news: ToPage): void {
    const last = this.waiting.at(-1);
    if (news.type === "delta" && last?.type === "delta" && last.entryId === news.entryId)
      last.text += news.text;
    else this.waiting.push({ ...news });
    this.sendSoon();
  }

  /** The page has taken a batch. */
  taken(): void {
    this.isUnderWay = false;
    this.sendSoon();
  }

  /** The page is gone, and so is any batch under way. */
  clear(): void {
    this.waiting = [];
    this.isUnderWay = false;
  }

  private sendSoon(): void {
    if (this.isUnderWay || !this.waiting.length) return;
    if (this.waiting.every(({ type }) => type === "delta" || type === "entry"))
      this.timer ??= setTimeout(() => this.flush(), GATHER_FOR);
    else this.flush();
  }

  private flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.isUnderWay = this.waiting.length > 0;
    if (this.isUnderWay) this.send(this.waiting.splice(0));
  }
}
