// Takes this process's secrets out of what it sends. The server knows their usual shapes, but not this environment.
import { InvalidError } from "./errors.js";

const shortest = 6; // shorter values are all over ordinary text
const distinct = 12; // longer ones do not turn up in a name by chance

function isSecret(variable: string): boolean {
  const words = variable.toLowerCase().match(/[^_.-]+/g) ?? [];
  const last = words.at(-1) ?? "";
  if (/^(file|path|dir|sock|id|name|user|type|url|host|helper|command)$/.test(last) || /^BACKSTAY_(IDEMPOTENCY_)?KEY$/.test(variable)) {
    return false;
  }
  return (
    /^(key|auth|pat|pass|cookie)$/.test(last) ||
    (last === "pwd" && words.length > 1) ||
    words.some((word) => /(token|secret|password|passwd|passphrase|apikey|credentials?)$/.test(word)) ||
    words.join("_").includes("api_key")
  );
}

function formsOf(value: string): string[] {
  const inQuery = new URLSearchParams({ v: value }).toString().slice("v=".length);
  return [value, inQuery, encodeURIComponent(value), JSON.stringify(value).slice(1, -1)];
}

/** Those of the environment as it is now, and a token. */
export class Secrets {
  readonly #forms: string[];

  constructor(token: string) {
    const values = Object.keys(process.env).filter(isSecret).map((name) => process.env[name]?.trim() ?? "");
    const forms = [token, ...values].filter((value) => Buffer.byteLength(value) >= shortest).flatMap(formsOf);
    this.#forms = [...new Set(forms)].sort().sort((a, b) => b.length - a.length); // so that one that holds another goes whole
  }

  redact(text: string): string {
    return this.#forms.reduce((rest, form) => rest.replaceAll(form, "[redacted]"), text);
  }

  /** Refuses a name that cannot be stored as it is. */
  check(what: string, name: string): string {
    // The server would put another character there, and two keys could become one.
    if (/\p{Surrogate}/u.test(name)) {
      throw new InvalidError(`the ${what} is not valid Unicode.\nName the effect without the lone surrogate`);
    }
    if (this.#forms.some((form) => form.length >= distinct && name.includes(form))) {
      throw new InvalidError(`the ${what} holds a secret, and it would be stored as it is.\nName the effect without it`);
    }
    return name;
  }
}
