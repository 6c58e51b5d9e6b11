import { readFileSync } from 'node:fs';
import { unescape } from 'node:querystring';
import { fileURLToPath } from 'node:url';
import { codeOf, messageOf } from '../../../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../../../contract/fields.ts';
import { pointerSteps } from '../../../schema/walk.ts';
import { child } from '../../../base/values.ts';
import { quote } from '../../../base/text/cut.ts';
import { DocumentError, parse } from './parse.ts';

export type Dialect = '2.0' | '3.0' | '3.1';

/** References that fork and join again multiply, so a small document could take for ever to read. */
const MAX_STEPS = 200_000;

/** An OpenAPI or Swagger document, and what its references name. Nothing is ever fetched for a reference. */
export class Document {
  /** Where it was read: a `file:` address, or the one from which it was fetched. */
  readonly address: URL;
  readonly root: JsonObject;
  readonly dialect: Dialect;
  /** The other files that references have named so far, whether or not they exist. */
  readonly files = new Set<string>();
  readonly #parsed = new Map<string, unknown>();
  readonly #targets = new Map<string, unknown>();
  #steps = 0;

  /** With no `bytes`, `address` is a file to read. */
  constructor(address: URL, bytes: Uint8Array = bytesOf(fileURLToPath(address))) {
    const root = parse(bytes);
    if (!isJsonObject(root)) throw new DocumentError(NO_DOCUMENT);
    this.address = address;
    this.root = root;
    this.dialect = dialectOf(root);
    this.#parsed.set(address.href, root);
  }

  /** What a `$ref` names. It throws if that is nothing. */
  target(ref: string): unknown {
    if (++this.#steps > MAX_STEPS) throw new Error('its references are too many to follow');
    if (!this.#targets.has(ref)) this.#targets.set(ref, this.#find(ref));
    return this.#targets.get(ref);
  }

  /** Gives the next operation its own allowance of references to follow. */
  renew(): void {
    this.#steps = 0;
  }

  #find(ref: string): unknown {
    const [file = '', ...fragment] = ref.split('#');
    const pointer = unescape(fragment.join('#'));
    const start = file === '' ? this.root : this.#other(file, ref);
    const found = /^(?:\/|$)/.test(pointer) ? pointerSteps(pointer).reduce(child, start) : undefined;
    if (found === undefined || found === null) throw new Error(`the $ref ${quote(ref)} names nothing`);
    return found;
  }

  /** A parameter, a body or the like, which may be a reference to one. `what` names it in a message. */
  object(given: unknown, what: string): JsonObject {
    const seen = new Set<unknown>();
    let node = given;
    while (isJsonObject(node) && typeof node.$ref === 'string') {
      const { $ref: ref, ...beside } = node;
      if (seen.has(ref)) throw new Error(`the $ref ${quote(ref)} leads back to itself`);
      seen.add(ref);
      const target = this.target(ref);
      node = isJsonObject(target) ? { ...target, ...beside } : target;
    }
    if (!isJsonObject(node)) throw new Error(`${what} must be an object`);
    return node;
  }

  #other(file: string, ref: string): unknown {
    const address = URL.parse(file, this.address.href);
    if (address !== null && this.#parsed.has(address.href)) return this.#parsed.get(address.href);
    if (address?.protocol !== 'file:' || address.host !== '' || this.address.protocol !== 'file:')
      throw new Error(`the $ref ${quote(ref)} is in another document, which is never fetched. Bundle them into one`);
    const path = fileURLToPath(address);
    this.files.add(path);
    try {
      this.#parsed.set(address.href, parse(bytesOf(path)));
    } catch (error) {
      throw new DocumentError(`${path}, which the $ref ${quote(ref)} names: ${messageOf(error)}`);
    }
    anchor(this.#parsed.get(address.href), address, new Set());
    return this.#parsed.get(address.href);
  }
}

const NO_DOCUMENT = 'it is no OpenAPI document, since it has neither "openapi" nor "swagger" at its top';

function dialectOf({ openapi, swagger }: JsonObject): Dialect {
  const stated = openapi ?? swagger;
  if (typeof stated !== 'string' && typeof stated !== 'number') throw new DocumentError(NO_DOCUMENT);
  // YAML reads an unquoted 3.0 as the number 3.
  const version = String(stated).trim();
  if (/^2(?:\.0)*$/.test(version)) return '2.0';
  if (/^3(?:$|\.0(?!\d))/.test(version)) return '3.0';
  if (/^3\.1(?!\d)/.test(version)) return '3.1';
  throw new DocumentError(`its version is ${quote(version)}, and only Swagger 2 and OpenAPI 3.0 and 3.1 are read`);
}

function bytesOf(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    const reason = { ENOENT: 'there is no such file', EISDIR: 'it is a folder' }[codeOf(error) ?? ''];
    throw new DocumentError(reason ?? messageOf(error));
  }
}

/** Makes the references of another file absolute, so that they mean the same wherever they are met. */
function anchor(node: unknown, base: URL, seen: Set<unknown>): void {
  if (typeof node !== 'object' || node === null || seen.has(node)) return;
  seen.add(node);
  if (isJsonObject(node) && typeof node.$ref === 'string')
    node.$ref = URL.parse(node.$ref, base.href)?.href ?? node.$ref;
  for (const inner of Object.values(node)) anchor(inner, base, seen);
}

/** A name or a text. YAML makes a number of one that is all digits. */
export function wordsOf(value: unknown): string {
  return typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
}
