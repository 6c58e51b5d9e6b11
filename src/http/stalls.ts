import { readFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import type { Exchange } from './exchange.ts';

/** Looks are counted in place of time, so that a pause of the server's own is not held against its clients. */
const LOOKS = 15;

/** Drops each client that sends none of its body, or takes none of its answer, for this long. Gives a way to stop. */
export function dropStalledClients(open: readonly Exchange[], seconds: number): () => void {
  let isAsking = false;
  const timer = setInterval(
    () => {
      const blocked = [...open].filter(look);
      if (blocked.length === 0 || isAsking) return;
      isAsking = true;
      void unsentBytes().then((unsent) => {
        isAsking = false;
        for (const exchange of blocked) if (!exchange.request.isEnded) judge(exchange, unsent);
      });
    },
    (seconds * 1000) / LOOKS,
  ).unref();
  return () => clearInterval(timer);
}

/** Counts a look, and says whether the exchange has an answer that its client has not taken. */
function look(exchange: Exchange): boolean {
  const { raw, request } = exchange.reply;
  // Node never closes an answer that was queued behind another on a connection that has gone.
  if (request.raw.socket?.destroyed) {
    exchange.close();
    return false;
  }
  // An answer has no socket while it is queued behind another, which is not its client's fault.
  const isBlocked = Boolean(raw.socket) && raw.writableLength > 0;
  exchange.idleLooks = isBlocked || exchange.giveUpOnBody ? exchange.idleLooks + 1 : 0;
  if (exchange.idleLooks > LOOKS) exchange.giveUpOnBody?.();
  return isBlocked;
}

function judge(exchange: Exchange, unsent: ReadonlyMap<string, number>): void {
  const { raw, request } = exchange.reply;
  const { socket } = raw;
  // The streams of HTTP/2 share a socket, which says nothing of any one of them.
  const own = request.raw.httpVersionMajor === 1 && socket instanceof Socket ? socket : undefined;
  const now = own && unsent.get(`${own.localPort} ${own.remotePort}`);
  if (now !== exchange.unsent) exchange.idleLooks = 0;
  exchange.unsent = now;
  if (exchange.idleLooks <= LOOKS) return;
  // A reset also frees what the operating system holds for the client. Only plain TCP has one.
  if (own?.remotePort !== undefined && !(own instanceof TLSSocket)) own.resetAndDestroy();
  else raw.destroy();
}

const CONNECTION = /^ *\d+: \w+:(\w+) \w+:(\w+) \w+ (\w+):/gm;

/**
 * The bytes that Linux has yet to deliver on each connection, by its two ports. Node hears of progress only when a third
 * of a send buffer of up to 4 MB has emptied, so by that alone a client that takes 40 kB a second would look stalled.
 */
async function unsentBytes(): Promise<Map<string, number>> {
  const tables = await Promise.all(
    ['tcp', 'tcp6'].map((name) => readFile(`/proc/net/${name}`, 'latin1').catch(() => '')),
  );
  const unsent = new Map<string, number>();
  for (const [, local, remote, bytes] of tables.join('').matchAll(CONNECTION)) {
    const ports = `${Number(`0x${local}`)} ${Number(`0x${remote}`)}`;
    unsent.set(ports, (unsent.get(ports) ?? 0) + Number(`0x${bytes}`));
  }
  return unsent;
}
