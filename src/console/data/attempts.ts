import { RequestError } from '../../client/index.ts';
import { keep, readKept } from './kept.ts';

interface Attempt {
  key: string;
  answeredAt?: number;
}

/** A press that comes sooner than this after an answer is the second half of a double click. */
const DOUBLE_MS = 1000;

const CHANGED =
  'The try that got no answer did reach the server, with other arguments, so nothing was run now. Look for it under Calls. To run these as well, press the button again.';

/** Makes a button's calls happen once, however often it is pressed and whichever answers are lost. */
export function attemptsOf(name: string): {
  /** Runs `work` with an idempotency key, which stays the same until an answer has come. */
  once: <Value>(work: (key: string) => Promise<Value>) => Promise<Value>;
  /** After an edit, the next press is no double click. */
  onEdit: () => void;
} {
  const slot = `attempt ${name}`;
  return {
    async once(work) {
      const last = readKept<Attempt>(slot);
      const isRepeat = last !== undefined && Date.now() - (last.answeredAt ?? Date.now()) < DOUBLE_MS;
      const key = isRepeat ? last.key : crypto.getRandomValues(new Uint32Array(4)).join('-');
      keep(slot, { key });
      try {
        const value = await work(key);
        keep(slot, { key, answeredAt: Date.now() });
        return value;
      } catch (error) {
        if (!(error instanceof RequestError && error.code === 'idempotency_key_reused')) throw error;
        keep(slot, undefined);
        throw new Error(CHANGED, { cause: error });
      }
    },
    onEdit() {
      if (readKept<Attempt>(slot)?.answeredAt !== undefined) keep(slot, undefined);
    },
  };
}
