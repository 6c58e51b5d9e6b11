#!/usr/bin/env node
import { closeSync } from 'node:fs';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { CommanderError } from 'commander';
import { codeOf, messageOf, RequestError } from '../contract/errors.ts';
import { CommandError, EXIT, exitOf } from './exit.ts';
import { leaveRoot } from './leave-root.ts';
import { createProgram } from './program.ts';
import { expandShortcuts } from './shortcuts.ts';

const args = expandShortcuts(process.argv.slice(2), process.stdin.isTTY && process.stdout.isTTY);
/**
 * The server commands handle signals and pipes themselves, and report any failure to start to their supervisor as exit
 * code 1.
 */
const isServer = args[0] === 'serve' || args[0] === 'mcp';
// The original function is saved now, since a command may redirect `process.stdout.write`.
const write = process.stdout.write.bind(process.stdout);

/** Flushes the output and forces an exit, because a user's module may have left a timer or a socket open. */
function leave(): void {
  write('', () => process.stderr.write('', () => process.exit()));
}

async function report(error: unknown): Promise<void> {
  const isCommanders = error instanceof CommanderError;
  const fault = isCommanders ? new CommandError('usage', error.message.replace(/^error: /, '')) : error;
  const [exit, message] = [exitOf(fault), messageOf(fault)];
  process.exitCode = isServer ? EXIT.failed : EXIT[exit];
  const { Screen } = await import('./terminal/screen.ts');
  const { jsonOf } = await import('./terminal/output.ts');
  if (!isCommanders) new Screen(process.stderr).complain(message);
  const code = fault instanceof RequestError ? fault.code : exit;
  if (args.includes('--json') && args[0] !== 'mcp') write(`${jsonOf({ error: message, error_code: code })}\n`);
}

// As it exits, Node restores each terminal that it started with, and aborts if that one has closed since.
const terminals = [0, 1, 2].filter(isatty);
process.on('exit', () => terminals.filter((each) => !isatty(each)).forEach((each) => closeSync(each)));

if (isServer) {
  // Closing the terminal must not interrupt running calls, or a start-up that is under way.
  process.on('SIGHUP', () => {});
  // Write errors are ignored: once nobody reads the stream, logging a failure to log would loop forever.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
} else {
  // Signals go through `process.exit`, because the `exit` listeners restore the terminal and remove scratch files.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error) => {
    if (codeOf(error) === 'EPIPE') process.exit();
    process.stderr.write(`toolbooth: Cannot write the output: ${messageOf(error)}\n`, () => process.exit(EXIT.failed));
  });
}

try {
  leaveRoot(isServer);
  await createProgram().parseAsync(args, { from: 'user' });
  if (!isServer) leave();
} catch (error) {
  if (!(error instanceof CommanderError && error.exitCode === 0)) await report(error);
  leave();
}
