import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import { homedir } from "node:os";
import * as path from "node:path";

export const PROGRAM = "kanna-ls";

export function expandHome(file: string): string {
  return file.replace(/^~(?=\/|$)/, homedir);
}

/**
 * Where `program` is, or null. An editor started from the desktop often lacks `~/.local/bin`
 * on its PATH. Relative folders are left out: they would let a project bring its own program.
 */
export async function locate(program: string, searchPath: string): Promise<string | null> {
  const folders = [...searchPath.split(path.delimiter), expandHome("~/.local/bin")];
  const candidates = program.includes("/")
    ? [expandHome(program)]
    : folders.map((folder) => path.join(folder, program));
  for (const file of candidates) {
    if (path.isAbsolute(file) && (await isExecutable(file))) return file;
  }
  return null;
}

async function isExecutable(file: string): Promise<boolean> {
  try {
    await access(file, constants.X_OK);
    return (await stat(file)).isFile();
  } catch {
    return false;
  }
}
