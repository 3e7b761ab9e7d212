import type { Chat } from "../../shared/model";

const NEARLY_FULL = 80;

/** How much of the model's context window the chat takes. */
export function Meter({ context: { used, window } }: { context: Chat["context"] }) {
  if (!window) return null;
  const percent = Math.min(100, Math.round((100 * used) / window));
  const words = `Context: ${used.toLocaleString()} of ${window.toLocaleString()} tokens (${percent}%)`;
  return (
    <span
      class={percent < NEARLY_FULL ? "meter" : "meter full"}
      role="meter"
      title={words}
      aria-label={words}
      aria-valuenow={percent}
    >
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <circle cx="8" cy="8" r="6" />
        <circle cx="8" cy="8" r="6" pathLength={100} stroke-dasharray={`${percent} 100`} />
      </svg>
    </span>
  );
}
