import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Place } from "../../shared/bridge";
import { readPlace } from "../../shared/text";
import { ask, tell } from "../host";

/** A word with a file's ending, and perhaps a line. The disk decides whether it is one. */
const PATH = /((?<![\w./~-])[\w./~-]{1,200}\.[a-z]\w{0,9}(?::\d+(?:[:-]\d+)?)?)/i;

/** A link if the file exists, and otherwise just its text. */
export function FileLink(props: { place: Place | null; children: ComponentChildren }) {
  const { place, children } = props;
  const path = place?.path;
  const [found, setFound] = useState<string>();
  useEffect(() => {
    if (path) void ask("fileExists", path).then((exists) => exists && setFound(path));
  }, [path]);
  if (!place || found !== path) return <>{children}</>;
  const open = (event: Event) => {
    event.preventDefault();
    tell("openFile", place);
  };
  return (
    <a
      class="file"
      role="link"
      tabIndex={0}
      title={`Open ${place.path}`}
      onClick={open}
      onKeyDown={(event) => event.key === "Enter" && open(event)}
    >
      {children}
    </a>
  );
}

/** Plain text in which the names of files open them. */
export function WithFiles({ text }: { text: string }) {
  const parts = text.split(PATH);
  return (
    <>
      {parts.map((part, index) =>
        index % 2 ? <FileLink place={readPlace(part)}>{part}</FileLink> : part,
      )}
    </>
  );
}
