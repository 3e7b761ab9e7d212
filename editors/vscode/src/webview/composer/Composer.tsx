/** The message box. The textarea owns its text, so that undo and input methods work as usual. */

import type { Ref } from "preact";
import { useImperativeHandle, useRef, useState } from "preact/hooks";
import type { Analysis, ChatNews, ChatState, Edit, Fix } from "../../shared/bridge";
import { messageOf } from "../../shared/words";
import { ask, tell, useNews } from "../host";
import { Icon, IconButton } from "../parts/basics";
import { AgentMenus } from "./AgentMenus";
import { Attachments, readFile, useAttachments } from "./Attachments";
import { Feedback, Underlines } from "./Feedback";
import { Listbox } from "./Listbox";
import { Meter } from "./Meter";
import { usePicker } from "./usePicker";
import { useStrayFocus } from "./useStrayFocus";

export interface ComposerHandle {
  insert(text: string): void;
}

interface Props {
  handle: Ref<ComposerHandle>;
  state: ChatState;
  lastSent: string | undefined;
  onSend: () => void;
}

export function Composer({ handle, state, lastSent, onSend }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const visit = useRef(0);
  /** A send that failed may have arrived. Under the same id, a second try cannot double it. */
  const unsent = useRef<{ text: string; id: string }>(null);
  const [text, setText] = useState("");
  const [latest, setAnalysis] = useState<Analysis | null>(null);
  const [setAside, setSetAside] = useState("");
  const [failure, setFailure] = useState<string>();
  const attachments = useAttachments(state.chatId);
  /** The first message turns a new chat into one with an id, also when it then fails. */
  const latestAttachments = useRef(attachments);
  latestAttachments.current = attachments;
  const { chat, agent, providers } = state;
  const isBusy = chat !== null && chat.status !== "idle" && state.status.state === "connected";
  const canSteer =
    isBusy && providers?.providers.some((each) => each.name === agent.provider && each.canSteer);
  const analysis = text.trim() ? latest : null;
  const current = () => box.current?.value ?? "";

  const apply = ({ start, end, text }: Edit) => {
    box.current?.focus();
    box.current?.setSelectionRange(start, end);
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- no other edit can be undone
    document.execCommand("insertText", false, text);
  };
  const picker = usePicker(current, apply);
  const replace = (text: string) => {
    apply({ start: 0, end: current().length, text });
    picker.close();
  };
  const insert = (text: string) => {
    const { length } = current();
    const gap = /\S$/.test(current()) && /^\S/.test(text) ? " " : "";
    apply({ start: length, end: length, text: length ? gap + text : text.trimStart() });
  };
  const put = (text: string) => {
    if (box.current) box.current.value = text;
    setText(text);
    setAnalysis(null);
    picker.close();
  };
  const suggest = () => picker.open(current(), box.current?.selectionEnd ?? 0);
  const fix = (chosen: Fix | undefined): boolean => {
    const fits = chosen !== undefined && analysis?.text === current();
    if (fits) replace(chosen.text);
    return fits;
  };

  const onInput = () => {
    setText(current());
    setFailure(undefined);
    tell("edit", visit.current, current());
    suggest();
  };

  const attach = (event: Event, transfer: DataTransfer | null) => {
    const files = [...(transfer?.files ?? [])];
    const uris = transfer?.getData("text/uri-list").match(/^(?:file|vscode-remote):.*/gm);
    if (files.length) {
      Promise.all(files.map(readFile)).then(attachments.add, (error: unknown) =>
        setFailure(messageOf(error)),
      );
    } else if (uris) {
      tell("addFiles", uris);
    } else {
      return;
    }
    event.preventDefault();
    event.stopPropagation();
  };

  const send = (steer: boolean) => {
    const [text, attached] = [current(), attachments.current()];
    if (!text.trim() && !attached.length) return;
    attachments.set([]);
    const id = unsent.current?.text === text ? unsent.current.id : crypto.randomUUID();
    unsent.current = null;
    put("");
    setFailure(undefined);
    tell("edit", visit.current, "");
    onSend();
    ask("send", { text, messageId: id, attachments: attached, steer }).catch((error: unknown) => {
      latestAttachments.current.add(attached);
      unsent.current = { text, id };
      put(current() ? `${text}\n${current()}` : text);
      tell("edit", visit.current, current());
      setFailure(messageOf(error));
    });
  };

  /** True if the key did something. */
  const takeKey = (event: KeyboardEvent): boolean => {
    const { key, shiftKey, altKey } = event;
    const withControl = event.ctrlKey || event.metaKey;
    const asksForFix = key === "Tab" ? !shiftKey && !withControl : key === "." && withControl;
    const preferred = analysis?.fixes.find((each) => each.isPreferred);
    if (asksForFix && picker.active < 0 && fix(preferred)) return true;
    if (picker.takeKey(event)) return true;
    if (key === "Enter" && !shiftKey && (withControl || altKey || state.sendKey === "enter")) {
      send(altKey && canSteer === true);
    } else if (key === " " && event.ctrlKey) {
      suggest();
    } else if (key === "ArrowUp" && !current() && lastSent) {
      replace(lastSent);
    } else {
      if (/^(Arrow|Home|End|Page)/.test(key)) picker.close();
      return false;
    }
    return true;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || !takeKey(event)) return;
    event.preventDefault();
    // The editor would also run its own binding for the key.
    event.stopPropagation();
  };

  useImperativeHandle(handle, () => ({ insert }));
  useNews((news: ChatNews) => {
    if (news.type === "draft") {
      visit.current = news.visit;
      put(news.text);
      setSetAside(news.setAside);
      setFailure(undefined);
    } else if (news.type === "analysis") {
      setAnalysis(news.analysis);
    } else if (news.type === "insert") {
      insert(news.text);
    } else if (news.type === "attach") {
      latestAttachments.current.add([news.attachment]);
    } else if (news.type === "focus") {
      box.current?.focus();
    }
  });
  useStrayFocus(box);

  const isEmpty = !text.trim() && !attachments.current().length;
  const isOpen = picker.items.length > 0;
  return (
    <div
      class="composer"
      onPaste={(event) => attach(event, event.clipboardData)}
      onDrop={(event) => attach(event, event.dataTransfer)}
      onDragOver={(event) => event.preventDefault()}
    >
      {isOpen && (
        <Listbox
          id="picker"
          label="Suggestions"
          options={picker.items}
          active={picker.active}
          onPick={picker.pick}
        />
      )}
      {setAside && (
        <div class="set-aside" title={setAside}>
          <span class="grow clipped">Draft set aside: {setAside}</span>
          <button class="link" onClick={() => tell("restoreDraft")}>
            Bring it back
          </button>
        </div>
      )}
      <Attachments all={attachments.current()} onChange={attachments.set} />
      <div class="writing">
        <div class="layers">
          <Underlines text={text} analysis={analysis} />
          <textarea
            ref={box}
            rows={1}
            spellcheck={false}
            placeholder={isBusy ? "Queue another message" : "Ask anything, / for commands"}
            aria-label="Message"
            aria-autocomplete="list"
            aria-controls="picker"
            aria-describedby="feedback"
            aria-activedescendant={picker.active < 0 ? undefined : `picker-${picker.active}`}
            onInput={onInput}
            onKeyDown={onKeyDown}
            onBlur={picker.close}
            onClick={picker.close}
          />
        </div>
      </div>
      <Feedback analysis={analysis} onFix={fix} />
      {failure && (
        <div class="feedback" role="alert">
          <div class="note error">
            <Icon name="error" />
            <span class="grow">Not sent: {failure}</span>
          </div>
        </div>
      )}
      <div class="toolbar">
        <AgentMenus state={state} />
        <span class="grow" />
        {chat && <Meter context={chat.context} />}
        {canSteer && !isEmpty && (
          <IconButton
            icon="merge"
            label="Steer: add it to this turn (Alt+Enter)"
            onClick={() => send(true)}
          />
        )}
        {isBusy && <IconButton icon="stop-circle" label="Stop" onClick={() => tell("stop")} />}
        {/* It keeps its place during a turn, or a double click would land on Stop. */}
        <button
          class="icon"
          title="Send"
          aria-label="Send"
          disabled={isEmpty}
          onClick={() => send(false)}
        >
          <Icon name="send" />
        </button>
      </div>
    </div>
  );
}
