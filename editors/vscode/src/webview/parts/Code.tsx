import hljs from "highlight.js/lib/common";
import { useMemo } from "preact/hooks";
import { CopyButton } from "./basics";

/** Past this, colouring a block again for every streamed word would stall the page. */
const LONGEST_COLOURED = 20_000;

export function Code({ text, language }: { text: string; language: string }) {
  const html = useMemo(
    () =>
      text.length <= LONGEST_COLOURED && hljs.getLanguage(language)
        ? hljs.highlight(text, { language, ignoreIllegals: true }).value
        : null,
    [text, language],
  );
  return (
    <div class="code">
      <pre>
        {/* eslint-disable-next-line no-restricted-syntax -- highlight.js escapes all of the text */}
        {html === null ? <code>{text}</code> : <code dangerouslySetInnerHTML={{ __html: html }} />}
      </pre>
      <CopyButton text={text} />
    </div>
  );
}
