/** A chat with nothing in it yet. */

import type { ChatState } from "../../shared/bridge";
import { tell } from "../host";
import { Icon, Warning } from "../parts/basics";

const STARTERS = [
  { label: "/", text: "/", words: "Skills and commands" },
  {
    label: "/cron",
    text: "/cron summarise the new commits spawn @daily permissions=read",
    words: "Schedule a job",
  },
  { label: "@", text: "@", words: "Mention a file" },
];

export function Welcome({ state, onStart }: { state: ChatState; onStart: (text: string) => void }) {
  const { project, projectName, chatId, providers, agent } = state;
  const missing = providers?.providers.find((each) => each.name === agent.provider)?.missing;
  return (
    <div class="welcome">
      <h1>Ask now, or on a schedule</h1>
      {chatId === null && (
        <button class="link" title={project ?? undefined} onClick={() => tell("chooseProject")}>
          <Icon name="root-folder" /> {projectName ?? "Choose a folder"}
        </button>
      )}
      <div class="starters">
        {STARTERS.map(({ label, text, words }) => (
          <button onClick={() => onStart(text)}>
            <code>{label}</code> {words}
          </button>
        ))}
      </div>
      {missing && <Warning text={missing} />}
    </div>
  );
}
