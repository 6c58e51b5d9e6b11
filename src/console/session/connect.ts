import { type Client, createClient } from '../../client/index.ts';
import { serverUrl } from '../address.ts';
import { setClockBy } from '../data/clock.ts';

/** How long a request may go unanswered, so that a frozen server does not leave a dialog busy for good. */
const PATIENCE_MS = 30_000;
/** These take as long as their work does. */
const UNHURRIED = /\/(?:execute|policy\/replay|audit\/verify|audit\/export|config\/reload)\?/;

export function connect(key: string | undefined, onRefused: () => void): Client {
  return createClient({
    url: serverUrl,
    key,
    retries: 1,
    async fetch(address, request) {
      const [askedAt, tired] = [Date.now(), new AbortController()];
      // The client takes a `TypeError` for a request that got no answer.
      const giveUp = (): void => tired.abort(new TypeError('it took too long'));
      const isUnhurried = address instanceof URL && UNHURRIED.test(address.href);
      const timer = isUnhurried ? undefined : setTimeout(giveUp, PATIENCE_MS);
      const signal = AbortSignal.any([tired.signal, ...(request?.signal ? [request.signal] : [])]);
      const response = await fetch(address, { ...request, signal }).finally(() => clearTimeout(timer));
      setClockBy(response, askedAt);
      if (response.status === 401) onRefused();
      return response;
    },
  });
}
