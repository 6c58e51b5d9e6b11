import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../client/client.ts';
import type { Approval, ApprovalPage } from '../../contract/approval.ts';
import { type ConnectFlags, connect } from '../connect.ts';
import { Keyboard } from '../terminal/keyboard.ts';
import { Output } from '../terminal/output.ts';
import { dim } from '../terminal/text.ts';
import { briefOutcome } from '../tools/outcome.ts';
import { ask, type Desk, POLL_MS } from './ask.ts';
import { cardOf, cutNotice, NEEDS_MORE } from './card.ts';

/** Long enough to see most outcomes, and short enough not to hold up the next request. */
const OUTCOME_SECONDS = 2;

/** Each revision of each pending request, once and oldest first. `idle` waits a while, and says whether to go on. */
async function* arrivals(client: Client, idle: () => Promise<boolean>): AsyncGenerator<Approval> {
  let [seen, known] = [new Set<string>(), ''];
  for (;;) {
    const { version } = await client.inbox();
    if (version === known) {
      if (await idle()) continue;
      return;
    }
    const present = new Set<string>();
    for (let after: string | null | undefined; after !== null; ) {
      const page: ApprovalPage = await client.approvals({ after, limit: 1000 });
      for (const approval of page.approvals) {
        const mark = `${approval.id} ${approval.revision}`;
        present.add(mark);
        if (!seen.has(mark)) yield approval;
      }
      after = page.next;
    }
    [seen, known] = [present, version];
  }
}

export async function watchApprovals(flags: ConnectFlags): Promise<void> {
  const [out, { url, client, patient }] = [new Output(flags), await connect(flags, 'admin')];
  const [me] = await Promise.all([client.me(), client.inbox()]);
  if (!out.canAsk) {
    for await (const approval of arrivals(patient, () => sleep(POLL_MS, true)))
      out.show(approval, () => [...cardOf(approval, out.columns), ...cutNotice(approval), []]);
    return;
  }
  const keyboard = new Keyboard(out.stdout);
  out.print([[dim(`Watching ${url} as ${me.name}.`)]]);
  await decideEach({ client: patient, me, keyboard, out }).finally(() => keyboard.close());
  out.stderr.progress();
}

async function decideEach(desk: Desk): Promise<void> {
  const { client, keyboard, out } = desk;
  // It outlives each wait, or else a key that came during a poll would be lost.
  let quitting: { stop: AbortController; isAsked: Promise<boolean> } | undefined;
  function idle(): Promise<boolean> {
    if (quitting === undefined) {
      const stop = new AbortController();
      quitting = { stop, isAsked: keyboard.next('q', stop.signal).then((key) => key !== undefined) };
      out.stderr.progress('Waiting for requests. Press q to quit.');
    }
    return Promise.race([quitting.isAsked.then((isAsked) => !isAsked), sleep(POLL_MS, true)]);
  }
  for await (const listed of arrivals(client, idle)) {
    // The list is as old as the person has been slow.
    const approval = await client.getApproval(listed.id);
    if (approval.status !== 'pending' || approval.revision !== listed.revision) continue;
    quitting?.stop.abort();
    quitting = undefined;
    const answer = await ask(desk, approval);
    if (answer === 'quit') return;
    if (answer === 'passed') continue;
    if (answer.metadata.needs_review) out.print([[answer.output]]);
    else if (answer.status === 'pending') out.print([[NEEDS_MORE]]);
    else if (answer.done) out.print(briefOutcome(answer, out.columns));
    else out.print(briefOutcome(await client.getCall(answer.id, { wait: OUTCOME_SECONDS }), out.columns));
  }
}
