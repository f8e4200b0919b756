// An agent loop with the E2B SDK. See ../agent-loop.md.
import { createInterface } from 'node:readline';
import { CommandExitError, Sandbox, SandboxError, type CommandResult } from 'e2b';

/** Stands in for a model: given the results so far, it gives the next command, or nothing. */
function model(results: string[]): string | undefined {
    return [
        'echo hello > draft.txt; sleep 1h > /dev/null 2>&1 &',
        'cp draft.txt published.txt',
        'grep -r hello | sort; pidof -q sleep && echo worker runs || echo worker is gone',
    ][results.length];
}

const sandbox = await Sandbox.create();
const human = createInterface({ input: process.stdin });
const answers = human[Symbol.asyncIterator]();

async function approved(): Promise<boolean> {
    await sandbox.pause(); // it uses no CPU, and its timeout stops
    console.log(`s-${sandbox.sandboxId} is asleep. Allow it? [y/N]`);
    const answer = await answers.next();
    await sandbox.connect(); // wakes it, or replaces it if it has died
    return answer.value === 'y';
}

const describe = (end: CommandResult) => `${end.stdout}${end.stderr}[exited ${end.exitCode}]`;

/** A command that a crash cuts off throws. Whether to repeat it is the model's choice. */
async function execute(command: string): Promise<string> {
    try {
        return describe(await sandbox.commands.run(command));
    } catch (error) {
        if (error instanceof CommandExitError) return describe(error);
        if (error instanceof SandboxError) return `[no result: ${error.message}]`;
        throw error;
    }
}

try {
    const results: string[] = [];
    for (let command; (command = model(results)); ) {
        console.log(`$ ${command}`);
        const allowed = !command.includes('publish') || (await approved());
        results.push(allowed ? await execute(command) : '[refused]');
        console.log(results.at(-1));
    }
} finally {
    human.close();
    await sandbox.kill();
}
