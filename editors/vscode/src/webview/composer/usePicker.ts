/** The completions at the cursor, and which of them is chosen. */

import { useRef, useState } from "preact/hooks";
import type { Edit, Suggestion } from "../../shared/bridge";
import { ask } from "../host";
import { step } from "./Listbox";

interface Shown {
  text: string;
  items: Suggestion[];
  active: number;
}

const CLOSED: Shown = { text: "", items: [], active: -1 };

export function usePicker(currentText: () => string, apply: (edit: Edit) => void) {
  const [shown, show] = useState(CLOSED);
  const asked = useRef(0);

  const close = () => {
    asked.current += 1;
    show(CLOSED);
  };
  const open = (text: string, cursor: number) => {
    const turn = ++asked.current;
    ask("suggest", text, cursor).then(
      (items) => turn === asked.current && show(offer(text, cursor, items)),
      close,
    );
  };
  /** False if there is nothing to pick, or the list is of an older text. */
  const pick = (index: number): boolean => {
    const item = shown.text === currentText() ? shown.items[index] : undefined;
    close();
    if (item) apply(item.edit);
    return item !== undefined;
  };
  /** True if the key was the picker's. */
  const takeKey = ({ key, shiftKey, ctrlKey, metaKey }: KeyboardEvent): boolean => {
    const { items, active } = shown;
    if (!items.length || shiftKey || ctrlKey || metaKey) return false;
    const next = step(key, active, items.length);
    if (next !== undefined) show({ ...shown, active: next });
    else if (key === "Escape") close();
    else if (key === "Tab") pick(Math.max(active, 0));
    else return key === "Enter" && pick(active);
    return true;
  };
  return { items: shown.items, active: shown.active, open, close, pick, takeKey };
}

/** Enter takes an item only to finish a word that was begun. Otherwise it sends. */
function offer(text: string, cursor: number, items: Suggestion[]): Shown {
  const isTyped = ({ edit }: Suggestion) => edit.text.trim() === text.slice(edit.start, edit.end);
  if (items.every(isTyped)) return CLOSED;
  const isBegun = items.some(({ edit }) => edit.start < cursor) && !items.some(isTyped);
  return { text, items, active: isBegun ? 0 : -1 };
}
