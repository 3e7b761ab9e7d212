import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { ChatNews, ChatState, Mark } from "../../shared/bridge";
import type { EntryPage } from "../../shared/model";
import { Composer, type ComposerHandle } from "../composer/Composer";
import { remember, tell, useNews, useReady } from "../host";
import { Icon } from "../parts/basics";
import { Offline } from "../parts/Offline";
import { interrupted, withNews } from "./entries";
import { Grants } from "./Grants";
import { JobsPanel } from "./JobsPanel";
import { Transcript } from "./Transcript";
import { Welcome } from "./Welcome";

const LOADING: ChatState = {
  status: { state: "connecting" },
  project: null,
  projectName: null,
  chatId: null,
  chat: null,
  agent: {},
  providers: null,
  jobs: [],
  sendKey: "enter",
};

/** Null until the chat's entries have come. Draws once a frame, however fast the words arrive. */
function useTranscript(): EntryPage | null {
  const [drawn, draw] = useState<EntryPage | null>(null);
  const latest = useRef({ held: drawn, frame: 0 }).current;
  useNews((news: ChatNews) => {
    switch (news.type) {
      case "turn":
        latest.held = null;
        draw(null);
        return;
      case "state":
        if (latest.held === null || news.state.status.state !== "stopped") return;
        latest.held = { ...latest.held, entries: latest.held.entries.map(interrupted) };
        draw(latest.held);
        return;
      case "transcript":
      case "older":
      case "entry":
      case "delta":
        if (latest.held === null && news.type !== "transcript") return;
        latest.held = withNews(latest.held ?? { entries: [], cursor: null }, news);
        cancelAnimationFrame(latest.frame);
        latest.frame = requestAnimationFrame(() => draw(latest.held));
    }
  });
  return drawn;
}

function ChatPage() {
  const [state, setState] = useState(LOADING);
  const [sends, setSends] = useState(0);
  const [mark, setMark] = useState<Mark>();
  const composer = useRef<ComposerHandle>(null);
  const held = useTranscript();
  const { status, chat, chatId, jobs } = state;
  const isConnected = status.state === "connected";
  const isEmpty = chatId === null || held?.entries.length === 0;
  useNews((news: ChatNews) => {
    if (news.type === "state") setState(news.state);
    else if (news.type === "reveal") setMark(news);
    else if (news.type === "turn") setMark(undefined);
  });
  useReady();
  useEffect(() => {
    if (chatId !== null) remember({ chatId });
  }, [chatId]);

  return (
    <main class="chat">
      {held && !isEmpty ? (
        <Transcript key={chatId} {...{ held, chat, jobs, isConnected, sends, mark }} />
      ) : (
        <div class="transcript">
          {!isEmpty && !isConnected && status.state !== "connecting" && (
            <p class="welcome muted">This chat can be read once kanna-ls runs again.</p>
          )}
          {isEmpty && isConnected && (
            <Welcome state={state} onStart={(text) => composer.current?.insert(text)} />
          )}
        </div>
      )}
      {/* Without a key it is mistaken for the div above, and the message box is made anew. */}
      <div key="foot" class="column foot">
        <Offline status={status} />
        {chat?.archived && (
          <div class="banner">
            <Icon name="archive" />
            <span class="grow">This chat is archived.</span>
            <button class="secondary" onClick={() => tell("unarchive")}>
              Unarchive
            </button>
          </div>
        )}
        {isConnected && chat && <Grants grants={chat.grants} holder="chat" />}
        {isConnected && <JobsPanel key={chatId} jobs={jobs} />}
        <Composer handle={composer} state={state} onSend={() => setSends(sends + 1)} />
      </div>
    </main>
  );
}

window.addEventListener("focus", () => tell("setFocused", true));
window.addEventListener("blur", () => tell("setFocused", false));
render(<ChatPage />, document.body);
