import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pipeline } from '../calls/pipeline.ts';
import type { Replica } from '../calls/replica.ts';
import { findDueWorkflows } from '../calls/store/workflow.ts';
import { RequestError } from '../contract/errors.ts';
import { Loop } from '../base/timing/loop.ts';
import { Advancer } from './advancer.ts';
import { StepMaker } from './maker.ts';

const AT_ONCE = 64;

/** Looks at each workflow that has something to do. Gives a way to stop. */
export function startWorkflows(replica: Replica, pipeline: Pipeline): () => Promise<void> {
  const { db, log, runtimes, wakeups, settings } = replica;
  const maker = new StepMaker(log, pipeline);
  const advancer = new Advancer(replica, pipeline, maker);
  const looking = new Map<string, Promise<void>>();
  const stopping = new AbortController();
  setMaxListeners(AT_ONCE, stopping.signal);

  async function look(id: string): Promise<void> {
    try {
      await advancer.look(id);
    } catch (error) {
      if (!(error instanceof RequestError)) log.error({ err: error, call_id: id }, 'A workflow could not be moved on');
      // It is still due, and would be found again at once.
      await sleep(settings.poll_seconds * 1000, undefined, { signal: stopping.signal }).catch(() => {});
    }
    looking.delete(id);
    loop.wake();
  }

  const loop = new Loop('Following workflows', settings.poll_seconds, log, async () => {
    for (const id of await findDueWorkflows(db, 2 * AT_ONCE)) {
      if (!looking.has(id) && looking.size < AT_ONCE) looking.set(id, look(id));
    }
  });
  // For a replica that defines no workflow, the poll is enough to end those that no replica has any more.
  for (const wakeup of ['workflow', 'queued', 'ended'] as const)
    wakeups.on(wakeup, () => runtimes.current.plans.size > 0 && loop.wake());
  loop.wake();
  return async () => {
    stopping.abort();
    await loop.stop();
    await Promise.all(looking.values());
    await maker.idle();
  };
}
