import { mapValues, objectOf } from '../base/values.ts';
import { readConfigFile } from '../config/file.ts';
import { nameIn } from '../config/overlay.ts';
import { ERROR_STATUS } from '../contract/call.ts';
import type { JsonObject } from '../contract/fields.ts';
import { PolicySchema, type Replay } from '../contract/policy.ts';
import { describeRequirement } from '../policy/tally.ts';
import { type ConnectFlags, connect } from './connect.ts';
import { CommandError, exitAs } from './exit.ts';
import { field, table } from './terminal/layout.ts';
import { Output } from './terminal/output.ts';
import { dim, type StyledLine } from './terminal/text.ts';
import { coloured, counted, figure } from './terminal/words.ts';
import { type CallFlags, requestOf } from './tools/arguments.ts';

export async function checkCall(name: string, words: readonly string[], flags: CallFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'agent')];
  const check = await client.check(await requestOf(await client.getTool(name), words, flags));
  const { decision, risk, reason, rules, requirements, budgets, error_code: code } = check;
  out.show(check, () => [
    [coloured(decision), ...(code === null ? [] : [` (${code})`])],
    ...(risk === null ? [] : field('Risk', [coloured(risk)], out.columns)),
    ...field('Why', [reason], out.columns),
    ...(rules.length > 0 ? field('Rules', [rules.join(', ')], out.columns) : []),
    ...requirements.flatMap((each) => field('Needs', [describeRequirement(each)], out.columns)),
    ...budgets.flatMap(({ name, cost, left, max }) =>
      field('Budget', [`${name}: costs ${cost}, with ${left} left of ${max}`], out.columns),
    ),
  ]);
  exitAs(decision === 'allow' ? 'succeeded' : decision === 'ask' ? 'pending' : ERROR_STATUS[code ?? 'policy_denied']);
}

export interface BudgetFlags extends ConnectFlags {
  per?: string;
  limit: number;
}

export async function listBudgets(name: string | undefined, flags: BudgetFlags): Promise<void> {
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const page = await client.budgets({ name, per: flags.per, limit: flags.limit });
  const amounts = ['SPENT', 'LEFT', 'MAX', 'SECONDS'].map((title) => ({ title, isNumber: true }));
  out.show(page, () =>
    page.budgets.length === 0
      ? [['Nothing is spent of any budget.']]
      : [
          ...table(
            [{ title: 'BUDGET', least: 12 }, { title: 'PER', least: 8 }, ...amounts],
            page.budgets.map((each) => [
              each.name,
              each.per,
              ...[each.spent, each.left, each.max, each.per_seconds].map(String),
            ]),
            out.columns,
          ),
          ...(page.next === null ? [] : [[dim('There are more, which --limit would list.')]]),
        ],
  );
}

export interface ReplayFlags extends ConnectFlags {
  since?: string;
  until?: string;
  limit: number;
}

/** Takes a whole configuration, or only its `policy` section. Its other settings may hold keys, so they are not sent. */
function readDraft(file: string): string {
  const settings = readConfigFile(file);
  const policyOf = (each: unknown): JsonObject =>
    Object.fromEntries(Object.entries(objectOf(each)).filter(([name]) => name.toLowerCase() === 'policy'));
  const profiles = mapValues(objectOf(settings[nameIn(settings, 'profiles') ?? 'profiles']), policyOf);
  if ([settings, ...Object.values(profiles)].some((each) => nameIn(objectOf(each), 'policy')))
    return JSON.stringify({ ...policyOf(settings), profiles });
  if (Object.keys(PolicySchema.properties).some((name) => nameIn(settings, name))) return JSON.stringify(settings);
  throw new CommandError('usage', `${file} holds no policy. Write one, such as "policy: { preset: paranoid }".`);
}

export async function replayDraft(file: string, flags: ReplayFlags): Promise<void> {
  const [text, { since, until, limit }] = [readDraft(file), flags];
  const [out, { client }] = [new Output(flags), await connect(flags, 'admin')];
  const replay = await out.during(
    () => 'Deciding past calls again',
    () => client.replay({ text, since, until, limit }),
  );
  out.show(replay, () => describeReplay(replay, out.columns));
}

function describeReplay({ checked, changed, changes, calls }: Replay, columns: number): StyledLine[] {
  const verdict = [`${figure(changed)} of ${counted(checked, 'call')} would be decided differently.`];
  if (changed === 0) return [verdict];
  const [tool, was, now] = [{ title: 'TOOL', least: 12 }, { title: 'WAS' }, { title: 'DRAFT' }];
  return [
    verdict,
    [],
    ...table(
      [{ title: 'CALLS', isNumber: true }, tool, was, now, { title: 'RULE', least: 10 }],
      changes.map((each) => [
        figure(each.count),
        each.tool_name,
        coloured(each.from),
        coloured(each.to),
        each.rule ?? '-',
      ]),
      columns,
    ),
    [],
    ...table(
      [{ title: 'ID' }, tool, was, now, { title: 'BY', least: 8 }],
      calls.map((each) => [dim(each.id), each.tool_name, coloured(each.from), coloured(each.to), each.principal]),
      columns,
    ),
    ...(calls.length < changed ? [[dim(`And ${figure(changed - calls.length)} more, which --limit would list.`)]] : []),
  ];
}
