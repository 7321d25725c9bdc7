// What a call's arguments say of its action: its names, and a fingerprint that is the same in every process.
import { createHash } from "node:crypto";
import { InvalidError } from "./errors.js";
import type { Template } from "./options.js";
import type { Secrets } from "./secrets.js";

export function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null; // also one of another realm, as under Jest
}

export function fill<Args extends unknown[]>(what: string, template: Template<Args>, args: Args): string {
  if (typeof template === "function") {
    const name: unknown = template(...args);
    if (typeof name !== "string") throw new InvalidError(`the function for the ${what} returned ${typeof name}.\nReturn text`);
    return name;
  }
  return template.replace(/\{\{|\}\}|\{([^{}]*)\}/g, (whole, path?: string) => {
    if (path === undefined) return whole.slice(1);
    const root = /^\d/.test(path) ? args : args[0];
    const value = path.split(".").reduce<unknown>((from, name) => (from as Record<string, unknown> | undefined)?.[name], root);
    // "undefined" or "[object Object]" would give many effects one key.
    if (["string", "number", "bigint", "boolean"].includes(typeof value)) return String(value);
    const advice = "Use text or numbers, or give a function";
    throw new InvalidError(`the ${what} '${template}' cannot be filled in: ${whole} has no lasting text.\n${advice}`);
  });
}

/** Gives a value as JSON would hold it, with null for whatever is not data. */
function data(value: unknown, secrets: Secrets, inside: unknown[] = []): unknown {
  const part = (item: unknown) => data(item, secrets, [...inside, value]);
  const sorted = (items: Iterable<unknown>) => [...items].map((item) => JSON.stringify(part(item))).sort();
  if (typeof value === "string") return secrets.redact(value); // a new token does not make it another action
  if (typeof value === "boolean" || Number.isFinite(value)) return value;
  if (typeof value === "bigint" || typeof value === "number") return String(value);
  if (typeof value !== "object" || value === null || inside.includes(value)) return null;
  if (Array.isArray(value)) return value.map(part);
  if (value instanceof Uint8Array) return createHash("sha256").update(value).digest("hex");
  if (value instanceof Map || value instanceof Set) return sorted(value);
  if (isPlain(value)) return { fields: sorted(Object.entries(value).filter(([, item]) => item !== undefined)) };
  return "toJSON" in value && typeof value.toJSON === "function" ? part(value.toJSON()) : null;
}

const injected = ["configurable", "toolCall", "toolCallId", "signal"];

/** Leaves out what a framework passes after the input, which differs from call to call. */
export function inputOf(args: unknown[]): unknown[] {
  const isData = (value: unknown) => typeof value !== "function" && (typeof value !== "object" || isPlain(value) || isValue(value));
  const isInjected = (value: unknown) => isPlain(value) && injected.some((name) => name in value);
  const input = args.map((value, i) => (i === 0 || (isData(value) && !isInjected(value)) ? value : null));
  return input.slice(0, input.findLastIndex((value) => value !== null && value !== undefined) + 1);
}

function isValue(value: unknown): boolean {
  return Array.isArray(value) || [Date, URL, Map, Set, Uint8Array].some((kind) => value instanceof kind);
}

export function fingerprint(input: unknown, secrets: Secrets): string {
  return createHash("sha256").update(JSON.stringify(data(input, secrets))).digest("hex").slice(0, 32);
}
