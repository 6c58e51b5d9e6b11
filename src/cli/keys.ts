import { KEY_VARIABLES, standardKeys } from '../access/key-files.ts';
import type { Key, KeyPage } from '../contract/access.ts';
import { StartupError } from '../contract/errors.ts';
import { ROLES } from '../contract/principal.ts';
import { PRESETS } from '../contract/risk.ts';
import { quote } from '../base/text/cut.ts';
import { choice } from './choice.ts';
import { type ConnectFlags, connect } from './connect.ts';
import { gather } from './pages.ts';
import { configToFind, type LocalFlags } from './settings.ts';
import { table } from './terminal/layout.ts';
import { Output } from './terminal/output.ts';
import { bold, dim, type StyledLine } from './terminal/text.ts';
import { roughly } from './terminal/words.ts';

/** Shows the generated keys. Given a role, it prints only that role's key, for a script to capture. */
export function showKeys(role: string | undefined, flags: LocalFlags): void {
  if (role !== undefined && !Object.hasOwn(KEY_VARIABLES, role)) {
    throw new StartupError(`There is no generated key for ${quote(role)}. Use admin or agent.`);
  }
  const { data_dir: dataDir } = configToFind(flags);
  const keys = standardKeys(process.env, dataDir).filter((key) => key.role === (role ?? key.role));
  if (keys.length === 0) {
    const when = role === 'agent' ? 'first listens off loopback' : 'first starts';
    throw new StartupError(
      `${dataDir} has no ${role ?? 'admin'} key. One is made when the server ${when}, unless the server gets it from ${KEY_VARIABLES[role === 'agent' ? role : 'admin']}.`,
    );
  }
  const shown = keys.map(({ role: owner, key, file }) => ({
    role: owner,
    key: file === undefined && role === undefined ? null : key,
    source: file ?? KEY_VARIABLES[owner],
  }));
  if (flags.json) return new Output(flags).json({ keys: shown });
  // Never wrapped, so that it can be copied.
  for (const { role: owner, key, source } of shown)
    process.stdout.write(role === undefined ? `${owner}  ${key ?? `set by ${source}`}\n` : `${key}\n`);
}

export interface KeyListFlags extends ConnectFlags {
  revoked?: boolean;
  owner?: string;
}

const lastUseOf = ({ last_used_at: at }: Pick<Key, 'last_used_at'>): string =>
  at === null ? '-' : `${roughly(Date.now() - Date.parse(at))} ago`;

function expiryOf({ expires_at: at }: Pick<Key, 'expires_at'>): string {
  if (at === null) return '-';
  const left = Date.parse(at) - Date.now();
  return left > 0 ? `in ${roughly(left)}` : 'expired';
}

export async function listKeys(flags: KeyListFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const configured: KeyPage['configured'] = [];
  const { items: keys } = await gather({ limit: Number.POSITIVE_INFINITY }, async (range) => {
    const page = await client.keys({ ...range, active: !flags.revoked, owner: flags.owner });
    configured.push(...page.configured);
    return { items: page.keys, next: page.next };
  });
  if (keys.length + configured.length === 0 && !out.isJson)
    return out.tell([dim('None. "keys create" makes one, and "keys show" prints the generated ones.')]);
  const [head, rowOf] = [
    ['ID', 'NAME', 'ROLES', 'GROUPS', 'OWNER', 'PREFIX', 'LAST USED', 'EXPIRES'].map((title) => ({ title })),
    (key: Key): string[] =>
      [
        key.id,
        key.name,
        key.roles.join(),
        key.groups.join(),
        key.owner,
        key.prefix,
        key.last_used_at,
        key.expires_at,
      ].map((cell) => cell || '-'),
  ];
  // A terminal has no room for that table, and an id or a prefix must be whole to be of use.
  const linesOf = (key: Key | KeyPage['configured'][number], source: string): StyledLine[] => [
    [bold(key.name), `  ${[...key.roles, ...key.groups].join(', ')}`, key.owner === null ? '' : `, for ${key.owner}`],
    [dim(`  ${source}`)],
    [dim(`  Last used: ${lastUseOf(key)}  Expires: ${expiryOf(key)}`)],
  ];
  if (!Number.isFinite(out.columns))
    return out.show({ keys, configured }, () => table(head, keys.map(rowOf), out.columns));
  out.show({ keys, configured }, () => [
    ...keys.flatMap((key) => linesOf(key, `${key.id}${key.prefix === null ? '' : `  ${key.prefix}...`}`)),
    ...configured.flatMap((key) => linesOf(key, key.retired ? 'Retired in the configuration' : 'In the configuration')),
  ]);
}

export interface CreateFlags extends ConnectFlags {
  role?: string[];
  group?: string[];
  tool?: string[];
  preset?: string;
  owner?: string;
  expires?: number;
}

/** The secret goes to stdout alone, so that a script can capture it. */
function showSecret(out: Output, key: Key, ...notes: string[]): void {
  if (out.isJson) return out.json(key);
  const expiry = key.expires_at === null ? [] : [`It expires at ${key.expires_at}.`];
  out.tell(...[...notes, ...expiry, 'Its secret is shown only this once.'].map((line) => [line]));
  out.stdout.write(`${key.key}\n`);
}

export async function createKey(name: string, flags: CreateFlags): Promise<void> {
  const roles = flags.role?.map((role) => choice('--role', role, ROLES));
  const preset = flags.preset === undefined ? undefined : choice('--preset', flags.preset, PRESETS);
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const { group: groups, tool: tools, owner, expires } = flags;
  const made = await client.createKey({ name, roles, preset, groups, tools, owner, expires_seconds: expires });
  const endsLocalMode = made.roles.includes('agent') && !made.personal;
  showSecret(
    out,
    made,
    `Made a key for ${made.name}. Its id is ${made.id}.`,
    ...(made.owner === null ? [] : [`It acts for ${made.owner}.`]),
    ...(endsLocalMode ? ['With an agent key, local mode is off: every request needs a key.'] : []),
  );
}

export interface RotateFlags extends ConnectFlags {
  grace: number;
  expires?: number;
}

export async function rotateKey(id: string, flags: RotateFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const key = await client.rotateKey(id, { grace_seconds: flags.grace, expires_seconds: flags.expires });
  const earlier = key.grace_until === null ? 'no longer works' : `works until ${key.grace_until}`;
  showSecret(out, key, `The key of ${key.name} has a new secret. The earlier one ${earlier}.`);
}

export async function revokeKey(id: string, flags: ConnectFlags): Promise<void> {
  const revoked = await (await connect(flags, 'admin')).client.revokeKey(id);
  new Output(flags).show(revoked, () => [[`Revoked the key of ${revoked.name}.`]]);
}
