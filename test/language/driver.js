// Carries out the steps of a test, and prints how each ended: node driver.js STEP... See step in world_test.go.
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { Absent, Agent, BackstayError, Failed, Rejected, attempt } from "backstay";

const agent = new Agent({ name: process.env.TEST_AGENT, patienceMs: Number(process.env.TEST_PATIENCE_MS ?? 10_000) });
const bubble = Object.assign(new Error(), { is_bubble_up: true });
const note = (file, line = "") => appendFileSync(file, `${line}\n`);

async function hold() {
  note("holding");
  while (existsSync("hold")) await setTimeout(10);
}

function call(step) {
  const scripts = step.Do.split("|");
  const result = { object: new Map([[1, 2]]), large: "x".repeat(1 << 20) }[step.Result] ?? step.Result;
  const stop = new AbortController();

  async function work(input) {
    const at = attempt();
    note("attempts", `${at.key} ${at.idempotencyKey} ${at.number} ${Math.floor(at.since / 1000)}`);
    const verbs = {
      effect: () => note("effects"),
      hold,
      kill: () => process.kill(process.pid, "SIGKILL"),
      throw: () => Promise.reject(new Error(`it broke on ${result}`)),
      failed: () => Promise.reject(new Failed("no connection")),
      rejected: () => Promise.reject(new Rejected("status 400")),
      bubble: () => Promise.reject(bubble),
      cancel: () => stop.abort() ?? stop.signal.throwIfAborted(),
      inner: agent.action({ key: "inner" }, () => Promise.reject(new Failed("no connection"))),
      itself: () => agent.action({ key: at.key }, work)(input),
    };
    for (const verb of (scripts.length > 1 ? scripts.shift() : scripts[0]).match(/\S+/g) ?? []) await verbs[verb]();
    return result;
  }

  function probe() {
    if (step.Probe === "false") return false;
    if (step.Probe === "reads" && existsSync("effects")) return result;
    throw new Absent();
  }

  const action = agent.action(
    {
      key: step.Key,
      name: step.Name,
      target: step.Target,
      probe: step.Probe ? probe : undefined,
      settleMs: step.SettleMs,
      idempotentMs: step.Idempotent ? Infinity : 0,
      retries: step.Retries,
      waitMs: step.WaitMs,
      irreversible: step.Irreversible,
    },
    work,
  );
  const input = { item: step.Item === "surrogate" ? "\ud800" : step.Item, amount: step.Amount };
  const once = () => action(input, { configurable: { id: Math.random() } });
  return step.Copies ? Promise.all(Array.from({ length: step.Copies }, once)) : once();
}

const ops = {
  hold,
  brief: () => agent.brief(),
  ack: (step) => agent.ack({ task: process.env.BACKSTAY_TASK, unknown: step.List ?? [] }),
  escalate: (step) => agent.escalate(step.Item, { options: step.List ?? [], waitMs: step.WaitMs }),
};

for (const step of process.argv.slice(2).map((text) => JSON.parse(text))) {
  try {
    console.log("ok", JSON.stringify((await (ops[step.Op] ?? call)(step)) ?? null).slice(0, 5000));
  } catch (error) {
    if (error === bubble || error.name === "AbortError") console.log("passed through");
    else if (!(error instanceof BackstayError)) throw error;
    else console.log(`${error.name} ${error.code} ${error.exit} awaiting=${error.awaiting}: ${error.message}\ncause: ${error.cause?.message}`);
  }
}
