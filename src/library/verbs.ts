import type { App } from '../app.ts';
import type { Caller } from '../access/keyring.ts';
import { type Framing, readSubmission } from '../calls/submission.ts';
import type { Wait } from '../calls/waiters.ts';
import { type Ballot, BallotSchema } from '../contract/approval.ts';
import { type Call, CallRequestSchema, type Envelope, WaitSchema } from '../contract/call.ts';
import type { LimitSettings } from '../contract/settings.ts';
import { type Turn, TurnQuerySchema } from '../contract/turn.ts';
import { orRefuse, validatorFor } from '../schema/validator.ts';
import { overTheWire, requireKnownOptions } from './input.ts';
import type { AsPrincipal, ExecuteOptions, Toolbooth, Waiting } from './types.ts';

const requests = validatorFor(CallRequestSchema);
const ballots = validatorFor(BallotSchema);
const turnQueries = validatorFor(TurnQuerySchema);
const waits = validatorFor(WaitSchema);

/** The library's door. Like the HTTP one, it only translates. */
export function verbsOf({
  replica: { runtimes, limits },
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

function ballotOf({ reason, revision, arguments: edited, remember }: Ballot, limits: LimitSettings): Ballot {
  return orRefuse(ballots.check(overTheWire({ reason, revision, arguments: edited, remember }, limits)), 'options');
}

function waitOf({ wait }: Waiting): Wait | undefined {
  const { wait: seconds } = orRefuse(waits.check({ wait }), 'options');
  return seconds === undefined ? undefined : { seconds };
}
