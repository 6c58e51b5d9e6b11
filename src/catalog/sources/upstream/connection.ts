import { Client, ProtocolError, type StandardSchemaV1, type Transport } from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { VERSION } from '../../../base/package.ts';
import { child, objectOf } from '../../../base/values.ts';
import { unmarkValue } from '../../../base/text/numbers.ts';
import { unlessAborted } from '../../../base/timing/within.ts';
import { overHttp } from './http.ts';
import { isHandshake } from './message.ts';
import type { Tokens } from './oauth.ts';
import type { UpstreamSettings } from './settings.ts';
import { overStdio } from './stdio.ts';

export interface Line {
  settings: UpstreamSettings;
  /** Present if the settings have `oauth`. */
  tokens: Tokens | undefined;
  log: Logger;
  /** The longest message that is read. */
  maxBytes: number;
  signal: AbortSignal;
  onToolsChanged: () => void;
  onClosed: (client: Client) => void;
}

const [ANSWER_MS, MAX_PAGES, MAX_TOOLS] = [60_000, 1000, 10_000];
/** The key under which a list of tools, or a call's result, crosses the SDK. */
export const UNREAD = 'toolbooth/unread';

/** Each tool is checked apart later. The SDK's own check would lose the whole list over one. */
const UNCHECKED: StandardSchemaV1 = {
  '~standard': { version: 1, vendor: 'toolbooth', validate: (value) => ({ value }) },
};

export async function connect(line: Line): Promise<Client> {
  const { settings, tokens, maxBytes, log } = line;
  if (settings.url !== undefined) return open(line, 'auto', overHttp(settings.url, settings.headers, maxBytes, tokens));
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
  hideResultsFromSdk(transport);
  try {
    await unlessAborted(client.connect(transport, { timeout: ANSWER_MS, signal: line.signal }), line.signal);
    return client;
  } catch (error) {
    await transport.close();
    throw error;
  }
}

/**
 * The SDK would lose a whole list over one tool, and a whole answer over one block, whatever it is told. So each is moved to
 * where it does not look. The client calls the transport's own handler first, and this is the only way in before it.
 */
function hideResultsFromSdk(transport: Transport): void {
  const { onmessage } = transport;
  const hide: Transport['onmessage'] = (message, extra) => {
    onmessage?.(message, extra);
    if (!('result' in message)) return;
    const { result } = message;
    // With no request in it, this asks the SDK only to send the call again.
    const isRetry = result.resultType === 'input_required' && Object.keys(objectOf(result.inputRequests)).length === 0;
    if (!isHandshake(result) && !isRetry) message.result = { ...ACCEPTABLE, [UNREAD]: result };
  };
  Object.assign(transport, { onmessage: hide });
}

/** Passes for a list of tools and for a call's result, on either revision. */
const ACCEPTABLE = { resultType: 'complete', content: [], tools: [], ttlMs: 0, cacheScope: 'private' };

export async function listTools(client: Client, signal: AbortSignal): Promise<unknown[]> {
  const tools: unknown[] = [];
  let cursor: unknown;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const result = await client.request({ method: 'tools/list', params: { cursor } }, UNCHECKED, {
      timeout: ANSWER_MS,
      signal,
    });
    const page = unmarkValue(child(result, UNREAD));
    const more = child(page, 'tools');
    if (!Array.isArray(more)) throw new Error('its list of tools is not a list');
    if (tools.length + more.length > MAX_TOOLS) throw new Error(`it has more than ${MAX_TOOLS} tools`);
    tools.push(...more);
    cursor = child(page, 'nextCursor');
    if (typeof cursor !== 'string' || cursor === '') return tools;
  }
  throw new Error(`its list of tools has more than ${MAX_PAGES} pages`);
}
