import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { MASK } from '../contract/masks.ts';
import { itemShapes, keywordOf, memberShapes, type Shape } from '../schema/shapes.ts';
import { mapValues } from '../base/values.ts';
import { Scrubber } from '../base/text/scrubber.ts';
import { looksRandom } from '../base/text/secret-signs.ts';
import { isOrdinary } from '../base/text/spellings.ts';

/** Comparing each secret with the other arguments takes time, and a call that has more is refused. */
const MOST_COMPARED = 100;
const NONE = new Scrubber([]);

export interface Masked {
  shown: JsonObject;
  /** The values to scrub from whatever the call produces. */
  secrets: string[];
}

/** Masks each value that any shape of its schema marks `secret`. */
export function maskSecrets(args: JsonObject, shapes: readonly Shape[]): Masked {
  const secrets: string[] = [];
  const members = (object: JsonObject, owners: readonly Shape[]): JsonObject =>
    mapValues(object, (value, name) => mask(value, memberShapes(owners, name) ?? []));

  function mask(value: unknown, own: readonly Shape[]): unknown {
    if (value !== null && keywordOf(own, 'secret') === true) {
      for (const text of textsIn(value)) if (text !== '') secrets.push(text);
      return MASK;
    }
    if (Array.isArray(value)) return value.map((item, index) => mask(item, itemShapes(own, index)));
    return isJsonObject(value) ? members(value, own) : value;
  }
  const shown = members(args, shapes);
  return { shown, secrets: secrets.length > MOST_COMPARED ? secrets : notStatedOpenly(secrets, shown) };
}

/**
 * A word, a number or a command that the other arguments hold too is there for all to read. Scrubbing it would only let
 * an agent take an amount out of the preview, or a command out of the record, by giving it again as a secret.
 */
function notStatedOpenly(secrets: string[], shown: JsonObject): string[] {
  let json: string | undefined;
  return secrets.filter((secret) => {
    if (!isOrdinary(secret) && !/[\s/]/.test(secret)) return true;
    if (/^[\w+/=-]{16,}$|^-----BEGIN/.test(secret) && looksRandom(secret)) return true;
    json ??= JSON.stringify(shown);
    return NONE.with([secret]).json(json) === json;
  });
}

function textsIn(value: unknown): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/** Whether a value of these shapes is a plain one that can be shown even when it is wrong. */
export function isOpenScalar(shapes: readonly Shape[] | undefined): boolean {
  if (shapes === undefined || keywordOf(shapes, 'secret') === true) return false;
  return shapes.every((shape) => !shape.types.has('object') && !shape.types.has('array'));
}
