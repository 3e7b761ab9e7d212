/** What the extension and its webviews say to each other. */

import type {
  Action,
  Agent,
  Answers,
  Attachment,
  Change,
  Chat,
  Entry,
  EntryPage,
  Job,
  Model,
  Providers,
  Run,
  RunListParams,
  RunPage,
} from "./model";

export interface Status {
  state: "connecting" | "connected" | "missing" | "stopped" | "failed";
  /** missing: the program that was looked for. failed: why. */
  detail?: string;
}

/** Offsets are UTF-16 units into the draft, as in a textarea. */
export interface Span {
  start: number;
  end: number;
}

export interface Edit extends Span {
  text: string;
}

export interface Suggestion {
  label: string;
  icon: string;
  description: string;
  edit: Edit;
}

export interface Problem extends Span {
  message: string;
  severity: "error" | "warning" | "hint";
}

export interface Fix {
  title: string;
  /** The whole draft, corrected. */
  text: string;
  isPreferred: boolean;
}

/** What the server makes of the draft `text`. */
export interface Analysis {
  text: string;
  problems: Problem[];
  fixes: Fix[];
  /** What the command takes. */
  hint: string | null;
  /** Markdown. */
  preview: string | null;
}

export interface Place {
  path: string;
  line?: number;
  column?: number;
}

/** An entry to scroll to, which may be on a page that is not loaded yet. */
export interface Mark {
  entryId: string;
  seq: number;
}

/** What a message box holds. */
export interface Content {
  text: string;
  attachments: Attachment[];
}

/** What the user has sent, oldest first, among one page of a chat's entries. */
export interface SentPage {
  texts: string[];
  cursor: string | null;
}

export interface Message extends Content {
  messageId: string;
  steer: boolean;
}

export interface ChatState {
  status: Status;
  project: string | null;
  projectName: string | null;
  /** Null until the first message of a new chat is sent. */
  chatId: string | null;
  chat: Chat | null;
  agent: Agent;
  providers: Providers | null;
  jobs: Job[];
  sendKey: "enter" | "ctrlEnter";
}

export type TranscriptNews =
  | ({ type: "transcript" } & EntryPage)
  | ({ type: "older"; before: string } & EntryPage)
  | { type: "entry"; entry: Entry }
  | { type: "delta"; entryId: string; text: string };

export type ChatNews =
  | TranscriptNews
  /** The page is to show another chat, whose entries will follow. */
  | { type: "turn" }
  | { type: "state"; state: ChatState }
  /** `visit` counts the drafts shown, so that a late keystroke cannot land in another chat. */
  | ({ type: "draft"; visit: number; setAside: string } & Content)
  | { type: "insert"; text: string }
  | { type: "attach"; attachment: Attachment }
  | ({ type: "reveal" } & Mark)
  | { type: "analysis"; analysis: Analysis }
  | { type: "focus" };

export interface JobsState {
  status: Status;
  /** In the order to show them. */
  projects: { folder: string; name: string; jobs: Job[] }[];
  chatTitles: Record<string, string>;
}

export type JobsNews =
  | { type: "state"; state: JobsState }
  | { type: "run"; run: Run }
  | { type: "runRemoved"; runId: string }
  | { type: "showRuns"; jobId: string };

export interface CommonCalls {
  /** The page has loaded, or loaded again, and knows nothing. */
  ready(): void;
  /** It has taken a batch of news, and is free for the next. */
  taken(): void;
  /** Only a page runs on the user's own machine, in a browser or over SSH. */
  setTimezone(name: string): void;
  act(action: Action): void;
  editJob(jobId: string): void;
  showChat(chatId: string): void;
  showJobs(): void;
  connect(): void;
  showLog(): void;
  openSettings(): void;
  copy(text: string): void;
}

export interface ChatCalls {
  setFocused(isFocused: boolean): void;
  edit(visit: number, change: Partial<Content>): void;
  listSent(before?: string): SentPage;
  restoreDraft(): void;
  suggest(text: string, cursor: number): Suggestion[];
  send(message: Message): void;
  resend(entryId: string): void;
  addFiles(uris: string[]): void;
  stop(): void;
  answer(entryId: string, answers: Answers, reason?: string): void;
  loadOlder(before: string): void;
  choose(agent: Agent): void;
  listProviders(): void;
  listModels(): Model[];
  pickModel(among: Model[]): void;
  chooseProject(): void;
  unarchive(): void;
  getChange(changeId: string): Change;
  fileExists(path: string): boolean;
  openFile(place: Place): void;
}

export interface JobsCalls {
  listRuns(filter: RunListParams): RunPage;
  reviewChange(changeId: string): void;
  pauseAll(): void;
  newJob(): void;
}

export type Calls = CommonCalls & ChatCalls & JobsCalls;

/** Without an `id` nobody waits for the result, so the extension reports a failure itself. */
export interface Call {
  id?: number;
  name: keyof Calls;
  args: unknown[];
}

export type ToPage = ChatNews | JobsNews | Reply;

export interface Reply {
  type: "reply";
  id: number;
  result?: unknown;
  error?: string;
}
