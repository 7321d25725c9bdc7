/** A text with {field} for a field of the first argument and {0} for a whole argument, or a function of the arguments. */
export type Template<Args extends unknown[]> = string | ((...args: Args) => string);

export interface ActionOptions<Args extends unknown[], Result> {
  /** Names the effect for good. For what recurs, put the occurrence in it. */
  key: Template<Args>;
  /** With target, what rules and grants know it by. */
  name?: string;
  target?: Template<Args>;
  task?: Template<Args>;
  /** Looks for the effect of an unknown attempt. It returns the result, or throws Absent. */
  probe?: (...args: Args) => Result | PromiseLike<Result>;
  /** The longest that a write can take to land and to show. Without it a probe can only confirm. */
  settleMs?: number;
  /** How long the service ignores a repeat under attempt().idempotencyKey. It can be Infinity. */
  idempotentMs?: number;
  /** How many more attempts one call may make, where that is safe. */
  retries?: number;
  /** How long to wait for a person, where one is needed. It can be Infinity. */
  waitMs?: number;
  /** Makes it need approval. */
  irreversible?: boolean;
  /** Picks what the fingerprint covers, in place of the arguments. */
  input?: (...args: Args) => unknown;
  /** Picks a signal that ends the call's waits and retries. The function must heed it by itself. */
  signal?: (...args: Args) => AbortSignal | undefined;
  /** Picks errors to throw unchanged. */
  passes?: (error: unknown) => boolean;
}

/** Which try at which action a function or its probe is called for. */
export interface Attempt {
  readonly key: string;
  /** It was on disk before the first attempt, and is the same for each. Send it to a service that takes one. */
  readonly idempotencyKey: string;
  readonly number: number;
  /** When the earliest attempt that is still in doubt began. A probe should not count an older effect. */
  readonly since: Date | undefined;
}

export interface AgentOptions {
  /** Picks the agent, which a private server makes if it is missing. */
  name?: string;
  /** Replaces BACKSTAY_URL. */
  url?: string;
  /** Replaces BACKSTAY_TOKEN. */
  token?: string;
  /** How long to keep trying a server that is out of reach. */
  patienceMs?: number;
}

export interface Ack {
  /** The first of the current tasks. */
  task?: string;
  /** The key of each unknown action. */
  unknown?: string[];
  /** Those of the tasks that were handed over. */
  digests?: string[];
  /** Admits that the brief did not bring the context back. */
  lost?: boolean;
}

export interface Question {
  goal?: string;
  tried?: string;
  recommendation?: string;
  task?: string;
  /** Possible answers. With none, the question is one of yes or no. */
  options?: string[];
  /** When no answer counts as no. */
  timeoutMs?: number;
  /** How long this call waits. It defaults to Infinity. */
  waitMs?: number;
  signal?: AbortSignal;
}
