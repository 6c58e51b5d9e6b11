import { finished } from 'node:stream/promises';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Server } from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { standardKeys } from '../access/key-files.ts';
import { canonical } from '../config/data-dirs.ts';
import type { Flags } from '../config/overrides.ts';
import type { Config } from '../config/schema.ts';
import { StartupError } from '../contract/errors.ts';
import { Bridge, type Remote } from '../mcp/bridge.ts';
import { mcpServers } from '../mcp/server.ts';
import { withMarks } from '../catalog/sources/mcp-client.ts';
import { inAscii } from '../base/text/json.ts';
import { unmarkText, writeExactly } from '../base/text/numbers.ts';
import { findLocal, isDataDirInUse, type Local, neighbourOnPort, overLoopback } from './local.ts';
import type { Serving } from './serve.ts';
import { namesWorkspace, runningConfig } from './settings.ts';

export interface McpFlags extends Flags {
  server?: string;
  key?: string;
  session?: string;
  attributes?: string;
  view?: string;
}

/** How long to wait for a server that another process is starting on the same data directory. */
const [RIVAL_TRIES, RIVAL_PAUSE_MS] = [120, 250];
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

/** Speaks MCP on stdio, for a server that is running, or else for one that it starts. */
export async function speakMcp(flags: McpFlags): Promise<void> {
  const stdout = takeStdout();
  const { env } = process;
  const server = flags.server || env.TOOLBOOTH_URL;
  if (server && !/^https?:\/\//.test(server)) throw new StartupError('--server must start with http:// or https://.');
  const stated = flags.key || env.TOOLBOOTH_KEY;
  const framing = await framingOf(flags);
  let own: Serving | undefined;

  async function findOrStart(config: Config, mayStart = true): Promise<Local> {
    // The client chooses the current folder, so that alone does not say that the user wants tools to work in it.
    const isChosen = namesWorkspace(flags) || config.file !== undefined;
    const found = await findLocal(config, Boolean(stated) && !isChosen);
    if (found !== undefined) return found;
    if (!mayStart) throw new StartupError('No server is running.');
    const neighbour = neighbourOnPort(config);
    if (neighbour !== undefined && !isChosen) {
      throw new StartupError(
        `The server at ${neighbour.url} works in ${neighbour.workspace}, not in ${config.workspace}. ` +
          'Name the one that you mean with --workspace.',
      );
    }
    try {
      const port = neighbour === undefined ? config.server.port : 0;
      own = await (await import('./serve.ts')).start({ ...config, server: { ...config.server, port } });
      void own.stopped.then((code) => process.exit(code));
      return { url: overLoopback(own.url), workspace: config.workspace, file: config.file, profile: config.profile };
    } catch (error) {
      // A client starts its servers together, so another workspace's may have taken the port meanwhile.
      if (neighbour === undefined && neighbourOnPort(config) !== undefined) return findOrStart(config);
      const isRace = isDataDirInUse(error);
      for (let tries = 0; isRace && tries < RIVAL_TRIES; tries++) {
        const rival = await sleep(RIVAL_PAUSE_MS).then(() => findLocal(config, false));
        if (rival !== undefined) return rival;
      }
      throw error;
    }
  }

  async function locate(mayStart: boolean): Promise<Remote> {
    if (server) return { url: server, headers: headersOf(stated, framing) };
    const config = runningConfig(flags);
    const { url, workspace, file, profile } = await findOrStart(config, mayStart);
    if (namesWorkspace(flags) && (workspace === undefined || canonical(workspace) !== canonical(config.workspace))) {
      throw new StartupError(
        `The server at ${url} works in ${workspace ?? 'a workspace of its own'}, not in ${config.workspace}. ` +
          'To start a second one, give another --port and --data-dir.',
      );
    }
    if (
      ((flags.config || env.TOOLBOOTH_CONFIG) && file !== config.file) ||
      (config.profile && profile !== config.profile)
    ) {
      throw new StartupError(
        `The server at ${url} runs with another configuration or profile, so yours would not apply. ` +
          'To start a second one, give another --port and --data-dir.',
      );
    }
    // Never the admin key, which could approve. A key from the data directory goes only to that directory's server.
    const found =
      workspace && standardKeys(env, own?.dataDir ?? config.data_dir).find(({ role }) => role === 'agent')?.key;
    return { url, headers: headersOf(stated || found, framing) };
  }

  const bridge = new Bridge(() => locate(true), flags.view);
  function requireDrafts(): void {
    if (!flags.drafts || bridge.instructions()?.includes('apply_draft')) return;
    throw new StartupError(
      'The server that is running gives this caller no drafts, so --drafts would not apply. Start that server with ' +
        '--drafts, or start a second one with another --port and --data-dir.',
    );
  }
  const leave = async (): Promise<void> => (own ? own.stop() : process.exit(0));
  // Clients show a process that fails to start, with its stderr. They often hide a list that fails.
  await bridge
    .list()
    .then(requireDrafts)
    .catch(async (error: unknown) => {
      await own?.close();
      throw error;
    });
  const serverFor = mcpServers();
  let speaking: Server | undefined;
  // On 2026-07-28 the SDK passes a notice on only to a client that has subscribed.
  await bridge.listen(
    () => locate(false),
    () => void speaking?.sendToolListChanged().catch(() => {}),
  );
  const stdin = Readable.from(withMarks(process.stdin, 'lines'), { objectMode: false });
  serveStdio(() => (speaking = serverFor(bridge)), {
    transport: new StdioServerTransport(stdin, stdout, { maxBufferSize: MAX_MESSAGE_BYTES }),
  });
  // The client has gone if either direction has closed.
  await Promise.race([finished(stdin), finished(stdout)]).then(leave, leave);
}

async function framingOf({ session, attributes }: McpFlags): Promise<Record<string, string>> {
  if (attributes === '-') throw new StartupError('--attributes cannot come from stdin, which carries the protocol.');
  const given = attributes && (await (await import('./tools/arguments.ts')).objectFrom('--attributes', attributes));
  return {
    ...(session && { 'toolbooth-session': Buffer.from(session).toString('latin1') }),
    ...(given && { 'toolbooth-attributes': inAscii(writeExactly(given)) }),
  };
}

function headersOf(key: string | undefined, framing: Record<string, string>): Record<string, string> {
  return { ...(key && { authorization: `Bearer ${key.trim()}` }), ...framing };
}

/** From here on, whatever else writes to stdout, such as a tool's `console.log`, goes to stderr. */
function takeStdout(): Writable {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = process.stderr.write.bind(process.stderr);
  return new Writable({ write: (chunk: Buffer, _encoding, done) => void write(unmarkText(chunk.toString()), done) });
}
