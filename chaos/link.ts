import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { portOf } from '../bench/support/port.ts';

/** Postgres's ReadyForQuery outside a transaction, which follows a commit. */
const COMMITTED = 'Z\0\0\0\x05I';

export interface Link {
  url: string;
  cut(): void;
  isCut(): boolean;
  /** Holds back every byte and every close, as a frozen server would, until `mend`. */
  hang(): void;
  /** The connections that are open now are never heard from again, as after a failover. New ones work. */
  strand(): void;
  mend(): void;
  /** The next statement that holds this text commits, and its connection breaks in place of the answer. */
  loseAnswerTo(text: string, options?: { thenCut?: boolean }): void;
  answersLost(): number;
  close(): void;
}

/** A TCP link to PostgreSQL that can be made to fail. */
export async function openLink(databaseUrl: string): Promise<Link> {
  const target = new URL(databaseUrl);
  const sockets = new Set<Socket>();
  let isDown = false;
  let trap: { text: string; thenCut: boolean } | undefined;
  let lost = 0;
  let held: (() => void)[] | undefined;
  const stranded = new WeakSet<Socket>();

  function pass(from: Socket, step: () => void): void {
    if (stranded.has(from)) return;
    if (held) held.push(step);
    else step();
  }

  function cut(): void {
    isDown = true;
    for (const socket of sockets) socket.destroy();
  }
  function tie(socket: Socket, other: Socket): void {
    sockets.add(socket.setNoDelay());
    socket.on('error', () => {});
    socket.on('end', () => pass(socket, () => other.end()));
    socket.on('close', () => sockets.delete(socket) && pass(socket, () => other.destroySoon()));
  }
  const server = createServer({ allowHalfOpen: true }, (near) => {
    if (isDown) return void near.destroy();
    const far = connect({ port: Number(target.port || 5432), host: target.hostname, allowHalfOpen: true });
    let sprung: typeof trap;
    tie(near, far);
    tie(far, near);
    near.on('data', (bytes) => {
      if (trap && bytes.includes(trap.text)) [sprung, trap] = [trap, undefined];
      pass(near, () => far.write(bytes));
    });
    far.on('data', (bytes) => {
      if (sprung === undefined) return pass(far, () => near.write(bytes));
      if (!bytes.includes(COMMITTED)) return;
      lost++;
      if (sprung.thenCut) cut();
      near.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = new URL(databaseUrl);
  url.host = `127.0.0.1:${portOf(server)}`;
  // The traps read what passes.
  url.searchParams.set('sslmode', 'disable');
  return {
    url: url.href,
    cut,
    isCut: () => isDown,
    hang: () => void (held ??= []),
    strand: () => sockets.forEach((socket) => stranded.add(socket)),
    mend(): void {
      const steps = held ?? [];
      [isDown, trap, held] = [false, undefined, undefined];
      for (const step of steps) step();
    },
    loseAnswerTo: (text, { thenCut = false } = {}) => void (trap = { text, thenCut }),
    answersLost: () => lost,
    close(): void {
      cut();
      server.close();
    },
  };
}
