import { identityOf } from '../../access/caller.ts';
import type { Replica } from '../../calls/replica.ts';
import type { Approval } from '../../contract/approval.ts';
import type { AuditEvent } from '../../contract/audit.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { OWNER, voterOf } from '../../contract/voters.ts';
import { persist } from '../../db/persistence.ts';
import type { Notifier } from '../../delivery/notifier.ts';
import { DeliveryError } from '../../delivery/post.ts';
import type { SlackSettings } from '../../delivery/settings.ts';
import { callSlack } from '../../delivery/slack.ts';
import { calledOn, CHANGED, mayRead, needsOwner, newsOf } from '../notices/summary.ts';
import { findApproval } from '../read.ts';
import { outlineMessage, replyMessage, wholeMessage } from './message.ts';
import { callerInSlack } from './people.ts';

/** After these, no later change to that message can work either. */
const BEYOND_UPDATE = /^(?:message_not_found|cant_update_message|edit_window_closed|channel_not_found|is_archived)$/;

/** The route of `slack.channel`. Any other is named by its channel, or by the member id of the owner. */
const MAIN = '';

interface Posted {
  route: string;
  channel: string;
  ts: string;
  told: number;
}

const REMEMBER = `
  INSERT INTO slack_messages (call_id, route, channel, ts, told) VALUES ($1, $2, $3, $4, $5)
  ON CONFLICT (call_id, route) DO UPDATE SET channel = excluded.channel, ts = excluded.ts, told = excluded.told`;

/** Where an event's groups are reached. `slack.channel` takes those that have no place of their own. */
function routesFor(
  { channel: main, routes }: SlackSettings,
  { groups, isForAll }: ReturnType<typeof calledOn>,
  ownerRoute: string | undefined,
): Set<string> {
  const placesOf = (group: string): string[] => {
    if (group === OWNER) return [ownerRoute ?? MAIN];
    const channels = routes.filter((route) => route.groups.includes(group)).map(({ channel }) => channel);
    return channels.length === 0 ? [MAIN] : channels.map((channel) => (channel === main ? MAIN : channel));
  };
  return new Set([...(isForAll ? [MAIN] : []), ...groups.flatMap(placesOf)]);
}

/** Keeps one message for each held call in each place that it is routed to, in step with the call wherever that is decided. */
export function slackNotifier(
  { db, runtimes, access }: Pick<Replica, 'db' | 'runtimes' | 'access'>,
  settings: SlackSettings,
  publicUrl: string,
): Notifier {
  /** The member id of the caller's owner, if a rule needs them and they could decide the call in Slack. */
  function ownerRouteOf(approval: Approval): string | undefined {
    const { keyring, config } = runtimes.current;
    return Object.keys(needsOwner(approval) ? settings.users : {}).find((member) => {
      const caller = callerInSlack(settings, keyring, member);
      return caller && voterOf(identityOf(caller, config.approvals), approval).as_owner !== undefined;
    });
  }

  function isReadable(approval: Approval, route: string): boolean {
    const routed = settings.routes.filter(({ channel }) => channel === (route || settings.channel));
    const groups = [...(route === MAIN ? settings.groups : []), ...routed.flatMap((each) => each.groups)];
    return route === ownerRouteOf(approval) || mayRead(groups, approval);
  }

  async function send(
    method: string,
    approval: Approval,
    route: string,
    place: object,
    signal: AbortSignal,
  ): Promise<JsonObject> {
    const call = (message: object): Promise<JsonObject> =>
      callSlack(settings, method, { ...message, ...place }, signal);
    if (!isReadable(approval, route)) return call(outlineMessage(approval, publicUrl, 'private'));
    return call(wholeMessage(approval, publicUrl)).catch((error: unknown) => {
      if (!(error instanceof DeliveryError && error.isAboutContent)) throw error;
      return call(outlineMessage(approval, publicUrl, 'refused'));
    });
  }

  /** Says whether the message is still there. */
  async function update(approval: Approval, { route, channel, ts }: Posted, signal: AbortSignal): Promise<boolean> {
    try {
      await send('chat.update', approval, route, { channel, ts }, signal);
      return true;
    } catch (error) {
      if (error instanceof DeliveryError && BEYOND_UPDATE.test(error.code ?? '')) return false;
      throw error;
    }
  }

  /** `isCalled` says that the event calls on this place. What it has been told is stored, so a retry for another's sake repeats nothing. */
  async function tell(
    event: AuditEvent,
    approval: Approval,
    { route, posted, isCalled }: { route: string; posted: Posted | undefined; isCalled: boolean },
    signal: AbortSignal,
  ): Promise<void> {
    const remember = (channel: unknown, ts: unknown): Promise<unknown> =>
      persist(() => db.query(REMEMBER, [approval.id, route, channel, ts, event.position]), signal);
    const isThere = posted !== undefined && (await update(approval, posted, signal));
    if (approval.status !== 'pending' || !isCalled) return;
    if (!isThere) {
      const { channel, ts } = await send(
        'chat.postMessage',
        approval,
        route,
        { channel: route || settings.channel },
        signal,
      );
      await remember(channel, ts);
      return;
    }
    const news = newsOf(event, approval);
    if (news === undefined || posted.told >= event.position) return;
    const reply = { ...replyMessage(approval, publicUrl, news), channel: posted.channel, thread_ts: posted.ts };
    await callSlack(settings, 'chat.postMessage', reply, signal);
    await remember(posted.channel, posted.ts);
  }

  return {
    name: 'slack',
    settings,
    where: CHANGED,
    concurrency: 1,
    timeoutSeconds: 60,
    async notify(event, signal): Promise<void> {
      const approval = await findApproval({ db, runtimes, access }, event.call_id);
      if (approval === undefined) return;
      const all = await db.query<Posted>('SELECT route, channel, ts, told FROM slack_messages WHERE call_id = $1', [
        approval.id,
      ]);
      const called = routesFor(settings, calledOn(event, approval), ownerRouteOf(approval));
      // A channel that refuses must not keep the request from the others.
      const failures: unknown[] = [];
      for (const route of new Set([...called, ...all.map((each) => each.route)])) {
        const place = { route, posted: all.find((each) => each.route === route), isCalled: called.has(route) };
        await tell(event, approval, place, signal).catch((error: unknown) => failures.push(error));
      }
      if (failures.length > 0) throw failures[0];
    },
  };
}
