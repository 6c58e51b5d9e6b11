import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding.js';
import { LineCounter, parseDocument, type YAMLError } from 'yaml';
import { codeOf, messageOf, refuseToStart, StartupError } from '../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';

/** The default file, and the name that is most easily typed in its place. */
export function defaultFiles(cwd: string): [proper: string, lookalike: string] {
  return [resolve(cwd, 'toolbooth.yaml'), resolve(cwd, 'toolbooth.yml')];
}

export function findDefaultFile(cwd: string): string | undefined {
  const [proper, lookalike] = defaultFiles(cwd);
  if (existsSync(proper)) return proper;
  // Starting without it would quietly drop its keys and its policy.
  if (!existsSync(lookalike)) return undefined;
  throw new StartupError(`Found ${lookalike}. Rename it to toolbooth.yaml, or name it with --config.`);
}

export const readConfigFile = (file: string): JsonObject => parseConfig(readText(file), file);

/** YAML, of which JSON is a part. An empty text is an empty configuration. `file` names it in a fault. */
export function parseConfig(source: string, file: string): JsonObject {
  const lineCounter = new LineCounter();
  const text = source.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  // The parser's own pretty errors quote the line, which may hold a key.
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' });
  const faults = [...document.errors, ...document.warnings].map((fault) => {
    const { line, col } = lineCounter.linePos(fault.pos[0]);
    const hasOddSpace = /[^\S \t]/.test(text.split('\n')[line - 1] ?? '');
    return `line ${line}, column ${col}: ${hasOddSpace ? ODD_SPACE : explain(fault)}`;
  });
  let value: unknown;
  try {
    // The round trip refuses an anchor that holds itself.
    if (faults.length === 0) value = JSON.parse(JSON.stringify(document.toJS() ?? {}));
  } catch (error) {
    faults.push(`${messageOf(error).split('\n')[0]}. ${QUOTE_IT}`);
  }
  if (isJsonObject(value)) return value;
  if (faults.length > 0) throw refuseToStart(`${file} is not valid YAML`, faults);
  throw new StartupError(`${file} must be a mapping of settings, such as "policy: { preset: balanced }".`);
}

const ODD_SPACE = 'this line has a no-break or other unusual space. Replace it with a plain one.';
const QUOTE_IT = 'Put a value that starts with *, ! or ${ in quotes.';

function explain({ code, message }: YAMLError): string {
  if (code === 'MULTIPLE_DOCS') return 'a second document starts here. Keep one, and use `profiles` for variants.';
  return /^(?:BAD_ALIAS|TAG_RESOLVE_FAILED|UNEXPECTED_TOKEN)$/.test(code) ? `${message}. ${QUOTE_IT}` : message;
}

function readText(file: string): string {
  let text: string;
  try {
    text = legacyHookDecode(readFileSync(file), 'utf-8');
  } catch (error) {
    const reason = { ENOENT: 'there is no such file', EISDIR: 'it is a folder' }[codeOf(error) ?? ''];
    throw new StartupError(`Cannot read the configuration ${file}: ${reason ?? messageOf(error)}.`);
  }
  if (!text.includes('\ufffd') && !text.includes('\0')) return text;
  throw new StartupError(`${file} is not UTF-8 text. Save it as UTF-8.`);
}
