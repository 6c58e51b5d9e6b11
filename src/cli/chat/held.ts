import type { Client } from '../../client/client.ts';
import type { Trace } from '../../contract/stats.ts';
import type { Turn } from '../../contract/turn.ts';
import { ask, type Desk } from '../approvals/ask.ts';
import type { Output } from '../terminal/output.ts';
import { dim } from '../terminal/text.ts';

export interface HeldCallContext {
  agent: Client;
  /** The desk is absent if nobody at this terminal can decide on a held call. */
  desk: Desk | undefined;
  out: Output;
  seconds: number;
}

/** A workflow is pending while a step is, and it is the step that a person decides. */
function heldIn({ id, status, children }: Trace): string[] {
  const steps = children.flatMap(heldIn);
  return steps.length > 0 ? steps : status === 'pending' && children.length === 0 ? [id] : [];
}

/** Asks for each approval that the turn needs, until it is done, the time is up or the person quits. */
export async function settle({ agent, desk, out, seconds }: HeldCallContext, first: Turn): Promise<Turn> {
  const [offered, end] = [new Set<string>(), performance.now() + seconds * 1000];
  let turn = first;
  while (!turn.done) {
    const pending = turn.calls.flatMap((call) => (call?.status === 'pending' ? call.id : []));
    for (const id of (await Promise.all(pending.map((each) => agent.trace(each)))).flatMap(heldIn)) {
      const approval = await desk?.client.getApproval(id).catch(() => undefined);
      const mark = `${id} ${approval?.revision}`;
      if (offered.has(mark) || (approval && approval.status !== 'pending')) continue;
      offered.add(mark);
      const answer = desk && approval ? await ask(desk, approval) : undefined;
      if (answer === 'quit') return turn;
      if (answer === undefined) out.tell([dim(`Held until someone decides: toolbooth approvals show ${id}`)]);
    }
    out.stderr.progress(pending.length > 0 ? 'Waiting for the outcome. Ctrl-C leaves the call as it is' : 'Running');
    turn = await agent.getTurn(turn.id, { wait: 1 });
    if (performance.now() >= end && turn.calls.some((call) => call?.status === 'pending')) break;
  }
  return turn;
}
