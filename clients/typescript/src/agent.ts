import { types } from "node:util";
import { Call } from "./action.js";
import { InvalidError, StoreError } from "./errors.js";
import { Link, type Sending, beat, longestHoldMs, sleep } from "./link.js";
import type { Ack, ActionOptions, AgentOptions, Question } from "./options.js";
import { type Escalation, refusal } from "./protocol.js";
import { Secrets } from "./secrets.js";
import { deliver } from "./spool.js";

const foreverMs = 9_223_372_036_854;

function bounded(what: string, value: number = 0): number {
  if (typeof value !== "number" || !(value >= 0)) throw new InvalidError(`${what} is ${value}.\nGive a number that is not negative`);
  return Math.min(value, foreverMs);
}

/** One agent's record. It reads the environment at its first use. */
export class Agent {
  readonly #options: AgentOptions;
  #opened: Link | undefined;

  constructor(options: AgentOptions = {}) {
    bounded("patienceMs", options.patienceMs);
    this.#options = options;
  }

  get #link(): Link {
    return (this.#opened ??= new Link(this.#options));
  }

  /** Makes a function an action: it makes its effect unless that has already happened, and gives its result. */
  action<Args extends unknown[], Result>(
    options: ActionOptions<NoInfer<Args>, NoInfer<Result>>,
    run: (...args: Args) => Result | PromiseLike<Result>,
  ): (...args: Args) => Promise<Result> {
    if (typeof run !== "function" || types.isGeneratorFunction(run)) {
      throw new InvalidError("an action must be a function, and a generator returns before its effect.\nGive a plain function");
    }
    bounded("retries", options.retries);
    bounded("waitMs", options.waitMs);
    const terms = {
      probe: options.probe !== undefined,
      irreversible: options.irreversible,
      settle_ms: Math.ceil(bounded("settleMs", options.settleMs)) || undefined,
      idempotent_ms: Math.floor(bounded("idempotentMs", options.idempotentMs)),
    };
    const link = () => this.#link;
    async function guarded(this: unknown, ...args: Args): Promise<Result> {
      return new Call<Args, Result>(link(), options, terms, this, args).make(run);
    }
    return Object.defineProperties(guarded, { name: { value: run.name }, length: { value: run.length } });
  }

  async #send<Answer>(path: string, body?: object, how: Sending & { repeatable?: boolean } = {}): Promise<Answer> {
    beat();
    await this.#link.connect();
    await deliver(this.#link, how.signal);
    return this.#link.send(this.#link.request(path, body, how.repeatable), how);
  }

  /** Gives the text for a model that has lost its context. budget is in tokens. */
  async brief({ budget = 0 }: { budget?: number } = {}): Promise<string> {
    return (await this.#send<{ text: string }>(`/brief?budget=${bounded("budget", budget)}`)).text;
  }

  /** Shows that the brief was read. */
  async ack({ task, unknown, digests, lost }: Ack = {}): Promise<void> {
    await this.#send("/ack", { task, unknown, digests, lost }, { repeatable: false });
  }

  /**
   * Asks a person, and gives their answer: the chosen option, their own words, or "approve".
   * A no, or no answer within timeoutMs, is an ApprovalError. So is the end of waitMs, which leaves
   * the question open: asking it again goes on waiting for it.
   */
  async escalate(question: string, details: Question = {}): Promise<string> {
    const { goal = "", tried = "", recommendation = "", task = "", options = [], timeoutMs, waitMs = Infinity, signal } = details;
    const [secrets, end] = [new Secrets(this.#link.token), performance.now() + bounded("waitMs", waitMs)];
    const body = {
      ...Object.fromEntries(Object.entries({ question, goal, tried, recommendation }).map(([name, text]) => [name, secrets.redact(text)])),
      options: options.map((text) => secrets.redact(text)),
      task: secrets.check("task", task),
      timeout_ms: Math.ceil(bounded("timeoutMs", timeoutMs)),
    };
    let { escalation: raised } = await this.#send<{ escalation: Escalation }>("/questions", body, { signal });
    while (!raised.answer) {
      const holdMs = Math.ceil(Math.min(end - performance.now(), longestHoldMs));
      if (holdMs <= 0) {
        throw refusal({ code: "approval", detail: `${raised.id} has no answer yet.\nAsking again goes on waiting for it`, awaiting: true });
      }
      try {
        raised = await this.#send(`/questions?id=${encodeURIComponent(raised.id)}&wait_ms=${holdMs}`, undefined, { holdMs, signal });
      } catch (error) {
        if (!(error instanceof StoreError)) throw error;
        await sleep(1000, signal); // the question outlasts the server
      }
    }
    const { option, note = "", by } = raised.answer;
    if (option === "approve") return `approve ${note}`.trim();
    if (by && option !== "deny") return note;
    throw refusal({ code: "approval", detail: `${raised.id} was ${by ? `denied by ${by}` : "not answered"}${note && `: ${note}`}` });
  }
}
