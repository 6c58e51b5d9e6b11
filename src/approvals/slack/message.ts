import type { Notifier } from '../../delivery/notifier.ts';
import type { Approval } from '../../contract/approval.ts';
import type { JsonObject } from '../../contract/fields.ts';
import type { Queryable } from '../../db/database.ts';
import { persist } from '../../db/persistence.ts';
import { DeliveryError } from '../../delivery/post.ts';
import type { SlackSettings } from '../../delivery/settings.ts';
import { callSlack, escapeSlack } from '../../delivery/slack.ts';
import { head } from '../../base/text/cut.ts';
import { CHANGED, detailsOf, factsOf, mayRead, outlineOf, pathToWhole, titleOf } from '../notices/summary.ts';
import { findApproval } from '../read.ts';

/** Slack takes 3,000 characters in a section, and refuses a message of about 13,000 in all. */
const [SECTION_CHARACTERS, MESSAGE_CHARACTERS] = [2900, 10_000];

/** Slack reads no markup, link or mention in it. */
export function plainText(text: string): object {
  return { type: 'plain_text', text, emoji: false };
}

function sections(text: string): object[] {
  const first = head(text, SECTION_CHARACTERS);
  return text === '' ? [] : [{ type: 'section', text: plainText(first) }, ...sections(text.slice(first.length))];
}

function button({ id, revision }: Approval, action: string, text: string, style?: string): object {
  return { type: 'button', action_id: action, text: plainText(text), value: `${id} ${revision}`, style };
}

function denying(approval: Approval): object[] {
  return [button(approval, 'deny', 'Deny', 'danger'), button(approval, 'explain', 'Deny with a reason')];
}

function headingOf(approval: Approval): string {
  return approval.status === 'pending' ? titleOf(approval) : `${approval.status.toUpperCase()}: ${titleOf(approval)}`;
}

function part(heading: string, text: string): object[] {
  return [{ type: 'header', text: plainText(head(heading, 150)) }, ...sections(text)];
}

function messageOf(approval: Approval, blocks: object[], elements: object[]): object {
  return {
    text: escapeSlack(headingOf(approval)),
    blocks: approval.status === 'pending' ? [...blocks, { type: 'actions', elements }] : blocks,
    mrkdwn: false,
    parse: 'none',
    unfurl_links: false,
    unfurl_media: false,
  };
}

const tooLong = (approval: Approval): string =>
  `[Truncated: this is too long for Slack, so it cannot be approved here. Read it at ${pathToWhole(approval)}.]`;

/** The request with its arguments and preview. Nobody may approve what they were not shown. */
export function wholeMessage(approval: Approval): object {
  let room = MESSAGE_CHARACTERS;
  const parts = [{ heading: headingOf(approval), text: factsOf(approval) }, ...detailsOf(approval)];
  const blocks = parts.flatMap(({ heading, text }) => {
    const shown = head(text, Math.max(room, 0));
    room -= text.length;
    return part(heading, shown);
  });
  if (room < 0 || approval.preview?.truncated)
    return messageOf(approval, [...blocks, ...sections(tooLong(approval))], denying(approval));
  const approving = [button(approval, 'approve', 'Approve', 'primary'), button(approval, 'edit', 'Edit and approve')];
  return messageOf(approval, blocks, [...approving, ...denying(approval)]);
}

function outlineMessage(approval: Approval, note: string, elements: object[]): object {
  return messageOf(approval, part(headingOf(approval), `${outlineOf(approval)}\n${note}`), elements);
}

/** After these, no later change to that message can work either. */
const BEYOND_UPDATE = /^(?:message_not_found|cant_update_message|edit_window_closed|channel_not_found|is_archived)$/;

/** Keeps one message for each held call in step with it, wherever it is decided. */
export function slackNotifier(db: Queryable, settings: SlackSettings): Notifier {
  async function send(method: string, approval: Approval, place: object, signal: AbortSignal): Promise<JsonObject> {
    const call = (message: object): Promise<JsonObject> =>
      callSlack(settings, method, { ...message, ...place }, signal);
    if (!mayRead(settings.groups, approval)) {
      const review = button(approval, 'review', 'Review', 'primary');
      return call(outlineMessage(approval, 'Only those who may decide this can read it.', [review]));
    }
    return call(wholeMessage(approval)).catch((error: unknown) => {
      if (!(error instanceof DeliveryError && error.isAboutContent)) throw error;
      return call(outlineMessage(approval, tooLong(approval), denying(approval)));
    });
  }

  return {
    name: 'slack',
    settings,
    where: CHANGED,
    concurrency: 1,
    timeoutSeconds: 60,
    async notify({ call_id: id }, signal): Promise<void> {
      const approval = await findApproval(db, id);
      if (approval === undefined) return;
      const [posted] = await db.query<object>('SELECT channel, ts FROM slack_messages WHERE call_id = $1', [id]);
      try {
        if (posted !== undefined) {
          await send('chat.update', approval, posted, signal);
          return;
        }
      } catch (error) {
        if (!(error instanceof DeliveryError && BEYOND_UPDATE.test(error.code ?? ''))) throw error;
      }
      if (approval.status !== 'pending') return;
      const { channel, ts } = await send('chat.postMessage', approval, { channel: settings.channel }, signal);
      const remember = `INSERT INTO slack_messages VALUES ($1, $2, $3)
        ON CONFLICT (call_id) DO UPDATE SET channel = excluded.channel, ts = excluded.ts`;
      await persist(() => db.query(remember, [id, channel, ts]), signal);
    },
  };
}
