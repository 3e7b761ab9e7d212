/** The server's buttons, on cards and on pop-ups. */

import * as vscode from "vscode";
import { type Action, COMMANDS, type Job } from "../shared/model";
import { revealed, withoutBackticks, withoutIcons } from "../shared/text";
import { jobTitle } from "../shared/words";
import { isChangeAction, runChangeAction } from "./changeActions";
import { attempt, choose, notify } from "./notify";
import type { Services } from "./services";
import type { Wire } from "./wire";

const REMOVE_AND_STOP = "Remove and Stop the Run";

export async function runAction({ connection, wire, mirror, projects }: Services, action: Action) {
  await connection.ensure();
  const job = mirror.jobs.get(String(action.arguments[0]?.jobId));
  if (job && action.command === COMMANDS.remove) await removeJob(wire, job);
  else if (isChangeAction(action)) await runChangeAction(wire, projects, action);
  else await wire.act(action);
}

export async function offerActions(services: Services, title: string, actions: Action[]) {
  const choices = actions.map((action) => ({ label: withoutIcons(action.title), action }));
  const picked = await vscode.window.showQuickPick(choices, { title: revealed(title) });
  if (picked) await runAction(services, picked.action);
}

async function removeJob(wire: Wire, job: Job): Promise<void> {
  const isAtWork = job.actions.some(({ command }) => command === COMMANDS.stop);
  const choices = isAtWork ? [REMOVE_AND_STOP, "Remove, but Let It Finish"] : ["Remove"];
  const lines = [jobTitle(job.name, job.title), withoutBackticks(job.description)];
  const detail = lines.concat(isAtWork ? "A run is under way." : []).join("\n");
  const chosen = await choose("Remove this job?", detail, ...choices);
  if (chosen) await wire.removeJob({ jobId: job.id, stop: chosen === REMOVE_AND_STOP });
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
