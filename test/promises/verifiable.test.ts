import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { readKey, SealKeys } from '../../src/audit/proof/keys.ts';
import { removeOldEvents } from '../../src/audit/retention.ts';
import { Sealer } from '../../src/audit/sealer.ts';
import { Type } from '../../src/sdk/index.ts';
import { auditKey, exported, fileOf, verifyInPython, verifyOffline } from '../support/audit.ts';
import { startProcess } from '../support/process.ts';
import { startServer, type TestServer } from '../support/server.ts';
import { needsPostgres, newSite, sql } from '../support/storage.ts';
import { echoTool } from '../support/tools.ts';

const tools = [echoTool('echo', Type.Object({ text: Type.String() })).definition];
const TABLES = ['audit_events', 'audit_runs', 'audit_seals', 'audit_head', 'audit_terms', 'audit_times'];

/** Three seals or more. The first call has positions 2 to 5, and the second 6 to 9. */
async function logged(audit: object, site?) {
  const server = await startServer({ tools, config: { audit }, site });
  for (const text of ['a\0\ud800 é\u2028"\\', 'b', 'c']) {
    await server.bot.call('echo', { text }, { 'toolbooth-session': 's' });
    await server.auditor.get('/audit/checkpoint');
  }
  return server;
}

const verify = async (server: TestServer, query = '') => (await server.auditor.get(`/audit/verify${query}`)).body;

/** As the database's owner, with the triggers off. */
function asOwner({ db }: TestServer, statements: string) {
  return db.transaction((transaction) =>
    transaction.script(`SET LOCAL session_replication_role = replica; ${statements}`),
  );
}

describe('a signed log', () => {
  let server: TestServer;
  let key: ReturnType<typeof auditKey>;
  let whole: string;
  let checkpoint;
  beforeAll(async () => {
    key = auditKey();
    server = await logged({ signing_key: key.pem });
    [whole, checkpoint] = [await exported(server.url), (await server.auditor.get('/audit/checkpoint')).body];
    await asOwner(server, TABLES.map((table) => `CREATE TABLE saved_${table} AS TABLE ${table};`).join(''));
  });
  async function tampered<Result>(statements: string, look: () => Promise<Result>) {
    await asOwner(server, statements);
    const restore = TABLES.map(
      (table) => `DELETE FROM ${table}; INSERT INTO ${table} OVERRIDING SYSTEM VALUE TABLE saved_${table};`,
    );
    return look().finally(() => asOwner(server, restore.join('')));
  }
  const event = (position: number) => `id = (SELECT id FROM audit_between(${position - 1}, ${position}))`;

  test('verifies on the server, offline, in Python, and after an editor has saved it', async () => {
    expect(await verify(server)).toMatchObject({ ok: true, signed: true, events: 13, first_bad_position: null });
    const flags = ['--public-key', key.pub, '--checkpoint', fileOf(JSON.stringify(checkpoint))];
    for (const text of [
      whole,
      `\ufeff${whole.replaceAll('\n', '\r\n\r\n')}`,
      Buffer.from(`\ufeff${whole}`, 'utf16le'),
    ]) {
      expect(await verifyOffline(text, ...flags)).toMatchObject({ code: 0, signed: true, events: 13 });
    }
    expect(await verifyInPython(whole, key.pub)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(checkpoint.hash),
    });
    const lines = whole
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines.filter((line) => line.position)).toEqual((await server.auditor.get('/audit')).body.events);
  });

  const CHANGES = {
    timestamp: `timestamp + interval '1 ms'`,
    call_id: 'gen_random_uuid()',
    duration_ms: 'duration_ms + 0.001',
    event_type: `'error'`,
    tool_name: `'other'`,
    principal: 'NULL',
    actor: `''`,
    session_id: `'S'`,
    arguments: `'{}'`,
    decision: `'{}'`,
    result: `'{"text":"B"}'`,
    error: `'null'`,
    metadata: `'{"a":1}'`,
    id: 'DEFAULT',
  };

  test('is caught out by a change to any column', async () => {
    const columns = await server.db.query(
      `SELECT column_name FROM information_schema.columns WHERE table_name = 'audit_events'`,
    );
    expect(new Set(columns.map(({ column_name }) => column_name))).toEqual(new Set(Object.keys(CHANGES)));
    for (const [column, value] of Object.entries(CHANGES)) {
      const found = await tampered(`UPDATE audit_events SET ${column} = ${value} WHERE ${event(9)}`, () =>
        verify(server),
      );
      expect(found, column).toMatchObject({ ok: false, signed: false, first_bad_position: 9, events: 8 });
    }
  });

  const forged = (id: number) =>
    `INSERT INTO audit_events (id, event_type, actor) OVERRIDING SYSTEM VALUE VALUES (${id}, 'approval', 'lead');`;
  /** Gives the positions from 1 on to the events with these ids. */
  const arranged = (...ids: number[]) =>
    `DELETE FROM audit_runs; INSERT INTO audit_runs SELECT at, at, id FROM unnest('{${ids.join()}}'::bigint[]) WITH ORDINALITY ids (id, at);`;
  test.for([
    ['a deletion', `DELETE FROM audit_events WHERE ${event(7)}`, 7],
    [
      'a deletion with the gap closed',
      `DELETE FROM audit_events WHERE ${event(7)}; ${arranged(1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13)}`,
      7,
    ],
    ['an insertion', `${forged(99)} ${arranged(1, 2, 3, 4, 5, 6, 99, 7, 8, 9, 10, 11, 12, 13)}`, 7],
    ['a swap', arranged(1, 2, 3, 4, 5, 6, 8, 7, 9, 10, 11, 12, 13), 7],
    ['a missing start', 'DELETE FROM audit_seals WHERE first = 1', 1],
    ['stripped signatures', 'UPDATE audit_seals SET key_id = NULL, signature = NULL', 1],
    ['a backdated seal', `UPDATE audit_seals SET sealed_at = sealed_at - interval '1 day' WHERE first = 1`, 1],
    [
      'a changed digest',
      `UPDATE audit_seals SET digests = set_byte(digests, 0, get_byte(digests, 0) # 1) WHERE first = 1`,
      1,
    ],
  ])('is caught out by %s, by all three verifiers', async ([, statements, position]) => {
    const [online, text] = await tampered(statements, async () => [await verify(server), await exported(server.url)]);
    expect(online).toMatchObject({ ok: false, first_bad_position: position });
    expect(await verifyOffline(text, '--public-key', key.pub)).toMatchObject({ code: 1, first_bad_position: position });
    expect(await verifyInPython(text, key.pub)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`position ${position}:`),
    });
  });

  test.for([
    forged(99),
    forged(-5),
    `${forged(99)} INSERT INTO audit_runs VALUES (0, 0, 99)`,
    `${forged(99)} INSERT INTO audit_runs VALUES (7, 500, 99)`,
  ])('is caught out by a row outside the chain: %s', async (statements) => {
    expect(await tampered(statements, () => verify(server))).toMatchObject({
      ok: false,
      problem: expect.stringContaining('outside the chain'),
    });
  });

  test('is not signed again by a running server when its seals are removed', async () => {
    const found = await tampered(
      `DELETE FROM audit_seals WHERE last >= 9; UPDATE audit_events SET actor = 'x' WHERE ${event(9)}`,
      async () => {
        // A cut that nobody signed must not pass for the reason why they are gone.
        await asOwner(server, `INSERT INTO audit_cut (last, cut_at, hash) VALUES (13, now(), repeat('0', 64))`);
        await server.app.sealer.catchUp();
        await asOwner(server, 'DELETE FROM audit_cut');
        return [await verify(server), await server.db.query('SELECT 1 FROM audit_seals WHERE last >= 9')];
      },
    );
    expect(found).toMatchObject([
      { ok: false, problem: expect.stringContaining('known to have reached position 13') },
      [],
    ]);
  });

  test('that is cut short, forged at its start, or given the wrong key does not verify offline', async () => {
    const [header, ...rest] = whole.trim().split('\n');
    const cut = {
      last: 5,
      cut_at: checkpoint.sealed_at,
      hash: checkpoint.hash,
      key_id: checkpoint.key_id,
      signature: checkpoint.signature,
    };
    const problemOf = async (lines: string[], pub = key.pub) =>
      (await verifyOffline(lines.join('\n'), '--public-key', pub)).problem;
    expect(await problemOf([header, ...rest.slice(0, -1)])).toContain('missing');
    expect(
      await problemOf([
        header,
        ...rest.slice(
          0,
          rest.findLastIndex((line) => line.startsWith('{"seal"')),
        ),
      ]),
    ).toContain('says that it reaches 13');
    expect(await problemOf([header, ...rest, rest.at(-1)])).toContain('no seal covers');
    expect(await problemOf([header, JSON.stringify({ cut }), ...rest])).toContain(
      'retention cut has a wrong signature',
    );
    expect(await problemOf([header, ...rest], auditKey().pub)).toContain('not trusted');
    expect(await problemOf([header.replace('13', '0')])).toContain('no events');
    expect(await problemOf([])).toContain('does not start as an export does');
    expect(await problemOf([await exported(server.url, 'principal=bot')])).toContain('was filtered');
    expect(await verifyOffline(whole)).toMatchObject({ code: 2, stderr: expect.stringContaining('--public-key') });
  });

  test('verifies as an excerpt only when that is asked for', async () => {
    const excerpt = await exported(server.url, 'after=9');
    expect(await verifyOffline(excerpt, '--public-key', key.pub)).toMatchObject({ code: 1, first_bad_position: 1 });
    expect(await verifyOffline(excerpt, '--public-key', key.pub, '--excerpt')).toMatchObject({
      code: 0,
      first_position: 10,
      events: 4,
    });
  });
});

test('a tail that was cut while the server was off shows only against a checkpoint, however far the log has grown since', async () => {
  const key = auditKey();
  const before = await logged({ signing_key: key.pem });
  const { body: checkpoint } = await before.auditor.get('/audit/checkpoint');
  const cut = ['audit_seals', 'audit_terms', 'audit_times', 'audit_runs']
    .map((table) => `DELETE FROM ${table} WHERE last > 9;`)
    .join('');
  await asOwner(before, `${cut} DELETE FROM audit_events WHERE id > 9; UPDATE audit_head SET position = 9`);
  const short = await exported(before.url);
  await before.stop();
  const after = await logged({ signing_key: key.pem }, before.site);
  expect((await verify(after)).ok).toBe(true);
  expect((await verify(after, `?checkpoint=${checkpoint.last}:${checkpoint.hash}`)).problem).toContain(
    'differs from the checkpoint',
  );
  const flags = ['--public-key', key.pub, '--checkpoint', fileOf(JSON.stringify(checkpoint))];
  expect(await verifyOffline(short, ...flags)).toMatchObject({ code: 1, first_bad_position: 10 });
  expect((await verifyOffline(await exported(after.url), ...flags)).code).toBe(1);
});

test('a log that was rewritten and sealed again with another key is caught', async () => {
  const [key, thief] = [auditKey(), auditKey()];
  const server = await logged({ signing_key: key.pem });
  await asOwner(server, `DELETE FROM audit_seals; UPDATE audit_events SET principal = 'rival'`);
  const forger = await Sealer.start(
    server.db,
    new SealKeys(readKey('private', thief.pem, ''), [], 0),
    server.app.replica.wakeups,
    server.app.replica.log,
  );
  await forger.stop();
  expect(await verify(server)).toMatchObject({
    ok: false,
    first_bad_position: 1,
    problem: expect.stringContaining('not trusted'),
  });
  const text = await exported(server.url);
  expect([
    (await verifyOffline(text, '--public-key', key.pub)).code,
    (await verifyOffline(text, '--public-key', thief.pub)).code,
  ]).toEqual([1, 0]);
});

test('after a rotation, the log verifies with both keys and not with one', async () => {
  const [old, fresh] = [auditKey(), auditKey()];
  const before = await logged({ signing_key: old.pem });
  await before.stop();
  const after = await logged({ signing_key: fresh.pem, trusted_keys: [old.pub] }, before.site);
  expect(await verify(after)).toMatchObject({ ok: true, signed: true, events: 26 });
  const text = await exported(after.url);
  expect((await verifyOffline(text, '--public-key', old.pub, '--public-key', fresh.pub)).code).toBe(0);
  expect(await verifyOffline(text, '--public-key', old.pub)).toMatchObject({ code: 1, first_bad_position: 14 });
});

test('the embedded database signs with a key of its own', async () => {
  const server = await logged({}, await newSite({ embedded: true }));
  expect(
    (await verifyOffline(await exported(server.url), '--public-key', join(server.site.dataDir, 'audit.pub'))).signed,
  ).toBe(true);
});

test('with no key the log is only chained, a later key does not vouch for that part, and a signed log needs its key', async (context) => {
  needsPostgres(context);
  const [key, first] = [auditKey(), await logged({})];
  expect(await verify(first)).toMatchObject({ ok: true, signed: false });
  await first.stop();
  const second = await logged({ signing_key: key.pem }, first.site);
  expect((await verify(second)).problem).toContain('is not signed');
  expect(await verify(await logged({ signing_key: key.pem, unsigned_until: 13 }, first.site))).toMatchObject({
    ok: true,
    signed: false,
  });
  await expect(logged({}, first.site)).rejects.toThrow('audit.signing_key is not set');
});

test('in a rolling deploy that adds a key, a replica without it leaves its events to those with it', async (context) => {
  needsPostgres(context);
  const [key, site] = [auditKey(), await newSite()];
  const old = await startProcess(site);
  const work = async (replica) => {
    await replica.bot.call('calculate', { expression: '1' });
    await replica.auditor.get('/audit/checkpoint');
  };
  await work(old);
  const fresh = await startProcess(site, { audit: { signing_key: key.pem } });
  for (const replica of [fresh, old, old, fresh, old, fresh]) await work(replica);
  const [, end] = await fresh.prints(/unsigned up to position (\d+)/);
  await expect.poll(() => old.printed.stderr).toContain('has stopped sealing');
  const seals = await sql(site.url, 'SELECT last, key_id FROM audit_seals ORDER BY last');
  expect(seals.map((seal) => seal.key_id !== null)).toEqual(seals.map(({ last }) => Number(last) > Number(end)));
  expect((await verify(fresh)).problem).toContain(`no key up to position ${end},`);
  expect((await verify(old)).problem).toContain('This replica has no audit.signing_key');
  const [{ events }] = await sql(site.url, 'SELECT count(*)::int AS events FROM audit_events');
  const flags = ['--public-key', key.pub, '--unsigned-until', end];
  expect(await verifyOffline(await exported(old.url), ...flags)).toMatchObject({ code: 0, events });
});

test('a replica with only the public key does not cut a signed log', async () => {
  const key = auditKey();
  const server = await logged({ signing_key: key.pem });
  const cutWith = (keys: SealKeys) => removeOldEvents(server.db, keys, 0, [], new AbortController().signal);
  await cutWith(new SealKeys(undefined, [readKey('public', key.pub, '')], 0));
  expect(await verify(server)).toMatchObject({ ok: true, signed: true, first_position: 1 });
  await cutWith(server.app.sealer.keys);
  expect(await verify(server)).toMatchObject({
    ok: true,
    signed: true,
    first_position: expect.toSatisfy((at) => at > 1),
  });
});

test('in a rolling deploy that rotates the key, both keys sign, and the old replica says what it lacks', async (context) => {
  needsPostgres(context);
  const [before, after, site] = [auditKey(), auditKey(), await newSite()];
  const old = await startProcess(site, { audit: { signing_key: before.pem } });
  const fresh = await logged({ signing_key: after.pem, trusted_keys: [before.pub] }, site);
  await old.prints(/not trusted.*add it to audit.trusted_keys/);
  await old.bot.call('calculate', { expression: '1' });
  await old.auditor.get('/audit/checkpoint');
  expect(await verify(fresh)).toMatchObject({ ok: true, signed: true, events: 18 });
});

test('an untouched log verifies after two replicas under load, a killed sealer, and a dump and restore', async (context) => {
  needsPostgres(context);
  const [site, copy, config] = [
    await newSite(),
    await newSite({ empty: true }),
    { audit: { signing_key: auditKey().pem } },
  ];
  const [doomed, survivor] = await Promise.all([startProcess(site, config), startProcess(site, config)]);
  let calls = 0;
  const load = async (replica, worker: number) => {
    while (calls < 600) {
      if (++calls === 300) await doomed.kill();
      // Asking for a checkpoint makes a replica seal at once, so the two race all the time.
      await (worker < 2
        ? replica.auditor.get('/audit/checkpoint')
        : replica.bot.call('calculate', { expression: `${calls} / 7` }));
    }
  };
  const workers = [0, 1, 2, 3, 4, 5, 6, 7];
  await Promise.all([
    ...workers.map((at) => load(survivor, at)),
    ...workers.map((at) => load(doomed, at).catch(() => {})),
  ]);
  await survivor.kill('SIGTERM');
  const [{ count, version }] = await sql(
    site.url,
    `SELECT count(*)::int, current_setting('server_version_num')::int / 10000 AS version FROM audit_events`,
  );
  expect(count).toBeGreaterThan(1000);

  const bin = [`/usr/lib/postgresql/${version}/bin/`].find(existsSync) ?? '';
  const dump = execFileSync(`${bin}pg_dump`, [site.url], { maxBuffer: 2 ** 28 });
  execFileSync(`${bin}psql`, ['-q', '-v', 'ON_ERROR_STOP=1', copy.url], { input: dump });
  const elsewhere = `${copy.url}?options=${encodeURIComponent('-c TimeZone=Asia/Tokyo -c extra_float_digits=-3 -c bytea_output=escape')}`;
  const restored = await startServer({ site: { ...copy, url: elsewhere }, config });
  expect(await verify(restored)).toMatchObject({ ok: true, signed: true, events: count + 1 });
});
