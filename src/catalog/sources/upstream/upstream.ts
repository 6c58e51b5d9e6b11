import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { messageOf } from '../../../contract/errors.ts';
import type { JsonObject } from '../../../contract/fields.ts';
import { child } from '../../../base/values.ts';
import { cut, head } from '../../../base/text/cut.ts';
import { Loop } from '../../../base/timing/loop.ts';
import type { RunContext } from '../../../sdk/context.ts';
import { ToolError } from '../../../sdk/tool-error.ts';
import type { Answer } from './answer.ts';
import { forward } from './call.ts';
import { connect, listTools } from './connection.ts';
import { Tokens } from './oauth.ts';
import type { UpstreamSettings } from './settings.ts';
import { type Host, type Listed, readListed } from './tool.ts';

export interface UpstreamParts {
  log: Logger;
  maxBytes: number;
  /** Is told each list that differs from the last one that it took. It throws if it cannot take this one yet. */
  onListed: (upstream: Upstream, tools: readonly Listed[]) => Promise<void>;
}

/** The least time between two looks, so that a server which floods this one with notices costs little. */
const PAUSE_MS = 50;
const MAX_INSTRUCTIONS = 256 * 1024;

/** Keeps the connection to one MCP server, and the list of its tools. */
export class Upstream implements Host {
  readonly name: string;
  readonly settings: UpstreamSettings;
  /** Settles once the first try has ended, either way. */
  readonly tried: Promise<void>;
  fault: string | undefined;
  /** The cause of the last failure. It is for operators, since it may name hosts and paths. */
  cause: string | undefined;
  instructions: string | undefined;
  readonly #parts: UpstreamParts;
  readonly #log: Logger;
  readonly #tokens: Tokens | undefined;
  readonly #closing = new AbortController();
  readonly #loop: Loop;
  #client: Client | undefined;
  #digests = new Map<string, string>();
  #taken: string | undefined;
  #lookers: (() => void)[] = [];
  #running = 0;
  /** Failures since it last stayed up for a while. */
  #failures = 0;
  #failedAt = 0;

  constructor(name: string, settings: UpstreamSettings, parts: UpstreamParts) {
    this.name = name;
    this.settings = settings;
    this.fault = `the server ${name} has not answered yet`;
    this.#parts = parts;
    this.#tokens = settings.oauth && new Tokens(settings.oauth);
    this.#log = parts.log.child({ upstream: name });
    this.#loop = new Loop(`Watching the upstream ${name}`, settings.refresh_seconds, this.#log, () => this.#look());
    this.tried = this.#refresh();
  }

  async call({ definition }: Listed, args: JsonObject, ctx: RunContext, isSafe: boolean): Promise<Answer> {
    const client = this.#client;
    if (client === undefined) throw new ToolError(`Nothing ran, because ${this.fault}.`);
    const tool = { name: definition.name, inputSchema: { ...definition.inputSchema, type: 'object' as const } };
    this.#running++;
    try {
      const to = { upstream: this.name, settings: this.settings, tool, isSafe, onFault: () => this.#loop.wake() };
      return await forward(client, to, args, ctx);
    } finally {
      this.#running--;
    }
  }

  async digestOf(name: string): Promise<string | undefined> {
    await this.#refresh();
    if (this.fault !== undefined) throw new ToolError(`Nothing ran, because ${this.fault}.`);
    return this.#digests.get(name);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#loop.stop();
    await this.#client?.close();
  }

  /** Settles after a look that starts no sooner than now. */
  #refresh(): Promise<void> {
    this.#loop.wake();
    return new Promise((resolve) => this.#lookers.push(resolve));
  }

  async #look(): Promise<void> {
    const { signal } = this.#closing;
    const lookers = this.#lookers.splice(0);
    try {
      const { settings } = this;
      // Node would blame the command.
      if (!this.#client && settings.command && !existsSync(settings.cwd))
        throw new Error(`its cwd, ${settings.cwd}, does not exist`);
      const onToolsChanged = (): void => this.#loop.wake();
      const onClosed = (client: Client): void => {
        if (client === this.#client) this.#fail('its connection closed');
      };
      this.#client ??= await connect({
        settings,
        tokens: this.#tokens,
        log: this.#log,
        maxBytes: this.#parts.maxBytes,
        signal,
        onToolsChanged,
        onClosed,
      });
      const instructions = this.#client.getInstructions()?.trim();
      this.instructions = instructions ? cut(instructions, MAX_INSTRUCTIONS, 'the most for instructions') : undefined;
      await this.#take(await listTools(this.#client, signal));
      if (this.#client === undefined) return;
      if (this.fault !== undefined && this.#failures > 0) this.#log.info('An upstream server is back');
      this.fault = undefined;
    } catch (error) {
      const client = this.#client;
      this.#fail(causesOf(error));
      // One that is too busy to list its tools may still answer the calls that it has.
      if (this.#running > 0 && client?.transport) this.#client = client;
      else await client?.close();
    } finally {
      for (const resolve of lookers) resolve();
      const backoff = Math.min(PAUSE_MS * 2 ** this.#failures, this.settings.refresh_seconds * 1000);
      await sleep(this.fault === undefined ? PAUSE_MS : backoff, undefined, { signal }).catch(() => {});
    }
  }

  #fail(why: string): void {
    this.#client = undefined;
    if (this.#closing.signal.aborted) return;
    if (performance.now() - this.#failedAt > 4000 * this.settings.refresh_seconds) this.#failures = 0;
    if (this.fault === undefined || this.#failures === 0)
      this.#log.warn({ why: head(why, 2000) }, 'An upstream server is down. Its tools are left out until it is back');
    this.cause = head(why, 2000);
    this.#failures++;
    this.#failedAt = performance.now();
    this.fault = `the server ${this.name} is down`;
    this.#loop.wake();
  }

  async #take(given: unknown[]): Promise<void> {
    const tools = new Map<string, Listed>();
    const faults: string[] = [];
    for (const each of given) {
      try {
        const listed = readListed(this.name, each);
        if (tools.has(listed.name)) throw new Error('it is listed twice');
        tools.set(listed.name, listed);
      } catch (error) {
        faults.push(`${head(JSON.stringify(child(each, 'name') ?? null), 100)}: ${messageOf(error)}`);
      }
    }
    const digests = new Map([...tools].map(([name, { digest }]) => [name, digest]));
    const taken = [...digests.values()].sort().join() + (this.instructions ?? '');
    if (taken === this.#taken) return;
    if (faults.length > 0) this.#log.warn({ faults: faults.slice(0, 100) }, 'Some upstream tools are left out');
    await this.#parts.onListed(this, [...tools.values()]);
    [this.#digests, this.#taken] = [digests, taken];
  }
}

/** The SDK and `fetch` each wrap the error that names the cause. */
function causesOf(error: unknown): string {
  const cause = child(error, 'cause') ?? child(child(error, 'data'), 'cause');
  return cause instanceof Error ? `${messageOf(error)}: ${causesOf(cause)}` : messageOf(error);
}
