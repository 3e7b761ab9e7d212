/** Approvals, the agent's questions, and trust. */

import { useLayoutEffect, useState } from "preact/hooks";
import type { Answers, Entry, Question, QuestionItem } from "../../shared/model";
import { revealed } from "../../shared/text";
import { tell } from "../host";
import { Actions, Icon } from "../parts/basics";
import { Diff } from "./Diff";

const DENY = "Deny";
const ICONS: Record<string, string> = { approval: "shield", trust: "workspace-untrusted" };

const SETTLE_MS = 600;
const moves = new EventTarget();

/**
 * Whether no question has appeared or closed just now. Either puts other buttons under the
 * pointer, where the second click of two would answer what the user has not read.
 */
function useSettled(state: Question["state"]): boolean {
  const [isSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const wait = () => {
      setSettled(false);
      clearTimeout(timer);
      timer = setTimeout(() => setSettled(true), SETTLE_MS);
    };
    if (state === "open") moves.addEventListener("move", wait);
    moves.dispatchEvent(new Event("move"));
    return () => {
      clearTimeout(timer);
      moves.removeEventListener("move", wait);
    };
  }, [state]);
  return isSettled;
}

export function QuestionCard({ entry, question }: { entry: Entry; question: Question }) {
  const { items, state, type } = question;
  const isSettled = useSettled(state);
  const icon = <Icon name={ICONS[type] ?? "question"} />;
  if (state !== "open") {
    return (
      <>
        {items.map((item) => (
          <details class="tool settled">
            <summary title={item.text}>
              {icon}
              <span class="clipped">{revealed(item.headline)}</span>
              <span class="tag clipped">{question.answers[item.id]?.join(", ") ?? state}</span>
              <Icon name="chevron-right" />
            </summary>
            <div class="details">
              <Subject item={item} diff={question.diff} />
              {question.reason && <p class="plain">Your reason: {question.reason}</p>}
            </div>
          </details>
        ))}
      </>
    );
  }
  const [item] = items;
  const needsForm = !item || items.length > 1 || item.multiSelect || item.freeText;
  const headline = revealed(item?.headline ?? "");
  return (
    <section class="card question" role="group" aria-label={headline}>
      {needsForm ? (
        <Form entryId={entry.id} items={items} />
      ) : (
        <>
          <header>
            {icon}
            <strong class="grow plain">{headline}</strong>
          </header>
          <Subject item={item} diff={question.diff} />
          {item.choices.map(
            ({ label, description }) =>
              description && (
                <div class="muted">
                  {label}: {revealed(description)}
                </div>
              ),
          )}
          {type === "approval" ? (
            <Approval entry={entry} item={item} isSettled={isSettled} />
          ) : (
            <Actions actions={entry.actions} urgent disabled={!isSettled} />
          )}
        </>
      )}
    </section>
  );
}

/** All of what is asked about. */
function Subject({ item, diff }: { item: QuestionItem; diff: string | null }) {
  return (
    <>
      {item.detail && <code class="line">{revealed(item.detail)}</code>}
      {diff !== null && <Diff diff={diff} />}
    </>
  );
}

function Approval(props: { entry: Entry; item: QuestionItem; isSettled: boolean }) {
  const { entry, item, isSettled } = props;
  const [given, setGiven] = useGiven(entry.id);
  const words = given[item.id]?.words ?? "";
  const reason = words.trim();
  const onKeyDown = ({ key, isComposing }: KeyboardEvent) => {
    if (key === "Enter" && !isComposing && reason)
      tell("answer", entry.id, { [item.id]: [DENY] }, reason);
  };
  const actions = entry.actions.map((action) =>
    action.title === DENY ? { ...action, arguments: [{ ...action.arguments[0], reason }] } : action,
  );
  return (
    <>
      <Actions actions={actions} urgent disabled={!isSettled} />
      <input
        type="text"
        placeholder="Or deny, and say why (Enter)"
        aria-label="Deny with a reason"
        value={words}
        onInput={(event) =>
          setGiven({ [item.id]: { ...NOTHING, words: event.currentTarget.value } })
        }
        onKeyDown={onKeyDown}
      />
    </>
  );
}

interface Given {
  labels: string[];
  words: string;
}

const NOTHING: Given = { labels: [], words: "" };

/** By entry, so that a look at another chat loses no answer that was begun. */
const begun = new Map<string, Record<string, Given>>();

function useGiven(entryId: string) {
  const [given, draw] = useState(begun.get(entryId) ?? {});
  const setGiven = (all: Record<string, Given>) => {
    begun.set(entryId, all);
    draw(all);
  };
  return [given, setGiven] as const;
}

function Form({ entryId, items }: { entryId: string; items: QuestionItem[] }) {
  const [given, setGiven] = useGiven(entryId);
  const answers: Answers = Object.fromEntries(
    items.map(({ id }) => {
      const { labels, words } = given[id] ?? NOTHING;
      return [id, words.trim() ? [...labels, words.trim()] : labels];
    }),
  );
  const isComplete = Object.values(answers).every((each) => each.length > 0);
  const submit = () => isComplete && tell("answer", entryId, answers);
  const onKeyDown = ({ key, target, isComposing }: KeyboardEvent) =>
    key === "Enter" && !isComposing && target instanceof HTMLInputElement && submit();
  return (
    <div class="form" onKeyDown={onKeyDown}>
      {items.map((item) => (
        <Field
          name={`${entryId}:${item.id}`}
          item={item}
          given={given[item.id] ?? NOTHING}
          onChange={(one) => setGiven({ ...given, [item.id]: one })}
        />
      ))}
      <div class="actions">
        <button class="primary" disabled={!isComplete} onClick={submit}>
          Answer
        </button>
      </div>
    </div>
  );
}

interface FieldProps {
  name: string;
  item: QuestionItem;
  given: Given;
  onChange: (given: Given) => void;
}

function Field({ name, item, given, onChange }: FieldProps) {
  // Where one answer is wanted, a choice and the user's own words replace each other.
  const kept = item.multiSelect ? given : NOTHING;
  const toggle = (label: string, isOn: boolean) => {
    const others = kept.labels.filter((each) => each !== label);
    onChange({ ...kept, labels: isOn ? [...others, label] : others });
  };
  return (
    <fieldset>
      <legend>
        {item.header && <span class="tag">{item.header}</span>} <strong>{item.text}</strong>
      </legend>
      {item.choices.map(({ label, description }) => (
        <label>
          <input
            {...(item.multiSelect ? { type: "checkbox" } : { type: "radio" })}
            name={name}
            checked={given.labels.includes(label)}
            onChange={(event) => toggle(label, event.currentTarget.checked)}
          />
          <span class="grow">
            {label}
            <div class="muted">{description}</div>
          </span>
        </label>
      ))}
      {item.freeText && (
        <input
          type="text"
          placeholder="Your own answer"
          aria-label={`Your own answer to: ${item.text}`}
          value={given.words}
          onInput={(event) => onChange({ ...kept, words: event.currentTarget.value })}
        />
      )}
    </fieldset>
  );
}
