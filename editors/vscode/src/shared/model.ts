/** The server's objects, and the few names that the views add to them. */

import type { ChatCreateParams, Question } from "./protocol";

export type * from "./protocol";
export type {
  EntryPageResult as EntryPage,
  ProvidersResult as Providers,
  RunPageResult as RunPage,
} from "./protocol";

export type Answers = Question["answers"];

/** Who answers in a chat, and what they may do. */
export type Agent = Pick<ChatCreateParams, "provider" | "model" | "permissions">;

/** The server's commands that get an icon or a confirmation here. */
export const COMMANDS = {
  pause: "kanna.job.pause",
  resume: "kanna.job.resume",
  run: "kanna.job.run",
  showRuns: "kanna.job.showRuns",
  remove: "kanna.job.remove",
} as const;
