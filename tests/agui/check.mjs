// `node check.mjs BASE converse|attach`. The client checks each event's shape and their order, and throws if one is wrong.
import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";

const [base, scenario] = process.argv.slice(2);

async function run(agent, parameters = {}, onEvent = () => {}) {
  let last;
  await agent.runAgent(parameters, { onEvent: ({ event }) => void onEvent((last = event)) });
  return last;
}

async function converse() {
  const agent = new HttpAgent({ url: `${base}/agents/helper/ag-ui`, threadId: "thread" });
  const say = (content, onEvent) => {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return run(agent, {}, onEvent);
  };

  await say("one two");
  await say("three");
  assert.deepEqual(agent.messages.map((message) => message.content), ["one two", "onetwo", "three", "three"]);

  await say("form save delegate");
  const [form, own, nested] = agent.pendingInterrupts;
  assert.ok(nested.subagentRunId && !own.subagentRunId);
  const resume = [
    { interruptId: form.id, status: "resolved", payload: { depot: "north", count: 2 } },
    { interruptId: own.id, status: "cancelled" },
    { interruptId: nested.id, status: "resolved", payload: { approved: true } },
  ];
  assert.equal((await run(agent, { resume })).result, "done");
  assert.deepEqual(agent.pendingInterrupts, []);
  const calls = agent.messages.flatMap((message) => message.toolCalls ?? []).map((call) => call.id);
  const results = agent.messages.filter((message) => message.role === "tool").map((message) => message.toolCallId);
  assert.equal(calls.length, 4);
  assert.deepEqual(results.sort(), calls.sort());

  let name;
  const last = await say("hang", (event) => {
    if (event.name === "pinfold.run") name = event.value.run;
    if (event.type === "TEXT_MESSAGE_CONTENT") fetch(`${base}/runs/${name}/cancel`, { method: "POST" });
  });
  assert.equal(last.outcome.type, "cancelled");
  return "ok";
}

async function attach() {
  class Attached extends HttpAgent {
    requestInit() {
      return { method: "GET" };
    }
  }
  const last = await run(new Attached({ url: `${base}/runs/golden/ag-ui`, threadId: "thread" }), { runId: "golden" });
  return last.type === "RUN_ERROR" ? "error" : last.outcome.type;
}

console.log(await { converse, attach }[scenario]());
