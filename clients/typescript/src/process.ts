// Identifies a process for good, as backstay itself does. It reads Linux's /proc, and elsewhere can tell nothing.
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import type { Process } from "./protocol.js";

function stat(pid: number): { start: number; zombie: boolean } {
  const line = readFileSync(`/proc/${pid}/stat`, "latin1");
  // The fields of proc_pid_stat(5) that follow the name, which it numbers from 3.
  const fields = line.slice(line.lastIndexOf(")") + 2).split(" ");
  const [state, threads, start] = [fields[3 - 3], fields[20 - 3], Number(fields[22 - 3])];
  if (!Number.isSafeInteger(start)) throw new Error(`process ${pid} has an unreadable status`);
  // A leader shows as a zombie while its other threads still run.
  return { start, zombie: state === "X" || (state === "Z" && threads === "1") };
}

export function identity(): Process | undefined {
  try {
    if (readlinkSync("/proc/self") !== String(process.pid)) return undefined; // it is another namespace's table
    return {
      host: hostname(),
      boot: readFileSync("/proc/sys/kernel/random/boot_id", "latin1").slice(0, 18),
      ns: readlinkSync("/proc/self/ns/pid").replace(/\D/g, ""),
      pid: process.pid,
      start: stat(process.pid).start,
    };
  } catch {
    return undefined;
  }
}

/** Is true only with proof: a process of another boot or container, or one that is hidden, may be alive. */
export function isGone(owner: Process | undefined): boolean {
  const here = identity();
  if (!here || !owner || owner.pid <= 0 || owner.boot !== here.boot || owner.ns !== here.ns) return false;
  try {
    const { start, zombie } = stat(owner.pid);
    return start !== owner.start || zombie;
  } catch {
    return isFree(owner.pid);
  }
}

function isFree(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as { code?: string }).code === "ESRCH";
  }
}
