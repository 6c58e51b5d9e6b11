import type { Notifier } from '../delivery/notifier.ts';
import type { Replica } from '../calls/replica.ts';
import type { ApprovalSettings } from './settings.ts';
import { StartupError } from '../contract/errors.ts';
import { type EmailSettings, type SlackSettings, takesClicks, type WebhookSettings } from '../delivery/settings.ts';
import type { Decisions } from './decisions.ts';
import { emailNotifiers } from './notices/email.ts';
import { webhookNotifier } from './notices/webhook.ts';
import { type ApprovalProvider, httpProvider, providerNotifier } from './providers.ts';
import { type SlackInteractions, slackInteractions } from './slack/interactions.ts';
import { slackNotifier } from './slack/notifier.ts';

export interface OutreachSettings {
  approvals: ApprovalSettings;
  webhooks: Record<string, WebhookSettings>;
  email?: EmailSettings;
  slack?: SlackSettings;
  /** Where the links in notices lead. */
  publicUrl: string;
}

export interface Outreach {
  notifiers: Notifier[];
  slack: SlackInteractions | undefined;
}

/** Every way in which a held call reaches a person or a service. */
export function createOutreach(
  replica: Pick<Replica, 'db' | 'reads' | 'log' | 'runtimes' | 'access'>,
  decisions: Decisions,
  settings: OutreachSettings,
  inCode: readonly ApprovalProvider[],
): Outreach {
  const { approvals, webhooks, email, slack, publicUrl } = settings;
  const providers = [...approvals.providers.map((each) => httpProvider(each, publicUrl)), ...inCode];
  for (const [at, { name, decide }] of providers.entries()) {
    if (typeof decide !== 'function') throw new StartupError(`The approval provider "${name}" has no decide function.`);
    if (providers.findIndex((other) => other.name === name) < at)
      throw new StartupError(`Two approval providers are named "${name}".`);
  }
  const deciding = slack && takesClicks(slack) ? slack : undefined;
  if (slack && !deciding && Object.keys(slack.users).length + slack.routes.length > 0)
    throw new StartupError(
      'slack.users and slack.routes need slack.signing_secret or slack.app_token, which proves who clicked.',
    );
  const listening = Object.entries(webhooks).filter(([, { events }]) => events.length > 0);
  return {
    notifiers: [
      ...providers.map((provider, at) => ({
        ...providerNotifier(replica, decisions, provider),
        settings: approvals.providers[at],
      })),
      ...listening.map(([name, webhook]) => webhookNotifier(replica, name, webhook, publicUrl)),
      ...(email ? emailNotifiers(replica, email, publicUrl) : []),
      ...(deciding ? [slackNotifier(replica, deciding, publicUrl)] : []),
    ],
    slack: deciding && slackInteractions(replica, decisions, deciding, publicUrl),
  };
}
