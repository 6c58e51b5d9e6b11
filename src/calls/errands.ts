import { randomUUID } from 'node:crypto';
import { Loop } from '../base/timing/loop.ts';
import { RequestError } from '../contract/errors.ts';
import type { Replica } from './replica.ts';

// Some questions can only be answered at a place, such as a workspace or a draft. A replica that lacks the place asks the
// one that has it, through a row of `errands`.

const POLL_MS = 100;
const AT_ONCE = 32;

const ASK = `INSERT INTO errands (id, place, request, expires_at) VALUES ($1, $2, $3::text::json, now() + $4::float8 * interval '1 second')`;
const COLLECT = 'DELETE FROM errands WHERE id = $1 AND (answer IS NOT NULL OR $2) RETURNING answer';
const ANSWER = 'UPDATE errands SET answer = $2::text::json WHERE id = $1';

// An errand is offered again if its taker has not answered within a lease. This also removes those of a replica that
// died before it collected them.
const TAKE = `
  WITH forgotten AS (
    DELETE FROM errands WHERE id IN (SELECT id FROM errands WHERE expires_at < now() FOR UPDATE SKIP LOCKED)
  )
  UPDATE errands SET taken_until = now() + $3::float8 * interval '1 second' WHERE id = ANY (ARRAY (
    SELECT id FROM errands WHERE place = ANY ($1::text[]) AND answer IS NULL AND taken_until < now() AND expires_at >= now()
    ORDER BY expires_at LIMIT $2 FOR UPDATE SKIP LOCKED
  )) RETURNING id, request`;

/** Undefined if no replica has answered in time. The errand may then have been carried out all the same. */
export async function askAt<Answer>(
  { db, wakeups }: Pick<Replica, 'db' | 'wakeups'>,
  place: string | undefined,
  errand: object,
  seconds: number,
): Promise<Answer | undefined> {
  const [id, end] = [randomUUID(), performance.now() + 1000 * seconds];
  await db.query(ASK, [id, place, JSON.stringify(errand), seconds]);
  wakeups.everywhere('errand');
  for (let isOver = false; !isOver; ) {
    await wakeups.next('errand', AbortSignal.timeout(POLL_MS));
    isOver = performance.now() >= end;
    const [row] = await db.query<{ answer: Answer | null }>(COLLECT, [id, isOver]);
    if (row?.answer) return row.answer;
  }
  return undefined;
}

/** Answers other replicas' errands for the places that this one has. */
export function serveErrands<Errand>(replica: Replica, answerOf: (errand: Errand) => Promise<object>): Loop {
  const { db, log, places, wakeups, settings } = replica;
  let busy = 0;

  async function answer(id: string, errand: Errand): Promise<void> {
    await db.query(ANSWER, [id, JSON.stringify(await answerOf(errand))]);
    wakeups.everywhere('errand');
  }

  const loop = new Loop('Answering other replicas', settings.poll_seconds, log, async () => {
    if (!db.shared) return;
    for (const { id, request } of await db.query<{ id: string; request: Errand }>(TAKE, [
      places.held,
      AT_ONCE - busy,
      settings.lease_seconds,
    ])) {
      busy++;
      void answer(id, request)
        .catch((err: unknown) => err instanceof RequestError || log.error({ err }, 'An errand could not be answered'))
        .finally(() => busy-- === AT_ONCE && loop.wake());
    }
  });
  wakeups.on('errand', () => loop.wake());
  return loop;
}
