import type { ListChanges, Listening } from './changes.ts';

const HEARTBEAT_MS = 15_000;
const NOTICE = JSON.stringify({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' });
/** Clients of earlier revisions may fail on an event whose data is empty. */
const FIRST_WITH_EMPTY_EVENTS = '2025-11-25';

/**
 * The event stream of `GET /mcp`. An event's id is the digest of the caller's list. So a client that comes back with
 * `Last-Event-ID` hears of a change that it missed, from any replica and with no session.
 */
export function noticeStream(
  changes: ListChanges,
  listening: Listening,
  headers: Readonly<Record<string, string>>,
): Response {
  const known = headers['last-event-id'] || changes.digestOf(listening.caller.principal, listening.view);
  const takesEmpty = (headers['mcp-protocol-version'] ?? '') >= FIRST_WITH_EMPTY_EVENTS;
  let isCancelled = false;
  const body = new ReadableStream<Uint8Array>({
    start(stream): void {
      const send = (text: string): void => {
        if (!isCancelled) stream.enqueue(Buffer.from(text));
      };
      const heartbeat = setInterval(() => send(': keepalive\n\n'), HEARTBEAT_MS).unref();
      send(`retry: 1000\nid: ${known}\n${takesEmpty ? 'data: \n' : ''}\n`);
      changes.follow(listening, known, {
        changed: (digest) => send(`event: message\nid: ${digest}\ndata: ${NOTICE}\n\n`),
        end(): void {
          clearInterval(heartbeat);
          if (!isCancelled) stream.close();
        },
      });
    },
    cancel(): void {
      isCancelled = true;
    },
  });
  return new Response(body, {
    headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' },
  });
}
