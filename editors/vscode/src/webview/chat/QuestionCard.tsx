/** Approvals, the agent's questions, and trust. */

import { useState } from "preact/hooks";
import type { Answers, Entry, Question, QuestionItem } from "../../shared/model";
import { revealed } from "../../shared/text";
import { tell } from "../host";
import { Actions, Icon } from "../parts/basics";
import { Diff } from "./Diff";

const ICONS: Record<string, string> = { approval: "shield", trust: "workspace-untrusted" };

export function QuestionCard({ entry, question }: { entry: Entry; question: Question }) {
  const { items, diff, state, type } = question;
  const icon = <Icon name={ICONS[type] ?? "question"} />;
  if (state !== "open") {
    return (
      <>
        {items.map(({ id, text }) => (
          <div class="settled" title={text}>
            {icon}
            <span class="clipped">{text.split("\n")[0]}</span>
            <span class="tag">{question.answers[id]?.join(", ") ?? state}</span>
          </div>
        ))}
      </>
    );
  }
  const needsForm = items.length > 1 || items.some((item) => item.multiSelect || item.freeText);
  const [headline, ...detail] = revealed(items[0]?.text ?? entry.text).split("\n");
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
          {detail.length > 0 && <code class="line">{detail.join("\n")}</code>}
          {diff !== null && <Diff diff={diff} />}
          {items[0]?.choices.map(
            ({ label, description }) =>
              description && (
                <div class="muted">
                  {label}: {description}
                </div>
              ),
          )}
          <Actions actions={entry.actions} urgent />
        </>
      )}
    </section>
  );
}

interface Given {
  labels: string[];
  words: string;
}

const NOTHING: Given = { labels: [], words: "" };

/** By entry, so that a look at another chat loses no answer that was begun. */
const begun = new Map<string, Record<string, Given>>();

function Form({ entryId, items }: { entryId: string; items: QuestionItem[] }) {
  const [given, draw] = useState(begun.get(entryId) ?? {});
  const setGiven = (all: Record<string, Given>) => {
    begun.set(entryId, all);
    draw(all);
  };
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
