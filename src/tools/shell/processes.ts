import { quote } from '../../base/text/cut.ts';
import { CallContext } from '../../calls/run/context.ts';
import type { BackgroundCommand, ProcessReport } from '../../guards/process/background.ts';
import type { ToolContext } from '../../sdk/context.ts';
import { defineTool, type Tool, ToolError, Type } from '../../sdk/index.ts';
import { describeExit, describeNotes, describeOutput, inRunFamily, type RunFamily } from './running.ts';

const ProcessId = Type.String({ minLength: 1, description: 'As execute_shell gave it.' });

/** Another session's command looks like one that does not exist. */
function commandOf(id: string, ctx: ToolContext): BackgroundCommand {
  const command = CallContext.callOf(ctx).where.home?.background.find(id);
  if (command !== undefined) return command;
  throw new ToolError(
    `This session has no background command ${quote(id)}. A command ends with the server, and is forgotten a while after it has ended.`,
  );
}

async function reportOn(command: BackgroundCommand, seconds: number, ctx: ToolContext): Promise<ProcessReport> {
  const { truncated, ...report } = await command.read(seconds, ctx.signal);
  if (truncated) ctx.metadata.truncated = true;
  return report;
}

export function processTools(family: RunFamily): Tool[] {
  const common = { ...inRunFamily(family), risk: 'safe', tags: ['shell', 'process', 'background'] } as const;
  const available = family.processes.find('bash') !== undefined || 'bash is not installed on the server';
  function present(report: ProcessReport): string {
    const { status, return_code: code } = report;
    const state = status === 'exited' ? `It has ended. ${describeExit(code ?? 0, family)}.` : STATES[status];
    return [`[${state}]`, describeNotes(report), describeOutput(report) || '[It has printed nothing new.]']
      .filter(Boolean)
      .join('\n');
  }

  const readProcess = defineTool({
    name: 'read_process',
    description: 'Read what a background command has printed since the last read, and whether it is still running.',
    ...common,
    available,
    examples: [{ arguments: { process_id: 'proc_5f0c2a91d4e7', wait: 10 } }],
    inputSchema: Type.Object({
      process_id: ProcessId,
      wait: Type.Number({
        minimum: 0,
        maximum: Math.min(family.shell.safe_seconds, family.limits.max_tool_seconds / 2),
        default: 0,
        description: 'How many seconds to wait for new output or for its end.',
      }),
    }),
    run: ({ process_id: id, wait }, ctx) => reportOn(commandOf(id, ctx), wait, ctx),
    present,
  });

  const stopProcess = defineTool({
    name: 'stop_process',
    description: 'End a background command and all its processes, and read the rest of what it printed.',
    ...common,
    available,
    examples: [{ arguments: { process_id: 'proc_5f0c2a91d4e7' } }],
    inputSchema: Type.Object({ process_id: ProcessId }),
    async run({ process_id: id }, ctx) {
      const command = commandOf(id, ctx);
      await command.stop();
      return reportOn(command, 0, ctx);
    },
    present,
  });
  return [readProcess, stopProcess];
}

const STATES = { running: 'It is still running.', stopped: 'It was stopped.' };
