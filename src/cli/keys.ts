import { KEY_VARIABLES, standardKeys } from '../access/key-files.ts';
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
import { dim } from './terminal/text.ts';

/** Shows the generated keys. Given a role, it prints only that role's key, for a script to capture. */
export function showKeys(role: string | undefined, flags: LocalFlags): void {
  if (role !== undefined && !Object.hasOwn(KEY_VARIABLES, role)) {
    throw new StartupError(`There is no generated key for ${quote(role)}. Use admin or agent.`);
  }
  const { data_dir: dataDir } = configToFind(flags);
  const keys = standardKeys(process.env, dataDir).filter((key) => key.role === (role ?? key.role));
  if (keys.length === 0) {
    const when = role === 'agent' ? 'first listens off loopback' : 'first starts';
    throw new StartupError(`${dataDir} has no ${role ?? 'admin'} key. One is made when the server ${when}.`);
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
}

export async function listKeys(flags: KeyListFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const { items: keys } = await gather({ limit: Number.POSITIVE_INFINITY }, async (range) => {
    const page = await client.keys({ ...range, active: !flags.revoked });
    return { items: page.keys, next: page.next };
  });
  if (keys.length === 0 && !out.isJson)
    return out.tell([dim('None. "keys create" makes one, and "keys show" prints the generated ones.')]);
  const head = [{ title: 'ID' }, ...['NAME', 'ROLES', 'GROUPS'].map((title) => ({ title, least: 8 }))];
  const rows = keys.map(({ id, name, roles, groups }) => [dim(id), name, roles.join(), groups.join() || '-']);
  out.show({ keys }, () => table(head, rows, out.columns));
}

export interface CreateFlags extends ConnectFlags {
  role?: string[];
  group?: string[];
  tool?: string[];
  preset?: string;
}

export async function createKey(name: string, flags: CreateFlags): Promise<void> {
  const roles = flags.role?.map((role) => choice('--role', role, ROLES));
  const preset = flags.preset === undefined ? undefined : choice('--preset', flags.preset, PRESETS);
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const made = await client.createKey({ name, roles, preset, groups: flags.group, tools: flags.tool });
  if (out.isJson) return out.json(made);
  out.tell([`Made the key ${made.id} for ${made.name}.`], ['It is shown only this once.']);
  if (made.roles.includes('agent')) out.tell(['With an agent key, local mode is off: every request needs a key.']);
  out.stdout.write(`${made.key}\n`);
}

export async function revokeKey(id: string, flags: ConnectFlags): Promise<void> {
  const revoked = await (await connect(flags, 'admin')).client.revokeKey(id);
  new Output(flags).show(revoked, () => [[`Revoked the key of ${revoked.name}.`]]);
}
