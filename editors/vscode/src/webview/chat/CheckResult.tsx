/** The verdict of a job's `verify=`, with its reasons, and its output one click away. */

import type { Check } from "../../shared/protocol";
import { Icon, Warning } from "../parts/basics";
import { Code } from "../parts/Code";

const LOOKS = {
  verified: { icon: "pass", status: "completed" },
  unproven: { icon: "warning", status: "waiting" },
  failed: { icon: "error", status: "failed" },
};

export function CheckResult({ check, output }: { check: Check; output?: string | null }) {
  const { icon, status } = LOOKS[check.verdict];
  return (
    <>
      <details class="tool check" data-status={status}>
        <summary>
          <Icon name={icon} /> <span>{check.text}</span>
          <Icon name="chevron-right" />
        </summary>
        <Code text={output?.length ? output : "It printed nothing."} language="" />
      </details>
      {check.reasons.map((reason) => (
        <Warning text={reason} />
      ))}
    </>
  );
}
