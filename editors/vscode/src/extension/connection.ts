/** The `kanna-ls` process: starting it, and starting it again when the host goes away. */

import { type ChildProcess, spawn } from "node:child_process";
import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  ErrorCodes,
  type InitializeParams,
  LanguageClient,
  ResponseError,
  RevealOutputChannelOn,
} from "vscode-languageclient/node";
import type { Status } from "../shared/bridge";
import { messageOf } from "../shared/words";
import { locate, PROGRAM } from "./locate";
import { attempt } from "./notify";

/** Milliseconds before each new try. A connection that lasted starts the list again. */
const RETRY_DELAYS = [200, 1000, 2000, 5000];
const LASTED = 10_000;
/** The exit code after `kanna-ls stop`. The library may drop a notification that comes last. */
const STOPPED = 3;

class Client extends LanguageClient {
  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { kanna: { version: 1 } };
  }

  /** The views show a lost connection, so the library's pop-ups would only repeat it. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

/** The library words a broken pipe as an error of the request, in terms that help no user. */
function isFromServer(error: unknown): error is ResponseError {
  if (!(error instanceof ResponseError)) return false;
  return error.code < ErrorCodes.MessageWriteError || error.code > ErrorCodes.ConnectionInactive;
}

export class Connection {
  status: Status = { state: "connecting" };
  /** The user's, once it is known. */
  timezone: string | undefined;
  private client: Client | undefined;
  private retries = 0;
  private timer: NodeJS.Timeout | undefined;
  /** Counts tries, so that one that was overtaken changes nothing. */
  private generation = 0;
  private readonly listeners = new Map<string, vscode.EventEmitter<unknown>>();
  private readonly changed = new vscode.EventEmitter<Status>();
  private readonly diagnosed = new vscode.EventEmitter<[vscode.Uri, vscode.Diagnostic[]]>();
  readonly onChange = this.changed.event;
  /** Diagnostics of drafts. They belong under the message box, not in Problems. */
  readonly onDraftDiagnostics = this.diagnosed.event;

  constructor(readonly log: vscode.LogOutputChannel) {}

  get isUp(): boolean {
    return this.status.state === "connected";
  }

  get running(): LanguageClient {
    if (this.client && this.isUp) return this.client;
    throw new Error(`${PROGRAM} is not connected.`);
  }

  onUp(listener: () => unknown): vscode.Disposable {
    return this.onChange(() => {
      if (this.isUp) this.inBackground(listener);
    });
  }

  /** Work that no user asked for. If the connection cuts it off, the next one does it again. */
  inBackground(work: () => unknown): void {
    (async () => await work())().catch((error: unknown) => this.log.error(messageOf(error)));
  }

  /** Declare every notification before `start`. */
  notification<Params>(method: string): vscode.Event<Params> {
    const emitter = new vscode.EventEmitter<unknown>();
    this.listeners.set(method, emitter);
    return emitter.event as vscode.Event<Params>;
  }

  /** For what the user asks for: it starts a host that was stopped, and waits for it. */
  async ensure(): Promise<void> {
    if (!this.isUp && this.status.state !== "connecting") this.start();
    while (this.status.state === "connecting") {
      await new Promise((resolve) => {
        const listener = this.onChange(() => resolve(listener.dispose()));
      });
    }
    if (this.status.state === "missing") {
      throw new Error(`${this.status.detail ?? PROGRAM} was not found. The Kanna view has help.`);
    }
    if (!this.isUp) throw new Error(this.status.detail ?? `${PROGRAM} is stopped.`);
  }

  start(): void {
    this.retries = 0;
    this.startAfter(0);
  }

  /** Stay disconnected until the user acts. */
  async stop(): Promise<void> {
    const leaving = this.leave();
    this.report({ state: "stopped" });
    await leaving;
  }

  private startAfter(delay: number): void {
    const leaving = this.leave();
    const generation = this.generation;
    this.report({ state: "connecting" });
    this.timer = setTimeout(() => attempt(() => leaving.then(() => this.open(generation))), delay);
  }

  private async leave(): Promise<void> {
    const client = this.client;
    clearTimeout(this.timer);
    this.generation += 1;
    this.client = undefined;
    if (client?.isRunning()) {
      await client.stop().catch((error: unknown) => this.log.warn(messageOf(error)));
    }
  }

  private async open(generation: number): Promise<void> {
    const isCurrent = () => generation === this.generation;
    const settings = vscode.workspace.getConfiguration("kanna.server");
    const program = settings.get("path", "").trim() || PROGRAM;
    const command = await locate(program, process.env.PATH ?? "");
    if (!isCurrent()) return;
    if (command === null) {
      this.report({ state: "missing", detail: program });
      return;
    }
    let upSince = Infinity;
    const lost = (reason: string) => {
      if (!isCurrent()) return;
      if (Date.now() - upSince > LASTED) this.retries = 0;
      this.retry(reason);
    };
    const ended = `${program} ended unexpectedly. The log has what it printed.`;
    const relay = spawn(command, settings.get("args", []), { cwd: homedir() });
    const client = this.create(relay);
    relay.on("error", (error) => lost(messageOf(error)));
    relay.on("close", (code) => {
      // The library is still tidying up, and an `initialize` error says more than this does.
      setImmediate(() => (code === STOPPED && isCurrent() ? void this.stop() : lost(ended)));
    });
    try {
      await client.start();
    } catch (error) {
      if (isFromServer(error)) lost(error.message);
      relay.stdin.end();
      return;
    }
    if (!isCurrent()) return client.stop();
    this.client = client;
    upSince = Date.now();
    this.report({ state: "connected" });
  }

  private retry(reason: string): void {
    this.log.warn(reason);
    const delay = RETRY_DELAYS[this.retries++];
    if (delay === undefined) {
      void this.leave();
      this.report({ state: "failed", detail: reason });
    } else {
      this.startAfter(delay);
    }
  }

  private create(relay: ChildProcess): Client {
    const client = new Client("kanna", "Kanna", () => Promise.resolve(relay), {
      documentSelector: [{ language: "kanna", scheme: "file" }],
      initializationOptions: { timezone: this.timezone },
      outputChannel: this.log,
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => ({
          action: CloseAction.DoNotRestart,
          handled: true,
          message: "Disconnected.",
        }),
      },
      middleware: {
        handleDiagnostics: (uri, diagnostics, next) => {
          if (uri.scheme === "kanna") this.diagnosed.fire([uri, diagnostics]);
          else next(uri, diagnostics);
        },
        executeCommand: (command, args, next) => attempt(() => next(command, args)),
      },
    });
    for (const [method, emitter] of this.listeners) {
      client.onNotification(method, (params: unknown) => emitter.fire(params));
    }
    return client;
  }

  private report(status: Status): void {
    this.status = status;
    void vscode.commands.executeCommand("setContext", "kanna.connection", status.state);
    this.changed.fire(status);
  }
}
