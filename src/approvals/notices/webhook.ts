import type { Notifier } from '../../delivery/notifier.ts';
import { callOf } from '../../calls/store/row.ts';
import type { Replica } from '../../calls/replica.ts';
import type { Approval } from '../../contract/approval.ts';
import type { AuditEvent } from '../../contract/audit.ts';
import type { NoticeType, WebhookSettings } from '../../delivery/settings.ts';
import { webhookTo } from '../../delivery/webhook.ts';
import { compileSelectors } from '../../sdk/selector.ts';
import { findApproval } from '../read.ts';
import { CHANGED, consolePage, linkTo, mayRead } from './summary.ts';

const ENDINGS = ['result', 'error', 'denial', 'blocked', 'expired', 'cancelled', 'unknown', 'resolved'];

/** Tells of an event, with the approval or the call as it stands when the message leaves. */
export function webhookNotifier(
  { db, reads, runtimes, access }: Pick<Replica, 'db' | 'reads' | 'runtimes' | 'access'>,
  name: string,
  settings: WebhookSettings,
  publicUrl: string,
): Notifier {
  const send = webhookTo(settings, `webhooks.${name}`);
  const covers = compileSelectors(settings.tools ?? ['*']);
  const wantsEndings = settings.events.includes('call.finished');

  async function dataOf(type: NoticeType, event: AuditEvent): Promise<object | undefined> {
    if (type === 'call.finished') return reads.byId(event.call_id ?? '').then((row) => row && callOf(row));
    const approval = await findApproval({ db, runtimes, access }, event.call_id);
    if (approval === undefined) return undefined;
    // A call can also be cancelled after its approval, and a workflow can expire with a step.
    if (['cancelled', 'expired'].includes(event.event_type) && approval.status !== event.event_type) return undefined;
    // Nobody needs to be called to a request that has been decided meanwhile.
    if (['escalated', 'reminded'].includes(event.event_type) && approval.status !== 'pending') return undefined;
    return mayRead(settings.groups, approval) ? approval : withheld(approval);
  }
  return {
    name: `webhook:${name}`,
    settings,
    where: wantsEndings ? `(${CHANGED} OR event_type = ANY ('{${ENDINGS.join()}}'))` : CHANGED,
    concurrency: 16,
    timeoutSeconds: 60,
    async notify(event, signal): Promise<void> {
      if (
        !covers(
          runtimes.current.catalog.all.find(event.tool_name ?? '') ?? {
            name: event.tool_name ?? '',
            category: '',
            aliases: [],
          },
        )
      )
        return;
      for (const type of typesOf(event).filter((each) => settings.events.includes(each))) {
        const data = await dataOf(type, event);
        const id = event.call_id ?? '';
        const url = type === 'call.finished' ? consolePage(publicUrl, `calls/${id}`) : linkTo(publicUrl, { id });
        if (data !== undefined)
          await send(
            `${id}_${event.id}_${type.replace('.', '_')}`,
            { type, timestamp: event.timestamp, url, data },
            signal,
          );
      }
    },
  };
}

/** It names what it keeps, so that a new field of an approval is left out until someone decides otherwise. */
function withheld(approval: Approval): object {
  const { id, status, revision, tool_name, risk, principal, owner, session_id, tool_call_id, parent_id } = approval;
  const { created_at, expires_at, escalated_seconds, quorum, requirements } = approval;
  const call = { id, status, revision, tool_name, risk, principal, owner, session_id, tool_call_id, parent_id };
  return { ...call, created_at, expires_at, escalated_seconds, quorum, requirements, withheld: true };
}

function typesOf({ event_type: type, actor, metadata }: AuditEvent): NoticeType[] {
  if (type === 'held') return ['approval.requested'];
  if (type === 'escalated' || type === 'reminded') return [`approval.${type}`];
  if (type === 'edited') return ['approval.updated'];
  if (type === 'approval') return [metadata.final === true ? 'approval.decided' : 'approval.updated'];
  const decides = type === 'expired' || type === 'cancelled' || (type === 'denial' && actor !== null);
  return decides ? ['approval.decided', 'call.finished'] : ['call.finished'];
}
