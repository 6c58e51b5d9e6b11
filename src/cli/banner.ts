import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { App } from '../app.ts';
import { KEY_VARIABLES, type StandardKey } from '../access/key-files.ts';
import type { Config } from '../config/schema.ts';
import { DraftFolder } from '../guards/draft/folder.ts';
import { storeOf } from '../runtime/sites.ts';
import { VERSION } from '../base/package.ts';
import { counted } from './terminal/words.ts';

const TRY = `-H 'Content-Type: application/json' -d '{"name":"calculate","arguments":{"expression":"2 + 2"}}'`;

/** What a person needs to know at start-up. It says where each key is, and never what it is. */
export function banner(
  url: string,
  config: Config,
  { replica, sealer, signIns }: App,
  keys: readonly StandardKey[],
  isTerminal: boolean,
): string {
  const reachable = url.replace(/\/\/(?:0\.0\.0\.0|\[::\])/, '//localhost');
  // Whatever is not a terminal may be a log that others read.
  const admin = isTerminal && keys.find(({ role }) => role === 'admin');
  const [{ db }, { catalog, keyring, sites }] = [replica, replica.runtimes.current];
  const { workspace, processes } = sites.main;
  const down = catalog.absent.map(({ category }) => category);
  const rows = [
    ['Storage', db.description],
    !db.shared && ['', 'For trying and single-user work. Set DATABASE_URL for PostgreSQL.'],
    config.file && ['Config', config.file + (config.profile ? `, profile ${config.profile}` : '')],
    ['Workspace', workspace.root],
    ['Data', config.data_dir],
    [
      'Sandbox',
      processes.whyUnconfined === undefined
        ? 'on (bubblewrap)'
        : `off, so shell commands and Python are rated dangerous: ${processes.whyUnconfined}`,
    ],
    config.drafts.enabled && ['Drafts', 'on: agents work on private copies, and ask to apply them'],
    hasIdleDrafts(config) && ['Drafts', 'off, but some are saved here. To go on with them, start with --drafts'],
    [
      'Policy',
      `${config.policy.preset}, with ${counted(config.policy.rules.length, 'rule')}, over ${counted(catalog.all.list().length, 'tool')}`,
    ],
    down.length > 0 && ['Down', `${down.join(', ')}. The log says why.`],
    ['Audit', describeSealing(sealer.keys.signingKeyId, config)],
    ...keys.map(({ role, file }) => [
      role === 'admin' ? 'Admin key' : 'Agent key',
      file ?? `from ${KEY_VARIABLES[role]}`,
    ]),
    keyring.anonymous && ['Local mode', 'on: a request from this machine with no key is the agent "anonymous"'],
    ['Console', `${reachable}/console/${admin ? `#code=${signIns.issue(admin.key)}` : ''}`],
  ].filter((row) => Array.isArray(row));

  const key = keyring.anonymous ? '' : ` -H "Authorization: Bearer ${keyInShell(keys.at(-1))}"`;
  const canCalculate = catalog.all.find('calculate') !== undefined;
  return [
    `Toolbooth ${VERSION} is listening on ${url}`,
    '',
    ...rows.map(([name = '', value]) => `  ${name.padEnd(12)}${value}`),
    '',
    'Try:',
    `  curl ${reachable}/${canCalculate ? `execute${key} ${TRY}` : `tools${key}`}`,
    '',
  ].join('\n');
}

/** Whether there are drafts that no caller can reach, as after a restart that forgot the flag. */
function hasIdleDrafts(config: Config): boolean {
  const store = storeOf(config);
  if (config.drafts.enabled || config.auth.keys.some((key) => key.drafts) || !existsSync(store)) return false;
  return readdirSync(store).some((name) => DraftFolder.ownerOf(join(store, name)));
}

function describeSealing(keyId: string | undefined, { audit, database, data_dir: dataDir }: Config): string {
  if (keyId === undefined) return 'chained, but not signed. Run "toolbooth audit keygen", and set audit.signing_key.';
  const isGenerated = audit.signing_key === undefined && database.url === undefined;
  return isGenerated ? `signed. The public key is ${join(dataDir, 'audit.pub')}` : `signed with the key ${keyId}`;
}

function keyInShell(key: StandardKey | undefined): string {
  if (key?.file === undefined) return `$${KEY_VARIABLES[key?.role ?? 'admin']}`;
  return `$(cat '${key.file.replaceAll("'", `'\\''`)}')`;
}
