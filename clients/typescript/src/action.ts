// One call of an action. The server decides; this asks, looks, runs and reports.
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import { fill, fingerprint, inputOf } from "./arguments.js";
import { Absent, BackstayError, Failed, FailedError, InvalidError, Rejected, StoreError, UnknownError } from "./errors.js";
import { type Link, backoff, beat, longestHoldMs, sleep } from "./link.js";
import type { ActionOptions, Attempt } from "./options.js";
import { isGone } from "./process.js";
import type { Look, Output, Reply, Reported } from "./protocol.js";
import { decode, encode } from "./results.js";
import { Secrets } from "./secrets.js";
import { deliver, keep } from "./spool.js";

const attendEveryMs = 10_000;
const orphanPatienceMs = 30_000; // for an attempt that nobody will report on

const inside = new AsyncLocalStorage<{ ids: string[]; attempt: Attempt }>();

/** Gives the attempt that the calling function or probe is part of. */
export function attempt(): Attempt {
  const within = inside.getStore();
  if (!within) throw new InvalidError("no action is running here.\nCall attempt() from an action's function or its probe");
  return within.attempt;
}

type Outcome = Output & { result: "succeeded" | "rejected" | "uncertain" | "not_started"; reason: string };

export class Call<Args extends unknown[], Result> {
  readonly #terms: { key: string };
  readonly #signal: AbortSignal | undefined;
  readonly #began = performance.now();
  #id = "";

  constructor(
    private readonly link: Link,
    private readonly options: ActionOptions<Args, Result>,
    terms: object,
    private readonly self: unknown,
    private readonly args: Args,
  ) {
    const secrets = new Secrets(link.token);
    const name = (what: "key" | "target" | "task") => secrets.check(what, fill(what, options[what] ?? "", args));
    const names = { key: name("key"), target: name("target"), task: name("task"), action: secrets.check("action", options.name ?? "") };
    const input = { fingerprint: fingerprint(options.input ? options.input(...args) : inputOf(args), secrets) };
    this.#terms = { ...terms, ...names, ...input };
    this.#signal = options.signal?.(...args);
  }

  async make(run: (...args: Args) => Result | PromiseLike<Result>): Promise<Result> {
    const { key } = this.#terms;
    await this.link.connect();
    for (let attempts = 0, cause: unknown; ; ) {
      this.#id = randomUUID();
      const reply = await this.#askUntilTold().catch((error: unknown) => {
        if (!attempts || !(error instanceof StoreError)) throw error;
        // That would claim that nothing was started.
        throw new UnknownError(`${key} was tried, and cannot be tried again now: ${error.message}`, { cause });
      });
      if (reply.next === "replay") return decode(key, reply) as Result;
      attempts++;
      const ended = await this.#attend(reply, run);
      if ("value" in ended) {
        await this.#report({ result: "succeeded", reason: "it succeeded", ...encode(ended.value, new Secrets(this.link.token)) });
        return ended.value;
      }
      const done = await this.#reportFault((cause = ended.fault));
      if (done.state === "confirmed") continue; // evidence got there first; replay it
      if (!done.retryable || cause instanceof Rejected || attempts > (this.options.retries ?? 0)) {
        throw new (done.state === "failed" ? FailedError : UnknownError)(done.message, { cause });
      }
      await sleep(backoff(attempts, 250, 30_000), this.#signal);
    }
  }

  /** Looks at an earlier attempt, and waits for a person, for as long as the server asks and the caller allows. */
  async #askUntilTold(): Promise<Reply> {
    for (let step = {}, attended = performance.now(); ; ) {
      const reply = await this.#ask(step).catch((error: unknown) => {
        if (!(error instanceof BackstayError && error.awaiting && this.#waitLeftMs() > 0)) throw error;
      });
      if (!reply) continue;
      if (reply.next === "run" || reply.next === "replay") return reply;
      if (!reply.look) throw new InvalidError("the server's answer cannot be read.\nSee that BACKSTAY_URL names a backstay server");
      const seen = await this.#see(reply, reply.look);
      if (reply.state === "running") attended = performance.now();
      const own = inside.getStore()?.ids.includes(reply.look.trace.beacon ?? ""); // it would wait for itself
      step = { seen, give_up: reply.look.busy && (own || performance.now() - attended > orphanPatienceMs) };
    }
  }

  #waitLeftMs(): number {
    return Math.max((this.options.waitMs ?? 0) - (performance.now() - this.#began), 0);
  }

  async #ask(step: object): Promise<Reply> {
    const signal = this.#signal;
    signal?.throwIfAborted();
    beat();
    await deliver(this.link, signal);
    const holdMs = Math.ceil(Math.min(this.#waitLeftMs(), longestHoldMs));
    const request = this.link.request("/actions/ask", { ...this.#terms, ...step, id: this.#id, wait_ms: holdMs });
    try {
      return await this.link.send<Reply>(request, { holdMs, signal, owned: true });
    } catch (error) {
      // The intent may be on record, and must not stay there as running.
      if (signal?.aborted || (error instanceof StoreError && error.unanswered)) {
        await keep(this.link, this.#reportOf({ result: "not_started", reason: "it was not started: the server's word never came" }));
      }
      throw error;
    }
  }

  async #see(reply: Reply, look: Look): Promise<object> {
    await sleep(look.wait_ms, this.#signal);
    // A command, or a host's call, can outlive its owner.
    const life = !look.trace.marker && !look.call && isGone(look.trace.owner) ? "dead" : undefined;
    return { attempt: reply.attempt, at: look.at, life, ...(look.probe ? await this.#probe(reply) : {}) };
  }

  async #probe(reply: Reply): Promise<object> {
    if (!this.options.probe) return { finding: "cannot_tell", detail: "this caller has no probe" };
    try {
      const value = await this.#within(reply, this.options.probe);
      if (value === undefined || value === null || value === false) {
        // Its author may have meant either.
        return { finding: "cannot_tell", detail: `the probe returned ${String(value)}; it must return the result or throw Absent` };
      }
      return { finding: "present", ...encode(value, new Secrets(this.link.token)) };
    } catch (error) {
      if (error instanceof Absent) return { finding: "absent" };
      if (this.#letsPass(error)) throw error;
      return { finding: "cannot_tell", detail: this.#words(error) };
    }
  }

  async #attend(reply: Reply, run: (...args: Args) => Result | PromiseLike<Result>): Promise<{ value: Result } | { fault: unknown }> {
    const [over, request] = [new AbortController(), this.link.request("/actions/attend", { key: this.#terms.key, id: this.#id })];
    const timer = setInterval(() => this.link.send(request, { signal: over.signal }).catch(() => {}), attendEveryMs).unref();
    try {
      return { value: await this.#within(reply, run) };
    } catch (fault) {
      return { fault };
    } finally {
      clearInterval(timer);
      over.abort();
    }
  }

  async #reportFault(fault: unknown): Promise<Reported> {
    const reported = this.#report({ result: fault instanceof Failed ? "rejected" : "uncertain", reason: this.#words(fault) });
    await reported.catch(() => {});
    if (this.#letsPass(fault)) throw fault;
    return reported;
  }

  #reportOf(outcome: Outcome) {
    return this.link.request("/actions/report", { key: this.#terms.key, id: this.#id, ...outcome });
  }

  async #report(outcome: Outcome): Promise<Reported> {
    const request = this.#reportOf(outcome);
    beat();
    try {
      return await this.link.send<Reported>(request);
    } catch (error) {
      const fate = (await keep(this.link, request)) ? "It is kept on this machine, and is sent with the next call. Until then it" : "It";
      const what = `${this.#terms.key} ran (${outcome.reason}), but that could not be reported`;
      throw new UnknownError(`${what}. ${fate} counts as unknown, and will not be repeated.\n${(error as Error).message}`);
    }
  }

  #within(reply: Reply, work: (...args: Args) => Result | PromiseLike<Result>): Promise<Result> {
    const since = reply.since === undefined ? undefined : new Date(reply.since);
    const attempt = { key: this.#terms.key, idempotencyKey: reply.idempotency_key, number: reply.attempt, since };
    return inside.run({ ids: [...(inside.getStore()?.ids ?? []), this.#id], attempt }, async () => await work.apply(this.self, this.args));
  }

  /** Tells the flow of control from a fault. */
  #letsPass(error: unknown): boolean {
    const { name, is_bubble_up: langGraphs } = Object(error) as { name?: unknown; is_bubble_up?: unknown };
    const cancelled = name === "AbortError" || (this.#signal?.aborted === true && error === this.#signal.reason);
    return langGraphs === true || cancelled || (this.options.passes?.(error) ?? false);
  }

  #words(error: unknown): string {
    const text = error instanceof Failed ? error.message || "it failed" : error instanceof Error ? String(error) : inspect(error);
    return new Secrets(this.link.token).redact(text).slice(0, 2000);
  }
}
