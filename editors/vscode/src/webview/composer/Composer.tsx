/** The message box. The textarea owns its text, so that undo and input methods work as usual. */

import type { Ref } from "preact";
import { useImperativeHandle, useRef, useState } from "preact/hooks";
import type { Analysis, ChatNews, ChatState, Edit, Fix } from "../../shared/bridge";
import type { Attachment } from "../../shared/model";
import { messageOf } from "../../shared/words";
import { ask, tell, useNews } from "../host";
import { Icon, IconButton } from "../parts/basics";
import { AgentMenus } from "./AgentMenus";
import { Attachments, readFile } from "./Attachments";
import { Feedback, Underlines } from "./Feedback";
import { Listbox } from "./Listbox";
import { Meter } from "./Meter";
import { Recall } from "./recall";
import { useEscape } from "./useEscape";
import { usePicker } from "./usePicker";
import { useStrayFocus } from "./useStrayFocus";

export interface ComposerHandle {
  insert(text: string): void;
}

interface Props {
  handle: Ref<ComposerHandle>;
  state: ChatState;
  onSend: () => void;
}

export function Composer({ handle, state, onSend }: Props) {
  const box = useRef<HTMLTextAreaElement>(null);
  const visit = useRef(0);
  /** A send that failed may have arrived. Under the same id, a second try cannot double it. */
  const unsent = useRef<{ text: string; id: string }>(null);
  const [text, setText] = useState("");
  const [latest, setAnalysis] = useState<Analysis | null>(null);
  const [setAside, setSetAside] = useState("");
  const [failure, setFailure] = useState<string>();
  const [attachments, showAttachments] = useState<Attachment[]>([]);
  /** For what finishes later, such as reading a file. */
  const attached = useRef(attachments);
  const recall = useRef<Recall>(null);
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
    recall.current = null;
    picker.close();
  };
  const setAttachments = (all: Attachment[]) => {
    showAttachments((attached.current = all));
    tell("edit", visit.current, { attachments: all });
  };
  const addAttachments = (more: Attachment[]) => setAttachments([...attached.current, ...more]);
  /** False unless the box is empty or holds a recalled message as it was, so no typing is lost. */
  const walk = (by: 1 | -1): boolean => {
    if (!current()) recall.current ??= new Recall((before) => ask("listSent", before));
    const walking = recall.current;
    walking?.step(by).then(
      () => {
        if (walking !== recall.current) return;
        replace(walking.text);
        recall.current = walking;
      },
      (error: unknown) => setFailure(messageOf(error)),
    );
    return walking !== null;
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
    recall.current = null;
    tell("edit", visit.current, { text: current() });
    suggest();
  };

  const attach = (event: Event, transfer: DataTransfer | null) => {
    const files = [...(transfer?.files ?? [])];
    const uris = transfer?.getData("text/uri-list").match(/^(?:file|vscode-remote):.*/gm);
    if (files.length) {
      Promise.all(files.map(readFile)).then(addAttachments, (error: unknown) =>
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
    const [text, attachments] = [current(), attached.current];
    if (!text.trim() && !attachments.length) return;
    setAttachments([]);
    const id = unsent.current?.text === text ? unsent.current.id : crypto.randomUUID();
    unsent.current = null;
    put("");
    setFailure(undefined);
    tell("edit", visit.current, { text: "" });
    onSend();
    ask("send", { text, messageId: id, attachments, steer }).catch((error: unknown) => {
      addAttachments(attachments);
      unsent.current = { text, id };
      put(current() ? `${text}\n${current()}` : text);
      tell("edit", visit.current, { text: current() });
      setFailure(`Not sent: ${messageOf(error)}`);
    });
  };

  /** From here on, Up and Down move within a recalled message. */
  const moveCursor = () => {
    recall.current = null;
    picker.close();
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
    } else if ((key === "ArrowUp" || key === "ArrowDown") && !(shiftKey || altKey || withControl)) {
      return walk(key === "ArrowUp" ? 1 : -1);
    } else {
      if (/^(Arrow|Home|End|Page)/.test(key)) moveCursor();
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
      showAttachments((attached.current = news.attachments));
      setSetAside(news.setAside);
      setFailure(undefined);
    } else if (news.type === "analysis") {
      setAnalysis(news.analysis);
    } else if (news.type === "insert") {
      insert(news.text);
    } else if (news.type === "attach") {
      addAttachments([news.attachment]);
    } else if (news.type === "focus") {
      box.current?.focus();
    }
  });
  useStrayFocus(box);
  useEscape(isBusy, () => tell("stop"));

  const isEmpty = !text.trim() && !attachments.length;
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
      <div class="box">
        {setAside && (
          <div class="set-aside" title={setAside}>
            <span class="grow clipped">Draft set aside: {setAside}</span>
            <button class="link" onClick={() => tell("restoreDraft")}>
              Bring it back
            </button>
          </div>
        )}
        <Attachments all={attachments} onChange={setAttachments} />
        <div class="writing">
          <div class="layers">
            <Underlines text={text} analysis={analysis} />
            <textarea
              ref={box}
              rows={1}
              spellcheck={false}
              placeholder={isBusy ? "Queue more, Esc to stop" : "Ask, or / for commands"}
              aria-label="Message"
              aria-autocomplete="list"
              aria-controls="picker"
              aria-describedby="feedback"
              aria-activedescendant={picker.active < 0 ? undefined : `picker-${picker.active}`}
              onInput={onInput}
              onKeyDown={onKeyDown}
              onBlur={picker.close}
              onClick={moveCursor}
            />
          </div>
        </div>
        <Feedback analysis={analysis} onFix={fix} />
        {failure && (
          <div class="feedback" role="alert">
            <div class="note error">
              <Icon name="error" />
              <span class="grow">{failure}</span>
            </div>
          </div>
        )}
        <button
          class="icon send"
          title="Send"
          aria-label="Send"
          disabled={isEmpty}
          onClick={() => send(false)}
        >
          <Icon name="send" />
        </button>
      </div>
      <div class="toolbar">
        <div class="menus">
          <AgentMenus state={state} />
        </div>
        {/* Each control keeps its place, or a double click on Send could land on Stop. */}
        <span class="slot">
          {canSteer && !isEmpty ? (
            <IconButton
              icon="merge"
              label="Steer: add it to this turn (Alt+Enter)"
              onClick={() => send(true)}
            />
          ) : (
            chat && <Meter context={chat.context} />
          )}
        </span>
        <span class="slot">
          {isBusy && <IconButton icon="stop-circle" label="Stop" onClick={() => tell("stop")} />}
        </span>
      </div>
    </div>
  );
}
