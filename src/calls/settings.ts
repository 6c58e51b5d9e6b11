import type { Static } from 'typebox';
import { count, days, seconds, section } from '../contract/settings.ts';

export const CallSettingsSchema = section({
  concurrency: count(
    256,
    'The most calls running on one replica. One principal gets at most three quarters of them, and the last eighth is kept for those with none.',
  ),
  queue_size: count(1024, 'The most calls waiting for a turn (429). One principal gets at most three quarters.', 0),
  queue_bytes: count(256 * 1024 * 1024, 'The most JSON that the waiting calls may hold together (429).'),
  queue_seconds: seconds(30, 'How long a call waits for a turn (429).'),
  lease_seconds: seconds(
    30,
    'How long a silent replica keeps its running calls before they become `unknown`. Too short, and a pause does that.',
    0.3,
  ),
  poll_seconds: seconds(1, 'How often a replica looks for approved, expired, abandoned and cancelled calls.', 0.01, 60),
  abort_grace_seconds: seconds(2, 'How long a tool has to stop once told to. After that its call is `unknown`.'),
  retention_days: days(
    'How long finished calls are kept, if not `audit.retention_days`. One with an idempotency key stays 7 days or more.',
  ),
  orphan_seconds: seconds(10, 'How long an approved call waits for a replica that still has its tool and its key.'),
});
export type CallSettings = Static<typeof CallSettingsSchema>;
