import { createHmac, timingSafeEqual } from 'node:crypto';
import { recordCallEvent } from '../../audit/events.ts';
import type { Replica } from '../../calls/replica.ts';
import { RequestError } from '../../contract/errors.ts';
import type { SlackSettings } from '../../delivery/settings.ts';
import { callSlack, escapeSlack } from '../../delivery/slack.ts';
import { child, listOf } from '../../base/values.ts';
import { head } from '../../base/text/cut.ts';
import { within } from '../../base/timing/within.ts';
import type { Decisions } from '../decisions.ts';
import { mayRead } from '../notices/summary.ts';
import { readApproval } from '../read.ts';
import { editedArguments, formFor, typedInto } from './forms.ts';
import { wholeMessage } from './message.ts';

export interface SignedRequest {
  body: Buffer;
  timestamp: string;
  signature: string;
}

/** Gives the body of the answer, if it needs one. */
export type SlackInteractions = (request: SignedRequest) => Promise<object | undefined>;

const MAX_AGE_SECONDS = 300;
/** Slack shows an error after three. The work goes on. */
const ANSWER_SECONDS = 2.5;

function verify({ body, timestamp, signature }: SignedRequest, secret: string): void {
  const expected = Buffer.from(
    `v0=${createHmac('sha256', secret).update(`v0:${timestamp}:`).update(body).digest('hex')}`,
  );
  const given = Buffer.from(signature);
  const isFresh = Math.abs(Date.now() / 1000 - Number(timestamp)) <= MAX_AGE_SECONDS;
  if (isFresh && given.length === expected.length && timingSafeEqual(given, expected)) return;
  throw new RequestError('unauthorized', 'This request is not signed by Slack, or is over five minutes old.');
}

export function slackInteractions(
  { db, log, runtimes }: Pick<Replica, 'db' | 'log' | 'runtimes'>,
  decisions: Decisions,
  settings: SlackSettings,
  secret: string,
): SlackInteractions {
  const call = (method: string, body: object): Promise<unknown> =>
    callSlack(settings, method, body, AbortSignal.timeout(10_000));

  async function act(payload: unknown): Promise<void> {
    const [view, [button]] = [child(payload, 'view'), listOf(child(payload, 'actions'))];
    const choice = child(button, 'action_id') ?? child(view, 'callback_id');
    const ticket = String(child(button, 'value') ?? child(view, 'private_metadata'));
    const [id = '', revision] = ticket.split(' ');
    const approval = await readApproval(db, id);
    // The signature proves that Slack sent this, not that its user may decide.
    const user = String(['user', 'id'].reduce(child, payload));
    const mapped = child(settings.users, user);
    if (mapped === undefined) {
      await recordCallEvent(db, id, 'decision_refused', `slack:${user}`, { choice, why: 'role' });
      throw new RequestError('forbidden', `You are not an approver here. An admin can add ${user} to slack.users.`);
    }
    const caller = runtimes.current.keyring.vouchedFor({ ...mapped, roles: ['approver'] });
    const reason = head(typedInto(view, 'reason'), 4000) || null;
    if ((choice === 'review' || choice === 'edit') && !mayRead(caller.principal.groups, approval)) {
      await recordCallEvent(db, id, 'decision_refused', caller.principal.name, { choice, why: 'group' });
      throw new RequestError('forbidden', 'You are in no group that may decide this call, so you cannot read it.');
    }
    if (choice === 'review') {
      const channel = ['channel', 'id'].reduce(child, payload);
      await call('chat.postEphemeral', { ...wholeMessage(approval), channel, user });
    } else if (button !== undefined && (choice === 'edit' || choice === 'explain')) {
      await call('views.open', { trigger_id: child(payload, 'trigger_id'), view: formFor(choice, approval, ticket) });
    } else if (choice === 'deny' || choice === 'explain') await decisions.deny(caller, id, { reason });
    else if (choice === 'approve' || choice === 'edit') {
      const edit = choice === 'edit' ? { arguments: editedArguments(approval, view) } : {};
      await decisions.approve(caller, id, { reason, revision: Number(revision), ...edit });
    }
  }

  /** A form shows a refusal in place. After a click, only the person who clicked is told. */
  async function explain(payload: unknown, error: unknown): Promise<object | undefined> {
    if (!(error instanceof RequestError)) log.error({ err: error }, 'A click in Slack failed');
    const text =
      error instanceof RequestError ? head(error.message, 1000) : "That did not work. The server's log says why.";
    if (child(payload, 'type') === 'view_submission') return { response_action: 'errors', errors: { reason: text } };
    const [channel, user] = ['channel', 'user'].map((name) => child(child(payload, name), 'id'));
    await call('chat.postEphemeral', { channel, user, text: escapeSlack(text) }).catch((failure: unknown) =>
      log.warn({ err: failure }, 'A refusal could not be shown in Slack'),
    );
    return undefined;
  }

  return async (request) => {
    verify(request, secret);
    const payload = payloadOf(request.body);
    if (!['block_actions', 'view_submission'].includes(String(child(payload, 'type')))) return undefined;
    return within(
      ANSWER_SECONDS,
      act(payload).then(
        () => undefined,
        (error: unknown) => explain(payload, error),
      ),
    );
  };
}

function payloadOf(body: Buffer): unknown {
  try {
    // Slack's check of the certificate has no payload.
    return JSON.parse(new URLSearchParams(body.toString()).get('payload') ?? '{}');
  } catch {
    throw new RequestError('invalid_json', 'The payload is not valid JSON.');
  }
}
