/** The server's buttons, on cards and on pop-ups. */

import { type Action, COMMANDS } from "../shared/model";
import { isChangeAction, runChangeAction } from "./changeActions";
import { attempt, confirm, notify } from "./notify";
import type { Services } from "./services";

export async function runAction({ connection, wire, mirror, projects }: Services, action: Action) {
  if (action.command === COMMANDS.remove) {
    const job = mirror.jobs.get(String(action.arguments[0]?.jobId));
    const detail = job && `${job.title}\n${job.description}`;
    if (detail && !(await confirm("Remove this job?", detail, action.title))) return;
  }
  await connection.ensure();
  await (isChangeAction(action) ? runChangeAction(wire, projects, action) : wire.act(action));
}

export function showPopups(services: Services): void {
  services.wire.onPopup(({ type, message, actions }) => {
    attempt(async () => {
      const level = type === 1 ? "error" : type === 2 ? "warning" : "info";
      const chosen = await notify(level, message, ...actions);
      if (chosen) await runAction(services, chosen);
    });
  });
}
