import { quote } from '../../base/text/cut.ts';
import type {
  DraftContents,
  DraftDetail,
  DraftEntry,
  DraftFilter,
  ProcessEntry,
  ProcessPage,
} from '../../contract/draft.ts';
import { RequestError } from '../../contract/errors.ts';
import { textOf } from '../../guards/draft/layers.ts';
import { askAt } from '../errands.ts';
import { homePlace } from '../places.ts';
import type { Replica } from '../replica.ts';
import { listDrafts, readProcesses } from './rows.ts';

// What people can see of sessions' drafts and background commands, and do to them, from any replica.

/** For the replica that has a home. */
export type Order = { home: string } & (
  | { deed: 'read' }
  | { deed: 'close'; admin: string }
  | { deed: 'stop'; admin: string; process: ProcessEntry }
);

interface Report {
  contents?: DraftContents;
  isBusy?: boolean;
}

/** How long the other replica has to answer. */
const SECONDS = { read: 3, close: 20, stop: 20 };

const RECORD_STOP = `
  INSERT INTO audit_events (event_type, principal, session_id, actor, metadata) VALUES ('process_stopped', $1, $2, $3, $4::text::json)`;

/** An errand may come twice, so each deed is harmless to repeat. */
export async function carryOut({ db, homes, runtimes }: Replica, order: Order): Promise<Report> {
  const [home, { scrubber, redactor }] = [homes.here(order.home), runtimes.current];
  if (home === undefined) return {};
  if (order.deed === 'close') return { isBusy: !(await homes.closeFor(home, order.admin)) };
  if (order.deed === 'stop') {
    const { id, command, principal, session_id: sessionId } = order.process;
    const running = home.background.find(id);
    if (running?.isRunning) {
      const metadata = redactor.fields({ process_id: id, command });
      await db.query(RECORD_STOP, [principal, sessionId, order.admin, metadata]);
      await running.stop('It was stopped by an administrator.');
    }
    await homes.publish(home);
    return {};
  }
  const files = (home.draft?.listed ?? []).map(({ path, before, after, isStale }) => ({
    path: scrubber.text(textOf(path)),
    change: !before ? ('new' as const) : after ? ('changed' as const) : ('deleted' as const),
    stale: isStale,
  }));
  const commands = (home.draft?.log.commands ?? []).map((each) => ({ ...each, command: scrubber.text(each.command) }));
  return { contents: { files, commands } };
}

function atHome(replica: Replica, order: Order): Promise<Report | undefined> {
  return replica.homes.here(order.home) || !replica.db.shared
    ? carryOut(replica, order)
    : askAt(replica, homePlace(order.home), order, SECONDS[order.deed]);
}

const silent = (host: string): RequestError =>
  new RequestError(
    'replica_unavailable',
    `The replica on ${host} did not answer in time. Look again before you repeat this.`,
  );

async function findDraft({ db }: Replica, id: string): Promise<DraftEntry> {
  const [draft] = (await listDrafts(db, { id, limit: 1 })).drafts;
  if (draft !== undefined) return draft;
  throw new RequestError('not_found', `There is no draft with the id ${quote(id)}. It may have been closed.`);
}

export async function readDraft(replica: Replica, id: string): Promise<DraftDetail> {
  const draft = await findDraft(replica, id);
  const report = draft.status === 'open' ? await atHome(replica, { deed: 'read', home: id }) : undefined;
  return { ...draft, contents: report?.contents ?? null };
}

/** Stops its commands and sets its files aside, as if it had expired. */
export async function closeDraft(replica: Replica, id: string, admin: string): Promise<DraftEntry> {
  const draft = await findDraft(replica, id);
  if (draft.status === 'expired') return draft;
  if (draft.status === 'away')
    throw new RequestError(
      'replica_unavailable',
      `The draft's files are on ${draft.host}, where no replica is running.`,
    );
  const report = await atHome(replica, { deed: 'close', home: id, admin });
  if (report?.isBusy)
    throw new RequestError('draft_in_use', 'A call is running in the draft. Cancel it or let it end, and try again.');
  const [now] = (await listDrafts(replica.db, { id, limit: 1 })).drafts;
  if (now?.status === 'expired') return now;
  // The agent's next call may already have replaced the row.
  if (report?.isBusy === false) return { ...draft, status: 'expired', closed_by: admin };
  throw silent(draft.host);
}

export async function listProcesses({ db, runtimes }: Replica, filter: DraftFilter): Promise<ProcessPage> {
  const rows = await readProcesses(db, { ...filter, limit: filter.limit + 1 });
  const processes = rows
    .slice(0, filter.limit)
    .map(({ home: _home, ...row }) => ({ ...row, command: runtimes.current.scrubber.text(row.command) }));
  return { processes, next: rows.length > filter.limit ? (processes.at(-1)?.id ?? null) : null };
}

export async function stopProcess(replica: Replica, id: string, admin: string): Promise<ProcessEntry> {
  const [found] = await readProcesses(replica.db, { id, limit: 1 });
  if (found === undefined)
    throw new RequestError('not_found', `No background command with the id ${quote(id)} is running.`);
  const { home, ...row } = found;
  const process = { ...row, command: replica.runtimes.current.scrubber.text(row.command) };
  if ((await atHome(replica, { deed: 'stop', home, admin, process })) === undefined) throw silent(process.host);
  return process;
}
