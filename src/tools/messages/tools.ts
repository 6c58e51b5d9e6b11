import type { Tool } from '../../sdk/index.ts';
import type { ToolParts } from '../parts.ts';
import { sendEmail } from './email.ts';
import { slackNotify } from './slack.ts';
import { webhook } from './webhook.ts';

export function messageTools({ email, slack, webhooks, sinks, limits }: ToolParts): Tool[] {
  return [sendEmail(email, limits.max_tool_seconds), slackNotify(slack), webhook({ webhooks, sinks })];
}
