/** The server's objects, and the few names that the views add to them. */

import type { ChatCreateParams, ChatSendParams, Question } from "./protocol";

export type * from "./protocol";
export type {
  EntryPageResult as EntryPage,
  ProvidersResult as Providers,
  RunPageResult as RunPage,
} from "./protocol";

export type Answers = Question["answers"];

/** Who answers in a chat, and what they may do. */
export type Agent = Pick<ChatCreateParams, "provider" | "model" | "permissions" | "effort">;

export type Attachment = NonNullable<ChatSendParams["attachments"]>[number];

/** The server's commands that get an icon or a confirmation here. */
export const COMMANDS = {
  pause: "kanna.job.pause",
  resume: "kanna.job.resume",
  run: "kanna.job.run",
  showRuns: "kanna.job.showRuns",
  remove: "kanna.job.remove",
  stop: "kanna.job.stop",
  clearNotes: "kanna.job.clearNotes",
  revoke: "kanna.job.revoke",
  review: "kanna.change.show",
  dismiss: "kanna.inbox.dismiss",
} as const;

/** What can be done with a change. Each is also a button above its review. */
export const CHANGE_COMMANDS = {
  update: "kanna.change.update",
  apply: "kanna.change.apply",
  revert: "kanna.change.revert",
  discard: "kanna.change.discard",
  publish: "kanna.change.publish",
  branch: "kanna.change.branch",
  ask: "kanna.change.ask",
} as const;

export const TASK_COMMANDS = {
  run: "kanna.task.run",
  stop: "kanna.task.stop",
  dismiss: "kanna.task.dismiss",
} as const;
