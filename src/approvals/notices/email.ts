import type { Notifier } from '../../delivery/notifier.ts';
import type { Approval } from '../../contract/approval.ts';
import type { Queryable } from '../../db/database.ts';
import { MAIL_SECONDS, sendMail } from '../../delivery/mail.ts';
import { DeliveryError } from '../../delivery/post.ts';
import type { EmailSettings } from '../../delivery/settings.ts';
import { cut } from '../../base/text/cut.ts';
import { findAsked } from '../read.ts';
import { ASKED, detailsOf, factsOf, mayRead, outlineOf, pathToWhole, titleOf } from './summary.ts';

const MAX_DETAIL = 50_000;

const STILL_ASKED = `${ASKED} AND EXISTS (SELECT FROM calls WHERE calls.id = call_id AND approval_status = 'pending')`;

/** A mended address is a new one, and it must get the notices that the mistyped one was refused. */
const BEFORE_OLDEST_PENDING = `
  WITH pending AS MATERIALIZED (
    SELECT audit_position(audit_events.id) AS position FROM calls JOIN audit_events ON call_id = calls.id
    WHERE approval_status = 'pending'
  )
  SELECT coalesce(min(position) - 1, (SELECT position FROM audit_head)) AS position FROM pending`;

/** Each address has a cursor of its own, so one that is refused holds up no other, and none gets a mail twice for another's sake. */
export function emailNotifiers(db: Queryable, { url, from, notify }: EmailSettings, publicUrl: string): Notifier[] {
  return [...new Set(notify.map(({ to }) => to))].map((to) => {
    const entries = notify.filter((entry) => entry.to === to);
    const groups = entries.flatMap((entry) => entry.groups ?? []);
    const wantsAll = entries.some((entry) => entry.groups === undefined);
    return {
      name: `email:${to}`,
      settings: [url, from, entries, publicUrl],
      where: STILL_ASKED,
      skipTo: BEFORE_OLDEST_PENDING,
      concurrency: 2,
      timeoutSeconds: MAIL_SECONDS,
      doubtSeconds: 3600,
      async notify(event, signal): Promise<void> {
        const approval = await findAsked(db, event);
        if (approval === undefined) return;
        const needed = approval.requirements.flatMap(({ approvers }) => approvers);
        if (!wantsAll && !groups.some((group) => needed.includes(group))) return;
        const address = `${publicUrl}/approvals/${approval.id}`;
        const messageId = `<${approval.id}.${approval.revision}@toolbooth>`;
        const subject = titleOf(approval);
        async function send(paragraphs: string[]): Promise<void> {
          const text = `${[`${subject}.`, ...paragraphs].join('\n\n')}\n`;
          await sendMail(url, { from, to: [to], cc: [], messageId, subject, text }, signal);
        }
        const outline = (why: string): Promise<void> =>
          send([outlineOf(approval), `${why} Read it at ${address}, with your key.`]);
        if (!mayRead(groups, approval)) return outline('Only those who may decide this request can see what it says.');
        await send(bodyOf(approval, address, publicUrl + pathToWhole(approval))).catch((error: unknown) => {
          if (!(error instanceof DeliveryError && error.isAboutContent)) throw error;
          return outline('The mail server refused a mail with what this request says.');
        });
      },
    };
  });
}

/** Plain text, with no link that decides: mail scanners follow links. */
function bodyOf(approval: Approval, address: string, whole: string): string[] {
  const details = detailsOf(approval);
  const how =
    approval.preview?.truncated || details.some(({ text }) => text.length > MAX_DETAIL)
      ? `This request is too long for a mail, and what follows is only its start. Read all of it at ${whole}, with your key, before you decide.`
      : `To decide, POST {"revision": ${approval.revision}} to ${address}/approve, or {"reason": "..."} to ${address}/deny, with your key.`;
  const quoted = details.map(
    ({ heading, text }) => `${heading}:\n${cut(text, MAX_DETAIL, 'the most in a mail').replace(/^/gm, '> ')}`,
  );
  return [factsOf(approval), how, ...quoted];
}
