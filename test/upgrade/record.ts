// Makes the fixtures of one release, by running that release. docs/development.md has the command.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { json, text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { Stage, sql } from '../../bench/support/stage.ts';
import { leaveWork, readBack } from './story.ts';

// No setting lets these last over a year, so they are moved while the server is stopped. Nothing else is edited.
const POSTPONE = `
  UPDATE calls SET expires_at = expires_at + interval '200 years' WHERE status = 'pending';
  UPDATE grants SET expires_at = expires_at + interval '200 years';
  UPDATE rate_uses SET used_at = used_at + interval '200 years'`;

assert.ok(process.argv[2], 'Name the folder of a built checkout of the release.');
const checkout = resolve(process.argv[2]);
const cli = join(checkout, 'dist/cli/main.js');
const commit = execFileSync('git', ['-C', checkout, 'rev-parse', '--short=7', 'HEAD'], { encoding: 'utf8' }).trim();
const target = join(import.meta.dirname, 'releases', commit);
const project = join(target, 'project');
const { keys } = parse(readFileSync(join(project, 'toolbooth.yaml'), 'utf8')).auth;
const stage = new Stage();

/** The receiver of the webhook sink. It takes events until it is told to be down. */
async function startSink() {
  const sink = { url: '', position: 0, isDown: false };
  const server = createServer(async (request, response) => {
    const { data } = await json(request);
    if (!sink.isDown) sink.position = data.events.at(-1).position;
    response.writeHead(sink.isDown ? 503 : 204).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  stage.later(() => server.close());
  return Object.assign(sink, { url: `http://127.0.0.1:${server.address().port}` });
}

/** Runs the release for as long as `work` takes, and stops it as an operator would. */
async function withRelease(cwd: string, env: object, work) {
  const child = spawn(process.execPath, [cli, 'serve'], { cwd, env });
  const log = text(child.stderr);
  stage.later(() => child.kill('SIGKILL'));
  let url;
  for await (const line of createInterface(child.stdout)) if ((url = /listening on (\S+)/.exec(line)?.[1])) break;
  if (url === undefined) throw new Error(`The release did not start: ${await log}`);
  async function send(who: string, method: string, path: string, body?: unknown, headers = {}) {
    const key = keys.find(({ name }) => name === who)?.key ?? who;
    const response = await fetch(url + path, {
      method,
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${key}`, ...(body && { 'content-type': 'application/json' }), ...headers },
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return path.startsWith('/audit/export') ? Buffer.from(await response.arrayBuffer()) : response.json();
  }
  const result = await work(send);
  child.kill('SIGTERM');
  assert.deepEqual(await once(child, 'exit'), [0, null]);
  return result;
}

async function postponeEmbedded(folder: string) {
  const { PGlite } = createRequire(cli)('@electric-sql/pglite');
  const db = await PGlite.create(join(folder, 'data/postgres'));
  await db.exec(POSTPONE);
  await db.close();
}

async function record(storage: 'embedded' | 'postgres') {
  const [folder, out, sink] = [stage.folder(), join(target, storage), await startSink()];
  const url = storage === 'postgres' ? await stage.database() : '';
  const env = { ...process.env, DATABASE_URL: url, TOOLBOOTH_PROFILE: storage, SINK_URL: sink.url, PORT: '0' };
  cpSync(project, folder, { recursive: true });
  // This fails for a release that has its fixtures, which must never be made again.
  mkdirSync(out);
  for (const name of ['ws', 'data']) mkdirSync(join(folder, name));
  if (url) execFileSync(process.execPath, [cli, 'audit', 'keygen'], { cwd: join(folder, 'data') });

  const work = await withRelease(folder, env, async (send) => {
    const left = await leaveWork(send);
    const { last } = await send('root', 'GET', '/audit/checkpoint');
    while ((await send('root', 'GET', '/stats')).sinks[0].position < last) await sleep(50);
    // From here on, the sink falls behind the log.
    sink.isDown = true;
    await send('bot', 'POST', '/execute', { name: 'note', arguments: { memo: 'not yet in the sink' } });
    return left;
  });
  await (url ? sql(url, POSTPONE) : postponeEmbedded(folder));

  await withRelease(folder, env, async (send) => {
    const write = (name: string, content: string | Buffer) => writeFileSync(join(out, name), content);
    const writeJson = (name: string, value: unknown) => write(name, `${JSON.stringify(value, null, 1)}\n`);
    writeJson('checkpoint.json', await send('root', 'GET', '/audit/checkpoint'));
    write('export.jsonl', await send('root', 'GET', '/audit/export'));
    write('export.csv', await send('root', 'GET', '/audit/export?format=csv'));
    const period = `/stats?since=${new Date(Date.now() - 90 * 86_400_000).toISOString()}`;
    const { since: _since, audit: _audit, sinks: _sinks, ...figures } = await send('root', 'GET', period);
    const answers = { ...(await readBack(send)), [period]: figures };
    const admin = readFileSync(join(folder, 'data/admin.key'), 'utf8').trim();
    writeJson('record.json', { work: { ...work, keys: { ...work.keys, admin }, delivered: sink.position }, answers });
    write('audit.pub', readFileSync(join(folder, 'data/audit.pub')));
  });

  if (url) execFileSync('pg_dump', ['--format=custom', '--file', join(out, 'database.dump'), url]);
  const packing = ['--sort=name', '--owner=0', '--group=0', '--numeric-owner', '--use-compress-program=xz -9e'];
  execFileSync('tar', [...packing, '-cf', join(out, 'files.tar.xz'), 'data', 'ws'], { cwd: folder });
}

try {
  await record('embedded');
  await record('postgres');
} finally {
  await stage.clear();
}
