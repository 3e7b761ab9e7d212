/** What goes along with the next message: images, and text that the editor adds. */

import type { Attachment } from "../../shared/model";
import { Icon, IconButton } from "../parts/basics";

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
