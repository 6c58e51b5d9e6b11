import type { Client } from '../../client/client.ts';
import type { CallRequest, Envelope } from '../../contract/call.ts';
import type { ToolDetail } from '../../contract/catalog.ts';
import { messageOf, RequestError } from '../../contract/errors.ts';
import { visible } from '../../contract/visible.ts';
import { connect } from '../connect.ts';
import { CommandError, exitAs } from '../exit.ts';
import { Output } from '../terminal/output.ts';
import { dim, styled } from '../terminal/text.ts';
import { type CallFlags, flagOf, requestOf } from './arguments.ts';
import { fromCatalog } from './catalog.ts';
import { helpOf } from './help.ts';
import { outcomeLines, statusLine } from './outcome.ts';

export interface RunFlags extends CallFlags {
  wait?: number;
  idempotencyKey?: string;
  help?: boolean;
}

/** `taken` are the flags of `run` itself, which no tool's argument can have. */
export async function runTool(
  name: string | undefined,
  words: readonly string[],
  flags: RunFlags,
  taken: readonly string[],
): Promise<void> {
  const out = new Output(flags);
  if (name === undefined ? !out.canAsk : name.startsWith('-'))
    throw new CommandError('usage', 'Name a tool first, as in: toolbooth run calculate --expression "2 + 2"');
  if (name !== undefined && flags.help) {
    const tool = await fromCatalog(flags, out, (catalog) => catalog.getTool(name));
    return out.show(tool, () => helpOf(tool, taken, out.columns));
  }
  const { client, patient } = await connect(flags, 'agent');
  let request: CallRequest;
  if (name === undefined) request = await (await import('./form.ts')).askForCall(client, taken);
  else {
    const tool = await client.getTool(name);
    request = await requestOf(tool, words, flags);
    warnOfClashes(tool, request, taken, out);
  }

  const started = performance.now();
  let call = await out.during(
    () => `Running ${request.name}`,
    () => submit(client, request, flags),
  );
  const { id } = call;
  if (!call.done && flags.wait) {
    const wait = Math.max(0, flags.wait - (performance.now() - started) / 1000);
    if (call.status === 'pending' && !out.isJson) out.tell([dim(`It is held as ${id}.`)]);
    call = await out
      .during(
        () => 'Waiting. Ctrl-C leaves the call as it is',
        () => patient.getCall(id, { wait }),
      )
      .catch((error: unknown) => {
        throw new CommandError('unknown', `${messageOf(error)}\nThe call may still run: toolbooth trace ${id}`);
      });
  }
  exitAs(call.status);
  show(call, out);
}

async function submit(client: Client, request: CallRequest, flags: RunFlags): Promise<Envelope> {
  const { idempotencyKey = crypto.randomUUID(), wait } = flags;
  try {
    return await client.execute(request, { idempotencyKey, wait: wait === undefined ? undefined : 0 });
  } catch (error) {
    if (error instanceof RequestError) throw error;
    const advice = `The call may have run. To find out safely, repeat it with --idempotency-key ${idempotencyKey}`;
    throw new CommandError('unknown', `${messageOf(error)}\n${advice}`);
  }
}

function warnOfClashes(
  tool: ToolDetail,
  { arguments: args }: CallRequest,
  taken: readonly string[],
  out: Output,
): void {
  for (const { name } of tool.parameters) {
    const isUsed = process.argv.some((word) => word.replace(/=.*/s, '') === flagOf(name));
    if (!taken.includes(flagOf(name)) || !isUsed || Object.hasOwn(Object(args), name)) continue;
    const advice = `${flagOf(name)} went to toolbooth. For the tool, use --args '{"${name}": …}'`;
    out.tell([styled('yellow', 'Warning: '), advice]);
  }
}

/** A pipe gets only what a script would capture: the output of a success, or the id of an open call. */
function show(call: Envelope, out: Output): void {
  if (out.isJson) return out.json(call);
  if (out.stdout.isTerminal) out.print(outcomeLines(call, out.columns));
  else if (call.success) out.stdout.write(visible(call.output).replace(/(?<=[^\n])$/, '\n'));
  else if (call.done) out.tell(...outcomeLines(call, out.stderr.columns));
  else {
    out.tell(statusLine(call));
    out.print([[call.id]]);
  }
  if (call.status === 'pending')
    out.tell([dim('  A person other than its caller must decide it: toolbooth approvals watch')]);
  if (!call.success) out.tell([dim(`  Details: toolbooth trace ${call.id}`)]);
}
