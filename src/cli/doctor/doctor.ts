import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { credentialsOf } from '../../config/credentials.ts';
import { announcementIn } from '../../config/data-dirs.ts';
import { dataDirsToSettle } from '../../config/load.ts';
import type { Config } from '../../config/schema.ts';
import { messageOf } from '../../contract/errors.ts';
import { Scrubber } from '../../base/text/scrubber.ts';
import { JOURNALS } from '../../guards/draft/journal.ts';
import { EXIT } from '../exit.ts';
import { type LocalFlags, localConfig } from '../settings.ts';
import { hanging } from '../terminal/layout.ts';
import { Output } from '../terminal/output.ts';
import { bold, type StyledLine, styled } from '../terminal/text.ts';
import { coloured, counted } from '../terminal/words.ts';
import { type Finding, fault, fine } from './finding.ts';
import { checkServices } from './services.ts';
import { checkSandbox } from './sandbox.ts';
import { checkPort, checkSigning, checkStart } from './start.ts';
import { checkDatabase } from './storage.ts';

/** Loading anything would first undo what a command had planted, or half of an apply, and this must change nothing. */
function interruption(dataDir: string): Finding | undefined {
  const namesIn = (...path: string[]): string[] =>
    existsSync(join(dataDir, ...path)) && !announcementIn(dataDir) ? readdirSync(join(dataDir, ...path)) : [];
  if (namesIn('drafts', JOURNALS).length > 0)
    return fault(
      'Server',
      'it stopped while it applied a draft',
      'Run "toolbooth serve", which leaves all of that applied or none.',
    );
  if (!namesIn('commands').some((name) => name.endsWith('.json'))) return undefined;
  const fix = 'Run "toolbooth serve", which checks what that command left behind.';
  return fault('Server', 'it stopped while a command ran', fix);
}

async function examineAll(flags: LocalFlags): Promise<Finding[]> {
  let config: Config;
  try {
    const early = dataDirsToSettle({ cwd: process.cwd(), env: process.env, flags }).map(interruption).find(Boolean);
    if (early !== undefined) return [early];
    config = localConfig(flags);
  } catch (error) {
    return [
      fault(
        'Configuration',
        messageOf(error),
        'Correct the file, or export a missing variable in this terminal. The other checks need the configuration.',
      ),
    ];
  }
  const late = interruption(config.data_dir);
  if (late !== undefined) return [late];
  const source = config.file ?? 'the defaults, since there is no toolbooth.yaml';
  // By itself, since starting a database holds up this process for long enough to time others out.
  const started = await checkStart(config);
  const findings = [
    fine('Configuration', source + (config.profile ? `, profile ${config.profile}` : '')),
    ...started,
    checkSigning(config),
    ...(
      await Promise.all([checkDatabase(config), checkSandbox(config), checkPort(config), ...checkServices(config)])
    ).flat(),
  ];
  const scrubber = new Scrubber(credentialsOf(config, []));
  return findings.map((each) => ({ ...each, detail: scrubber.text(each.detail) }));
}

const MARKS = { ok: '✓', warning: '!', fault: '✗' };

function linesOfFinding({ name, status, detail, fix }: Finding, width: number, columns: number): StyledLine[] {
  const margin = ' '.repeat(width + 2);
  const said: StyledLine[] = [
    ...detail.split('\n').map((line) => [line]),
    ...(fix ? [[styled('cyan', 'Fix: '), fix]] : []),
  ];
  return said.flatMap((line, at) =>
    hanging(at === 0 ? coloured(status, `${MARKS[status]} ${name.padEnd(width)}`) : margin, margin, line, columns),
  );
}

export async function runDoctor(flags: LocalFlags): Promise<void> {
  const out = new Output(flags);
  const checks = await out.during(
    () => 'Checking',
    () => examineAll(flags),
  );
  const count = (status: Finding['status']): number => checks.filter((each) => each.status === status).length;
  const width = Math.max(...checks.map(({ name }) => name.length)) + 2;
  out.show({ ok: count('fault') === 0, checks }, () => [
    ...checks.flatMap((each) => linesOfFinding(each, width, out.columns)),
    [],
    [bold(`${counted(count('fault'), 'fault')} and ${counted(count('warning'), 'warning')}.`)],
  ]);
  if (count('fault') > 0) process.exitCode = EXIT.failed;
}
