/** What goes along with the next message: images, and text that the editor adds. */

import { useState } from "preact/hooks";
import type { Attachment } from "../../shared/model";
import { Icon, IconButton } from "../parts/basics";

/** By chat. They can be megabytes, so they are not stored with the draft. */
const held = new Map<string | null, Attachment[]>();

export function useAttachments(chatId: string | null) {
  const [, redraw] = useState({});
  const current = () => held.get(chatId) ?? [];
  const set = (all: Attachment[]) => {
    held.set(chatId, all);
    redraw({});
  };
  return { current, set, add: (more: Attachment[]) => set([...current(), ...more]) };
}

export async function readFile(file: File): Promise<Attachment> {
  const label = file.name;
  if (!file.type.startsWith("image/")) return { label, text: await file.text() };
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(new Error(`${label} could not be read.`));
    reader.readAsDataURL(file);
  });
  return { label, mediaType: file.type, data: (reader.result as string).split(",")[1] };
}

export function Attachments(props: { all: Attachment[]; onChange: (all: Attachment[]) => void }) {
  const { all, onChange } = props;
  if (!all.length) return null;
  return (
    <ul class="attachments" aria-label="Attachments">
      {all.map(({ label, data }, index) => (
        <li class="tag">
          <Icon name={data ? "file-media" : "file"} />
          <span class="clipped">{label}</span>
          <IconButton
            icon="close"
            label={`Remove ${label ?? ""}`}
            onClick={() => onChange(all.toSpliced(index, 1))}
          />
        </li>
      ))}
    </ul>
  );
}
