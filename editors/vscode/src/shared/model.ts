/** The server's objects, as spec/protocol.md describes them. Its enums may grow, hence `string`. */

export interface Action {
  title: string;
  command: string;
  arguments: Record<string, unknown>[];
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cost: number | null;
  text: string;
}

export interface Chat {
  id: string;
  project: string;
  title: string;
  provider: string;
  model: string | null;
  permissions: string;
  status: string;
  archived: boolean;
  unread: boolean;
  hasActiveJob: boolean;
  context: { used: number; window: number | null };
  jobId: string | null;
  updatedAt: string;
}

export interface Tool {
  name: string;
  title: string;
  status: string;
  input: string;
  output: string;
  diff: string | null;
  paths: string[];
}

export interface QuestionItem {
  id: string;
  header: string;
  text: string;
  choices: { label: string; description: string }[];
  multiSelect: boolean;
  freeText: boolean;
}

export type Answers = Record<string, string[]>;

export interface Question {
  type: string;
  state: string;
  items: QuestionItem[];
  answers: Answers;
  diff: string | null;
}

export interface Entry {
  id: string;
  seq: number;
  kind: string;
  at: string;
  text: string;
  format: string;
  actions: Action[];
  state?: string;
  origin?: string;
  replyTo?: string;
  note?: string;
  usage?: Usage;
  tool?: Tool;
  question?: Question;
  summary?: string;
  jobId?: string;
  attention?: boolean;
  warnings?: string[];
  line?: string;
  cause?: string;
  fix?: string;
}

export interface Run {
  id: string;
  jobId: string;
  chatId: string;
  scheduledAt: string;
  startedAt: string | null;
  finishedAt: string | null;
  status: string;
  reason: string | null;
  count: number;
  summary: string | null;
  attention: boolean;
  late: boolean;
  usage: Usage;
}

export interface Job {
  id: string;
  chatId: string;
  project: string;
  kind: string;
  title: string;
  instruction: string;
  mode: string;
  description: string;
  timezone: string;
  permissions: string;
  paused: boolean;
  pausedReason: string | null;
  nextFire: string | null;
  lastRun: Run | null;
  spend: { today: Usage; total: Usage; perDay: Usage | null };
  editLine: string;
  actions: Action[];
}

export interface Providers {
  providers: { name: string; ready: boolean; missing: string | null }[];
  default: string;
  defaultPermissions: string;
  permissions: { id: string; description: string }[];
}

export interface Model {
  id: string;
  name: string;
  isDefault: boolean;
}

export interface EntryPage {
  entries: Entry[];
  cursor: string | null;
}

export interface RunPage {
  runs: Run[];
  cursor: string | null;
}

/** Who answers in a chat, and what they may do. */
export interface Agent {
  provider?: string;
  model?: string;
  permissions?: string;
}

/** The server's commands that get an icon or a confirmation here. */
export const COMMANDS = {
  pause: "kanna.job.pause",
  resume: "kanna.job.resume",
  run: "kanna.job.run",
  showRuns: "kanna.job.showRuns",
  remove: "kanna.job.remove",
} as const;
