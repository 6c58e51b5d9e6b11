import { EXIT } from '../exit.ts';
import type { LocalFlags } from '../settings.ts';
import { hanging } from '../terminal/layout.ts';
import { Output } from '../terminal/output.ts';
import { bold, dim, fitted, type StyledLine, styled } from '../terminal/text.ts';
import { coloured, duration } from '../terminal/words.ts';
import { withThrowaway } from '../throwaway.ts';
import { flagsFor } from '../tools/help.ts';
import { type Trial, trials } from './examples.ts';
import { setStage } from './stage.ts';
import { walkThrough } from './walk.ts';

export interface DemoFlags extends LocalFlags {
  network?: boolean;
  models?: boolean;
  all?: boolean;
}

const NAME_WIDTH = 17;
const MARGIN = ' '.repeat(NAME_WIDTH + 4);

function linesOfTrial(
  { tool_name: name, outcome, reason, call, approved, arguments: args }: Trial,
  columns: number,
): StyledLine[] {
  if (outcome === 'skipped')
    return hanging(dim(`  - ${name.padEnd(NAME_WIDTH)}`), MARGIN, [dim(`Skipped. ${reason}`)], columns);
  const room = columns - MARGIN.length;
  const took = `${approved ? 'approved, ' : ''}${duration(call?.execution_time_ms ?? null)}`;
  const result = (call?.output ?? '').replace(/\s+/g, ' ').trim();
  return [
    [
      coloured(outcome, outcome === 'failed' ? '  ✗ ' : '  ✓ '),
      name.padEnd(NAME_WIDTH),
      fitted(flagsFor(args ?? {}, []).join(' '), room),
    ],
    ...(reason === null
      ? [[MARGIN, fitted(dim(`${took}: ${result}`), room)]]
      : hanging(MARGIN, MARGIN, [styled('red', result)], columns)),
  ];
}

export async function runDemo(flags: DemoFlags): Promise<void> {
  const out = new Output(flags);
  const extras = { network: Boolean(flags.network ?? flags.all), models: Boolean(flags.models ?? flags.all) };
  out.print([
    [bold("The tools' examples")],
    [dim('In a scratch workspace, with a sample database and site. Nothing is kept.')],
  ]);
  out.stderr.progress('Starting a server');
  const stage = await setStage(flags, extras);
  await withThrowaway(stage.config, async (server) => {
    const examples: Trial[] = [];
    for await (const trial of trials(server, stage, extras, (name) => out.stderr.progress(`Running ${name}`))) {
      if (trial.category !== examples.at(-1)?.category) out.print([[], [styled('cyan', trial.category)]]);
      out.print(linesOfTrial(trial, out.columns));
      examples.push(trial);
    }
    const approval = await walkThrough(server, stage.config.workspace, out);
    const count = (outcome: Trial['outcome']): number => examples.filter((each) => each.outcome === outcome).length;
    const totals = { succeeded: count('succeeded'), failed: count('failed'), skipped: count('skipped') };
    out.show({ ...totals, examples, approval }, () => [
      [],
      [bold(`${totals.succeeded} examples succeeded, ${totals.failed} failed and ${totals.skipped} were skipped.`)],
      ['Next: "toolbooth init" writes a first tool, and "toolbooth serve" serves it.'],
    ]);
    if (totals.failed > 0 || !approval.verification.ok) process.exitCode = EXIT.failed;
  });
}
