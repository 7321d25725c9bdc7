/**
 * Makes a function an action: recorded before it starts, replayed once confirmed, and never blindly repeated.
 * The functions here are those of the agent that the environment or the current folder names.
 */
import { Agent } from "./agent.js";

export { attempt } from "./action.js";
export type { Ack, ActionOptions, AgentOptions, Attempt, Question, Template } from "./options.js";
export * from "./errors.js";
export { Agent };

const own = new Agent();
export const action: Agent["action"] = own.action.bind(own);
export const brief: Agent["brief"] = own.brief.bind(own);
export const ack: Agent["ack"] = own.ack.bind(own);
export const escalate: Agent["escalate"] = own.escalate.bind(own);
