import { type CallToolResult, ProtocolError, ProtocolErrorCode } from '@modelcontextprotocol/server';
import type { Caller } from '../access/keyring.ts';
import type { Pipeline } from '../calls/pipeline.ts';
import type { Replica } from '../calls/replica.ts';
import type { Exporter } from '../providers/export.ts';
import { type Framing, readSubmission } from '../calls/submission.ts';
import { WAIT_TOOL } from '../catalog/catalog.ts';
import { CallRequestSchema, type Envelope } from '../contract/call.ts';
import type { View } from '../contract/catalog.ts';
import { RequestError } from '../contract/errors.ts';
import { orRefuse, validatorFor } from '../schema/validator.ts';
import { errorResult, resultOf } from './result.ts';
import type { McpCall, McpTools } from './server.ts';
import type { McpSettings } from './settings.ts';

export interface McpParts {
  replica: Pick<Replica, 'runtimes' | 'wakeups' | 'limits' | 'log'>;
  exporter: Exporter;
  pipeline: Pipeline;
  settings: McpSettings;
}

/** Who sent a request, and what its headers say. */
export interface McpVisit {
  caller: Caller;
  framing: Framing;
  view: View | undefined;
  /** Gives what `run` gives, once there is memory to send it. */
  whenThereIsRoom: (run: () => Promise<Envelope>) => Promise<Envelope>;
}

const requests = validatorFor(CallRequestSchema);

/** The pipeline, as one caller sees it over MCP. */
export function toolsOf({ replica, exporter, pipeline, settings }: McpParts, visit: McpVisit): McpTools {
  const { caller, framing, view, whenThereIsRoom } = visit;
  const { runtimes, limits, log } = replica;
  const selection = runtimes.current.catalog.selectionOf(caller.principal).overMcp;
  const canWait = selection.find(WAIT_TOOL)?.executor.kind === 'wait';

  async function execute({ name, arguments: args, signal, onProgress }: McpCall): Promise<CallToolResult> {
    const hold = settings.hold_seconds;
    const submission = readSubmission(orRefuse(requests.check({ name, arguments: args }), 'call'), framing, limits);
    submission.isOverMcp = true;
    submission.longestWait = hold;
    submission.onProgress = onProgress;
    // An id is no use to a caller that cannot wait for it.
    const wait = canWait ? { seconds: hold, signal } : undefined;
    const envelope = await whenThereIsRoom(async () => {
      const first = await pipeline.execute(caller, submission, wait);
      return first.done || wait ? first : pipeline.get(caller, first.id, { seconds: hold, signal });
    });
    if (!envelope.done && canWait) envelope.output += `\nTo get it, call ${WAIT_TOOL} with {"id": "${envelope.id}"}.`;
    if (envelope.error_code === 'unknown_tool' && !selection.find(name) && !selection.hasGroup(name))
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, envelope.output);
    return resultOf(envelope, selection.find(name));
  }

  return {
    list: () => JSON.parse(exporter.export('mcp', selection, { view }).json).tools,
    instructions: () => selection.instructions,
    call: (call) =>
      execute(call).catch((error: unknown) => {
        if (error instanceof RequestError) return errorResult(error.message);
        if (error instanceof ProtocolError) throw error;
        log.error({ err: error }, 'A request failed');
        throw new ProtocolError(
          ProtocolErrorCode.InternalError,
          'The server met an internal error. Its log has the details.',
        );
      }),
  };
}
