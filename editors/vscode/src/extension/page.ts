/** A webview: its locked-down HTML, and the calls that it may make. */

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Call, Calls, CommonCalls, Reply, ToPage } from "../shared/bridge";
import { messageOf } from "../shared/words";
import { runAction } from "./actions";
import { attempt } from "./notify";
import { Outbox } from "./outbox";
import type { Services } from "./services";

export type Handlers<Of> = {
  [Name in keyof Of]: Of[Name] extends (...args: infer Args) => infer Result
    ? (...args: Args) => undefined extends Result ? unknown : Result | Promise<Result>
    : never;
};

export function commonHandlers(services: Services): Handlers<Omit<CommonCalls, "ready" | "taken">> {
  const run = vscode.commands.executeCommand;
  return {
    setTimezone: (name) => services.timezone.set(name),
    act: (action) => runAction(services, action),
    editJob: (jobId) => run("kanna.editJob", jobId),
    showChat: (chatId) => run("kanna.openChat", chatId),
    showJobs: () => run("kanna.showJobs"),
    connect: () => run("kanna.connect"),
    showLog: () => run("kanna.showLog"),
    openSettings: () => run("kanna.openSettings"),
    copy: (text) => vscode.env.clipboard.writeText(text),
  };
}

export class Page<News extends ToPage> implements vscode.Disposable {
  private isReady = false;
  private readonly waiting: News[] = [];
  private readonly outbox = new Outbox((batch) => void this.webview.postMessage(batch));
  private readonly listener: vscode.Disposable;

  constructor(
    private readonly webview: vscode.Webview,
    extension: vscode.Uri,
    script: "chat" | "jobs",
    private readonly handlers: Partial<Handlers<Calls>>,
  ) {
    const dist = vscode.Uri.joinPath(extension, "dist");
    const url = (file: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, file)).toString();
    const nonce = randomUUID();
    const policy = [
      "default-src 'none'",
      "base-uri 'none'",
      "form-action 'none'",
      `script-src 'nonce-${nonce}'`,
      `style-src ${webview.cspSource}`,
      `font-src ${webview.cspSource}`,
    ];
    this.listener = webview.onDidReceiveMessage((call: Call) => this.receive(call));
    webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
    webview.html = `<!doctype html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
          <meta name="viewport" content="width=device-width, initial-scale=1">
          <link rel="stylesheet" href="${url("style.css")}">
          <script defer nonce="${nonce}" src="${url(`${script}.js`)}"></script>
        </head>
        <body></body>
      </html>`;
  }

  /** State. A page that is still loading gets all of it when it is ready. */
  post(news: News | Reply): void {
    if (this.isReady) this.outbox.add(news);
  }

  /** Something to do once, which waits for the page to load. */
  deliver(news: News): void {
    if (this.isReady) this.post(news);
    else this.waiting.push(news);
  }

  dispose(): void {
    this.isReady = false;
    this.outbox.clear();
    this.listener.dispose();
  }

  private receive({ id, name, args }: Call): void {
    const handler = this.handlers[name] as (...args: unknown[]) => unknown;
    if (name === "taken") {
      this.outbox.taken();
    } else if (name === "ready") {
      this.isReady = true;
      this.outbox.clear();
      attempt(handler);
      for (const news of this.waiting.splice(0)) this.post(news);
    } else if (id === undefined) {
      attempt(() => handler(...args));
    } else {
      (async () => await handler(...args))().then(
        (result) => this.post({ type: "reply", id, result }),
        (error: unknown) => this.post({ type: "reply", id, error: messageOf(error) }),
      );
    }
  }
}
