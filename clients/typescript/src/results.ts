// A result on its way into the record, and out.
import { isPlain } from "./arguments.js";
import { OutputLostError } from "./errors.js";
import type { Output } from "./protocol.js";
import type { Secrets } from "./secrets.js";

const maxBytes = 1 << 20;
const flaws = { lost: "was lost", cut: "was cut", redacted: "had secrets redacted", mixed: "is mixed with other output" };

/** JSON.stringify would turn a Map into {} and a Date into text, which a replay would pass off as the result. */
function onlyData(this: Record<string, unknown>, name: string): unknown {
  const value = this[name];
  const simple = value === null || ["string", "boolean", "undefined"].includes(typeof value) || Number.isFinite(value);
  if (simple || Array.isArray(value) || isPlain(value)) return value;
  throw new TypeError("it is not JSON");
}

/** It cannot fail an action, whose effect has happened whether or not its result encodes. */
export function encode(value: unknown, secrets: Secrets): Output {
  try {
    const text = value === undefined ? "" : JSON.stringify(value, onlyData);
    const clean = secrets.redact(text);
    const bytes = Buffer.from(clean);
    return { output: bytes.toString("base64", 0, maxBytes), output_flaws: { cut: bytes.length > maxBytes, redacted: clean !== text } };
  } catch {
    return { output_flaws: { lost: true } };
  }
}

/** It never passes a damaged result off as a whole one. */
export function decode(key: string, { output, output_flaws }: Output): unknown {
  const flaw = Object.entries(flaws).find(([name]) => output_flaws?.[name])?.[1];
  try {
    if (!flaw) return output ? JSON.parse(Buffer.from(output, "base64").toString()) : undefined;
  } catch {
    // A command or another program recorded it.
  }
  const advice = "The effect stands. Read what you need from the outside system.";
  throw new OutputLostError(`${key} is confirmed, but its recorded result ${flaw ?? "is not JSON"}.\n${advice}`);
}
