// The least agent on an official SDK: node agent.js PREFIX PROTOCOL stream|whole [TIMEOUT_MS]
// It retries nothing itself, and leaves the SDK's retries as they come.
import { execSync } from "node:child_process";
import { createRequire } from "node:module";

const [prefix, protocol, form, limit] = process.argv.slice(2);
const load = createRequire(`${prefix}/`);
const streams = form === "stream";
const timeout = limit ? Number(limit) : undefined;

const model = "scripted";
const name = "shell";
const parameters = { type: "object", properties: { command: { type: "string" } }, required: ["command"] };
const history = [{ role: "user", content: "Do the task." }];
const run = ({ command }) => execSync(command, { encoding: "utf8" });

// Each takes one turn, and returns the final text once there is no call.
const turns = {
  async messages({ messages: api }) {
    const request = { model, max_tokens: 1000, messages: history, tools: [{ name, input_schema: parameters }] };
    const { content } = await (streams ? api.stream(request).finalMessage() : api.create(request));
    const calls = content.filter((block) => block.type === "tool_use");
    if (calls.length === 0) return content.map((block) => block.text).join("");
    const results = calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: run(call.input) }));
    history.push({ role: "assistant", content }, { role: "user", content: results });
  },

  async completions({ chat: { completions: api } }) {
    const request = { model, messages: history, tools: [{ type: "function", function: { name, parameters } }] };
    const { message } = (await (streams ? api.stream(request).finalChatCompletion() : api.create(request))).choices[0];
    if (!message.tool_calls?.length) return message.content ?? "";
    const results = message.tool_calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: run(JSON.parse(call.function.arguments)) }));
    history.push(message, ...results);
  },

  async responses({ responses: api }) {
    const request = { model, store: false, input: history, tools: [{ type: "function", name, parameters }] };
    const response = await (streams ? api.stream(request).finalResponse() : api.create(request));
    if (response.error) throw new Error(response.error.message);
    const calls = response.output.filter((item) => item.type === "function_call");
    if (calls.length === 0) return response.output_text ?? "";
    const results = calls.map((call) => ({ type: "function_call_output", call_id: call.call_id, output: run(JSON.parse(call.arguments)) }));
    history.push(...response.output, ...results);
  },
};

const client =
  protocol === "messages"
    ? new (load("@anthropic-ai/sdk").Anthropic)({ timeout, streamIdleTimeout: timeout })
    : new (load("openai").OpenAI)({ timeout });
let text;
while (text === undefined) text = await turns[protocol](client);
process.stdout.write(`${text}\n`);
