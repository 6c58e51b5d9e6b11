// A URL means what it does to psql, which is asked too.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { messageOf } from '../../src/contract/errors.ts';
import { adviceFor, connectPostgres } from '../../src/db/client.ts';
import { readUrl } from '../../src/db/url.ts';
import { privatePostgres } from '../support/private-postgres.ts';
import { toolbooth } from '../support/process.ts';
import { needsPostgres, newSite, postgresUrl, sql } from '../support/storage.ts';

const NO_HOME = { HOME: '/nonexistent' };
const read = (url: string, env = {}) => readUrl(url, { ...NO_HOME, ...env });

test('the URL comes before the environment, which fills in the rest', () => {
  const env = { PGHOST: 'h', PGPORT: '1', PGUSER: 'u', PGPASSWORD: 'p', PGDATABASE: 'd', PGSSLMODE: 'require' };
  expect(read('postgres://', env)).toMatchObject({
    servers: [{ host: 'h', port: 1 }],
    user: 'u',
    password: 'p',
    database: 'd',
    tls: { mode: 'require', root: undefined },
  });
  expect(read('postgres://a@b:c@[::1]:2,two/my%20db?sslmode=disable&options=a+b', env)).toMatchObject({
    servers: [
      { host: '::1', port: 2 },
      { host: 'two', port: 5432 },
    ],
    user: 'a@b',
    password: 'c',
    database: 'my db',
    options: 'a+b',
    tls: { mode: 'disable' },
  });
});

test.for(['sslrootcert=system', 'sslmode=verify-full'])("%s verifies against the system's authorities", (query) => {
  expect(read(`postgres://h/d?${query}`).tls).toMatchObject({ mode: 'verify-full', root: 'system' });
});

test.for([
  ['postgres://h/d?sslmod=verify-full', 'remove its parameter "sslmod"'],
  ['postgres://h/d?sslmode=verify', 'sslmode must be one of'],
  ['postgres://h/d?sslmode=require&sslrootcert=system', 'needs sslmode=verify-full'],
  ['postgres://h/d?gssencmode=require', 'gssencmode must be one of'],
  ['postgres://u:secret%zz@h/d', '%25'],
  ['postgres://u:1/secret@h/d', '%2F'],
  ['postgres://u:secret', 'port must be a number'],
  ['postgres://h/d?password=a&secret', 'NAME=VALUE'],
])('%s is refused, and no password is shown', ([url, said]) => {
  expect(() => read(url)).toThrow(said);
  expect(() => read(url)).not.toThrow('secret');
});

describe('on a server with a private authority', () => {
  const IS_ENCRYPTED = `SELECT CASE WHEN ssl THEN 'TLS' ELSE 'plain' END AS kind FROM pg_stat_ssl WHERE pid = pg_backend_pid()`;
  let server: Awaited<ReturnType<typeof privatePostgres>>;
  beforeAll(async () => {
    if (postgresUrl === undefined) return;
    server = await privatePostgres(`
      hostssl all managed all scram-sha-256
      hostnossl all clear all trust
      hostssl all holder all cert
      host all either all trust`);
    await sql(
      server.adminUrl,
      `CREATE USER managed PASSWORD 'p#s?s+'; CREATE USER clear; CREATE USER holder; CREATE USER either`,
    );
  });

  test('the commands read the password file, and give advice that fits', async (context) => {
    needsPostgres(context);
    const [{ root, dataDir }, url] = [
      await newSite({ embedded: true }),
      `postgres://managed@localhost:${server.port}/postgres`,
    ];
    writeFileSync(join(root, '.pgpass'), 'localhost:*:*:managed:p#s?s+\n', { mode: 0o600 });
    writeFileSync(join(root, 'toolbooth.yaml'), 'search: { wikipedia: { url: "http://127.0.0.1:9" } }');
    const [doctor, copy] = await Promise.all([
      toolbooth(['doctor'], root, { HOME: root, DATABASE_URL: url, PORT: '0' }).exited,
      toolbooth(['db', 'copy', '--data-dir', dataDir, '--to', `${url}?sslrootcert=system`], root).exited,
    ]);
    expect(doctor.stdout).toContain('may not create tables');
    expect(copy.stderr).toContain('Set sslrootcert');
    expect(copy.stderr).not.toContain('DATABASE_URL');
  });

  const managed = 'managed:p#s?s+@';
  test.for([
    [`${managed}localhost:PORT/postgres`, 'TLS'],
    [`${managed}localhost:PORT/postgres?sslmode=require`, 'TLS'],
    [`${managed}localhost:PORT/postgres?sslmode=allow`, 'TLS'],
    [`${managed}localhost:PORT/postgres?sslmode=require&channel_binding=require`, 'TLS'],
    [`${managed}localhost:PORT/postgres?sslmode=verify-full&sslrootcert=DIR/ca.crt`, 'TLS'],
    [`${managed}127.0.0.1:PORT/postgres?sslmode=verify-ca&sslrootcert=DIR/ca.crt`, 'TLS'],
    [`${managed}localhost:PORT/postgres?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=DIR/ca.crt`, 'TLS'],
    [`${managed}DIR_ENCODED:1,localhost:PORT/postgres?target_session_attrs=read-write`, 'TLS'],
    ['holder@localhost:PORT/postgres?sslcert=DIR/client.crt&sslkey=DIR/client.key', 'TLS'],
    ['clear@localhost:PORT/postgres', 'plain'],
    ['either@localhost:PORT/postgres?sslmode=allow', 'plain'],
    ['either@localhost:PORT/postgres?sslrootcert=DIR/other.crt', 'plain'],
    ['postgres@:PORT/postgres?host=DIR&sslmode=require', 'plain'],
    [`${managed}localhost:PORT/postgres?sslmode=disable`, /pg_hba\.conf or/],
    [`${managed}localhost:PORT/postgres?sslmode=verify-full`, /Set sslrootcert/],
    [`${managed}localhost:PORT/postgres?sslmode=verify-full&sslrootcert=system`, /Set sslrootcert/],
    [`${managed}localhost:PORT/postgres?sslmode=verify-ca`, /needs sslrootcert/],
    [`${managed}localhost:PORT/postgres?sslmode=require&sslrootcert=DIR/other.crt`, /Set sslrootcert/],
    [`${managed}localhost:PORT/postgres?sslmode=verify-ca&sslrootcert=DIR/absent`, /sslrootcert cannot be read/],
    [`${managed}127.0.0.1:PORT/postgres?sslmode=verify-full&sslrootcert=DIR/ca.crt`, /a name that is in/],
    [`${managed}localhost:PORT/absent`, /Create that database/],
    [`${managed}localhost:PORT/postgres?target_session_attrs=standby`, /is not standby/],
    ['managed:wrong@localhost:PORT/postgres', /the user and the password/],
    ['managed@localhost:PORT/postgres', /the user and the password/],
    ['holder@localhost:PORT/postgres', /Set sslcert/],
    ['either@localhost:PORT/postgres?channel_binding=require', /remove channel_binding/],
  ])('%s gives %s', async ([pattern, expected], context) => {
    needsPostgres(context);
    const url = `postgres://${pattern}`
      .replace('PORT', String(server.port))
      .replace('DIR_ENCODED', encodeURIComponent(server.folder))
      .replaceAll('DIR/', `${server.folder}/`)
      .replace('=DIR', `=${server.folder}`);
    const ours = async () => {
      const client = await connectPostgres(read(url), { name: 'test', seconds: 60, signal: context.signal });
      return (await client.query(IS_ENCRYPTED).finally(() => client.end())).rows[0].kind;
    };
    expect(await ours().catch((error) => `${messageOf(error)}. ${adviceFor(error)}`)).toMatch(expected);
    const env = { ...NO_HOME, PATH: process.env.PATH };
    const psql = spawnSync('psql', ['-wXAtc', IS_ENCRYPTED, url], { env, encoding: 'utf8' });
    expect(psql.stdout.trim()).toBe(typeof expected === 'string' ? expected : '');
  });
});
