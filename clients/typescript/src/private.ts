// The server that a program starts for itself. It ends when its input closes, which the system sees to even after kill -9.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { StoreError } from "./errors.js";
import { refusal } from "./protocol.js";

export interface Greeting {
  url: string;
  token: string;
  agent: string;
  /** The JSON of this process's identity. */
  parent?: string;
}

const missing =
  "the backstay program is not on PATH, and BACKSTAY_URL names no server.\n" +
  "Install it with: go install github.com/backstay/backstay/cmd/backstay@latest";

export class Private {
  readonly #args: string[];
  // A later one must find the same agent in the same store.
  readonly #where = { cwd: process.cwd(), env: { ...process.env } };
  #running: Promise<Greeting> | undefined;

  constructor(agent: string) {
    this.#args = [...(agent ? [`--agent=${agent}`] : []), "serve-private"];
  }

  /** Gives that of one that is running. */
  greeting(): Promise<Greeting> {
    return (this.#running ??= this.#start());
  }

  #start(): Promise<Greeting> {
    const starting = new Promise<Greeting>((resolve, reject) => {
      const child = spawn("backstay", this.#args, this.#where);
      let code = "store";
      let complaint = "";
      const ended = (error: Error) => {
        if (this.#running === starting) this.#running = undefined;
        reject(error);
      };
      child.on("error", (error: NodeJS.ErrnoException) => {
        const absent = error.code === "ENOENT" && existsSync(this.#where.cwd);
        ended(new StoreError(absent ? missing : `backstay cannot be started: ${error.message}`));
      });
      if (child.pid === undefined) return;
      child.on("close", () => {
        ended(refusal({ code, detail: complaint.trim().replace(/^backstay: /, "") || "backstay ended as it started" }));
      });
      child.stderr.setEncoding("utf8").on("data", (text: string) => (complaint += text));
      createInterface(child.stdout).on("line", (line) => {
        const said = parse<Greeting | { code: string }>(line) ?? { code };
        if ("code" in said) return void (code = said.code);
        child.stdout.destroy();
        child.stderr.destroy();
        (child.stdin as Socket).unref();
        child.unref();
        resolve(said);
      });
    });
    return starting;
  }
}

/** Gives nothing for a text that is not a JSON object. */
export function parse<T extends object>(text: string): T | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null ? (value as T) : undefined;
  } catch {
    return undefined;
  }
}
