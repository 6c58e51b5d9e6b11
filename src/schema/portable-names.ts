import { hash } from 'node:crypto';
import type { JsonObject } from '../contract/fields.ts';
import { nodesOf } from './walk.ts';
import { objectOf } from '../base/values.ts';

const PORTABLE = /^[a-zA-Z_]\w{0,63}$/;

/** A name that every model provider accepts, for each property of the schema whose own is not. */
export function portableNames(schema: JsonObject): Map<string, string> {
  const names = [...new Set(nodesOf(schema).flatMap((node) => Object.keys(objectOf(node.properties))))];
  const plain = (name: string): string => name.replace(/\W/g, '_').replace(/^(?=\d|$)/, '_');
  const odd = names.filter((name) => !PORTABLE.test(name));
  return new Map(
    odd.map((name) => {
      const isFree =
        PORTABLE.test(plain(name)) && !names.some((other) => other !== name && plain(other) === plain(name));
      return [name, isFree ? plain(name) : `${plain(name).slice(0, 55)}_${hash('sha256', name).slice(0, 8)}`];
    }),
  );
}
