import { legacyHookDecode } from '@exodus/bytes/encoding.js';
import { isScalar, LineCounter, parseDocument, visit } from 'yaml';
import { messageOf } from '../../../contract/errors.ts';
import { LongNumber } from '../../../contract/long-number.ts';
import { markText, markValue, numberOf } from '../../../base/text/numbers.ts';

/** A fault of a whole document. Any other error that reading throws costs only one operation. */
export class DocumentError extends Error {}

/** Authors repeat one anchor freely, and only anchors inside anchors multiply beyond this. */
const MAX_ALIASES = 10_000;

/** Reads JSON or YAML. Long numbers stay marked, since unmarking a whole document would cost more than parsing it. */
export function parse(bytes: Uint8Array): unknown {
  const text = legacyHookDecode(bytes, 'utf-8');
  return /^\s*\{\s*"/.test(text) ? fromJson(text) : fromYaml(text.replace(/\r\n?/g, '\n'));
}

function fromJson(text: string): unknown {
  try {
    return JSON.parse(markText(text));
  } catch {
    return unmarkedFault(text);
  }
}

/** Parses the text as it came, so that the fault's position is one in the file. */
function unmarkedFault(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const message = messageOf(error);
    // V8 gives either a position, or the ten characters on each side of the fault.
    const [, position] = /at position (\d+)/.exec(message) ?? [];
    const [, dots, around] = /^Unexpected token '.+?', (\.{3})?"(.*)"(?:\.{3})? is not/s.exec(message) ?? [];
    const at = around === undefined ? Number(position ?? text.length) : text.indexOf(around) + (dots ? 10 : 0);
    const lines = text.slice(0, at).split('\n');
    const what = message.replace(/ in JSON at .*| at position .*|, (?:\.{3})?".*/s, '');
    throw new DocumentError(
      `line ${lines.length}, column ${(lines.at(-1) ?? '').length + 1} is not valid JSON: ${what}`,
    );
  }
}

/** The causes that the parser's own message would not lead anyone to. */
function causeIn(line: string): string | undefined {
  if (line.startsWith('```')) return 'Remove the Markdown fence around the document';
  if (/^\s*\/[/*]/.test(line)) return 'Neither YAML nor JSON has comments that start with a slash';
  return /[^\S \t]/.test(line) ? 'The line has a no-break or other unusual space' : undefined;
}

function fromYaml(text: string): unknown {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true, logLevel: 'error' });
  const [fault] = document.errors;
  if (fault !== undefined) {
    const { line, col } = lineCounter.linePos(fault.pos[0]);
    const what =
      causeIn(text.split('\n')[line - 1] ?? '') ??
      (fault.code === 'MULTIPLE_DOCS' ? 'A second document starts here' : fault.message);
    throw new DocumentError(`line ${line}, column ${col} is not valid YAML: ${what}`);
  }
  const anchors = new Set<string | undefined>();
  visit(document, {
    Collection: (_key, { anchor }) => void anchors.add(anchor),
    Alias(_key, { source, range }) {
      if (anchors.has(source)) return;
      const { line } = lineCounter.linePos(range?.[0] ?? 0);
      throw new DocumentError(
        `line ${line} has *${source}, which names no anchor. Put a value that starts with * in quotes`,
      );
    },
    Pair(_key, { key, value }) {
      // An unquoted `$ref: #/components/…` is a comment, and would quietly allow anything.
      if (isScalar(key) && key.value === '$ref' && isScalar(value) && value.value === null) {
        const { line } = lineCounter.linePos(key.range?.[0] ?? 0);
        throw new DocumentError(`line ${line} has an empty $ref. Put a value that starts with # in quotes`);
      }
    },
    Scalar(key, node) {
      anchors.add(node.anchor);
      const number = key !== 'key' && typeof node.value === 'number' && numberOf(node.source ?? '');
      if (number instanceof LongNumber) node.value = markValue(number);
    },
  });
  try {
    return document.toJS({ maxAliasCount: MAX_ALIASES });
  } catch (error) {
    throw new DocumentError(`it is not valid YAML: ${messageOf(error)}`);
  }
}
