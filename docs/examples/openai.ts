// An agent loop with the OpenAI Agents SDK. See ../agent-loop.md.
import { createInterface } from 'node:readline';
import { run, setTracingDisabled, type Tool } from '@openai/agents';
import { SandboxAgent, shell } from '@openai/agents/sandbox';
import { ScriptedModel, assistantMessage, functionCall } from '@openai/agents/testing';
import { E2BSandboxClient } from '@openai/agents-extensions/sandbox/e2b';

// Stands in for a model.
const model = new ScriptedModel([
    ...[
        'echo hello > draft.txt; sleep 1h > /dev/null 2>&1 &',
        'cp draft.txt published.txt',
        'grep -r hello | sort; pidof -q sleep && echo worker runs || echo worker is gone',
    ].map((cmd, step) => [functionCall('exec_command', { cmd }, { callId: `call-${step}` })]),
    [assistantMessage('That is all.')],
]);
setTracingDisabled(true);

const needsApproval = (_: unknown, input: unknown) =>
    Promise.resolve(JSON.stringify(input).includes('publish'));
const configureTools = (tools: Tool[]) => tools.map((tool) => ({ ...tool, needsApproval }));
const capabilities = [shell({ configureTools })];
const agent = new SandboxAgent({ name: 'Writer', model, capabilities });

// A command that a crash cuts off gives an error here. Whether to repeat it is the model's choice.
agent.on('agent_tool_end', (_context, _tool, output) => console.log(output));

const client = new E2BSandboxClient({ pauseOnExit: true });
let session = await client.create();
const human = createInterface({ input: process.stdin });
const answers = human[Symbol.asyncIterator]();

try {
    let result = await run(agent, 'Write a draft, and publish it.', { sandbox: { session } });
    while (result.interruptions.length > 0) {
        await session.close(); // pauses it: it uses no CPU, and its timeout stops
        for (const call of result.interruptions) {
            console.log(call.arguments);
            console.log(`s-${session.state.sandboxId} is asleep. Allow it? [y/N]`);
            if ((await answers.next()).value === 'y') result.state.approve(call);
            else result.state.reject(call);
        }
        session = await client.resume(session.state); // wakes it, or replaces it if it has died
        result = await run(agent, result.state, { sandbox: { session } });
    }
    console.log(result.finalOutput);
} finally {
    human.close();
    await session.delete();
}
