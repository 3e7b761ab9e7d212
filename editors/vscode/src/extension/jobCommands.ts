/** Commands on jobs, and on the host that runs them. */

import { homedir } from "node:os";
import * as vscode from "vscode";
import type { Job } from "../shared/model";
import { capital, counted } from "../shared/words";
import type { ChatPanes } from "./chatPanes";
import { showUnsaved } from "./files";
import type { JobsPage } from "./jobsPage";
import { attempt, confirm, notify } from "./notify";
import type { Services } from "./services";

export function jobCommands(services: Services, panes: ChatPanes, jobsPage: JobsPage) {
  const { context, connection, wire, mirror, projects } = services;
  const activeJobs = () => [...mirror.jobs.values()].filter((job) => !job.paused).length;

  async function offerUndo(paused: Job[]): Promise<void> {
    if (!paused.length) {
      await notify("info", "No job was active.");
    } else if (
      await notify("info", `Paused ${counted(paused.length, "job")}.`, { title: "Undo" })
    ) {
      await connection.ensure();
      const left = paused.filter(({ id }) => mirror.jobs.has(id));
      await Promise.all(left.map(({ id }) => wire.resumeJob({ jobId: id })));
    }
  }

  return {
    "kanna.showJobs": () => jobsPage.show(),
    "kanna.newJob": async () => (await panes.showNew()).offer("/cron "),
    "kanna.editJob": async (jobId: string) => {
      const job = mirror.jobs.get(jobId);
      if (job) (await panes.show(job.chatId)).offer(job.editLine);
    },
    "kanna.pauseAllJobs": async () => {
      await connection.ensure();
      const { jobs } = await wire.pauseAll({});
      attempt(() => offerUndo(jobs));
    },
    "kanna.exportJobs": async () => {
      await connection.ensure();
      const project = projects.current;
      const { text } = await wire.exportJobs({ project });
      if (text) await showUnsaved(project ?? homedir(), "jobs", "kanna", text);
      else void notify("info", "This project has no jobs to export.");
    },
    "kanna.applyFile": async (uri = vscode.window.activeTextEditor?.document.uri) => {
      if (uri?.scheme !== "file") throw new Error("Save the file as *.kanna first.");
      await connection.ensure();
      const text = (await vscode.workspace.openTextDocument(uri)).getText();
      const file = { path: uri.fsPath, text };
      const { changes, project } = await wire.applyFile({ ...file, dryRun: true });
      const planned = changes
        .filter(({ action, note }) => action !== "keep" || note)
        .map(({ action, line, note, warnings }) =>
          [`${capital(action)}: ${line}`, note, ...warnings].filter(Boolean).join("\n"),
        );
      const question = `Make the jobs of ${project} match this file?`;
      if (changes.every(({ action }) => action === "keep")) {
        void notify("info", ["The jobs already match this file.", ...planned].join(" "));
      } else if (await confirm(question, planned.join("\n\n"), "Apply")) {
        await wire.applyFile({ ...file, dryRun: false });
      }
    },
    "kanna.connect": () => connection.start(),
    "kanna.stopHost": async () => {
      if (!connection.isUp) return connection.stop();
      const detail = `Running turns end, and ${counted(activeJobs(), "job")} will not fire until it starts again.`;
      if (await confirm("Stop kanna-ls for every editor?", detail, "Stop")) await wire.stopHost({});
    },
    "kanna.showLog": () => connection.log.show(),
    "kanna.openSettings": () =>
      vscode.commands.executeCommand(
        "workbench.action.openSettings",
        `@ext:${context.extension.id}`,
      ),
  };
}
