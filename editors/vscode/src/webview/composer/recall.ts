/** Walks through the messages that the user has sent, as a shell's history does. */

import type { SentPage } from "../../shared/bridge";

export class Recall {
  /** Newest first, as far as they have been loaded. */
  private readonly texts: string[] = [];
  private cursor: string | null | undefined;
  /** -1: the empty box, where the walk begins. */
  private place = -1;
  private steps: Promise<unknown> = Promise.resolve();

  constructor(private readonly load: (before?: string) => Promise<SentPage>) {}

  /** What the walk has put in the box. */
  get text(): string {
    return this.texts[this.place] ?? "";
  }

  /** Go to an older message or a newer one, and stay at either end. Steps keep their order. */
  step(by: 1 | -1): Promise<void> {
    const step = async () => {
      while (this.place + by >= this.texts.length && this.cursor !== null) await this.loadOlder();
      this.place = Math.max(-1, Math.min(this.place + by, this.texts.length - 1));
    };
    const done = this.steps.then(step, step);
    this.steps = done;
    return done;
  }

  private async loadOlder(): Promise<void> {
    const { texts, cursor } = await this.load(this.cursor ?? undefined);
    for (const text of texts.toReversed()) if (text !== this.texts.at(-1)) this.texts.push(text);
    this.cursor = cursor;
  }
}
