import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { writeKeyPair } from '../../src/audit/proof/keys.ts';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { client, KEYS } from '../support/api.ts';
import { serving, toolbooth } from '../support/process.ts';
import { userProject } from '../support/project.ts';
import { fakeSlack, SLACK } from '../support/slack.ts';
import { plant } from '../support/workspace.ts';
import { exampleOf } from './page.ts';

test("the team tutorial's two approvers answer from Slack, one correcting the amount, across a restart", async () => {
  const [{ workspace, env }, slack] = [await userProject(), await fakeSlack()];
  const { files } = exampleOf(readFileSync(join(PACKAGE_ROOT, 'docs/tutorial-team.md'), 'utf8'));
  const { database: _, ...settings } = parse(files['toolbooth.yaml']);
  const { token, signing_secret: secret, channel } = SLACK;
  const users = {
    U0000000001: { name: 'finance-lead', groups: ['finance'] },
    U0000000002: { name: 'controller', groups: ['finance'] },
  };
  settings.slack = { token, signing_secret: secret, channel, groups: ['finance'], api_url: slack.url, users };
  plant(workspace, { ...files, 'toolbooth.yaml': JSON.stringify(settings) });
  writeKeyPair(join(workspace, 'audit'));
  const start = () => serving(toolbooth(['serve'], workspace, { ...env, TOOLBOOTH_AGENT_KEY: KEYS.bot }));
  const refund = (order: string, amount: number) =>
    client(env.TOOLBOOTH_URL, KEYS.bot).call('refund', { order, amount }, { 'idempotency-key': order });

  const first = await start();
  expect((await refund('A-100', 35)).status).toBe('succeeded');
  const { id, status } = await refund('A-200', 2400);
  expect(status).toBe('pending');
  const original = await slack.messageAbout(id, 'Refund 2400 for order');
  await slack.click(first.url, 'U0000000001', original, 'approve');
  await slack.messageAbout(id, 'Approved by finance-lead');
  await first.kill('SIGTERM');

  const { url } = await start();
  await slack.click(url, 'U0000000002', original, 'edit');
  await slack.submit(url, 'U0000000002', { amount: '1800', Reason: 'One item was kept' });
  await slack.click(url, 'U0000000001', original, 'approve');
  expect(slack.state.ephemeral).toMatchObject([{ text: expect.stringContaining('has been edited') }]);
  await slack.click(url, 'U0000000001', await slack.messageAbout(id, 'Refund 1800 for order'), 'approve');
  await slack.messageAbout(id, 'APPROVED');

  await expect
    .poll(() => refund('A-200', 2400))
    .toMatchObject({ status: 'succeeded', output: expect.stringMatching(/^\[An approver changed .*"amount":1800/) });
  expect(readFileSync(join(workspace, 'refunds.log'), 'utf8')).toBe('A-100 35\nA-200 1800\n');
  expect(slack.state.messages.size).toBe(1);
});
