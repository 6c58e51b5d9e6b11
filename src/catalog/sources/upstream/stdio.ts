import { Writable } from 'node:stream';
import { deserializeMessage, type JSONRPCMessage, type Transport } from '@modelcontextprotocol/client';
import { DEFAULT_INHERITED_ENV_VARS, StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { Logger } from 'pino';
import { garbledAnswer, tooLargeAnswer } from '../mcp-client.ts';
import { child } from '../../../base/values.ts';
import { unmarkText } from '../../../base/text/numbers.ts';
import { answeredBy, Gatherer } from './gatherer.ts';
import { forSdk } from './message.ts';
import type { UpstreamSettings } from './settings.ts';
import { logStderr } from './stderr.ts';

const NEWLINE = 10;
const SHORTEST_MESSAGE = '{"jsonrpc":"2.0","id":0}'.length;
/** A line that only looks like an answer may be the program's own log of one, and then the real one follows at once. */
const GARBLED_GRACE_MS = 1000;

export function overStdio(
  { command = '', args, env, cwd }: UpstreamSettings,
  maxBytes: number,
  log: Logger,
): Transport {
  // The SDK hands on some variables unless they are unset. On Windows, no program starts without them.
  const unset = process.platform === 'win32' ? [] : DEFAULT_INHERITED_ENV_VARS.filter((name) => name !== 'PATH');
  const only = Object.assign(Object.fromEntries(unset.map((name) => [name, undefined])), env);
  const transport = new StdioClientTransport({ command, args, cwd, env: only, stderr: 'pipe' });
  const onGarbled = (id: number): void =>
    void setTimeout(() => transport.onmessage?.(garbledAnswer(id)), GARBLED_GRACE_MS).unref();
  // The SDK's reader ends the program over one long line, and with it every call. It has no option for another reader,
  // and a transport of our own would lose its way of starting programs and of probing for the revision.
  Object.assign(transport, { _readBuffer: new LineReader(maxBytes, onGarbled) });
  // Nor has it an option for another writer, and its own cannot write a long number.
  const send = transport.send.bind(transport);
  transport.send = async (message): Promise<void> => {
    const [json, stdin] = [JSON.stringify(message), child(child(transport, '_process'), 'stdin')];
    if (!(stdin instanceof Writable)) return send(message);
    await new Promise((resolve) => stdin.write(`${unmarkText(json)}\n`, resolve));
  };
  if (transport.stderr) logStderr(transport.stderr, log);
  return transport;
}

/** Has the methods of the SDK's `ReadBuffer`. A line that cannot be used costs only the request that it answers. */
class LineReader {
  readonly #maxBytes: number;
  readonly #onGarbled: (id: number) => void;
  readonly #line: Gatherer;
  readonly #messages: JSONRPCMessage[] = [];
  #isInLine = false;

  constructor(maxBytes: number, onGarbled: (id: number) => void) {
    this.#maxBytes = maxBytes;
    this.#onGarbled = onGarbled;
    this.#line = new Gatherer(maxBytes);
  }

  append(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      // A flood of short lines is passed over at little cost.
      if (this.#isInLine || end - start >= SHORTEST_MESSAGE) {
        this.#line.add(chunk.subarray(start, end));
        this.#endLine();
      }
      start = end + 1;
    }
    if (start === chunk.length) return;
    this.#line.add(chunk.subarray(start));
    this.#isInLine = true;
  }

  readMessage(): JSONRPCMessage | null {
    return this.#messages.shift() ?? null;
  }

  clear(): void {
    this.#line.finish();
  }

  #endLine(): void {
    this.#isInLine = false;
    const line = this.#line.finish();
    if (!('bytes' in line)) {
      if (line.answers !== undefined) this.#messages.push(tooLargeAnswer(line.answers, this.#maxBytes));
    } else if (line.bytes.includes('"jsonrpc"')) {
      try {
        this.#messages.push(deserializeMessage(forSdk(line.bytes.toString())));
      } catch {
        const id = answeredBy(line.bytes);
        if (id !== undefined) this.#onGarbled(id);
      }
    }
  }
}
