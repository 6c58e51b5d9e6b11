import { Client, ProtocolError, type StandardSchemaV1, type Transport } from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { VERSION } from '../../install/package.ts';
import { child } from '../../schema/walk.ts';
import { unlessAborted } from '../../timing/within.ts';
import { overHttp } from './http.ts';
import type { UpstreamSettings } from './settings.ts';
import { overStdio } from './stdio.ts';

export interface Line {
  settings: UpstreamSettings;
  log: Logger;
  /** The longest message that is read. */
  maxBytes: number;
  signal: AbortSignal;
  onToolsChanged: () => void;
  onClosed: (client: Client) => void;
}

const [ANSWER_MS, MAX_PAGES, MAX_TOOLS] = [60_000, 1000, 10_000];
const TOOLS = 'toolbooth/tools';

/** Each tool is checked apart later. The SDK's own check would lose the whole list over one. */
const UNCHECKED: StandardSchemaV1 = {
  '~standard': { version: 1, vendor: 'toolbooth', validate: (value) => ({ value }) },
};

export async function connect(line: Line): Promise<Client> {
  const { settings, maxBytes, log } = line;
  if (settings.url !== undefined) return open(line, 'auto', overHttp(settings.url, settings.headers, maxBytes));
  // Probing for the newer revision starts a program twice, so only one that refuses the older is asked.
  return open(line, 'legacy', overStdio(settings, maxBytes, log)).catch((error: unknown) => {
    if (error instanceof ProtocolError) return open(line, 'auto', overStdio(settings, maxBytes, log));
    throw error;
  });
}

async function open(line: Line, mode: 'auto' | 'legacy', transport: Transport): Promise<Client> {
  const client = new Client(
    { name: 'toolbooth', version: VERSION },
    {
      versionNegotiation: { mode },
      listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: line.onToolsChanged } },
      logger: {},
    },
  );
  Object.assign(client, {
    onclose: () => line.onClosed(client),
    onerror: (error: Error) => line.log.debug({ err: error }, 'The connection to an upstream server reported an error'),
  });
  hideToolsFromSdk(transport);
  try {
    await unlessAborted(client.connect(transport, { timeout: ANSWER_MS, signal: line.signal }), line.signal);
    return client;
  } catch (error) {
    await transport.close();
    throw error;
  }
}

/** On the newer revision the SDK checks a list whatever it is told, so the tools are moved to where it does not look. */
function hideToolsFromSdk(transport: Transport): void {
  const { onmessage } = transport;
  const hide: Transport['onmessage'] = (message, extra) => {
    onmessage?.(message, extra);
    if ('result' in message && Array.isArray(message.result.tools))
      Object.assign(message.result, { [TOOLS]: message.result.tools, tools: [] });
  };
  Object.assign(transport, { onmessage: hide });
}

export async function listTools(client: Client, signal: AbortSignal): Promise<unknown[]> {
  const tools: unknown[] = [];
  let cursor: unknown;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await client.request({ method: 'tools/list', params: { cursor } }, UNCHECKED, {
      timeout: ANSWER_MS,
      signal,
    });
    const more = child(page, TOOLS);
    if (!Array.isArray(more)) throw new Error('its list of tools is not a list');
    if (tools.length + more.length > MAX_TOOLS) throw new Error(`it has more than ${MAX_TOOLS} tools`);
    tools.push(...more);
    cursor = child(page, 'nextCursor');
    if (typeof cursor !== 'string') return tools;
  }
  throw new Error(`its list of tools has more than ${MAX_PAGES} pages`);
}
