/** The list that opens above the message box, for the picker and for the menus. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { Icon } from "../parts/basics";

export interface Option {
  label: string;
  icon: string;
  description: string;
}

interface Props {
  id: string;
  label: string;
  options: Option[];
  /** -1: none. */
  active: number;
  onPick: (index: number) => void;
}

/** The focus stays with the control that opened it. */
export function Listbox({ id, label, options, active, onPick }: Props) {
  const list = useRef<HTMLUListElement>(null);
  useLayoutEffect(() => {
    list.current?.children[Math.max(active, 0)]?.scrollIntoView({ block: "nearest" });
  }, [active, options[0]?.label]);
  return (
    <ul
      class="listbox"
      id={id}
      ref={list}
      role="listbox"
      aria-label={label}
      tabIndex={-1}
      onMouseDown={(event) => event.preventDefault()}
    >
      {options.map((option, index) => (
        <li
          id={`${id}-${index}`}
          role="option"
          aria-selected={index === active}
          title={option.description}
          onClick={() => onPick(index)}
        >
          <Icon name={option.icon} />
          <span class="label">{option.label}</span>
          <span class="description">{option.description}</span>
        </li>
      ))}
    </ul>
  );
}

/** Where an arrow key leads, or undefined for any other key. */
export function step(key: string, active: number, count: number): number | undefined {
  if (key === "ArrowDown") return (active + 1) % count;
  if (key === "ArrowUp") return active <= 0 ? count - 1 : active - 1;
  return undefined;
}
