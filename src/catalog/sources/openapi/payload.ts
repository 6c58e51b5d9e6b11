import { hash } from 'node:crypto';
import { basename } from 'node:path';
import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { isMethodOverride } from '../../../guards/network/guard.ts';
import { withFile } from '../../../guards/workspace/anchor.ts';
import type { WorkspaceGuard } from '../../../guards/workspace/guard.ts';
import { child, objectOf } from '../../../base/values.ts';
import { counted } from '../../../base/text/counted.ts';
import { quote } from '../../../base/text/cut.ts';
import { writeExactly } from '../../../base/text/numbers.ts';
import { type Body, type Field, folded, isJsonType, type Plan } from './plan.ts';
import {
  assignments,
  type Encode,
  type Pair,
  pairsOf,
  percent,
  refusal,
  requireFilled,
  scalar,
  verbatim,
} from './styles.ts';

/** The body of a request. */
export interface Payload {
  type: string;
  /** What an approver reads. A file stands in it with a digest of its content. */
  shown: string;
  content: string | Buffer | FormData;
}

interface Upload {
  name: string;
  type: string;
  bytes: Buffer;
  shown: string;
}

/** A file is held in memory, so that what is sent is exactly what was compared with the approved preview. */
const MAX_UPLOAD_BYTES = 64 * 1024 * 1024;

/** Undefined if the call has no body. */
export async function payloadOf(plan: Plan, args: JsonObject, workspace: WorkspaceGuard): Promise<Payload | undefined> {
  const { body } = plan;
  const value = body && valueOf(plan, body, args);
  if (body === undefined || value === undefined) return undefined;
  requireOwnMethod(body, value);
  const uploads = new Uploads(workspace);
  // Many frameworks read the query and the body as one set of parameters.
  const taken = [...[...body.fields, ...plan.parameters].map(({ name }) => name), ...body.withheld];
  const text = (content: string): Payload => ({ type: body.type, shown: content, content });
  switch (body.kind) {
    case 'json':
      return text(writeExactly(value));
    case 'text':
      return text(scalar('body', value));
    case 'form': {
      const pairs = fieldsOf(body, value).flatMap(([field, each]) => textPairs(taken, field, each, percent));
      return text(assignments(pairs).join('&'));
    }
    case 'multipart':
      return multipart(body, taken, value, uploads);
    default: {
      const { type, shown, bytes } = await uploads.read('body', value, body.type, true);
      return { type, shown, content: bytes };
    }
  }
}

function valueOf({ parameters }: Plan, { names, withheld, isRequired }: Body, args: JsonObject): unknown {
  if (names === undefined) return child(args, 'body');
  const own = Object.entries(args).filter(([name]) => !parameters.some(({ argument }) => argument === name));
  // Only a body that takes any name lets an unlisted one get this far.
  const known = [...names, ...withheld, ...parameters.map(({ name }) => name)];
  for (const [name] of own.filter(([each]) => !names.includes(each))) {
    if (withheld.includes(name)) throw refusal(name, 'is read-only');
    const alike = known.find((each) => folded(each) === folded(name));
    if (alike !== undefined) throw refusal(name, `could be taken for ${quote(alike)}`);
  }
  return own.length > 0 || isRequired ? Object.fromEntries(own) : undefined;
}

function requireOwnMethod({ names = [], fields }: Body, value: unknown): void {
  const isListed = (name: string): boolean => names.includes(name) || fields.some((field) => field.name === name);
  const override = Object.keys(objectOf(value)).find((name) => isMethodOverride(name) && !isListed(name));
  if (override !== undefined) throw refusal(override, 'could turn the request into one of another method');
}

function fieldsOf({ fields }: Body, value: unknown): [Field, unknown][] {
  if (!isJsonObject(value)) throw refusal('body', 'is a form, so it must be an object');
  return Object.entries(value).map(([name, each]) => [
    fields.find((field) => field.name === name) ?? { name, isFile: false, type: undefined, style: undefined },
    each,
  ]);
}

/** With no style, each item of a list is a field of its own, and an object is JSON. */
function textPairs(taken: readonly string[], { name, type, style }: Field, value: unknown, encode: Encode): Pair[] {
  if (style !== undefined) return pairsOf([{ ...style, name, value }], taken, encode);
  const key = encode(scalar(name, name));
  // A text in a field of JSON is that JSON already.
  if (isJsonType(type ?? ''))
    return [[key, encode(typeof value === 'string' ? scalar(name, value) : writeExactly(value))]];
  if (Array.isArray(value)) requireFilled(name, value);
  return [value].flat().map((item) => [key, encode(isNested(item) ? writeExactly(item) : scalar(name, item))]);
}

const isNested = (value: unknown): boolean => isJsonObject(value) || Array.isArray(value);

async function multipart(body: Body, taken: readonly string[], value: unknown, uploads: Uploads): Promise<Payload> {
  const [content, lines]: [FormData, string[]] = [new FormData(), []];
  for (const [field, given] of fieldsOf(body, value)) {
    const { name, isFile, style } = field;
    if (isFile) {
      requireFilled(name, given);
      for (const path of [given].flat()) {
        const upload = await uploads.read(name, path, field.type, body.names !== undefined && !Array.isArray(given));
        content.append(name, new Blob([upload.bytes], { type: upload.type }), upload.name);
        lines.push(`${name}: ${upload.shown}`);
      }
      continue;
    }
    const type = style
      ? undefined
      : (concrete(field.type) ?? ([given].flat().some(isNested) ? 'application/json' : undefined));
    for (const [key, text] of textPairs(taken, field, given, verbatim)) {
      // FormData would rewrite the line ends of a plain text. A part with an empty file name is no file.
      if (type === undefined && !/[\r\n]/.test(text)) content.append(key, text);
      else content.append(key, new Blob([text], { type: type ?? 'text/plain; charset=utf-8' }), '');
      lines.push(`${/^[\w[\].-]+$/.test(key) ? key : JSON.stringify(key)}: ${JSON.stringify(text)}`);
    }
  }
  return { type: 'multipart/form-data', shown: lines.join('\n'), content };
}

/** The type, unless it is a list or a range of types. */
const concrete = (type: string | undefined): string | undefined => (type && !/[*,]/.test(type) ? type : undefined);

/** Reads the files of one call. */
class Uploads {
  readonly #workspace: WorkspaceGuard;
  #room = MAX_UPLOAD_BYTES;

  constructor(workspace: WorkspaceGuard) {
    this.#workspace = workspace;
  }

  /** `isDeclared` says that the argument is among the tool's `paths`, so that policy has seen where it leads. */
  async read(argument: string, given: unknown, stated: string | undefined, isDeclared: boolean): Promise<Upload> {
    const path = scalar(argument, given);
    const place = await this.#workspace.find(path, 'read');
    this.#workspace.requireContentShown(place);
    if (!isDeclared && place.relative !== path)
      throw refusal(argument, `must name each file by its plain path in the workspace, and ${quote(path)} is not one`);
    const bytes = await withFile(place, async (file) => {
      this.#room -= (await file.stat()).size;
      if (this.#room < 0) throw refusal(argument, `takes the files of this call past ${MAX_UPLOAD_BYTES} bytes`);
      return file.readFile();
    });
    const type = await typeOf(bytes, stated);
    const facts = [counted(bytes.length, 'byte'), type, `SHA-256 ${hash('sha256', bytes)}`].join(', ');
    return {
      name: basename(place.relative),
      type,
      bytes,
      shown: `[the file ${JSON.stringify(place.relative)}: ${facts}]`,
    };
  }
}

/** The type that the document states. If it leaves a choice, the file's own. */
async function typeOf(bytes: Buffer, stated: string | undefined): Promise<string> {
  const only = concrete(stated);
  if (only !== undefined) return only;
  const { fileTypeFromBuffer } = await import('file-type');
  return (await fileTypeFromBuffer(bytes))?.mime ?? 'application/octet-stream';
}
