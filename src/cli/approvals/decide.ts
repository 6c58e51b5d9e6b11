import type { Client } from '../../client/client.ts';
import { APPROVAL_STATUSES, type Approval } from '../../contract/approval.ts';
import type { Envelope } from '../../contract/call.ts';
import { RequestError } from '../../contract/errors.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { argumentsWithout } from '../../contract/review.ts';
import { choice } from '../choice.ts';
import { type ConnectFlags, connect } from '../connect.ts';
import { exitAs } from '../exit.ts';
import { gather } from '../pages.ts';
import { table } from '../terminal/layout.ts';
import { Output } from '../terminal/output.ts';
import { dim, fitted, type StyledLine } from '../terminal/text.ts';
import { coloured, roughly } from '../terminal/words.ts';
import { objectFrom } from '../tools/arguments.ts';
import { outcomeLines } from '../tools/outcome.ts';
import { cardOf, cutNotice, fateOf, NEEDS_MORE } from './card.ts';
import { pathsNamed } from './leave-out.ts';

export interface ApprovalListFlags extends ConnectFlags {
  status?: string;
  attribute?: Record<string, string>;
  limit: number;
  after?: string;
}

export interface ShowFlags extends ConnectFlags {
  whole?: boolean;
}

export interface DenyFlags extends ConnectFlags {
  reason?: string;
  revision?: number;
}

export interface ApproveFlags extends DenyFlags {
  args?: string;
  except?: string[];
  remember?: 'tool' | 'arguments';
  for: number;
  wait: number;
}

const HEAD = [
  { title: 'ID' },
  { title: 'AGE', isNumber: true },
  { title: 'RISK' },
  { title: 'TOOL', least: 12 },
  { title: 'BY', least: 8 },
];

function listing(approvals: readonly Approval[], columns: number): StyledLine[] {
  const rows = approvals.map((each) => [
    each.id,
    roughly(Date.now() - Date.parse(each.created_at)),
    coloured(each.risk),
    each.tool_name,
    each.principal,
  ]);
  const args = approvals.map((each) => JSON.stringify(each.arguments));
  if (!Number.isFinite(columns))
    return table(
      [...HEAD, { title: 'ARGUMENTS' }],
      rows.map((row, at) => [...row, args[at] ?? '']),
      columns,
    );
  return [
    ...table(HEAD, rows, columns).flatMap((line, at) =>
      at === 0 ? [line] : [line, ['  ', fitted(dim(args[at - 1] ?? ''), columns - 2)]],
    ),
    [],
    [dim('This is a summary. "toolbooth approvals show ID" has the whole request.')],
  ];
}

export async function listApprovals(flags: ApprovalListFlags): Promise<void> {
  const status = choice('--status', flags.status ?? 'pending', APPROVAL_STATUSES);
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const { items: approvals, next } = await gather(flags, async (range) => {
    const page = await client.approvals({ status, attributes: flags.attribute, ...range });
    return { items: page.approvals, next: page.next };
  });
  if (out.isJson) return out.json({ approvals, next });
  if (approvals.length === 0) return out.tell([dim(`Nothing is ${status}.`)]);
  out.print(listing(approvals, out.columns));
  if (next !== null) out.tell([dim(`There are more. Add --after ${next}`)]);
}

export async function showApproval(id: string, flags: ShowFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const stored = await client.getApproval(id);
  const approval =
    flags.whole && stored.preview?.truncated ? { ...stored, preview: await client.wholePreview(id) } : stored;
  out.show(approval, () => [...cardOf(approval, out.columns), ...cutNotice(approval)]);
}

/** Says who got there first, if someone did. */
async function cast(client: Client, id: string, voting: Promise<Envelope>): Promise<Envelope> {
  try {
    return await voting;
  } catch (error) {
    if (!(error instanceof RequestError) || !['already_decided', 'revision_conflict'].includes(error.code)) throw error;
    const approval = await client.getApproval(id);
    const advice = `Read it with "toolbooth approvals show", and vote with --revision ${approval.revision}.`;
    throw new RequestError(
      error.code,
      approval.status === 'pending' ? `${error.message}\n${advice}` : `${fateOf(approval)} first. ${error.message}`,
    );
  }
}

async function editLeavingOut(client: Client, id: string, names: readonly string[]): Promise<JsonObject> {
  const approval = await client.getApproval(id);
  // Its files are those that were left after the decision, so a name that is not among them would look like a slip.
  if (approval.status !== 'pending') throw new RequestError('already_decided', `${fateOf(approval)} first.`);
  return argumentsWithout(approval, pathsNamed(approval, names));
}

export async function approve(id: string, flags: ApproveFlags): Promise<void> {
  const { reason, revision } = flags;
  const given = flags.args === undefined ? undefined : await objectFrom('--args', flags.args);
  const remember = flags.remember && { scope: flags.remember, expires_seconds: flags.for };
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const edit = flags.except ? await editLeavingOut(client, id, flags.except) : given;
  const voted = await cast(client, id, client.approve(id, { reason, revision, remember, arguments: edit, wait: 0 }));
  const isRunning = !voted.done && voted.status !== 'pending';
  const call = isRunning
    ? await out.during(
        () => 'Approved, and running',
        // The vote stands, whatever becomes of this wait.
        () => client.getCall(id, { wait: flags.wait }).catch(() => voted),
      )
    : voted;
  exitAs(call.status);
  out.show(call, () =>
    call.status === 'pending'
      ? [[call.metadata.needs_review ? call.output : NEEDS_MORE]]
      : outcomeLines(call, out.columns),
  );
}

export async function deny(id: string, flags: DenyFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const call = await cast(client, id, client.deny(id, { reason: flags.reason, revision: flags.revision }));
  out.show(call, () => outcomeLines(call, out.columns));
}
