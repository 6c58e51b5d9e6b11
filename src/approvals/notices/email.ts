import type { Notifier } from '../../delivery/notifier.ts';
import type { Approval } from '../../contract/approval.ts';
import type { AuditEvent } from '../../contract/audit.ts';
import { OWNER } from '../../contract/voters.ts';
import type { Replica } from '../../calls/replica.ts';
import { MAIL_SECONDS, sendMail } from '../../delivery/mail.ts';
import { DeliveryError } from '../../delivery/post.ts';
import type { EmailSettings } from '../../delivery/settings.ts';
import { cut } from '../../base/text/cut.ts';
import { findAsked } from '../read.ts';
import {
  ASKED,
  calledOn,
  detailsOf,
  factsOf,
  linkTo,
  mayRead,
  needsOwner,
  newsOf,
  outlineOf,
  pathToWhole,
  titleOf,
} from './summary.ts';

const MAX_DETAIL = 50_000;

const STILL_ASKED = `(${ASKED} OR event_type = 'reminded') AND EXISTS (SELECT FROM calls WHERE calls.id = call_id AND approval_status = 'pending')`;

/** A mended address is a new one, and it must get the notices that the mistyped one was refused. */
const BEFORE_OLDEST_PENDING = `
  WITH pending AS MATERIALIZED (
    SELECT audit_position(audit_events.id) AS position FROM calls JOIN audit_events ON call_id = calls.id
    WHERE approval_status = 'pending'
  )
  SELECT coalesce(min(position) - 1, (SELECT position FROM audit_head)) AS position FROM pending`;

/** Who a mail about a request goes to, and whether they may read it. Undefined if this receiver is not told. */
type Addressee = (event: AuditEvent, approval: Approval) => { to: string; mayRead: boolean } | undefined;

/** Each address has a cursor of its own, so one that is refused holds up no other, and none gets a mail twice for another's sake. */
export function emailNotifiers(
  { db, runtimes, access }: Pick<Replica, 'db' | 'runtimes' | 'access'>,
  settings: EmailSettings,
  publicUrl: string,
): Notifier[] {
  const { url, from, notify } = settings;
  const notifierOf = (name: string, own: unknown, addressee: Addressee): Notifier => ({
    name: `email:${name}`,
    settings: [url, from, own, publicUrl],
    where: STILL_ASKED,
    skipTo: BEFORE_OLDEST_PENDING,
    concurrency: 2,
    timeoutSeconds: MAIL_SECONDS,
    doubtSeconds: 3600,
    async notify(event, signal): Promise<void> {
      const approval = await findAsked({ db, runtimes, access }, event);
      const reader = approval && addressee(event, approval);
      if (approval && reader) await mail({ url, from, publicUrl, ...reader }, event, approval, signal);
    },
  });
  const mailboxes = [...new Set(notify.map(({ to }) => to))].map((to) => {
    const entries = notify.filter((entry) => entry.to === to);
    const groups = entries.flatMap((entry) => entry.groups ?? []);
    const wantsAll = entries.some((entry) => entry.groups === undefined);
    return notifierOf(to, entries, (event, approval) => {
      const called = calledOn(event, approval);
      const isWanted = wantsAll
        ? called.isForAll || called.groups.length > 0
        : called.groups.some((group) => groups.includes(group));
      return isWanted ? { to, mayRead: mayRead(groups, approval) } : undefined;
    });
  });
  const owners = notifierOf(OWNER, null, (event, approval) => {
    const isCalled = needsOwner(approval) && calledOn(event, approval).groups.includes(OWNER);
    const owner = isCalled ? runtimes.current.keyring.person(approval.owner ?? '') : undefined;
    const to = owner?.roles.length ? approval.owner_email : null;
    // The provider's claim could name several mailboxes.
    return to !== null && /^[^\s@,;<>]+@[^\s@,;<>]+$/.test(to) ? { to, mayRead: true } : undefined;
  });
  return settings.notify_owners ? [...mailboxes, owners] : mailboxes;
}

async function mail(
  {
    url,
    from,
    to,
    publicUrl,
    mayRead: isWhole,
  }: { url: string; from: string; to: string; publicUrl: string; mayRead: boolean },
  event: AuditEvent,
  approval: Approval,
  signal: AbortSignal,
): Promise<void> {
  const [news, title, link] = [newsOf(event, approval), titleOf(approval), linkTo(publicUrl, approval)];
  const address = `${publicUrl}/approvals/${approval.id}`;
  const messageId = `<${approval.id}.${approval.revision}${news ? `.${event.id}` : ''}@toolbooth>`;
  const subject = news ? `${news.heading}: ${title}` : title;
  async function send(paragraphs: string[]): Promise<void> {
    const text = `${[`${title}.`, ...(news ? [news.text] : []), `Open it: ${link}`, ...paragraphs].join('\n\n')}\n`;
    await sendMail(url, { from, to: [to], cc: [], messageId, subject, text }, signal);
  }
  const outline = (why: string): Promise<void> =>
    send([outlineOf(approval), `${why} Read it at ${address}, with your key.`]);
  if (!isWhole) return outline('Only those who may decide this request can see what it says.');
  await send(bodyOf(approval, address, publicUrl + pathToWhole(approval))).catch((error: unknown) => {
    if (!(error instanceof DeliveryError && error.isAboutContent)) throw error;
    return outline('The mail server refused a mail with what this request says.');
  });
}

/** Plain text, with no link that decides: mail scanners follow links. */
function bodyOf(approval: Approval, address: string, whole: string): string[] {
  const details = detailsOf(approval);
  const how =
    approval.preview?.truncated || details.some(({ text }) => text.length > MAX_DETAIL)
      ? `This request is too long for a mail, and what follows is only its start. Read all of it at ${whole}, with your key, before you decide.`
      : `To decide, use the link above, or POST {"revision": ${approval.revision}} to ${address}/approve, or {"reason": "..."} to ${address}/deny, with your key.`;
  const quoted = details.map(
    ({ heading, text }) => `${heading}:\n${cut(text, MAX_DETAIL, 'the most in a mail').replace(/^/gm, '> ')}`,
  );
  return [factsOf(approval), how, ...quoted];
}
