import { CALL_STATUSES } from '../contract/call.ts';
import { choice } from './choice.ts';
import { type ConnectFlags, connect } from './connect.ts';
import { gather } from './pages.ts';
import { table } from './terminal/layout.ts';
import { Output } from './terminal/output.ts';
import { dim } from './terminal/text.ts';
import { coloured, roughly } from './terminal/words.ts';

export interface CallsFlags extends ConnectFlags {
  status?: string;
  tool?: string;
  principal?: string;
  session?: string;
  attribute?: Record<string, string>;
  since?: string;
  until?: string;
  limit: number;
  after?: string;
}

const HEAD = [
  { title: 'ID' },
  { title: 'AGE', isNumber: true },
  { title: 'STATUS' },
  { title: 'TOOL', least: 12 },
  { title: 'BY', least: 8 },
];

export async function listCalls(flags: CallsFlags): Promise<void> {
  const status = flags.status === undefined ? undefined : choice('--status', flags.status, CALL_STATUSES);
  const { tool, principal, session, attribute, since, until } = flags;
  const filter = { status, tool_name: tool, principal, session_id: session, attributes: attribute, since, until };
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const { items: calls, next } = await gather(flags, async (range) => {
    const page = await client.calls({ ...filter, ...range });
    return { items: page.calls, next: page.next };
  });
  if (out.isJson) return out.json({ calls, next });
  if (calls.length === 0) return out.tell([dim('No such calls. "toolbooth run" makes one.')]);
  const rows = calls.map((call) => [
    dim(call.id),
    roughly(Date.now() - Date.parse(call.created_at)),
    coloured(call.status),
    call.tool_name,
    call.principal,
  ]);
  out.print(table(HEAD, rows, out.columns));
  if (next !== null) out.tell([dim(`There are more. Add --after ${next}`)]);
}
