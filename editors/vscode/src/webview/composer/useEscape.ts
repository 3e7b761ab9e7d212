import { useLayoutEffect } from "preact/hooks";

/** Calls `act` for an Esc anywhere in the page, unless it closes a list or is typed in a form. */
export function useEscape(isOn: boolean, act: () => void): void {
  useLayoutEffect(() => {
    const listen = ({ key, repeat, isComposing, defaultPrevented, target }: KeyboardEvent) => {
      const isTaken = repeat || isComposing || defaultPrevented;
      if (key === "Escape" && !isTaken && !(target instanceof HTMLInputElement)) act();
    };
    if (isOn) document.addEventListener("keydown", listen);
    return () => document.removeEventListener("keydown", listen);
  }, [isOn]);
}
