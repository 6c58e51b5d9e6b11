import { setTimeout as sleep } from 'node:timers/promises';

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [250, 4000];
/** After a refusal, such as of a revoked key, which is unlikely to change soon. */
const REFUSED_PAUSE_MS = 30_000;

export interface NoticeEvents {
  /** The server has noted the list as it is now, or an attempt to reach it has failed. */
  settled: () => void;
  changed: () => void;
}

/**
 * Follows a server's `GET /mcp` for as long as the process lives. The SDK's own client gives up after two attempts, and
 * cannot look for a server that has moved. Each id is a digest of the list, so a new id means a new list.
 */
export async function followNotices(open: () => Promise<Response>, events: NoticeEvents): Promise<never> {
  let known: string | undefined;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    try {
      const response = await open();
      if (response.status >= 400 && response.status < 500) pause = REFUSED_PAUSE_MS;
      if (!response.ok) await response.body?.cancel();
      else if (response.body)
        for await (const id of idsIn(response.body)) {
          if (known !== undefined && id !== known) events.changed();
          [known, pause] = [id, FIRST_PAUSE_MS];
          events.settled();
        }
    } catch {
      // The server is down. The client learns that from its next request.
    }
    // If the very first attempt failed, the client may get a list that is never seen here, so any id counts as new.
    known ??= '';
    events.settled();
    await sleep(pause * (1 + Math.random() / 4), undefined, { ref: false });
  }
}

async function* idsIn(body: ReadableStream<Uint8Array>): AsyncGenerator<string> {
  let rest = '';
  for await (const piece of body) {
    const lines = (rest + Buffer.from(piece).toString()).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) if (line.startsWith('id: ')) yield line.slice('id: '.length);
  }
}
