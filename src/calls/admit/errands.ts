import { randomUUID } from 'node:crypto';
import { Loop } from '../../base/timing/loop.ts';
import { RequestError } from '../../contract/errors.ts';
import { failure } from '../ending.ts';
import { type Invocation, resumed } from '../invocation.ts';
import { takeoverSeconds } from '../places.ts';
import type { Replica } from '../replica.ts';
import type { ParkedCall } from '../store/parked.ts';
import { readArguments } from '../store/row.ts';
import { type HookAnswer, type Rating, rate, takePreview } from './hooks.ts';
import type { Previewed } from './preview.ts';

// A call's risk and preview depend on what is at its place, such as the file that it would overwrite. A replica that lacks
// the place asks the one that has it, through a row of `errands`.

interface Answers {
  rate: HookAnswer<Rating>;
  preview: HookAnswer<Previewed | undefined>;
  wholePreview: HookAnswer<Previewed | undefined>;
}

const HOOKS: { [Hook in keyof Answers]: (call: Invocation) => Promise<Answers[Hook]> } = {
  rate,
  preview: takePreview,
  wholePreview: (call) => takePreview(call, true),
};

interface Errand {
  hook: keyof Answers;
  call: Omit<ParkedCall, 'args'>;
  exactJson: string;
}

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

/** Runs one of the tool's hooks: here if this replica has the call's place, and otherwise on the replica that does. */
export function atItsPlace<Hook extends keyof Answers>(call: Invocation, hook: Hook): Promise<Answers[Hook]> {
  return call.replica.places.has(call.where.place) ? HOOKS[hook](call) : ask(call, hook);
}

async function ask<Hook extends keyof Answers>(call: Invocation, hook: Hook): Promise<Answers[Hook]> {
  const { db, wakeups, settings } = call.replica;
  const { tool, principal, source, step, attributes, exactJson } = call;
  const errand: Errand = {
    hook,
    exactJson,
    call: {
      id: call.id,
      tool_name: tool.name,
      tool_fingerprint: tool.fingerprintsFor(call.args)[0],
      credential: call.caller.credential,
      context: { principal, source, step },
      session_id: call.sessionId,
      attributes,
    },
  };
  const seconds = takeoverSeconds(settings);
  const [id, end] = [randomUUID(), performance.now() + 1000 * seconds];
  await db.query(ASK, [id, call.where.place, JSON.stringify(errand), seconds]);
  wakeups.everywhere('errand');
  for (let isOver = false; !isOver; ) {
    await wakeups.next('errand', AbortSignal.timeout(POLL_MS));
    isOver = performance.now() >= end;
    const [row] = await db.query<{ answer: Answers[Hook] | null }>(COLLECT, [id, isOver]);
    if (row?.answer) return row.answer;
  }
  return unanswered(`did not answer within ${seconds} seconds`);
}

function unanswered(why: string): HookAnswer<never> {
  return {
    ok: false,
    ending: failure('tool_unavailable', `Nothing ran: the replica that has this workspace or draft ${why}.`),
  };
}

/** Answers other replicas' errands for the places that this one has. */
export function serveErrands(replica: Replica): Loop {
  const { db, log, places, runtimes, wakeups, settings } = replica;
  let busy = 0;

  async function answer(id: string, { hook, call: parked, exactJson }: Errand): Promise<void> {
    const answered = await runtimes.using<Answers[keyof Answers]>(async (runtime) => {
      const call = resumed(replica, runtime, { ...parked, args: readArguments(exactJson) });
      if (call === undefined) return unanswered(`lacks the tool ${parked.tool_name} as it is here`);
      // The asker may know only the workspace, and the session's home may be on yet another replica.
      const lost = await call.where.locate();
      return lost ? { ok: false, ending: lost } : call.where.mayHaveHome ? atItsPlace(call, hook) : HOOKS[hook](call);
    });
    if (answered.ok && answered.value && 'rawFingerprint' in answered.value) answered.value.rawFingerprint = undefined;
    await db.query(ANSWER, [id, JSON.stringify(answered)]);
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
