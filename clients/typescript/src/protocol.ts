// What a server says, as far as this client reads it. /openapi.json has the rest.
import * as errors from "./errors.js";

export interface Process {
  host: string;
  boot: string;
  ns?: string;
  pid: number;
  start: number;
}

export interface Output {
  output?: string;
  output_flaws?: Record<string, boolean>;
}

export interface Look {
  wait_ms: number;
  at: string;
  probe: boolean;
  busy: boolean;
  trace: { owner?: Process; beacon?: string; marker?: string };
  call?: unknown;
}

export interface Reply extends Output {
  next: "run" | "replay" | "look";
  attempt: number;
  idempotency_key: string;
  since?: string;
  state: string;
  look?: Look;
}

export interface Reported {
  state: string;
  message?: string;
  retryable: boolean;
}

export interface Escalation {
  id: string;
  answer?: { option: string; note?: string; by?: string };
}

export interface Problem {
  code: string;
  detail: string;
  exit?: number;
  awaiting?: boolean;
}

/** Gives a server's problem its class. */
export function refusal({ code, detail, exit, awaiting = false }: Problem): errors.BackstayError {
  const made = Object.values(errors).map((Kind) => new Kind(detail));
  const error = made.filter((e) => e instanceof errors.BackstayError).find((e) => e.code === code) ?? new errors.BackstayError(detail);
  return Object.assign(error, { code, exit: exit ?? error.exit, awaiting });
}
