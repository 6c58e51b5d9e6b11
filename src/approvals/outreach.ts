import type { Notifier } from '../delivery/notifier.ts';
import type { Replica } from '../calls/replica.ts';
import type { ApprovalSettings } from './settings.ts';
import { StartupError } from '../contract/errors.ts';
import type { EmailSettings, SlackSettings, WebhookSettings } from '../delivery/settings.ts';
import type { Decisions } from './decisions.ts';
import { emailNotifiers } from './notices/email.ts';
import { webhookNotifier } from './notices/webhook.ts';
import { type ApprovalProvider, httpProvider, providerNotifier } from './providers.ts';
import { type SlackInteractions, slackInteractions } from './slack/interactions.ts';
import { slackNotifier } from './slack/message.ts';

export interface OutreachSettings {
  approvals: ApprovalSettings;
  webhooks: Record<string, WebhookSettings>;
  email?: EmailSettings;
  slack?: SlackSettings;
  server: { public_url?: string; port: number };
}

export interface Outreach {
  notifiers: Notifier[];
  slack: SlackInteractions | undefined;
}

/** Every way in which a held call reaches a person or a service. */
export function createOutreach(
  replica: Pick<Replica, 'db' | 'reads' | 'log' | 'runtimes'>,
  decisions: Decisions,
  settings: OutreachSettings,
  inCode: readonly ApprovalProvider[],
): Outreach {
  const { db } = replica;
  const { approvals, webhooks, email, slack, server } = settings;
  const providers = [...approvals.providers.map(httpProvider), ...inCode];
  for (const [at, { name, decide }] of providers.entries()) {
    if (typeof decide !== 'function') throw new StartupError(`The approval provider "${name}" has no decide function.`);
    if (providers.findIndex((other) => other.name === name) < at)
      throw new StartupError(`Two approval providers are named "${name}".`);
  }
  const secret = slack?.signing_secret;
  if (slack && !secret && Object.keys(slack.users).length > 0)
    throw new StartupError('slack.users needs slack.signing_secret, which proves who clicked.');
  const publicUrl = server.public_url?.replace(/\/$/, '') ?? `http://localhost:${server.port}`;
  const listening = Object.entries(webhooks).filter(([, { events }]) => events.length > 0);
  return {
    notifiers: [
      ...providers.map((provider, at) => ({
        ...providerNotifier(replica, decisions, provider),
        settings: approvals.providers[at],
      })),
      ...listening.map(([name, webhook]) => webhookNotifier(replica, name, webhook)),
      ...(email ? emailNotifiers(db, email, publicUrl) : []),
      ...(slack && secret ? [slackNotifier(db, slack)] : []),
    ],
    slack: slack && secret ? slackInteractions(replica, decisions, slack, secret) : undefined,
  };
}
