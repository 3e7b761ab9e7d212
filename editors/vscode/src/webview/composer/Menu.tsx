import { useState } from "preact/hooks";
import { Icon } from "../parts/basics";
import { Listbox, type Option, step } from "./Listbox";

export interface Choice extends Option {
  pick: () => void;
}

interface Props {
  name: string;
  value: string;
  choices: Choice[];
  onOpen: () => void;
}

export const CHOSEN = "check";

/** A button in the message box that opens a list of choices. */
export function Menu({ name, value, choices, onOpen }: Props) {
  const [isOpen, setOpen] = useState(false);
  const [moved, setMoved] = useState<number>();
  const active = moved ?? choices.findIndex((choice) => choice.icon === CHOSEN);
  const id = `${name.toLowerCase()}-menu`;
  const open = () => {
    setMoved(undefined);
    setOpen(true);
    onOpen();
  };
  const pick = (index: number) => {
    setOpen(false);
    choices[index]?.pick();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const next = step(event.key, active, choices.length);
    if (next !== undefined && !isOpen) open();
    else if (next !== undefined) setMoved(next);
    else if (isOpen && event.key === "Escape") setOpen(false);
    else if (isOpen && (event.key === "Enter" || event.key === " ")) pick(active);
    else return;
    event.preventDefault();
  };
  return (
    <>
      <button
        class="menu"
        role="combobox"
        title={`${name}: ${value}`}
        aria-label={name}
        aria-controls={id}
        aria-expanded={isOpen}
        aria-activedescendant={isOpen ? `${id}-${active}` : undefined}
        onClick={() => (isOpen ? setOpen(false) : open())}
        onBlur={() => setOpen(false)}
        onKeyDown={onKeyDown}
      >
        <span class="clipped">{value}</span>
        <Icon name="chevron-down" />
      </button>
      {isOpen && <Listbox id={id} label={name} options={choices} active={active} onPick={pick} />}
    </>
  );
}
