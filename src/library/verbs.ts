import type { App } from '../app.ts';
import { type Caller, requireRole } from '../access/caller.ts';
import { listApprovals } from '../approvals/read.ts';
import { readEvents } from '../audit/read.ts';
import { listCalls } from '../calls/store/read.ts';
import { type Framing, readSubmission } from '../calls/submission.ts';
import type { Wait } from '../calls/waiters.ts';
import { ApprovalFilterSchema, type ApprovalPage, type Ballot, BallotSchema } from '../contract/approval.ts';
import { AuditFilterSchema, type AuditPage } from '../contract/audit.ts';
import {
  type Call,
  CallFilterSchema,
  type CallPage,
  CallRequestSchema,
  type Envelope,
  WaitSchema,
} from '../contract/call.ts';
import { DEFAULT_PAGE_LIMIT } from '../contract/fields.ts';
import type { LimitSettings } from '../contract/settings.ts';
import { type Turn, TurnQuerySchema } from '../contract/turn.ts';
import { orRefuse, type Validator, validatorFor } from '../schema/validator.ts';
import { overTheWire, requireKnownOptions } from './input.ts';
import type { AsPrincipal, ExecuteOptions, Toolbooth, Waiting } from './types.ts';

const requests = validatorFor(CallRequestSchema);
const ballots = validatorFor(BallotSchema);
const turnQueries = validatorFor(TurnQuerySchema);
const callFilters = validatorFor(CallFilterSchema);
const approvalFilters = validatorFor(ApprovalFilterSchema);
const eventFilters = validatorFor(AuditFilterSchema);
const waits = validatorFor(WaitSchema);

/** The library's door. Like the HTTP one, it only translates. */
export function verbsOf({
  replica: { db, runtimes, access, limits },
  exporter,
  reloader,
  fleet,
  pipeline,
  decisions,
  turns,
  plugin,
  close,
}: App): Toolbooth {
  const callerOf = ({ principal = { name: 'application' } }: AsPrincipal): Caller =>
    runtimes.current.keyring.vouchedFor(principal);
  return {
    async execute(call, options = {}): Promise<Envelope> {
      requireKnownOptions(options, ['principal', 'sessionId', 'attributes', 'idempotencyKey', 'includeHidden', 'wait']);
      const request = orRefuse(requests.check(overTheWire(call, limits)), 'call');
      const submission = readSubmission(request, framingOf(options, limits), limits);
      submission.includeHidden = options.includeHidden === true;
      return pipeline.execute(callerOf(options), submission, waitOf(options));
    },
    async getCall(id, options = {}): Promise<Call> {
      requireKnownOptions(options, ['principal', 'wait']);
      return pipeline.get(callerOf(options), String(id), waitOf(options));
    },
    async calls(filter = {}, options = {}): Promise<CallPage> {
      requireKnownOptions(options, ['principal']);
      return listCalls(db, callerOf(options).principal, filterOf(callFilters, filter));
    },
    async approvals(filter, given): Promise<ApprovalPage> {
      const options = { ...given };
      requireKnownOptions(options, ['principal']);
      const caller = callerOf(options);
      requireRole(caller, 'approver', 'auditor');
      return listApprovals({ db, runtimes, access }, caller, filterOf(approvalFilters, filter));
    },
    async events(filter, given): Promise<AuditPage> {
      const options = { ...given };
      requireKnownOptions(options, ['principal']);
      requireRole(callerOf(options), 'auditor');
      return readEvents(db, filterOf(eventFilters, filter));
    },
    async turn(reply, options = {}): Promise<Turn> {
      requireKnownOptions(options, ['principal', 'sessionId', 'attributes', 'idempotencyKey', 'format', 'wait']);
      const { format } = orRefuse(turnQueries.check({ format: options.format }), 'options');
      return turns.take(
        callerOf(options),
        overTheWire(reply, limits),
        format,
        framingOf(options, limits),
        waitOf(options),
      );
    },
    async getTurn(id, options = {}): Promise<Turn> {
      requireKnownOptions(options, ['principal', 'wait']);
      return turns.get(callerOf(options), String(id), waitOf(options));
    },
    schemas(format, options = {}) {
      requireKnownOptions(options, ['principal', 'tools', 'category', 'tag', 'strict', 'view']);
      return JSON.parse(
        exporter.export(format, runtimes.current.catalog.selectionOf(callerOf(options).principal), options).json,
      );
    },
    async approve(id, given): Promise<Envelope> {
      const options = { ...given };
      requireKnownOptions(options, ['principal', 'reason', 'revision', 'arguments', 'remember', 'wait']);
      return decisions.approve(callerOf(options), String(id), ballotOf(options, limits), waitOf(options));
    },
    async deny(id, given): Promise<Envelope> {
      const options = { ...given };
      requireKnownOptions(options, ['principal', 'reason', 'revision']);
      return decisions.deny(callerOf(options), String(id), ballotOf(options, limits));
    },
    reload: () => reloader.reload({ via: 'library' }).then(() => fleet.report()),
    plugin,
    close,
  };
}

function framingOf({ sessionId, attributes, idempotencyKey }: ExecuteOptions, limits: LimitSettings): Framing {
  return {
    session: sessionId ?? undefined,
    attributes: overTheWire(attributes, limits) ?? undefined,
    idempotency_key: idempotencyKey,
  };
}

/** A filter is checked as it is. As JSON it would lose an attribute that is undefined, and then match too much. */
function filterOf<Filter>(
  filters: Validator<Filter>,
  { limit = DEFAULT_PAGE_LIMIT, ...rest }: { limit?: number } = {},
): Filter {
  return orRefuse(filters.check({ ...rest, limit }), 'filter');
}

function ballotOf({ reason, revision, arguments: edited, remember }: Ballot, limits: LimitSettings): Ballot {
  return orRefuse(ballots.check(overTheWire({ reason, revision, arguments: edited, remember }, limits)), 'options');
}

function waitOf({ wait }: Waiting): Wait | undefined {
  const { wait: seconds } = orRefuse(waits.check({ wait }), 'options');
  return seconds === undefined ? undefined : { seconds };
}
