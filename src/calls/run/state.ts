import { setTimeout as sleep } from 'node:timers/promises';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { DatabaseUnavailable, type Queryable } from '../../db/database.ts';
import { persist } from '../../db/persistence.ts';
import { unlessAborted } from '../../base/timing/within.ts';
import { ToolError } from '../../sdk/tool-error.ts';
import { scopeOf } from '../admit/gate.ts';
import type { Invocation } from '../invocation.ts';

/** A conversation's state, which one call has to itself until it lets go. */
export interface HeldState {
  value: JsonObject;
  /** The JSON to keep. It throws a `ToolError` if there is too much. */
  serialise(value: unknown): string;
  /** Keeps `json`, if given. It does nothing the second time. */
  release(json?: string): Promise<void>;
}

const POLL_MS = 25;

// A holder that this statement cannot see may only be newer than its snapshot. After a minute, it has been removed.
const TAKE = `
  INSERT INTO session_states AS state (scope, holder) VALUES ($1, $2)
  ON CONFLICT (scope) DO UPDATE SET holder = $2, updated_at = now()
  WHERE state.holder IS NULL OR state.holder = $2 OR coalesce(
    (SELECT finished_at IS NOT NULL FROM calls WHERE id = state.holder), state.updated_at < now() - interval '1 minute'
  )
  RETURNING value`;

const RELEASE = `
  UPDATE session_states SET value = coalesce($3::text::json, value), holder = NULL, updated_at = now()
  WHERE scope = $1 AND holder = $2`;

function jsonOf(state: unknown): string {
  if (!isJsonObject(state)) throw new TypeError('ctx.state must be an object');
  return JSON.stringify(state, (name, value: unknown) => {
    const isLost = value instanceof Map || value instanceof Set || value instanceof Promise;
    if (isLost)
      throw new TypeError(`ctx.state is kept as JSON, which cannot hold the ${value.constructor.name} at "${name}"`);
    return value;
  });
}

/** Gives out `ctx.state`. The calls of one session take turns, on any replica, with no transaction left open. */
export class States {
  readonly #db: Queryable;
  readonly #closed: AbortSignal;
  /** For each session, the last call in its queue on this replica. Only the call at the front asks the database. */
  readonly #lines = new Map<string, Promise<void>>();

  constructor(db: Queryable, closed: AbortSignal) {
    this.#db = db;
    this.#closed = closed;
  }

  async take(call: Invocation, signal: AbortSignal): Promise<HeldState> {
    const [db, { limits }] = [this.#db, call.replica];
    // A copy, since state() may give the same object to every conversation.
    const fresh: JsonObject = JSON.parse(jsonOf(call.tool.definition.state?.()));
    const serialise = (value: unknown): string => {
      const json = jsonOf(value);
      if (Buffer.byteLength(json) <= limits.state_bytes) return json;
      throw new ToolError(
        `The tool ran, but the conversation's state would pass ${limits.state_bytes} bytes (limits.state_bytes), so it is as it was.`,
      );
    };
    if (call.sessionId === null) return { value: fresh, serialise, release: async () => {} };

    const scope = scopeOf(call.principal.name, call.sessionId);
    const before = this.#lines.get(scope);
    let leave = (): void => {};
    const place = Promise.all([before, new Promise<void>((resolve) => (leave = resolve))]).then(() => {
      if (this.#lines.get(scope) === place) this.#lines.delete(scope);
    });
    this.#lines.set(scope, place);
    try {
      await unlessAborted(before, signal);
      const stored = await this.#wait(scope, call.id, signal);
      const release = async (json?: string): Promise<void> => {
        await persist(() => db.query(RELEASE, [scope, call.id, json ?? null]), this.#closed).finally(leave);
      };
      return { value: { ...fresh, ...stored }, serialise, release };
    } catch (error) {
      leave();
      throw error;
    }
  }

  async #wait(scope: string, id: string, signal: AbortSignal): Promise<JsonObject | null> {
    for (;;) {
      const [row] = await this.#db.query<{ value: JsonObject | null }>(TAKE, [scope, id]).catch((error: unknown) => {
        if (error instanceof DatabaseUnavailable) return [];
        throw error;
      });
      if (row !== undefined) return row.value;
      await sleep(POLL_MS, undefined, { signal });
    }
  }
}
