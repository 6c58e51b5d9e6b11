import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Stage } from '../bench/support/stage.ts';
import { freePort } from '../bench/support/port.ts';

/** PgBouncer in transaction mode, with fewer sessions than the replicas have connections. Gives the URL through it. */
export async function startPooler(stage: Pick<Stage, 'folder' | 'later'>, databaseUrl: string): Promise<string> {
  const [url, folder, port] = [new URL(databaseUrl), stage.folder(), await freePort()];
  const settings = `
[databases]
* = host=${url.hostname} port=${url.port} user=${url.username}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 10
server_login_retry = 1
log_connections = 0
log_disconnections = 0
`;
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, 'pgbouncer.ini'), settings);
  // It refuses to run as root.
  const args = [...(process.getuid?.() === 0 ? ['-u', 'nobody'] : []), join(folder, 'pgbouncer.ini')];
  const child = spawn('pgbouncer', args, {
    env: { PATH: `${process.env.PATH}:/usr/sbin` },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  stage.later(() => child.kill('SIGKILL'));
  await once(child, 'spawn');
  for await (const line of createInterface(child.stderr)) {
    if (!line.includes('process up')) continue;
    url.port = String(port);
    setImmediate(() => child.stderr.resume());
    return url.href;
  }
  throw new Error('PgBouncer did not start.');
}
