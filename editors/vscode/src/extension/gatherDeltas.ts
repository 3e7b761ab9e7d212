import type { ChatNews } from "../shared/bridge";

const GATHER_FOR = 30;

type Post = (news: ChatNews) => void;

/** Joins streamed words, since each message to a webview is slow. All news keeps its order. */
export function gatherDeltas(post: Post): Post {
  let gathered: (ChatNews & { type: "delta" }) | undefined;
  let timer: NodeJS.Timeout | undefined;
  const flush = () => {
    clearTimeout(timer);
    if (gathered) post(gathered);
    gathered = undefined;
  };
  return (news) => {
    if (news.type === "delta" && news.entryId === gathered?.entryId) {
      gathered.text += news.text;
      return;
    }
    flush();
    if (news.type === "delta") {
      gathered = { ...news };
      timer = setTimeout(flush, GATHER_FOR);
    } else {
      post(news);
    }
  };
}
