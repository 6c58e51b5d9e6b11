import { createHash } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { expect } from 'vitest';
import { overlay } from '../../src/config/overlay.ts';
import type { clients } from './api.ts';
import { startServer } from './server.ts';
import { newSite } from './storage.ts';
import { plant } from './workspace.ts';

type Clients = ReturnType<typeof clients>;

/** The calls of one agent's session. */
export function sessionOn(server: Clients, id = 'task', agent = server.bot) {
  const call = async (name: string, args: object = {}) =>
    (await agent.post('/execute', { name, arguments: args, session_id: id })).body;
  const ok = async (name: string, args: object = {}) => {
    const envelope = await call(name, args);
    expect(envelope.status, envelope.output).toBe('succeeded');
    return envelope;
  };
  /** Gives what a command printed. It must run with no approval, and succeed. */
  const sh = async (command: string, rest = {}) => {
    const { data, output } = await ok('execute_shell', { command, ...rest });
    expect(data.success, output).toBe(true);
    return data.stdout;
  };
  /** Gives the request for approval. */
  const propose = async (args = {}) => {
    const held = await call('apply_draft', { message: 'The change', ...args });
    expect(held.status, held.output).toBe('pending');
    return (await server.lead.get(`/approvals/${held.id}`)).body;
  };
  const apply = async (args = {}) => {
    const applied = await server.lead.approve((await propose(args)).id);
    expect(applied.status, applied.output).toBe('succeeded');
    return applied;
  };
  /** Each change, as in `changed a.txt`. */
  const changes = async () => (await ok('draft_status')).data.files.map(({ change, path }) => `${change} ${path}`);
  return { call, ok, sh, propose, apply, changes };
}

/** A server with drafts on, over a workspace that has these files. */
export async function withDrafts(files: Parameters<typeof plant>[1] = {}, config = {}, tools: unknown[] = []) {
  const site = await newSite();
  plant(site.workspace, files);
  const server = await startServer({ site, tools, config: overlay({ drafts: { enabled: true } }, config) });
  return { server, site, root: site.workspace, ...sessionOn(server) };
}

/** Every entry under a folder with its type, mode and content, whatever its name. With `times`, any write at all shows. */
export function treeOf(root: string, { times = false } = {}, folder = ''): Record<string, string> {
  const at = (path: string) => Buffer.concat([Buffer.from(root), Buffer.from(`/${path}`, 'latin1')]);
  const entries = readdirSync(at(folder), 'latin1').map((name) => {
    const [path, stats] = [folder + name, lstatSync(at(folder + name))];
    const about = `${(stats.mode & 0o7777).toString(8)}${times ? ` ${stats.ino} ${stats.ctimeMs}` : ''}`;
    if (stats.isDirectory()) return { [path]: `folder ${about}`, ...treeOf(root, { times }, `${path}/`) };
    if (stats.isSymbolicLink()) return { [path]: `link ${readlinkSync(at(path), 'latin1')}` };
    const bytes = stats.isFile() ? readFileSync(at(path)) : Buffer.from('special');
    return {
      [path]: `file ${about} ${bytes.length > 60 ? createHash('sha256').update(bytes).digest('hex') : bytes.toString('latin1')}`,
    };
  });
  return Object.assign({}, ...entries);
}
