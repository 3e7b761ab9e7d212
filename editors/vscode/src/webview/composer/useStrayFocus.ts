import type { RefObject } from "preact";
import { useEffect } from "preact/hooks";

/**
 * Gives `box` the keyboard when the page has it and nothing in the page does: when the editor has
 * focused the page, or when the button that was pressed has gone, as an answered question's does.
 */
export function useStrayFocus(box: RefObject<HTMLElement | null>): void {
  useEffect(() => {
    const adopt = () => {
      const isStray = document.hasFocus() && document.activeElement === document.body;
      if (isStray && getSelection()?.type !== "Range") box.current?.focus();
    };
    adopt();
    window.addEventListener("focus", adopt);
    return () => window.removeEventListener("focus", adopt);
  });
}
