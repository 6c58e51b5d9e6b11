import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pipeline } from '../calls/pipeline.ts';
import type { Services } from '../calls/services.ts';
import { findDueWorkflows } from '../calls/store/workflow.ts';
import type { CatalogTool } from '../catalog/entry.ts';
import { RequestError } from '../contract/errors.ts';
import { Loop } from '../base/timing/loop.ts';
import { Follower } from './follower.ts';
import { StepMaker } from './maker.ts';
import type { Plan } from './plan.ts';

const AT_ONCE = 64;

/** Looks at each workflow that has something to do. Gives a way to stop. */
export function startWorkflows(
  services: Services,
  pipeline: Pipeline,
  plans: ReadonlyMap<CatalogTool, Plan>,
): () => Promise<void> {
  const { db, log, settings } = services;
  const maker = new StepMaker(services, pipeline);
  const follower = new Follower(services, pipeline, maker, plans);
  const looking = new Map<string, Promise<void>>();
  const stopping = new AbortController();
  setMaxListeners(AT_ONCE, stopping.signal);

  async function look(id: string): Promise<void> {
    try {
      await follower.look(id);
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
  // With no workflow of its own, the poll is enough to end those that nobody has any more.
  if (plans.size > 0) pipeline.onMoved = (): void => loop.wake();
  loop.wake();
  return async () => {
    stopping.abort();
    await loop.stop();
    await Promise.all(looking.values());
    await maker.idle();
  };
}
