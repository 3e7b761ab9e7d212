// Written by `npm run protocol` from spec/protocol.schema.json. Do not edit.

export interface Requests {
  "kanna/change/apply": { params: OfChangeParams; result: OneChangeResult };
  "kanna/change/ask": { params: ChangeAskParams; result: ChatIdResult };
  "kanna/change/branch": { params: ChangeBranchParams; result: ChangeBranchedResult };
  "kanna/change/delete": { params: OfChangeParams; result: DoneResult };
  "kanna/change/discard": { params: OfChangeParams; result: OneChangeResult };
  "kanna/change/get": { params: ChangeGetParams; result: ChangeDiffResult };
  "kanna/change/list": { params: ChangeListParams; result: ChangePageResult };
  "kanna/change/publish": { params: ChangePublishParams; result: OneChangeResult };
  "kanna/change/revert": { params: OfChangeParams; result: OneChangeResult };
  "kanna/change/update": { params: OfChangeParams; result: OneRunResult };
  "kanna/chat/answer": { params: ChatAnswerParams; result: AnsweredResult };
  "kanna/chat/cancel": { params: ChatCancelParams; result: DoneResult };
  "kanna/chat/close": { params: OfChatParams; result: DoneResult };
  "kanna/chat/create": { params: ChatCreateParams; result: OneChatResult };
  "kanna/chat/delete": { params: OfChatParams; result: DoneResult };
  "kanna/chat/export": { params: ChatExportParams; result: ExportedChatResult };
  "kanna/chat/fork": { params: ChatForkParams; result: ForkedResult };
  "kanna/chat/get": { params: OfChatParams; result: FoundChatResult };
  "kanna/chat/history": { params: ChatHistoryParams; result: EntryPageResult };
  "kanna/chat/list": { params: ChatListParams; result: ChatPageResult };
  "kanna/chat/open": { params: ChatOpenParams; result: OpenedChatResult };
  "kanna/chat/search": { params: ChatSearchParams; result: MatchesResult };
  "kanna/chat/send": { params: ChatSendParams; result: SentResult };
  "kanna/chat/update": { params: ChatUpdateParams; result: OneChatResult };
  "kanna/client/update": { params: ClientUpdateParams; result: DoneResult };
  "kanna/command/list": { params: OfProjectParams; result: CommandsResult };
  "kanna/command/parse": { params: CommandParseParams; result: ParsedPromptResult | ParsedCompactResult | ParsedArmResult | ParsedManageResult | ParsedErrorResult };
  "kanna/file/apply": { params: FileApplyParams; result: AppliedResult };
  "kanna/host/status": { params: NothingParams; result: HostStatusResult };
  "kanna/host/stop": { params: NothingParams; result: DoneResult };
  "kanna/inbox/dismiss": { params: InboxDismissParams; result: DismissedResult };
  "kanna/inbox/list": { params: ProjectFilterParams; result: InboxItemsResult };
  "kanna/job/clearNotes": { params: OfJobParams; result: OneJobResult };
  "kanna/job/create": { params: JobCreateParams; result: OneJobResult };
  "kanna/job/export": { params: ProjectFilterParams; result: ExportedResult };
  "kanna/job/get": { params: OfJobParams; result: OneJobResult };
  "kanna/job/list": { params: JobListParams; result: JobsResult };
  "kanna/job/pause": { params: OfJobParams; result: OneJobResult };
  "kanna/job/pauseAll": { params: ProjectFilterParams; result: JobsResult };
  "kanna/job/remove": { params: JobRemoveParams; result: OneJobResult };
  "kanna/job/resume": { params: OfJobParams; result: OneJobResult };
  "kanna/job/revoke": { params: JobRevokeParams; result: OneJobResult };
  "kanna/job/run": { params: OfJobParams; result: OneRunResult };
  "kanna/job/stop": { params: OfJobParams; result: OneJobResult };
  "kanna/job/try": { params: OfJobParams; result: TriedResult };
  "kanna/job/update": { params: JobUpdateParams; result: OneJobResult };
  "kanna/project/get": { params: OfProjectParams; result: ProjectStateResult };
  "kanna/project/trust": { params: ProjectTrustParams; result: ProjectStateResult };
  "kanna/provider/list": { params: ProjectFilterParams; result: ProvidersResult };
  "kanna/provider/models": { params: ProviderModelsParams; result: ModelsResult };
  "kanna/run/list": { params: RunListParams; result: RunPageResult };
  "kanna/schedule/preview": { params: SchedulePreviewParams; result: PreviewResult };
  "kanna/task/create": { params: TaskCreateParams; result: TasksStartedResult };
  "kanna/task/get": { params: OfTaskParams; result: OneTaskResult };
  "kanna/task/list": { params: TaskListParams; result: TaskPageResult };
}

export interface Commands {
  "kanna.change.apply": { params: OfChangeParams; result: OneChangeResult };
  "kanna.change.ask": { params: ChangeAskParams; result: ChatIdResult };
  "kanna.change.branch": { params: ChangeBranchParams; result: ChangeBranchedResult };
  "kanna.change.discard": { params: OfChangeParams; result: OneChangeResult };
  "kanna.change.publish": { params: ChangePublishParams; result: OneChangeResult };
  "kanna.change.revert": { params: OfChangeParams; result: OneChangeResult };
  "kanna.change.show": { params: OfChangeParams; result: DoneResult };
  "kanna.change.update": { params: OfChangeParams; result: OneRunResult };
  "kanna.chat.answer": { params: ChatAnswerParams; result: AnsweredResult };
  "kanna.chat.cancel": { params: ChatCancelParams; result: DoneResult };
  "kanna.chat.continue": { params: ChatContinueParams; result: SentResult };
  "kanna.chat.keepJobs": { params: ChatKeepJobsParams; result: DoneResult };
  "kanna.chat.revoke": { params: ChatRevokeParams; result: OneChatResult };
  "kanna.chat.send": { params: ChatSendParams; result: SentResult };
  "kanna.chat.show": { params: OfChatParams; result: DoneResult };
  "kanna.file.choose": { params: ChatAnswerParams; result: DoneResult };
  "kanna.file.configure": { params: FileConfigureParams; result: DoneResult };
  "kanna.file.edit": { params: FileEditParams; result: DoneResult };
  "kanna.file.send": { params: FileSendParams; result: DoneResult };
  "kanna.finding.dismiss": { params: OfJobParams; result: DoneResult };
  "kanna.finding.fix": { params: FindingFixParams; result: OneChatResult };
  "kanna.inbox.dismiss": { params: InboxDismissParams; result: DismissedResult };
  "kanna.inbox.show": { params: ProjectFilterParams; result: DoneResult };
  "kanna.job.allowHost": { params: JobHostParams; result: OneJobResult };
  "kanna.job.clearNotes": { params: OfJobParams; result: OneJobResult };
  "kanna.job.pause": { params: OfJobParams; result: OneJobResult };
  "kanna.job.remove": { params: JobRemoveParams; result: OneJobResult };
  "kanna.job.resume": { params: OfJobParams; result: OneJobResult };
  "kanna.job.revoke": { params: JobRevokeParams; result: OneJobResult };
  "kanna.job.run": { params: OfJobParams; result: OneRunResult };
  "kanna.job.showRuns": { params: OfJobParams; result: DoneResult };
  "kanna.job.stop": { params: OfJobParams; result: OneJobResult };
  "kanna.job.update": { params: JobUpdateParams; result: OneJobResult };
  "kanna.run.continue": { params: OfRunParams; result: OneChatResult };
  "kanna.task.dismiss": { params: OfTaskParams; result: DoneResult };
  "kanna.task.run": { params: OfTaskParams; result: DoneResult };
  "kanna.task.stop": { params: OfTaskParams; result: DoneResult };
}

export interface Notifications {
  "kanna/change/changed": { params: OneChangeResult };
  "kanna/change/show": { params: ChangeIdResult };
  "kanna/chat/changed": { params: OneChatResult };
  "kanna/chat/delta": { params: ChatDeltaResult };
  "kanna/chat/entry": { params: ChatEntryResult };
  "kanna/chat/removed": { params: ChatIdResult };
  "kanna/chat/show": { params: ChatIdResult };
  "kanna/command/changed": { params: CommandsChangedResult };
  "kanna/host/stopping": { params: StoppingResult };
  "kanna/inbox/changed": { params: InboxChangedResult };
  "kanna/inbox/show": { params: InboxShowResult };
  "kanna/job/changed": { params: OneJobResult };
  "kanna/job/removed": { params: JobRemovedResult };
  "kanna/run/changed": { params: OneRunResult };
  "kanna/run/removed": { params: RunRemovedResult };
  "kanna/run/show": { params: JobIdResult };
  "kanna/task/changed": { params: TasksChangedResult };
  "window/showMessage": { params: PopupResult };
}

export interface Action {
  title: string;
  command: string;
  arguments: Array<Record<string, unknown>>;
}

export interface Attachment {
  path?: string | null;
  mediaType?: string | null;
  data?: string | null;
  label?: string | null;
  text?: string | null;
}

export interface Change {
  id: string;
  project: string;
  root: string;
  chatId: string;
  jobId: string | null;
  runId: string | null;
  state: "open" | "applied" | "reverted" | "discarded" | "superseded";
  title: string;
  description: string | null;
  text: string;
  actions: Array<Action>;
  createdAt: string;
  files: Array<ChangedFile>;
  fileCount: number;
  added: number;
  removed: number;
  verified: boolean | null;
  verifyOutput: string | null;
  check: Check | null;
  applyWarning: string | null;
  publishWarning: string | null;
  failed: boolean;
  isolated: boolean;
  warnings: Array<string>;
  conflicts: Array<string>;
  branch: string | null;
  supersededBy: string | null;
  base: string | null;
  baseCommit: string | null;
  pullRequest: PullRequest | null;
  notPublished: string | null;
}

export interface ChangedFile {
  path: string;
  status: string;
  added: number;
  removed: number;
  oldPath: string | null;
  binary: boolean;
  caution: string | null;
  judge: boolean;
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
  context: Context;
  jobId: string | null;
  createdAt: string;
  updatedAt: string;
  effort: string | null;
  activePermissions: string | null;
  grants: Array<Grant>;
  jobTitle: string | null;
  runLabel: string | null;
}

export interface Check {
  verdict: "verified" | "unproven" | "failed";
  before: boolean | null;
  reasons: Array<string>;
  label: string;
  text: string;
}

export interface Choice {
  label: string;
  description: string;
}

export interface Command {
  name: string;
  description: string;
  argumentHint: string | null;
  source: string;
  available: boolean;
}

export interface Context {
  used: number;
  window: number | null;
}

export interface Entry {
  id: string;
  seq: number;
  kind: string;
  at: string;
  text: string;
  format: string;
  actions: Array<Action>;
  type?: string | null;
  state?: string | null;
  origin?: string | null;
  replyTo?: string | null;
  note?: string | null;
  usage?: Usage | null;
  tool?: Tool | null;
  question?: Question | null;
  summary?: string | null;
  jobId?: string | null;
  runId?: string | null;
  count?: number | null;
  attention?: boolean;
  warnings?: Array<string> | null;
  line?: string | null;
  cause?: string | null;
  fix?: string | null;
  place?: number;
  withdrawn?: boolean;
  steered?: boolean;
  attachments?: Array<string> | null;
  headline?: string | null;
  detail?: string | null;
  parentId?: string | null;
  steps?: Array<PlanStep> | null;
  check?: Check | null;
  verifyOutput?: string | null;
  changeId?: string | null;
  fixes?: Array<LineFix> | null;
  label?: string | null;
  resumesAt?: string | null;
  round?: number | null;
}

export interface FileChange {
  action: string;
  line: string;
  jobId: string | null;
  warnings: Array<string>;
  note: string | null;
}

export interface Grant {
  id: string;
  text: string;
  actions: Array<Action>;
}

export interface InboxItem {
  id: string;
  kind: string;
  project: string;
  jobId: string | null;
  runId: string | null;
  chatId: string | null;
  changeId: string | null;
  entryId: string | null;
  count: number;
  at: string;
  level: string;
  title: string;
  detail: string;
  verdict: string | null;
  text: string;
  actions: Array<Action>;
}

export interface Job {
  id: string;
  chatId: string;
  project: string;
  kind: string;
  source: string;
  title: string;
  instruction: string;
  mode: string;
  schedule: string;
  description: string;
  timezone: string;
  options: Record<string, string | boolean>;
  permissions: string;
  paused: boolean;
  pausedReason: string | null;
  nextFire: string | null;
  lastRun: Run | null;
  spend: Spend;
  editLine: string;
  actions: Array<Action>;
  name: string | null;
  standing: string | null;
  attention: boolean;
  lastSummary: string | null;
  notes: string | null;
  file: string | null;
  fileChanged: boolean;
  grants: Array<Grant>;
}

export interface KeptJob {
  jobId: string;
  provider: string;
  model?: string | null;
}

export interface LineFix {
  title: string;
  line: string;
}

export interface Match {
  chatId: string;
  entryId: string;
  text: string;
  seq: number;
  at: string;
  title: string;
  project: string;
}

export interface McpServer {
  name: string;
  command?: Array<string> | null;
  env?: Record<string, string> | null;
  url?: string | null;
  headers?: Record<string, string> | null;
}

export interface Model {
  id: string;
  name: string;
  isDefault: boolean;
}

export interface PermissionLevel {
  id: string;
  description: string;
}

export interface PlanStep {
  text: string;
  status: string;
}

export interface Provider {
  name: string;
  kind: string;
  ready: boolean;
  missing: string | null;
  efforts: Array<string>;
  canSteer: boolean;
  takesImages: boolean;
}

export interface PullRequest {
  url: string | null;
  number: number | null;
  state: string;
  ci: string;
  branch: string;
  text: string;
}

export interface Question {
  type: string;
  state: string;
  items: Array<QuestionItem>;
  answers: Record<string, Array<string>>;
  diff: string | null;
  tool: Tool | null;
  reason: string | null;
}

export interface QuestionItem {
  id: string;
  header: string;
  text: string;
  choices: Array<Choice>;
  multiSelect: boolean;
  freeText: boolean;
  headline: string;
  detail: string;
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
  result: string | null;
  summary: string | null;
  attention: boolean;
  late: boolean;
  usage: Usage;
  project: string;
  jobTitle: string;
  jobName: string | null;
  label: string;
  note: string | null;
  warnings: Array<string>;
  resumesAt: string | null;
  changeId: string | null;
  verified: boolean | null;
  verifyOutput: string | null;
  check: Check | null;
  refusedHosts: Array<string>;
  base: string | null;
  item: string | null;
  round: number | null;
}

export interface Spend {
  today: Usage;
  total: Usage;
  perDay: Usage | null;
  text: string;
}

export interface Task {
  id: string;
  project: string;
  title: string;
  state: "question" | "review" | "failed" | "working" | "queued" | "done";
  jobId: string;
  item: string | null;
  runId: string | null;
  changeId: string | null;
  chatId: string | null;
  verdict: string | null;
  detail: string | null;
  usage: Usage | null;
  actions: Array<Action>;
}

export interface TaskCount {
  state: "question" | "review" | "failed" | "working" | "queued" | "done";
  count: number;
}

export interface Tool {
  name: string;
  title: string;
  status: string;
  input: string;
  output: string;
  diff: string | null;
  paths: Array<string>;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cost: number | null;
  text: string;
}

export interface ChangeAskParams {
  changeId: string;
  text?: string | null;
}

export interface ChangeBranchParams {
  changeId: string;
  name?: string | null;
}

export interface ChangeGetParams {
  changeId: string;
  path?: string | null;
  brief?: boolean;
}

export interface ChangeListParams {
  project?: string | null;
  jobId?: string | null;
  chatId?: string | null;
  state?: "open" | "applied" | "reverted" | "discarded" | "superseded" | null;
  before?: string | null;
  limit?: number | null;
}

export interface ChangePublishParams {
  changeId: string;
  draft?: boolean | null;
  base?: string | null;
}

export interface ChatAnswerParams {
  chatId: string;
  entryId: string;
  answers: Record<string, Array<string>>;
  reason?: string | null;
}

export interface ChatCancelParams {
  chatId: string;
  entryId?: string | null;
}

export interface ChatContinueParams {
  chatId: string;
  entryId: string;
  atReset?: boolean;
}

export interface ChatCreateParams {
  project: string;
  title?: string | null;
  provider?: string | null;
  model?: string | null;
  permissions?: "read" | "ask" | "edit" | "auto" | null;
  effort?: string | null;
}

export interface ChatExportParams {
  chatId: string;
  paged?: boolean | null;
  after?: string | null;
}

export interface ChatForkParams {
  chatId: string;
  entryId: string;
  text?: string | null;
}

export interface ChatHistoryParams {
  chatId: string;
  before?: string | null;
  limit?: number | null;
}

export interface ChatKeepJobsParams {
  chatId: string;
  entryId: string;
  jobs: Array<KeptJob>;
}

export interface ChatListParams {
  project?: string | null;
  archived?: boolean | null;
  before?: string | null;
  limit?: number | null;
  spawned?: boolean | null;
  jobId?: string | null;
}

export interface ChatOpenParams {
  chatId: string;
  limit?: number | null;
}

export interface ChatRevokeParams {
  chatId: string;
  grantId: string;
}

export interface ChatSearchParams {
  query: string;
  project?: string | null;
  limit?: number | null;
}

export interface ChatSendParams {
  chatId: string;
  text: string;
  messageId?: string | null;
  steer?: boolean | null;
  attachments?: Array<Attachment> | null;
}

export interface ChatUpdateParams {
  chatId: string;
  title?: string | null;
  archived?: boolean | null;
  unread?: boolean | null;
  provider?: string | null;
  model?: string | null;
  permissions?: "read" | "ask" | "edit" | "auto" | null;
  effort?: string | null;
  revoke?: Array<string> | null;
  mcpServers?: Array<McpServer> | null;
}

export interface ClientUpdateParams {
  timezone: string;
}

export interface CommandParseParams {
  text: string;
  project?: string | null;
}

export interface FileApplyParams {
  path: string;
  text: string;
  dryRun?: boolean;
  project?: string | null;
}

export interface FileConfigureParams {
  uri: string;
  provider?: string | null;
  model?: string | null;
  effort?: string | null;
  permissions?: "read" | "ask" | "edit" | "auto" | null;
}

export interface FileEditParams {
  uri: string;
  version: number;
  start: number;
  end: number;
  text: string;
}

export interface FileSendParams {
  uri: string;
  block: string;
}

export interface FindingFixParams {
  project: string;
  path: string;
  line: number;
  message: string;
}

export interface InboxDismissParams {
  itemId?: string | null;
  project?: string | null;
}

export interface JobCreateParams {
  chatId: string;
  instruction: string;
  mode: "inline" | "spawn";
  schedule: string;
  options?: Record<string, unknown> | null;
}

export interface JobHostParams {
  jobId: string;
  host: string;
}

export interface JobListParams {
  chatId?: string | null;
  project?: string | null;
}

export interface JobRemoveParams {
  jobId: string;
  stop?: boolean | null;
}

export interface JobRevokeParams {
  jobId: string;
  grantId?: string | null;
}

export interface JobUpdateParams {
  jobId: string;
  instruction?: string | null;
  mode?: "inline" | "spawn" | null;
  schedule?: string | null;
  options?: Record<string, unknown> | null;
}

export type NothingParams = Record<string, never>;

export interface OfChangeParams {
  changeId: string;
}

export interface OfChatParams {
  chatId: string;
}

export interface OfJobParams {
  jobId: string;
}

export interface OfProjectParams {
  project: string;
}

export interface OfRunParams {
  runId: string;
}

export interface OfTaskParams {
  taskId: string;
}

export interface ProjectFilterParams {
  project?: string | null;
}

export interface ProjectTrustParams {
  project: string;
  trusted: boolean;
}

export interface ProviderModelsParams {
  provider: string;
  project?: string | null;
}

export interface RunListParams {
  jobId?: string | null;
  project?: string | null;
  since?: string | null;
  status?: "queued" | "running" | "waiting" | "completed" | "failed" | "cancelled" | "skipped" | null;
  before?: string | null;
  limit?: number | null;
}

export interface SchedulePreviewParams {
  schedule: string;
  timezone?: string | null;
  after?: string | null;
  count?: number | null;
}

export interface TaskCreateParams {
  project: string;
  text?: string | null;
  attachments?: Array<Attachment> | null;
  permissions?: "read" | "ask" | "edit" | "auto" | null;
  file?: string | null;
  list?: string | null;
}

export interface TaskListParams {
  project?: string | null;
  jobId?: string | null;
  state?: "question" | "review" | "failed" | "working" | "queued" | "done" | null;
  before?: string | null;
  limit?: number | null;
}

export interface AnsweredResult {
  accepted: boolean;
}

export interface AppliedResult {
  chatId: string | null;
  changes: Array<FileChange>;
  project: string;
}

export interface ChangeBranchedResult {
  change: Change;
  branch: string;
}

export interface ChangeDiffResult {
  change: Change;
  diff: string;
  before: string | null;
  after: string | null;
}

export interface ChangeIdResult {
  changeId: string;
}

export interface ChangePageResult {
  changes: Array<Change>;
  cursor: string | null;
}

export interface ChatDeltaResult {
  chatId: string;
  entryId: string;
  text: string;
}

export interface ChatEntryResult {
  chatId: string;
  entry: Entry;
}

export interface ChatIdResult {
  chatId: string;
}

export interface ChatPageResult {
  chats: Array<Chat>;
  cursor: string | null;
}

export interface CommandsResult {
  commands: Array<Command>;
}

export interface CommandsChangedResult {
  project: string;
}

export interface DismissedResult {
  dismissed: number;
}

export type DoneResult = Record<string, never>;

export interface EntryPageResult {
  entries: Array<Entry>;
  cursor: string | null;
}

export interface ExportedResult {
  text: string;
}

export interface ExportedChatResult {
  text: string;
  cursor?: string | null;
}

export interface ForkedResult {
  chat: Chat;
  text: string;
  attachments: Array<Attachment>;
}

export interface FoundChatResult {
  chat: Chat;
  resumeCommand: string | null;
}

export interface HostStatusResult {
  version: string;
  pid: number;
  startedAt: string;
  clients: number;
  turns: number;
  jobs: number;
  timezone: string;
  database: string;
  problems: Array<string>;
  supervised?: boolean;
}

export type InboxChangedResult = Record<string, never>;

export interface InboxItemsResult {
  items: Array<InboxItem>;
  summary: string;
}

export interface InboxShowResult {
  project: string | null;
}

export interface JobIdResult {
  jobId: string;
}

export interface JobRemovedResult {
  jobId: string;
  chatId: string;
  reason: string;
}

export interface JobsResult {
  jobs: Array<Job>;
}

export interface MatchesResult {
  matches: Array<Match>;
}

export interface ModelsResult {
  models: Array<Model>;
}

export interface OneChangeResult {
  change: Change;
}

export interface OneChatResult {
  chat: Chat;
}

export interface OneJobResult {
  job: Job;
}

export interface OneRunResult {
  run: Run;
}

export interface OneTaskResult {
  task: Task;
}

export interface OpenedChatResult {
  chat: Chat;
  entries: Array<Entry>;
  cursor: string | null;
}

export interface ParsedArmResult {
  kind: string;
  instruction: string;
  mode: string;
  schedule: string;
  options: Record<string, unknown>;
}

export interface ParsedCompactResult {
  kind: string;
  focus: string;
}

export interface ParsedErrorResult {
  kind: string;
  message: string;
  fix: string | null;
  fixes: Array<LineFix>;
}

export interface ParsedManageResult {
  kind: string;
  subcommand: string;
  jobId: string | null;
}

export interface ParsedPromptResult {
  kind: string;
}

export interface PopupResult {
  type: number;
  message: string;
  chatId: string | null;
  actions: Array<Action>;
}

export interface PreviewResult {
  description: string;
  next: Array<string>;
  timezone: string;
}

export interface ProjectStateResult {
  project: string;
  trusted: boolean;
  ownSettings: Array<string>;
}

export interface ProvidersResult {
  providers: Array<Provider>;
  default: string;
  permissions: Array<PermissionLevel>;
  defaultPermissions: string;
}

export interface RunPageResult {
  runs: Array<Run>;
  cursor: string | null;
  usage: Usage;
}

export interface RunRemovedResult {
  runId: string;
  jobId: string;
}

export interface SentResult {
  entryId: string;
}

export interface StoppingResult {
  reason: string;
}

export interface TaskPageResult {
  tasks: Array<Task>;
  cursor: string | null;
  counts: Array<TaskCount>;
  summary: string;
}

export interface TasksChangedResult {
  project: string;
}

export interface TasksStartedResult {
  tasks: Array<Task>;
  chatId: string | null;
  known: number;
  warnings: Array<string>;
}

export interface TriedResult {
  state: string;
  text: string;
  output: string;
}
