import { readFileSync } from 'node:fs';
import { messageOf, StartupError } from '../contract/errors.ts';

const read = new Map<string, string>();

/**
 * The text of the file that `DATABASE_URL_FILE` names, unless `DATABASE_URL` is set. It is read once, since the process
 * may give up the right to read it, and it never enters the environment, which a child could inherit.
 */
export function databaseUrlFromFile({
  DATABASE_URL: url,
  DATABASE_URL_FILE: file,
}: NodeJS.ProcessEnv): string | undefined {
  if (url || !file) return undefined;
  let text: string;
  try {
    text = read.get(file) ?? readFileSync(file, 'utf8').trim();
  } catch (error) {
    throw new StartupError(`Cannot read DATABASE_URL_FILE: ${messageOf(error)}.`);
  }
  // Taken as unset, it would turn a shared database into the embedded one.
  if (text === '') throw new StartupError(`DATABASE_URL_FILE names ${file}, which is empty.`);
  read.set(file, text);
  return text;
}
