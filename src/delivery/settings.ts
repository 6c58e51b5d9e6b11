import { type Static, Type } from 'typebox';
import { closed, label, oneOf } from '../contract/fields.ts';
import { httpUrl } from '../contract/settings.ts';

const NOTICES = [
  'approval.requested',
  'approval.updated',
  'approval.escalated',
  'approval.reminded',
  'approval.decided',
  'call.finished',
] as const;
export type NoticeType = (typeof NOTICES)[number];

const text = (description: string): Type.TString => Type.String({ minLength: 1, description });

const groupsOf = (description: string): Type.TArray<Type.TUnsafe<string>> =>
  Type.Array(label(), { default: [], description });

export const SignedEndpoint = {
  url: httpUrl('Where to post.'),
  secret: Type.String({ minLength: 16, description: 'For the signature: `whsec_` and base64, or any other text.' }),
};

const WebhookSchema = closed({
  ...SignedEndpoint,
  events: Type.Array(oneOf(NOTICES), {
    default: NOTICES.filter((type) => type.startsWith('approval.')),
    description: 'What it is told. With `[]` it is told nothing, and the `webhook` tool may post to it.',
  }),
  tools: Type.Optional(
    Type.Array(label(), { description: 'Selectors for the tools that it is told about. All if absent.' }),
  ),
  groups: groupsOf('An approval that only other groups may decide comes without its arguments and preview.'),
});
export type WebhookSettings = Static<typeof WebhookSchema>;

export const WebhooksSchema = Type.Record(Type.String(), WebhookSchema, {
  default: {},
  description: 'Signed webhooks, by name.',
});

export const EmailSchema = closed({
  url: Type.String({
    pattern: '^smtps?://',
    examples: ['smtp://mail.example.com:587'],
    format: 'uri',
    description: 'Such as `smtps://user:password@mail.example.com`.',
  }),
  from: label({ description: 'The sender.' }),
  agent_from: Type.Optional(
    label({
      description:
        'The sender for `send_email`. With `notify` or `notify_owners` it must differ from `from`. Otherwise it is `from` if absent.',
    }),
  ),
  recipients: Type.Optional(
    Type.Array(Type.String({ pattern: '^(?:\\*|[^\\s@*,<>]+)@[A-Za-z0-9.-]+$' }), {
      minItems: 1,
      description: 'Whom `send_email` may write to: addresses, or `*@example.com` for a domain. Anyone if absent.',
    }),
  ),
  notify: Type.Array(
    closed({
      to: Type.String({ format: 'email', description: 'An address.' }),
      groups: Type.Optional(
        Type.Array(label(), {
          description:
            'Only for calls that need one of these groups. If absent, all calls, but those of a group without their details.',
        }),
      ),
    }),
    { default: [], description: 'Who is told of held calls.' },
  ),
  notify_owners: Type.Boolean({
    default: false,
    description:
      'Also mails an owner about the calls that need `@owner`, at the address that they last signed in with.',
  }),
});
export type EmailSettings = Static<typeof EmailSchema>;

export const SlackSchema = closed({
  token: text('A bot token with the scope `chat:write`.'),
  channel: text('Where held calls are posted. The bot must be a member.'),
  groups: groupsOf(
    'The groups whose requests everyone in `channel` may read. Others are shown only to who may decide them.',
  ),
  channels: Type.Optional(
    Type.Array(label(), {
      minItems: 1,
      description:
        'Where `slack_notify` may post, by default to the first. Where held calls are posted, it is needed. Otherwise anywhere, by default to `channel`.',
    }),
  ),
  routes: Type.Array(
    closed({
      groups: Type.Array(label(), { minItems: 1, description: 'Everyone in the channel may read their requests.' }),
      channel: text('The bot must be a member.'),
    }),
    { default: [], description: 'Channels for the requests that need these groups, in the place of `channel`.' },
  ),
  signing_secret: Type.Optional(
    text(
      "The app's signing secret, for clicks that come over HTTP. With neither this nor `app_token`, no held call is posted.",
    ),
  ),
  app_token: Type.Optional(
    text('An app-level token with the scope `connections:write`. Clicks then come by Socket Mode.'),
  ),
  users: Type.Record(
    Type.String(),
    closed({
      name: label({ description: 'The principal. Give a person the same name everywhere, so that they vote once.' }),
      groups: Type.Optional(
        Type.Array(label(), { description: 'Their groups. If absent, those that they last signed in with.' }),
      ),
      approver: Type.Boolean({
        default: true,
        description: 'With `false`, they decide only where a rule names them as `@owner`.',
      }),
    }),
    { default: {}, description: 'The approvers, by Slack member id. Nobody else can decide from Slack.' },
  ),
  api_url: Type.String({ ...httpUrl('The Web API.'), default: 'https://slack.com/api' }),
});
export type SlackSettings = Static<typeof SlackSchema>;

/** Whether held calls are posted, which they are only if a click can come back. */
export const takesClicks = (slack: SlackSettings): boolean => Boolean(slack.signing_secret || slack.app_token);
