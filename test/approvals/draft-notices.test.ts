import { text } from 'node:stream/consumers';
import { beforeEach, expect, test } from 'vitest';
import { numberedLines, type Reviews, startReviews } from '../support/review.ts';
import { mailServer } from '../support/services.ts';
import { fakeSlack, SLACK } from '../support/slack.ts';
import { needsSandbox } from '../support/workspace.ts';

const mails: string[] = [];
const slack = await fakeSlack();
const smtp = await mailServer({
  async onData(stream, _session, done) {
    mails.push((await text(stream)).replaceAll('=\r\n', ''));
    done();
  },
});

let server: Reviews;
beforeEach(async (context) => {
  needsSandbox(context);
  server = await startReviews({
    slack: { ...SLACK, api_url: slack.url },
    email: { url: smtp.url, from: 'booth@example.com', notify: [{ to: 'ann@example.com' }] },
  });
});

async function noticesOf(id: string) {
  const find = () => mails.find((raw) => raw.includes(id));
  await expect.poll(find).toBeDefined();
  const { blocks } = await slack.messageAbout(id);
  return { texts: [find(), JSON.stringify(blocks)], buttons: blocks.at(-1).elements.map(({ action_id }) => action_id) };
}

test("a command that asks for the network shows its draft's changes", async () => {
  const draft = await server.usualDraft();
  const { texts, buttons } = await noticesOf(await draft.askForNetwork('echo fetched'));
  for (const each of texts) expect(each).toMatch(/The draft changes 3 files[^]*@@/);
  expect(buttons).toContain('approve');
});

test('a preview that was cut offers no way to approve, and says where to read it whole', async () => {
  const draft = server.newDraft();
  await draft.write('long.txt', numberedLines(900));
  const id = await draft.askToApply('Add a long file');
  const { texts, buttons } = await noticesOf(id);
  for (const each of texts) expect(each).toContain(`/approvals/${id}/preview`);
  expect(texts[0]).not.toContain('/approve,');
  expect(buttons).toEqual(['deny', 'explain']);
});
