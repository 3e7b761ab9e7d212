import { useState } from "preact/hooks";
import type { Tool } from "../../shared/model";
import { baseName } from "../../shared/words";
import { Icon, StatusIcon } from "../parts/basics";
import { Code } from "../parts/Code";
import { FileLink } from "../parts/FileLink";
import { Diff, DiffSize } from "./Diff";

/** Folded, and only drawn once unfolded. A change to a file unfolds when it has been made. */
export function ToolCall({ tool }: { tool: Tool }) {
  const [chosen, choose] = useState<boolean>();
  const isOpen = chosen ?? (tool.diff !== null && tool.status === "completed");
  const toggle = (event: Event) => {
    event.preventDefault();
    choose(!isOpen);
  };
  return (
    <details class="tool" data-status={tool.status} open={isOpen}>
      <summary title={`${tool.title} (${tool.status})`} onClick={toggle}>
        <StatusIcon status={tool.status} />
        <span class="clipped">{tool.title}</span>
        {tool.status === "running" && (
          <span class="progress clipped">{tool.output.trimEnd().split("\n").at(-1)}</span>
        )}
        {tool.diff !== null && <DiffSize diff={tool.diff} />}
        <Icon name="chevron-right" />
      </summary>
      {isOpen && <Details tool={tool} />}
    </details>
  );
}

function Details({ tool }: { tool: Tool }) {
  const { diff, input, output, paths, status } = tool;
  return (
    <div class="details">
      {diff !== null ? (
        <Diff diff={diff} />
      ) : (
        <>
          {paths.map((path) => (
            <div>
              <FileLink place={{ path }}>{baseName(path)}</FileLink>
            </div>
          ))}
          {input && <Code text={input} language={input.startsWith("{") ? "json" : "bash"} />}
        </>
      )}
      {output && (diff === null || status === "failed") && <Code text={output} language="" />}
    </div>
  );
}
