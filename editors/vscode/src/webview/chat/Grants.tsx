import type { Chat } from "../../shared/model";
import { revealed } from "../../shared/text";
import { Actions, Icon } from "../parts/basics";

/** What a chat or a job has been allowed for good, each with the button that withdraws it. */
export function Grants({ grants, holder }: Pick<Chat, "grants"> & { holder: "chat" | "job" }) {
  if (!grants.length) return null;
  return (
    <details class="panel grants">
      <summary>
        <Icon name="chevron-right" /> {grants.length} allowed for this {holder}
      </summary>
      <ul>
        {grants.map(({ id, text, actions }) => (
          <li key={id}>
            <span class="plain">{revealed(text)}</span>
            <Actions actions={actions} />
          </li>
        ))}
      </ul>
    </details>
  );
}
