// Workflows that call warmbox's, as a user's would, each behind a webhook of its name.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const node = (name, type, typeVersion, parameters, more) => ({
    id: name,
    name,
    type,
    typeVersion,
    position: [0, 0],
    parameters,
    ...more,
});

const to = (name, type = 'main') => ({ [type]: [[{ node: name, type, index: 0 }]] });

const caller = (name, nodes, connections) => ({
    id: name,
    name,
    active: false,
    settings: { executionOrder: 'v1' },
    connections,
    nodes: [
        node(
            'Webhook',
            'n8n-nodes-base.webhook',
            2.1,
            {
                httpMethod: 'POST',
                path: name,
                authentication: 'headerAuth',
                responseMode: 'lastNode',
                responseData: 'allEntries',
            },
            { webhookId: name, credentials: { httpHeaderAuth: { id: null, name: 'warmbox' } } },
        ),
        ...nodes,
    ],
});

// The parameters that name a workflow, and give each of its inputs the expression `source(name)`.
function calling(workflow, source) {
    const trigger = workflow.nodes.find(({ type }) => type.endsWith('.executeWorkflowTrigger'));
    const inputs = trigger.parameters.workflowInputs.values;
    return {
        workflowId: { __rl: true, mode: 'id', value: workflow.id },
        workflowInputs: {
            mappingMode: 'defineBelow',
            value: Object.fromEntries(inputs.map(({ name }) => [name, `={{ ${source(name)} }}`])),
            schema: inputs.map(({ name, type = 'string' }) => ({
                id: name,
                displayName: name,
                display: true,
                ...(type === 'any' ? {} : { type }),
            })),
        },
    };
}

// Passes on the body's `requests`, one item each.
export const batchCaller = (workflow) =>
    caller(
        'batch',
        [
            node('Split', 'n8n-nodes-base.splitOut', 1, { fieldToSplitOut: 'body.requests' }),
            node(
                'Call',
                'n8n-nodes-base.executeWorkflow',
                1.2,
                calling(workflow, (name) => `$json.${name}`),
            ),
        ],
        { Webhook: to('Split'), Split: to('Call') },
    );

// An AI Agent node whose one tool is the workflow, and whose model has the credential `model`.
export const agentCaller = (workflow) =>
    caller(
        'agent',
        [
            node('Agent', '@n8n/n8n-nodes-langchain.agent', 3, { promptType: 'define', text: 'Go' }),
            node(
                'Model',
                '@n8n/n8n-nodes-langchain.lmChatOpenAi',
                1.2,
                { model: { __rl: true, mode: 'id', value: 'scripted' } },
                { credentials: { openAiApi: { id: null, name: 'model' } } },
            ),
            node('run_command', '@n8n/n8n-nodes-langchain.toolWorkflow', 2.2, {
                description: 'Runs a shell command in a sandbox',
                ...calling(workflow, (name) => `$fromAI('${name}', '', 'string', '')`),
            }),
        ],
        {
            Webhook: to('Agent'),
            Model: to('Agent', 'ai_languageModel'),
            run_command: to('Agent', 'ai_tool'),
        },
    );

// A model behind OpenAI's chat API. Each step makes a tool call's arguments from the results so
// far. After the last step, its answer is those results as JSON.
export async function scriptedModel(steps) {
    const server = createServer(async (request, response) => {
        const { messages } = await json(request);
        const results = messages
            .filter(({ role }) => role === 'tool')
            .flatMap(({ content }) => JSON.parse(content));
        const step = steps[results.length];
        const call = step && { name: 'run_command', arguments: JSON.stringify(step(results)) };
        const message = call
            ? { tool_calls: [{ id: `call-${results.length}`, type: 'function', function: call }] }
            : { content: JSON.stringify(results) };
        const choice = {
            index: 0,
            message: { role: 'assistant', content: null, ...message },
            finish_reason: call ? 'tool_calls' : 'stop',
        };
        response.setHeader('Content-Type', 'application/json');
        response.end(JSON.stringify({ id: 'chat', object: 'chat.completion', choices: [choice] }));
    });
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    return `http://127.0.0.1:${server.address().port}/v1`;
}
