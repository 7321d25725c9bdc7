// Gets a request to one of an agent's servers.
import { utimesSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { InvalidError, StoreError, TooFastError } from "./errors.js";
import type { AgentOptions } from "./options.js";
import { Private, parse } from "./private.js";
import { identity } from "./process.js";
import { type Problem, type Process, refusal } from "./protocol.js";

export const longestHoldMs = 25_000;
const answerWithinMs = 13_000;

/** It is whole, so that it can be kept and sent by another process. It holds no token. */
export interface Request {
  Method: string;
  Path: string;
  Epoch: number;
  Task: string;
  Claim?: string;
  Conversation?: string;
  Body?: object;
  Repeatable: boolean;
}

export interface Sending {
  holdMs?: number;
  signal?: AbortSignal;
  /** Adds this process's identity to the body. */
  owned?: boolean;
}

export function backoff(tries: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** (tries - 1), longestMs) * (0.5 + Math.random() / 2);
}

export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** Shows the run that the agent is alive. */
export function beat(): void {
  try {
    if (process.env.BACKSTAY_HEARTBEAT) utimesSync(process.env.BACKSTAY_HEARTBEAT, new Date(), new Date());
  } catch {
    // The run has ended.
  }
}

function address(given: string): string {
  const server = given.trim().replace(/\/+$/, "");
  if (/^https?:\/\/[^\s@?#]+$/.test(server) && URL.canParse(server)) return server;
  throw new InvalidError("BACKSTAY_URL must be a server's address, such as https://backstay.example.com, or several with commas between");
}

export class Link {
  readonly token: string;
  readonly #servers: string[];
  readonly #private: Private | undefined;
  readonly #database = process.env.BACKSTAY_DB ?? "";
  readonly #patienceMs: number;
  #agent: string;
  #answering = 0;

  constructor({ name = "", url = process.env.BACKSTAY_URL, token = process.env.BACKSTAY_TOKEN, patienceMs = 10_000 }: AgentOptions) {
    this.token = token?.trim() ?? "";
    this.#agent = name || process.env.BACKSTAY_AGENT || "-";
    this.#servers = url ? url.split(",").map(address) : [];
    this.#private = url ? undefined : new Private(name);
    this.#patienceMs = patienceMs;
    if (url && this.#database) {
      throw new InvalidError("BACKSTAY_URL and BACKSTAY_DB are both set, and may name different records.\nUnset one");
    }
    if (url && !/^[!-~]+$/.test(this.token)) {
      throw new InvalidError("BACKSTAY_URL is set, and BACKSTAY_TOKEN holds no token.\nA person makes one with: backstay token create");
    }
  }

  /** Learns the agent's name, where that takes a server of its own. */
  async connect(): Promise<void> {
    if (this.#private) this.#agent = (await this.#private.greeting()).agent;
  }

  /** Names the record, in the way of the backstay command, so that each can deliver what the other has kept. */
  record(): string {
    if (this.#private) return `private ${this.#database.replace(/\/\/.*@|\?.*/g, "")} ${this.#agent}`;
    return `${this.#servers[0]} ${this.#agent === "-" ? this.token.slice(0, "bst_0123456789".length) : this.#agent}`;
  }

  request(path: string, body?: object, repeatable = true): Request {
    const run = !process.env.BACKSTAY_AGENT || process.env.BACKSTAY_AGENT === this.#agent ? process.env : {};
    const { BACKSTAY_EPOCH: epoch = "", BACKSTAY_TASK: task = "", BACKSTAY_CLAIM: claim } = run;
    if (!/^([1-9]\d{0,14})?$/.test(epoch)) {
      throw new InvalidError(`BACKSTAY_EPOCH is ${JSON.stringify(epoch)}, which is not an epoch.\nLeave it to backstay run, or unset it`);
    }
    const Path = `/v1/agents/${encodeURIComponent(this.#agent)}${path}`;
    return { Method: body ? "POST" : "GET", Path, Epoch: Number(epoch), Task: task, Claim: claim, Body: body, Repeatable: repeatable };
  }

  /** Tries each server in turn, for as long as its patience lasts and another try can do no harm. */
  async send<Answer>(request: Request, how: Sending = {}): Promise<Answer> {
    const [began, count] = [performance.now(), Math.max(this.#servers.length, 1)];
    for (let tries = 1, unanswered = false; ; tries++) {
      const at = this.#answering;
      try {
        return (await this.#roundTrip(at, request, how)) as Answer;
      } catch (error) {
        how.signal?.throwIfAborted();
        if (!(error instanceof StoreError)) throw error;
        error.unanswered = unanswered ||= error.unanswered;
        this.#answering = (at + 1) % count;
        const hopeless = untrusted.test(String(error.cause)) || (unanswered && !request.Repeatable);
        if (hopeless || (performance.now() - began > this.#patienceMs && tries >= count)) throw error;
      }
      if (tries % count === 0) await sleep(backoff(tries / count, 50, 1000), how.signal);
    }
  }

  async #roundTrip(at: number, request: Request, how: Sending): Promise<object> {
    const to = (await this.#private?.greeting()) ?? { url: this.#servers[at] ?? "", token: this.token, parent: undefined };
    const headers: Record<string, string> = { Authorization: `Bearer ${to.token}`, "Content-Type": "application/json" };
    for (const name of ["Epoch", "Task", "Conversation"] as const) {
      if (request[name]) headers[`Backstay-${name}`] = encodeURIComponent(request[name]);
    }
    if (request.Claim) headers["Backstay-Claim"] = Buffer.from(request.Claim).toString("latin1"); // as its bytes are
    if (/^[0-9a-f-]+$/.test(process.env.TRACEPARENT ?? "")) headers.Traceparent = String(process.env.TRACEPARENT);
    let body = request.Body && JSON.stringify(request.Body);
    // A private server names its parent, which it can do where there is no /proc. That stays text, as a number could be rounded.
    const owner = how.owned && (parse<Process>(to.parent ?? "")?.pid === process.pid ? to.parent : JSON.stringify(identity()));
    if (owner) body = `{"owner":${owner},${body?.slice(1)}`;
    const options = { method: request.Method, headers, signal: how.signal, timeout: answerWithinMs + (how.holdMs ?? 0) };
    const [status, answer] = await exchange(new URL(to.url + request.Path), options, body).catch((error: NodeJS.ErrnoException) => {
      throw outOfReach(to.url, error.message || String(error.code), error.code);
    });
    return answerIn(to.url, status, answer);
  }
}

function exchange(url: URL, options: http.RequestOptions, body: string | undefined): Promise<[number, string]> {
  const protocol = url.protocol === "https:" ? https : http;
  // Only the global agent takes a proxy from the environment.
  const agent = /^(127(\.\d+){3}|\[::1\]|(.+\.)?localhost\.?)$/.test(url.hostname) ? new protocol.Agent() : undefined;
  return new Promise((resolve, reject) => {
    const sent = protocol.request(url, { ...options, agent });
    sent.on("response", (got) => text(got).then((all) => resolve([got.statusCode ?? 0, all]), reject));
    sent.on("error", reject).on("timeout", () => sent.destroy(new Error("it did not answer in time")));
    sent.end(body && Buffer.from(body)); // with a string, the headers would be encoded as it is
  });
}

const untrusted = /CERT|UNABLE_TO_VERIFY/;

function outOfReach(server: string, why: string, code = ""): StoreError {
  if (untrusted.test(code)) {
    const advice = "Name the file of its certificate's authority in NODE_EXTRA_CA_CERTS";
    return new StoreError(`the server ${server} is not trusted: ${why}.\n${advice}`, { cause: code });
  }
  const advice = "See that it is running and can reach its store, then try again.";
  const error = new StoreError(`the server ${server} cannot be used: ${why}\n${advice}`);
  return Object.assign(error, { unanswered: !["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"].includes(code) });
}

function answerIn(server: string, status: number, body: string): object {
  const answer = parse<Problem>(body);
  if (answer && status === 200) return answer;
  if (typeof answer?.code === "string") {
    const error = refusal(answer);
    if (error instanceof StoreError) error.unanswered = !(error instanceof TooFastError);
    throw error;
  }
  if (status === 200 || status >= 500) throw outOfReach(server, `it answered ${status}, and not as backstay does`);
  throw new InvalidError(`${server} answered ${status}.\nSee that BACKSTAY_URL names a backstay server, of this version or a later one`);
}
