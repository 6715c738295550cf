// What the two clerks offer, ask and answer. One speaks each of MCP's eras.

export const LISTS = ["tools", "prompts", "resources"];

export const CAPABILITIES = {
  logging: {},
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
};

const requestedSchema = { type: "object", properties: { colour: { type: "string" } } };
const hello = { role: "user", content: { type: "text", text: "Hello" } };

/** By the client's capability that each needs. */
export const QUESTIONS = {
  elicitation: {
    method: "elicitation/create",
    params: { mode: "form", message: "Which colour?", requestedSchema },
  },
  sampling: { method: "sampling/createMessage", params: { messages: [hello], maxTokens: 5 } },
  roots: { method: "roots/list", params: {} },
};

export const ANSWERS = {
  elicitation: { action: "accept", content: { colour: "green" } },
  sampling: { model: "mock", role: "assistant", content: { type: "text", text: "Hi" } },
  roots: { roots: [{ uri: "file:///notes" }] },
};

/** A tool's result that holds a value, and the way back. */
export const said = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
export const heard = (result) => (result.isError ? result : JSON.parse(result.content[0].text));
