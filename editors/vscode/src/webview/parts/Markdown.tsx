/** Markdown becomes elements token by token, never HTML, so that nothing in it can be markup. */

import markdownIt, { type Token } from "markdown-it";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { readPlace } from "../../shared/text";
import { Code } from "./Code";
import { FileLink, WithFiles } from "./FileLink";

const parser = markdownIt({ html: false, linkify: true, breaks: true });
// Or `setup.py` and `README.md` would be web sites.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

const WEB = /^(?:https?:\/\/|mailto:)/i;

export function Markdown({ text }: { text: string }) {
  const nodes = useMemo(() => render(parser.parse(text, {})), [text]);
  return <div class="markdown">{nodes}</div>;
}

function render(tokens: Token[]): ComponentChildren[] {
  const root: ComponentChildren[] = [];
  const open: { token: Token; children: ComponentChildren[] }[] = [];
  const add = (node: ComponentChildren) => (open.at(-1)?.children ?? root).push(node);
  for (const token of tokens) {
    const closed = token.nesting < 0 && open.pop();
    const isInLink = open.some((each) => each.token.type === "link_open");
    if (closed) add(wrap(closed.token, closed.children));
    else if (token.nesting > 0) open.push({ token, children: [] });
    else add(leaf(token, isInLink));
  }
  return root;
}

function wrap(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  if (token.type === "link_open") return link(attribute(token, "href"), children);
  if (token.tag === "ol") return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
  const align = /left|center|right/.exec(attribute(token, "style"))?.[0];
  return h(token.tag, { class: align }, children);
}

function leaf(token: Token, isInLink: boolean): ComponentChildren {
  const { content } = token;
  switch (token.type) {
    case "inline":
      return render(token.children ?? []);
    case "fence":
    case "code_block":
      return (
        <Code text={content.replace(/\n$/, "")} language={/\S*/.exec(token.info)?.[0] ?? ""} />
      );
    case "code_inline":
      return (
        <FileLink place={isInLink ? null : readPlace(content)}>
          <code>{content}</code>
        </FileLink>
      );
    case "image": {
      // Fetching it would tell its host whatever the model put in the address.
      const label = `[image: ${content || attribute(token, "src")}]`;
      return isInLink ? label : link(attribute(token, "src"), label);
    }
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return isInLink ? content : <WithFiles text={content} />;
  }
}

function link(target: string, children: ComponentChildren): ComponentChildren {
  return WEB.test(target) ? (
    <a href={target} title={target}>
      {children}
    </a>
  ) : (
    <FileLink place={readPlace(parser.normalizeLinkText(target))}>{children}</FileLink>
  );
}

function attribute(token: Token, name: string): string {
  return String(token.attrGet(name) ?? "");
}
