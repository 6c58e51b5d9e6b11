import { exec } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { RequestError } from '../src/client/index.ts';
import { LEASE_SECONDS } from './configuration.ts';
import type { Fleet } from './fleet.ts';
import type { Link } from './link.ts';
import { tolerate } from './load.ts';
import type { Witness } from './witness.ts';

/** Text that only one kind of write holds: a new call, a result, a held call, a vote, and a workflow's start. */
const WRITES = ['"allow', 'succeeded', 'requirements', 'approve', '"errand"'];
/** Those that make a call. A workflow's start holds `"allow` too, so that gets two tries. */
const NEW_CALLS = ['"allow', 'requirements', '"allow', '"errand"'];

export const LOST_ANSWERS = 'connections lost after a commit';

/** Each is given the place of a replica, and ends when the fleet is whole again. */
export function faultsOf(
  fleet: Fleet,
  link: Link,
  witness: Witness,
  restart: string,
): Record<string, (place: number) => Promise<unknown>> {
  return {
    async 'kill -9'(place): Promise<void> {
      await fleet.replicas[place]?.stop();
      await fleet.replace(place);
    },
    async 'a stop past the lease'(place): Promise<void> {
      const replica = fleet.replicas[place];
      replica?.signal('SIGSTOP');
      await sleep(2.5 * LEASE_SECONDS * 1000);
      replica?.signal('SIGCONT');
    },
    'a crash of Postgres': () => promisify(exec)(restart, { cwd: '/' }),
    async [LOST_ANSWERS](): Promise<void> {
      for (const text of [...WRITES, ...WRITES]) {
        link.loseAnswerTo(text);
        await sleep(200);
      }
    },
    // The replica cannot read back what it wrote, so it must answer without knowing.
    async 'outages that begin with a commit'(): Promise<void> {
      for (const text of NEW_CALLS) {
        while (!link.isCut()) {
          link.loseAnswerTo(text, { thenCut: true });
          await sleep(50);
        }
        await sleep(300);
        link.mend();
      }
    },
    'a rolling deploy': () => fleet.deploy(),
    async 'services that hang up'(): Promise<void> {
      for (let times = 0; times < 5; times++) {
        witness.hangUp();
        await sleep(150);
      }
    },
    async 'a refused reload, and a reload of every replica'(): Promise<void> {
      fleet.deliver({ policy: { preset: 'unrestricted', rules: [{ tools: ['misspelt'], decision: 'deny' }] } });
      const refusal = await fleet
        .client('admin')
        .reload({ all: true })
        .catch((error: unknown) => error);
      if (!(refusal instanceof RequestError && refusal.status === 422))
        throw new Error(`A broken configuration was not refused: ${JSON.stringify(refusal)}`);
      fleet.deliver();
      await fleet.client('admin').reload({ all: true }).catch(tolerate);
    },
  };
}
