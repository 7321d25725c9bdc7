// Keeps on disk the outcomes that no server has taken.
import { createHash, randomBytes } from "node:crypto";
import { mkdir, open, readFile, readdir, rename, unlink } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { BackstayError, ForbiddenError, StoreError, UnauthorizedError } from "./errors.js";
import type { Link, Request } from "./link.js";
import { parse } from "./private.js";

function folderOf(link: Link): string {
  const { BACKSTAY_HOME: given, XDG_STATE_HOME: state = "" } = process.env;
  const home = given || join(isAbsolute(state) ? state : join(homedir(), ".local", "state"), "backstay");
  return join(home, "servers", createHash("sha256").update(link.record()).digest("hex").slice(0, 16), "spool");
}

async function flush(path: string, text?: string): Promise<void> {
  const file = await open(path, text ? "wx" : "r", 0o600);
  try {
    if (text) await file.writeFile(text);
    await file.sync();
  } finally {
    await file.close();
  }
}

export async function keep(link: Link, request: Request): Promise<boolean> {
  try {
    const folder = folderOf(link);
    const path = join(folder, `${`${Date.now()}000000`.padStart(20, "0")}-${randomBytes(4).toString("hex")}`);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await flush(`${path}.tmp`, JSON.stringify(request));
    await rename(`${path}.tmp`, `${path}.waiting`);
    await flush(folder);
    return true;
  } catch {
    return false;
  }
}

/** Sends what was kept, oldest first. Two processes may send the same one, which the server takes once. */
export async function deliver(link: Link, signal?: AbortSignal): Promise<void> {
  const folder = folderOf(link);
  const names = await readdir(folder).catch(() => []);
  for (const name of names.filter((name) => name.endsWith(".waiting")).sort()) {
    const path = join(folder, name);
    const request = parse<Request>(await readFile(path, "utf8").catch(() => ""));
    if (!request?.Path) continue;
    try {
      await link.send(request, { signal });
      await unlink(path).catch(() => {});
    } catch (error) {
      // Time or another token can mend these.
      if (error instanceof StoreError || error instanceof UnauthorizedError || !(error instanceof BackstayError)) throw error;
      if (error instanceof ForbiddenError) continue; // it waits for a caller that can send it
      await rename(path, path.replace(/waiting$/, "unreadable")).catch(() => {});
    }
  }
}
