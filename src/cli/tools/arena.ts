import { type Contestant, runArena } from '../../client/arena.ts';
import type { Client } from '../../client/client.ts';
import type { JsonObject } from '../../contract/fields.ts';
import { connect } from '../connect.ts';
import { CommandError, EXIT, exitAs } from '../exit.ts';
import { table } from '../terminal/layout.ts';
import { Output } from '../terminal/output.ts';
import { dim, type StyledLine } from '../terminal/text.ts';
import { coloured, duration } from '../terminal/words.ts';
import { allArguments, type CallFlags } from './arguments.ts';

export interface ArenaFlags extends CallFlags {
  rounds: number;
}

async function contestOf(
  client: Client,
  words: readonly string[],
  flags: ArenaFlags,
  out: Output,
): Promise<{ names: string[]; args: JsonObject }> {
  if (words.length === 0 && out.canAsk) return (await import('./form.ts')).askForContest(client);
  const firstFlag = words.findIndex((word) => word.startsWith('-'));
  const count = firstFlag === -1 ? words.length : firstFlag;
  const names = words.slice(0, count).flatMap((word) => word.split(',').filter(Boolean));
  if (names.length === 0)
    throw new CommandError('usage', 'Name the tools, as in: toolbooth arena search_files grep_search --pattern TODO');
  const tools = await Promise.all(names.map((name) => client.getTool(name)));
  return { names, args: await allArguments(tools, words.slice(count), flags) };
}

export async function compare(words: readonly string[], flags: ArenaFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'agent')];
  const { names, args } = await contestOf(client, words, flags, out);
  const contestants = await out.during(
    () => `Running ${names.join(', ')}`,
    () => runArena(client, names, args, flags.rounds),
  );
  out.show({ contestants }, () => [...standings(contestants, out.columns), ...contestants.flatMap(remarksOn)]);
  const loser = contestants.find(({ call }) => !call?.success);
  if (loser?.call) exitAs(loser.call.status);
  else if (loser) process.exitCode = EXIT.server;
}

const HEAD = [
  { title: 'TOOL' },
  { title: 'OUTCOME' },
  ...['RUNS', 'MEDIAN', 'VS BEST'].map((title) => ({ title, isNumber: true })),
  { title: 'OUTPUT', least: 8 },
];

function standings(contestants: readonly Contestant[], columns: number): StyledLine[] {
  const timeOf = ({ call, median_ms: ms }: Contestant): number =>
    call?.success && ms !== null ? Math.max(ms, 0.001) : Number.MAX_VALUE;
  const ranked = contestants.toSorted((one, other) => timeOf(one) - timeOf(other));
  const best = Math.min(...ranked.map(timeOf));
  const rows = ranked.map((each) => [
    each.tool_name,
    coloured(each.call?.status ?? 'refused'),
    String(each.runs),
    duration(each.median_ms),
    timeOf(each) === Number.MAX_VALUE ? '-' : `${(timeOf(each) / best).toFixed(1)}×`,
    dim(each.call?.done ? each.call.output.replace(/\s+/g, ' ') : ''),
  ]);
  return table(HEAD, rows, columns);
}

function remarksOn({ tool_name: name, ignored, note, call }: Contestant): StyledLine[] {
  const remarks = [
    ignored.length > 0 && `It does not take ${ignored.join(' or ')}.`,
    note,
    call?.done && call.error?.replace(/\s+/g, ' '),
    call?.status === 'pending' && `It is held as ${call.id}.`,
  ].filter(Boolean);
  return remarks.length > 0 ? [[dim(`· ${name}: ${remarks.join(' ')}`)]] : [];
}
