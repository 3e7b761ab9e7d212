/** Icons, buttons and pills. */

import type { FunctionComponent } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Action } from "../../shared/model";
import { IN_BACKTICKS } from "../../shared/text";
import { capital, clock, countdown } from "../../shared/words";
import { tell } from "../host";

const STATUS_ICONS: Record<string, string> = {
  queued: "ellipsis",
  running: "loading",
  waiting: "bell-dot",
  completed: "check",
  failed: "error",
  cancelled: "circle-slash",
  interrupted: "debug-disconnect",
  stopped: "debug-stop",
  withdrawn: "discard",
  open: "eye",
  applied: "check",
  reverted: "discard",
  discarded: "trash",
  superseded: "history",
  attention: "warning",
  skipped: "debug-step-over",
  ended: "sync",
};

export function Icon({ name }: { name: string }) {
  return <span class={`codicon codicon-${name}`} aria-hidden="true" />;
}

export function StatusIcon({ status }: { status: string }) {
  return <Icon name={STATUS_ICONS[status] ?? "circle-outline"} />;
}

export function Pill({ status, label }: { status: string; label?: string | null }) {
  return (
    <span class="pill" data-status={status}>
      <StatusIcon status={status} />
      {label ?? capital(status)}
    </span>
  );
}

/** Plain text with commands in backticks, as the server and models write. `part` draws each piece. */
export function Advice({
  text,
  part: Part,
}: {
  text: string;
  part?: FunctionComponent<{ text: string }>;
}) {
  const pieces = text.split(IN_BACKTICKS).map((each) => (Part ? <Part text={each} /> : each));
  return <>{pieces.map((piece, index) => (index % 2 ? <code>{piece}</code> : piece))}</>;
}

export function Warning({ text }: { text: string }) {
  return (
    <div class="note warning">
      <Icon name="warning" />
      <span class="grow plain">
        <Advice text={text} />
      </span>
    </div>
  );
}

export function IconButton(props: { icon: string; label: string; onClick: () => void }) {
  return (
    <button class="icon" title={props.label} aria-label={props.label} onClick={props.onClick}>
      <Icon name={props.icon} />
    </button>
  );
}

export function CopyButton({ text }: { text: string }) {
  const [isCopied, setCopied] = useState(false);
  const copy = () => {
    tell("copy", text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1200);
  };
  return <IconButton icon={isCopied ? "check" : "copy"} label="Copy" onClick={copy} />;
}

/** The server's buttons. With `urgent`, the first stands out. */
export function Actions({
  actions,
  urgent,
  disabled,
}: {
  actions: Action[];
  urgent?: boolean;
  disabled?: boolean;
}) {
  if (!actions.length) return null;
  return (
    <div class="actions">
      {actions.map((action, index) => (
        <button
          key={index}
          class={urgent ? (index ? "secondary" : "primary") : "link"}
          disabled={disabled}
          onClick={() => tell("act", action)}
        >
          {action.title}
        </button>
      ))}
    </div>
  );
}

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {clock(at)}
    </time>
  );
}

export function Countdown({ to }: { to: string }) {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setTimeout(() => setTicks(ticks + 1), 1000 - (Date.now() % 1000));
    return () => clearTimeout(timer);
  }, [ticks]);
  return (
    <time class="countdown" dateTime={to} title={`Next: ${new Date(to).toLocaleString()}`}>
      {countdown(to, Date.now())}
    </time>
  );
}
