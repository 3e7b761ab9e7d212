/** The user's time zone. In a browser or over SSH the extension runs elsewhere, so pages tell it. */

import * as vscode from "vscode";
import type { Connection } from "./connection";
import type { Wire } from "./wire";

const KEY = "timezone";

export class Timezone {
  constructor(
    private readonly state: vscode.Memento,
    private readonly connection: Connection,
    private readonly wire: Wire,
  ) {
    // Remembered, so that a `.kanna` file is read rightly before any page has opened.
    connection.timezone = vscode.env.remoteName ? state.get<string>(KEY) : undefined;
    connection.onUp(() => this.declare());
  }

  set(name: string): void {
    if (name === this.connection.timezone) return;
    this.connection.timezone = name;
    this.connection.inBackground(() => this.state.update(KEY, name));
    if (this.connection.isUp) this.connection.inBackground(() => this.declare());
  }

  /** Also after connecting, since a page may have told it while `initialize` was under way. */
  private async declare(): Promise<void> {
    const { timezone } = this.connection;
    if (timezone) await this.wire.updateClient({ timezone });
  }
}
