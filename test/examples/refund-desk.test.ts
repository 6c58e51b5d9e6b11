import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PACKAGE_ROOT } from '../../src/base/package.ts';
import { launch, serving, toolbooth } from '../support/process.ts';
import { userProject } from '../support/project.ts';
import { fakeSlack, SLACK } from '../support/slack.ts';

const FOLDER = join(PACKAGE_ROOT, 'examples/refund-desk');

test('two people answer from Slack, one correcting the amount, after the agent and the server have both restarted', async () => {
  const [project, slack] = [await userProject(), await fakeSlack()];
  const env = {
    ...project.env,
    BOT_KEY: 'the-key-of-the-bot',
    LEAD_KEY: 'the-key-of-the-lead',
    CONTROLLER_KEY: 'the-key-of-the-controller',
    SLACK_TOKEN: SLACK.token,
    SLACK_SIGNING_SECRET: SLACK.signing_secret,
    SLACK_CHANNEL: SLACK.channel,
    SLACK_API_URL: slack.url,
  };
  const start = () =>
    serving(
      toolbooth(['serve', '--config', join(FOLDER, 'toolbooth.yaml'), '--profile', 'slack'], project.workspace, env),
    );
  const agent = async (request: string) =>
    (await launch(process.execPath, ['agent.mjs', ...request.split(' ')], FOLDER, env).exited).stdout;

  const first = await start();
  expect(await agent('t1 c-1 A-100 35')).toContain('succeeded');
  expect(await agent('t2 c-1 A-200 20')).toContain('This customer has no order A-200');
  const [id, status] = (await agent('t3 c-2 A-200 2400')).split(/\s/);
  expect(status).toBe('pending');
  const original = await slack.messageAbout(id, 'Refund 2400 of the 2400');
  await slack.click(first.url, 'U0000000001', original, 'approve');
  await slack.messageAbout(id, 'Approved by finance-lead');
  await first.kill('SIGTERM');

  const { url } = await start();
  await slack.click(url, 'U0000000002', original, 'edit');
  await slack.submit(url, 'U0000000002', { amount: '1800', Reason: 'One item was kept' });
  await slack.click(url, 'U0000000001', original, 'approve');
  expect(slack.state.ephemeral).toMatchObject([{ text: expect.stringContaining('has been edited') }]);
  await slack.click(url, 'U0000000001', await slack.messageAbout(id, 'Refund 1800 of the 2400'), 'approve');
  await slack.messageAbout(id, 'APPROVED');

  await expect.poll(() => agent('t3 c-2 A-200 2400')).toMatch(/succeeded\n\[An approver changed .*"amount":1800/);
  const refunds = readFileSync(join(project.workspace, 'refunds.jsonl'), 'utf8').trim().split('\n');
  expect([refunds.map((line) => JSON.parse(line).amount), slack.state.messages.size]).toEqual([[35, 1800], 1]);
});
