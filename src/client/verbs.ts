import type {
  Grant,
  Key,
  KeyFilter,
  KeyPage,
  KeyRequest,
  Pause,
  PauseRequest,
  RecordFilter,
  Removal,
  Rotation,
  SignIn,
} from '../contract/access.ts';
import type { ActivityFilter, ActivityPage } from '../contract/activity.ts';
import type { Approval, ApprovalFilter, ApprovalPage, Inbox, InboxFilter } from '../contract/approval.ts';
import type { AuditEvent, AuditFilter, AuditPage, EventCount, EventFilter } from '../contract/audit.ts';
import type { BudgetAccount, BudgetFilter, BudgetPage, BudgetReset } from '../contract/budget.ts';
import type { Call, CallFilter, CallPage, CallRequest, PolicyCheck, Resolution } from '../contract/call.ts';
import type { ToolDetail, ToolFilter, ToolList } from '../contract/catalog.ts';
import type { ConfigReport } from '../contract/config.ts';
import type { DraftDetail, DraftEntry, DraftFilter, DraftPage, ProcessEntry, ProcessPage } from '../contract/draft.ts';
import type { Replay, ReplayRequest } from '../contract/policy.ts';
import type { ShownPreview } from '../contract/preview.ts';
import type { Identity } from '../contract/principal.ts';
import type { Checkpoint, PublicKeys, Verification } from '../contract/proof.ts';
import type { Stats, StatsFilter, Trace } from '../contract/stats.ts';
import { followEvents } from './events.ts';
import { type Abortable, at, type Transport } from './transport.ts';

type Listing<Filter> = Partial<Filter> & Abortable;

/** The verbs that are one request each, and never wait for a call. */
export interface PlainVerbs {
  me(options?: Abortable): Promise<Identity>;
  tools(filter?: Listing<ToolFilter & { q: string }>): Promise<ToolList>;
  getTool(name: string, options?: Abortable): Promise<ToolDetail>;
  /** What policy would do with the call. It runs nothing. An admin may ask `as` another caller. */
  check(call: CallRequest, options?: Abortable & { as?: string }): Promise<PolicyCheck>;
  replay(request: ReplayRequest, options?: Abortable): Promise<Replay>;
  budgets(filter?: Listing<BudgetFilter>): Promise<BudgetPage>;
  resetBudget(reset: BudgetReset & Abortable): Promise<BudgetAccount>;
  drafts(filter?: Listing<DraftFilter>): Promise<DraftPage>;
  getDraft(id: string, options?: Abortable): Promise<DraftDetail>;
  closeDraft(id: string, options?: Abortable): Promise<DraftEntry>;
  processes(filter?: Listing<DraftFilter>): Promise<ProcessPage>;
  stopProcess(id: string, options?: Abortable): Promise<ProcessEntry>;
  /** Calls in brief, with who decided each. */
  activity(filter?: Listing<ActivityFilter>): Promise<ActivityPage>;
  calls(filter?: Listing<CallFilter>): Promise<CallPage>;
  trace(id: string, options?: Abortable): Promise<Trace>;
  cancel(id: string, options?: Abortable): Promise<Call>;
  resolve(id: string, resolution: Resolution & Abortable): Promise<Call>;
  approvals(filter?: Listing<ApprovalFilter>): Promise<ApprovalPage>;
  getApproval(id: string, options?: Abortable): Promise<Approval>;
  /** The preview of a pending call, with nothing cut. */
  wholePreview(id: string, options?: Abortable): Promise<ShownPreview>;
  inbox(filter?: Listing<InboxFilter>): Promise<Inbox>;
  events(filter?: Listing<AuditFilter>): Promise<AuditPage>;
  countEvents(filter?: Listing<EventFilter>): Promise<EventCount>;
  /** From now, unless `after` or `since` is given. It reconnects where it left off, until `signal` aborts. */
  followEvents(filter?: Listing<EventFilter>): AsyncGenerator<AuditEvent, void>;
  exportEvents(filter?: Listing<EventFilter & { format: 'jsonl' | 'csv'; exact: boolean }>): Promise<Response>;
  checkpoint(options?: Abortable): Promise<Checkpoint>;
  publicKeys(options?: Abortable): Promise<PublicKeys>;
  verify(options?: Listing<{ checkpoint: Pick<Checkpoint, 'last' | 'hash'> }>): Promise<Verification>;
  stats(filter?: Listing<StatsFilter>): Promise<Stats>;
  keys(filter?: Listing<KeyFilter>): Promise<KeyPage>;
  createKey(principal: KeyRequest & Abortable): Promise<Key>;
  rotateKey(id: string, rotation?: Rotation & Abortable): Promise<Key>;
  revokeKey(id: string, options?: Abortable): Promise<Key>;
  signIns(filter?: Listing<RecordFilter>): Promise<{ sign_ins: SignIn[]; next: string | null }>;
  endSignIn(id: string, options?: Abortable): Promise<SignIn>;
  removePerson(name: string, options?: Abortable): Promise<Removal>;
  grants(filter?: Listing<RecordFilter>): Promise<{ grants: Grant[]; next: string | null }>;
  revokeGrant(id: string, options?: Abortable): Promise<Grant>;
  pauses(filter?: Listing<RecordFilter>): Promise<{ pauses: Pause[]; next: string | null }>;
  pause(scope?: PauseRequest & Abortable): Promise<Pause>;
  liftPause(id: string, options?: Abortable): Promise<Pause>;
  /** The version of each replica's configuration. */
  config(options?: Abortable): Promise<ConfigReport>;
  /** A fault in the replica that answers throws `invalid_config`. With `all`, the faults of the others are in `replicas`. */
  reload(options?: Abortable & { all?: boolean }): Promise<ConfigReport>;
}

export function plainVerbs(transport: Transport): PlainVerbs {
  const { send, open } = transport;
  const get = <Answer>(path: string, { signal, ...query }: Abortable = {}): Promise<Answer> =>
    send({ method: 'GET', path, query, signal });
  const post = <Answer>(path: string, { signal, ...body }: Abortable = {}): Promise<Answer> =>
    send({ method: 'POST', path, body, signal });
  const remove = <Answer>(path: string, { signal }: Abortable = {}): Promise<Answer> =>
    send({ method: 'DELETE', path, signal });
  return {
    me: (options) => get('/me', options),
    tools: (filter) => get('/tools', filter),
    getTool: (name, options) => get(at('tools', name), options),
    check: (body, { signal, ...query } = {}) => send({ method: 'POST', path: '/policy/check', query, body, signal }),
    replay: (request, options) => post('/policy/replay', { ...request, ...options }),
    budgets: (filter) => get('/budgets', filter),
    resetBudget: (reset) => post('/budgets/reset', reset),
    drafts: (filter) => get('/drafts', filter),
    getDraft: (id, options) => get(at('drafts', id), options),
    closeDraft: (id, options) => remove(at('drafts', id), options),
    processes: (filter) => get('/processes', filter),
    stopProcess: (id, options) => remove(at('processes', id), options),
    activity: (filter) => get('/activity', filter),
    calls: (filter) => get('/calls', filter),
    trace: (id, options) => get(at('calls', id, '/trace'), options),
    cancel: (id, { signal } = {}) => send({ method: 'POST', path: at('calls', id, '/cancel'), signal }),
    resolve: (id, resolution) => post(at('calls', id, '/resolve'), resolution),
    approvals: (filter) => get('/approvals', filter),
    getApproval: (id, options) => get(at('approvals', id), options),
    wholePreview: (id, options) => get(at('approvals', id, '/preview'), options),
    inbox: (filter) => get('/inbox', filter),
    events: (filter) => get('/audit', filter),
    countEvents: (filter) => get('/audit/count', filter),
    followEvents: (filter) => followEvents(transport, filter),
    exportEvents: ({ signal, ...query } = {}) => open({ method: 'GET', path: '/audit/export', query, signal }),
    checkpoint: (options) => get('/audit/checkpoint', options),
    publicKeys: (options) => get('/audit/public-keys', options),
    verify: ({ checkpoint, signal } = {}) =>
      send({
        method: 'GET',
        path: '/audit/verify',
        query: { checkpoint: checkpoint && `${checkpoint.last}:${checkpoint.hash}` },
        signal,
      }),
    stats: (filter) => get('/stats', filter),
    keys: (filter) => get('/keys', filter),
    createKey: (principal) => post('/keys', principal),
    rotateKey: (id, rotation) => post(at('keys', id, '/rotate'), rotation),
    revokeKey: (id, options) => remove(at('keys', id), options),
    signIns: (filter) => get('/sign-ins', filter),
    endSignIn: (id, options) => remove(at('sign-ins', id), options),
    removePerson: (name, options) => remove(at('people', name), options),
    grants: (filter) => get('/grants', filter),
    revokeGrant: (id, options) => remove(at('grants', id), options),
    pauses: (filter) => get('/pauses', filter),
    pause: (scope) => post('/pauses', scope),
    liftPause: (id, options) => remove(at('pauses', id), options),
    config: (options) => get('/config', options),
    reload: ({ signal, ...query } = {}) => send({ method: 'POST', path: '/config/reload', query, signal }),
  };
}
