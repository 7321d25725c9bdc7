// What only the TypeScript client has to get right. It runs in an agent's workspace.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { InvalidError, KeyConflictError, action } from "backstay";

test("the function keeps its name, its this, and a result of undefined", async () => {
  const till = {
    sum: 0,
    add: action({ key: "add-{0}-{1.id}" }, function add(euros) {
      this.sum += euros;
    }),
  };
  assert.deepEqual([await till.add(5, { id: 1 }), await till.add(5, { id: 1 }), till.sum, till.add.name], [undefined, undefined, 5, "add"]);
  assert.throws(() => action({ key: "k" }, async function* () {}), InvalidError);
});

test("the fingerprint covers data alone", async () => {
  class Context {
    call = Math.random();
    toJSON = () => this.call;
  }
  const ship = action({ key: "ship" }, () => Math.random());
  const first = await ship({ to: "ada", items: new Set("ab"), done: () => {} }, 2, new Context());
  assert.equal(await ship({ items: new Set("ba"), done: () => {}, to: "ada", note: undefined }, 2, { toolCallId: "x" }), first);
  await assert.rejects(ship({ to: "ada", items: new Set("ac"), done: () => {} }, 2), KeyConflictError);
  await assert.rejects(ship({ to: "ada", items: new Set("ab"), done: () => {} }, 3), KeyConflictError);
});

test("a signal ends the wait for a person", async () => {
  const stop = new AbortController();
  const pay = action({ key: "pay", irreversible: true, waitMs: Infinity, signal: (signal) => signal }, () => "ran");
  const waiting = assert.rejects(pay(stop.signal), /enough/);
  let asked;
  while (!(asked = JSON.parse(execFileSync("backstay", ["status", "--json"])).approvals[0])) await setTimeout(20);
  stop.abort(new Error("enough"));
  await waiting;
  execFileSync("backstay", ["approve", asked.id], { stdio: "ignore" });
  assert.equal(await pay(new AbortController().signal), "ran");
});
