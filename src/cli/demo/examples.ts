import type { Envelope } from '../../contract/call.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { child } from '../../base/values.ts';
import type { Throwaway } from '../throwaway.ts';
import { layOut, type Samples, sampleFiles } from './samples.ts';
import type { Extras, Stage } from './stage.ts';

export interface Trial {
  tool_name: string;
  category: string;
  outcome: 'succeeded' | 'failed' | 'skipped';
  /** Why it failed or was skipped. */
  reason: string | null;
  arguments: JsonObject | null;
  /** Whether policy held it, and the demo approved it. */
  approved: boolean;
  call: Envelope | null;
}

const ONLINE = ['web_search', 'wikipedia_search'];
const WITH_MODEL = ['summarize', 'summarize_pdf', 'analyze_image', 'transcribe'];
const PETS =
  "CREATE TABLE pets AS SELECT 'Cat' AS name, 5 AS age UNION SELECT 'Hamster', 1 UNION SELECT 'Tortoise', 40";
const NO_SANDBOX = 'There is no sandbox here to run it in.';
const WAIT = Number.POSITIVE_INFINITY;

/** Runs each example of each built-in tool, or says why not. `starting` hears of each tool. */
export async function* trials(
  server: Throwaway,
  stage: Stage,
  extras: Extras,
  starting: (name: string) => void,
): AsyncGenerator<Trial> {
  const { tools, unavailable } = await server.agent.tools();
  const all = [...tools, ...unavailable].toSorted((one, other) => one.category.localeCompare(other.category));
  const files = sampleFiles();
  for (const { name, category } of all) {
    starting(name);
    const base = { tool_name: name, category, arguments: null, approved: false, call: null };
    const reason =
      (category === 'communication' ? 'It would send a real message.' : undefined) ??
      (ONLINE.includes(name) && !extras.network ? 'It needs the internet. Add --network.' : undefined) ??
      (WITH_MODEL.includes(name) ? stage.whyNoModel : undefined) ??
      unavailable.find((each) => each.name === name)?.reason ??
      (name === 'query_database' ? await whyNoPets(server) : undefined);
    if (reason !== undefined) yield { ...base, outcome: 'skipped', reason };
    else {
      for (const example of (await server.agent.getTool(name)).examples)
        yield await attempt(server, stage, files, { ...base, outcome: 'failed', reason: null }, example.arguments);
    }
  }
}

/** Fills the scratch database, which is the only one that this server knows. */
async function whyNoPets({ agent, admin }: Throwaway): Promise<string | undefined> {
  const held = await agent.execute({ name: 'query_database', arguments: { sql: PETS, write: true } });
  const call = held.done ? held : await admin.approve(held.id, { wait: WAIT });
  return call.success ? undefined : call.output;
}

/** Gives the id of a background command, or undefined if it would run with no sandbox. */
async function startProcess({ app, agent, admin }: Throwaway): Promise<unknown> {
  if (app.replica.runtimes.current.sites.main.processes.whyUnconfined !== undefined) return undefined;
  const held = await agent.execute({ name: 'execute_shell', arguments: { command: 'ls', background: true } });
  return child((held.done ? held : await admin.approve(held.id, { wait: WAIT })).data, 'process_id');
}

async function attempt(
  server: Throwaway,
  stage: Stage,
  files: Samples,
  base: Trial,
  given: JsonObject,
): Promise<Trial> {
  const { agent, admin } = server;
  const args: JsonObject = JSON.parse(JSON.stringify(given).replace(/https:\/\/\w+\.example\.com/g, stage.site));
  if (base.category === 'toolbooth' && 'id' in args)
    args.id = (await agent.execute({ name: 'calculate', arguments: { expression: '6 * 7' } })).id;
  layOut(stage.config.workspace, files);
  if ('process_id' in args) {
    const started = await startProcess(server);
    if (started === undefined) return { ...base, arguments: args, outcome: 'skipped', reason: NO_SANDBOX };
    args.process_id = started;
  }
  let call = await agent.execute({ name: base.tool_name, arguments: args });
  const isHeld = call.status === 'pending';
  if (isHeld) {
    const { preview, revision } = await admin.getApproval(call.id);
    if (base.category !== 'developer.files' && preview?.sandboxed !== true) {
      await agent.cancel(call.id);
      const reason = preview?.sandboxed === false ? NO_SANDBOX : 'It is held, and would act outside the workspace.';
      return { ...base, arguments: args, outcome: 'skipped', reason };
    }
    call = await admin.approve(call.id, { revision, reason: 'It stays in the scratch workspace.', wait: WAIT });
  }
  // A command that exits with an error is a call that succeeded.
  const worked = call.success && child(call.data, 'success') !== false;
  return {
    ...base,
    arguments: args,
    approved: isHeld,
    call,
    outcome: worked ? 'succeeded' : 'failed',
    reason: worked ? null : call.output,
  };
}
