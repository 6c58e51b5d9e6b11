import { createReadStream, statSync } from 'node:fs';
import { readKey, SealKeys } from '../../audit/proof/keys.ts';
import { Verifier } from '../../audit/proof/verifier.ts';
import { messageOf, StartupError } from '../../contract/errors.ts';
import type { Verification } from '../../contract/proof.ts';
import { type ConnectFlags, connect } from '../connect.ts';
import { CommandError, EXIT } from '../exit.ts';
import { Output } from '../terminal/output.ts';
import { type StyledLine, styled } from '../terminal/text.ts';
import { counted, figure, megabytes, progressBar, roughly } from '../terminal/words.ts';
import { feed, readCheckpoint } from './evidence.ts';
import { bodyOf } from './read.ts';

export interface VerifyFlags extends ConnectFlags {
  publicKey?: string[];
  checkpoint?: string[];
  unsignedUntil?: string;
  unsigned?: boolean;
  excerpt?: boolean;
}

export async function verify(file: string | undefined, flags: VerifyFlags): Promise<void> {
  const out = new Output(flags);
  const isHere = (file ?? flags.publicKey ?? flags.unsigned) !== undefined;
  const result = await (file !== undefined ? ofFile(file, flags, out) : (isHere ? ofDownload : byServer)(flags, out));
  out.show(result, () => describe(result, flags.checkpoint !== undefined, isHere ? 'you gave' : 'the server trusts'));
  if (!result.ok) process.exitCode = EXIT.failed;
}

function verifierOf(flags: VerifyFlags): Verifier {
  const { publicKey = [], checkpoint = [], unsignedUntil = '0', unsigned, excerpt } = flags;
  if (publicKey.length === 0 && !unsigned)
    throw new CommandError('usage', 'Give --public-key FILE, or --unsigned for a log that has no signatures.');
  if (!/^\d+$/.test(unsignedUntil)) throw new CommandError('usage', '--unsigned-until takes a position.');
  const trusted = publicKey.map((source) => readKey('public', source, `--public-key ${source}`));
  const keys = new SealKeys(undefined, trusted, Number(unsignedUntil));
  return new Verifier({
    keys,
    checkpoints: checkpoint.map((each) => readCheckpoint(each, keys)),
    isExcerpt: excerpt === true,
  });
}

/** Needs no server, configuration or database. */
async function ofFile(file: string, flags: VerifyFlags, out: Output): Promise<Verification> {
  const verifier = verifierOf(flags);
  let read = 0;
  try {
    const size = file === '-' ? 0 : statSync(file).size;
    const chunks = file === '-' ? process.stdin : createReadStream(file, { highWaterMark: 256 * 1024 });
    await out.during(
      () => `Verifying ${size > 0 ? `${progressBar(read, size)} of ${megabytes(size)}` : megabytes(read)}`,
      () => feed(verifier, chunks, (bytes) => (read += bytes)),
    );
  } catch (error) {
    throw new StartupError(`Cannot read ${file}: ${messageOf(error)}.`);
  }
  return verifier.end();
}

/** Checks the live log as it streams past, with no trust in the server. */
async function ofDownload(flags: VerifyFlags, out: Output): Promise<Verification> {
  const verifier = verifierOf(flags);
  const { client } = await connect(flags, 'admin');
  const { last } = await client.checkpoint();
  const chunks = bodyOf(await client.exportEvents());
  let reached = 0;
  const note = (_bytes: number, lines: readonly string[]): void => {
    reached = Number(/"position": ?(\d+)/.exec(lines.at(-1) ?? '')?.[1] ?? reached);
  };
  await out.during(
    () => `Verifying ${progressBar(reached, last)} of ${counted(last, 'event')}`,
    () => feed(verifier, chunks, note),
  );
  return verifier.end();
}

/** The server says nothing until it has finished, so only the time can be shown. */
async function byServer(flags: VerifyFlags, out: Output): Promise<Verification> {
  if (flags.excerpt || flags.unsignedUntil !== undefined)
    throw new CommandError('usage', '--excerpt and --unsigned-until need a file or --public-key.');
  const checkpoints = flags.checkpoint?.map((each) => readCheckpoint(each, undefined)) ?? [];
  if (checkpoints.length > 1)
    throw new CommandError('usage', 'The server takes one --checkpoint. Add --public-key to check several here.');
  const { client } = await connect(flags, 'admin');
  // A log that cannot be sealed can still be checked.
  const seal = await client.checkpoint().catch(() => undefined);
  const [start, extent] = [performance.now(), seal ? ` up to position ${figure(seal.last)}` : ''];
  return out.during(
    () => `The server is verifying its log${extent}: ${roughly(performance.now() - start)}`,
    () => client.verify({ checkpoint: checkpoints[0] }),
  );
}

/** Innocent causes of a fault at the very start. */
const FIRST_FAULTS = [
  ['The next seal', 'If this is an excerpt, add --excerpt.'],
  ['The event is changed', 'If a program has reformatted the file, verify the original: its very bytes are hashed.'],
] as const;

function describe(result: Verification, hasCheckpoint: boolean, whoseKey: string): StyledLine[] {
  const { ok, signed, events, first_position: first, last_position: last, first_bad_position: bad, problem } = result;
  if (!ok) {
    const hint = events > 0 ? undefined : FIRST_FAULTS.find(([sign]) => problem?.startsWith(sign))?.[1];
    return [[styled('red', 'FAILED'), [` at position ${bad}.`, problem, hint].filter(Boolean).join(' ')]];
  }
  const remarks = [
    signed
      ? `Every seal is signed by a key that ${whoseKey}.`
      : 'NOT every seal is signed, so whoever held the database could have rewritten it.',
    `No seal came more than ${result.longest_delay_seconds} s after its first event.`,
    hasCheckpoint ? 'It agrees with the checkpoint.' : 'Without --checkpoint, a cut-off end would not show.',
  ];
  return [
    [styled('green', 'OK'), `: ${events} events, at positions ${first} to ${last}.`],
    ...remarks.map((remark) => [remark]),
  ];
}
