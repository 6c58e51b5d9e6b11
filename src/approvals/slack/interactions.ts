import { createHmac, timingSafeEqual } from 'node:crypto';
import { validate as isUuid } from 'uuid';
import { recordCallEvent } from '../../audit/events.ts';
import type { Replica } from '../../calls/replica.ts';
import { ifFound, RequestError } from '../../contract/errors.ts';
import type { SlackSettings } from '../../delivery/settings.ts';
import { callSlack, escapeSlack } from '../../delivery/slack.ts';
import { child, listOf } from '../../base/values.ts';
import { head } from '../../base/text/cut.ts';
import { within } from '../../base/timing/within.ts';
import type { Decisions } from '../decisions.ts';
import { linkTo } from '../notices/summary.ts';
import { readApproval, readApprovalAs } from '../read.ts';
import { editedArguments, formFor, typedInto } from './forms.ts';
import { wholeMessage } from './message.ts';
import { callerInSlack } from './people.ts';

export interface SignedRequest {
  body: Buffer;
  timestamp: string;
  signature: string;
}

/** Each gives the body of the answer to Slack, if it needs one. */
export interface SlackInteractions {
  /** A click that came over HTTP. */
  signed: (request: SignedRequest) => Promise<object | undefined>;
  /** The payload of a click that is known to come from Slack. */
  take: (payload: unknown) => Promise<object | undefined>;
}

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

/** A button's value names a revision of a call. A form's also names the channel, which its submission does not. */
function ticketOf(payload: unknown): { id: string; revision: string | undefined; channel: unknown } {
  const [button] = listOf(child(payload, 'actions'));
  const ticket = String(child(button, 'value') ?? ['view', 'private_metadata'].reduce(child, payload));
  const [id = '', revision, channel] = ticket.split(' ');
  return { id, revision, channel: ['channel', 'id'].reduce(child, payload) ?? channel };
}

const userOf = (payload: unknown): string => String(['user', 'id'].reduce(child, payload));

export function slackInteractions(
  { db, log, runtimes, access }: Pick<Replica, 'db' | 'log' | 'runtimes' | 'access'>,
  decisions: Decisions,
  settings: SlackSettings,
  publicUrl: string,
): SlackInteractions {
  const call = (method: string, body: object): Promise<unknown> =>
    callSlack(settings, method, body, AbortSignal.timeout(10_000));

  async function act(payload: unknown): Promise<void> {
    const [view, [button]] = [child(payload, 'view'), listOf(child(payload, 'actions'))];
    const choice = child(button, 'action_id') ?? child(view, 'callback_id');
    const [{ id, revision, channel }, user] = [ticketOf(payload), userOf(payload)];
    const approval = await readApproval({ db, runtimes, access }, id);
    // It is proven that Slack sent this, not that its user may decide.
    const { keyring } = runtimes.current;
    const caller = callerInSlack(settings, keyring, user);
    if (caller === undefined) {
      await recordCallEvent(db, id, 'decision_refused', `slack:${user}`, { choice, why: 'role' });
      throw new RequestError('forbidden', `You are not an approver here. An admin can add ${user} to slack.users.`);
    }
    const reason = head(typedInto(view, 'reason'), 4000) || null;
    const shows = choice === 'review' || choice === 'edit';
    if (shows && !(await ifFound(readApprovalAs({ db, runtimes, access }, caller, id)))) {
      await recordCallEvent(db, id, 'decision_refused', caller.principal.name, { choice, why: 'group' });
      throw new RequestError('forbidden', 'You are in no group that may decide this call, so you cannot read it.');
    }
    if (choice === 'review') await call('chat.postEphemeral', { ...wholeMessage(approval, publicUrl), channel, user });
    else if (button !== undefined && (choice === 'edit' || choice === 'explain')) {
      const form = formFor(choice, approval, `${id} ${revision} ${String(channel)}`);
      await call('views.open', { trigger_id: child(payload, 'trigger_id'), view: form });
    } else if (choice === 'deny' || choice === 'explain') await decisions.deny(caller, id, { reason });
    else if (choice === 'approve' || choice === 'edit') {
      const edit = choice === 'edit' ? { arguments: editedArguments(approval, view) } : {};
      await decisions.approve(caller, id, { reason, revision: Number(revision), ...edit });
    }
  }

  function refusalOf(error: unknown): string {
    if (error instanceof RequestError) return head(error.message, 1000);
    log.error({ err: error }, 'A click in Slack failed');
    return "That did not work. The server's log says why.";
  }

  /** Only the person who clicked is told: in the channel, or else in a direct message. */
  async function tell(payload: unknown, refusal: string): Promise<void> {
    const [{ id, channel }, user] = [ticketOf(payload), userOf(payload)];
    const text = escapeSlack(isUuid(id) ? `${refusal}\n${linkTo(publicUrl, { id })}` : refusal);
    await call('chat.postEphemeral', { channel, user, text })
      .catch(() => call('chat.postMessage', { channel: user, text }))
      .catch((failure: unknown) => log.warn({ err: failure }, 'A refusal could not be shown in Slack'));
  }

  async function take(payload: unknown): Promise<object | undefined> {
    const type = child(payload, 'type');
    if (type !== 'block_actions' && type !== 'view_submission') return undefined;
    const acting = act(payload).then(() => undefined, refusalOf);
    // A form shows a refusal in place, but only in the answer to its submission. After that the form has closed.
    const inTime = type === 'view_submission' ? await within(ANSWER_SECONDS, acting) : undefined;
    if (inTime !== undefined) return { response_action: 'errors', errors: { reason: inTime } };
    const telling = acting.then((refusal) => (refusal === undefined ? undefined : tell(payload, refusal)));
    if (type === 'block_actions') await within(ANSWER_SECONDS, telling);
    return undefined;
  }

  return {
    take,
    async signed(request): Promise<object | undefined> {
      if (!settings.signing_secret) throw new RequestError('not_found', 'Clicks come by Socket Mode here.');
      verify(request, settings.signing_secret);
      return take(payloadOf(request.body));
    },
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
