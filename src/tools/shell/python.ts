import { parseJson } from '../../base/text/json.ts';
import { Capture } from '../../guards/process/capture.ts';
import { child } from '../../base/values.ts';
import type { RiskRating } from '../../sdk/define-tool.ts';
import { defineTool, type Preview, type Tool, Type } from '../../sdk/index.ts';
import { changing, withDraft } from '../drafts/online.ts';
import { RUNNER } from './python-runner.ts';
import {
  BEYOND_EXTENSIONS,
  describeConfinement,
  describeExit,
  describeExposure,
  describeNotes,
  describeOutput,
  exposureMark,
  inRunFamily,
  Network,
  type RunFamily,
  runFor,
  type Sight,
  Timeout,
  WITH_NETWORK,
} from './running.ts';

interface Report {
  return_value: unknown;
  error: string | null;
  traceback?: string;
}

const MAX_RESULT_DEPTH = 256;

export function executePython(family: RunFamily): Tool {
  const { workspace, processes, shell, files, limits } = family;
  const sightOf = (isApproved: boolean, network: boolean): Sight => ({
    seesObjects: isApproved && !workspace.isDraft,
    seesCredentials: network ? 'all' : undefined,
  });
  const maxReportBytes = limits.data_bytes >> 1;
  return defineTool({
    name: 'execute_python',
    description:
      'Run Python code in a fresh process, in the workspace. Set the variable result to give a value back. What it ' +
      'prints comes back too.',
    ...inRunFamily(family),
    available: processes.findPython() !== undefined || `${shell.python} is not installed on the server (shell.python)`,
    tags: ['python', 'code', 'script'],
    examples: [{ arguments: { code: 'import statistics\nresult = statistics.median([3, 1, 4])' } }],
    inputSchema: Type.Object({ code: Type.String({ minLength: 1 }), timeout: Timeout(30, family), network: Network }),
    usualRisk: processes.whyUnconfined === undefined && !files.extensions ? 'caution' : 'dangerous',
    risk({ network }): RiskRating {
      if (processes.whyUnconfined !== undefined) return { risk: 'dangerous', reason: 'It would run with no sandbox.' };
      if (files.extensions) return { risk: 'dangerous', reason: `It ${BEYOND_EXTENSIONS}.` };
      if (network) return WITH_NETWORK;
      return workspace.isDraft ? { risk: 'safe' } : { risk: 'caution', reason: 'Python can change the workspace.' };
    },
    async preview({ code, network }, ctx): Promise<Preview> {
      const withheld = await processes.withheld(ctx.signal);
      const exposure = describeExposure(withheld, sightOf(true, network));
      const preview: Preview = {
        text: [describeConfinement(family, true, network), ...exposure, 'Run in Python:', code].join('\n'),
        fingerprint: `python${exposureMark(withheld, sightOf(true, network))}`,
        kind: 'python',
        sandboxed: processes.whyUnconfined === undefined,
      };
      return withDraft(preview, network, ctx);
    },
    async run({ code, timeout, network }, ctx) {
      const answer = new Capture(maxReportBytes);
      const channel = { input: code.replace(/^\ufeff/, ''), consume: (bytes: Buffer): void => answer.add(bytes) };
      const argv = [(await processes.python()) ?? shell.python, '-u', '-B', '-X', 'utf8', '-c', RUNNER];
      const isApproved = ctx.approvedFingerprint !== undefined;
      const trust = { isApproved, ...sightOf(isApproved, network) };
      const label = `Python: ${code}`;
      const ran = await changing(ctx, network, () =>
        runFor(timeout, family, argv, { write: true, network, channel, label, ...trust }, ctx),
      );
      if (answer.truncated) ctx.metadata.truncated = true;
      const unreported = answer.truncated
        ? `The result is over ${maxReportBytes} bytes of JSON. Write it to a file, or give back less.`
        : `Python ended without a result. ${describeExit(ran.code, family)}.`;
      const report = (answer.truncated ? undefined : readReport(answer.text())) ?? {
        return_value: null,
        error: unreported,
      };
      const { stdout, stderr, notes } = ran;
      return { success: report.error === null, stdout, stderr, ...report, ...(notes && { notes }) };
    },
    present(data): string {
      const printed = describeOutput(data);
      const verdict =
        data.error === null ? `result = ${JSON.stringify(data.return_value)}` : data.traceback?.trim() || data.error;
      // The verdict goes first, where printed text cannot stand.
      return [verdict, describeNotes(data), printed && `[printed]\n${printed}`].filter(Boolean).join('\n');
    },
  });
}

function readReport(text: string): Report | undefined {
  const [failure = '', value = ''] = text.split('\n');
  try {
    const [error, traceback] = ['error', 'traceback'].map((name) => child(JSON.parse(failure), name));
    if (typeof error === 'string') return { return_value: null, error, traceback: String(traceback) };
    return { return_value: resultOf(value), error: null };
  } catch {
    return undefined;
  }
}

function resultOf(json: string): unknown {
  try {
    return parseJson(json, MAX_RESULT_DEPTH);
  } catch (error) {
    if (error instanceof SyntaxError) throw error;
    return json;
  }
}
