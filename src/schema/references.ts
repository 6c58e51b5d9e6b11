import { unescape } from 'node:querystring';
import { isJsonObject, type JsonObject } from '../contract/fields.ts';
import { pointerSteps } from './walk.ts';
import { child } from '../base/values.ts';

/** The address of a schema that states none. Nothing is ever fetched, from here or from anywhere. */
const NOWHERE = 'schema://root/';

/** Finds what the references in one schema name, by pointer, `$id` or anchor, and gives each target a plain name. */
export class References {
  /** The schemas that are referred to, but for the root, with their names in `$defs`. */
  readonly targets = new Map<unknown, string>();
  namesRoot = false;
  readonly #root: JsonObject;
  readonly #names = new Set<string>();
  readonly #byAddress = new Map<string, JsonObject>();
  readonly #baseOf = new Map<JsonObject, string>();

  constructor(root: JsonObject) {
    this.#root = root;
  }

  /** `#` or `#/$defs/NAME` for a reference that stands in `owner`. Undefined if it names nothing inside the schema. */
  plainForm(ref: string, owner: JsonObject): string | undefined {
    const target = this.#find(ref, owner);
    if (typeof target !== 'boolean' && !isJsonObject(target)) return undefined;
    this.namesRoot ||= target === this.#root;
    if (target === this.#root) return '#';
    if (!this.targets.has(target)) {
      const stated = /(?:^|[#/])([a-z]\w{0,63})$/i.exec(ref)?.[1];
      const name = stated === undefined || this.#names.has(stated) ? `_${this.targets.size + 1}` : stated;
      this.#names.add(name);
      this.targets.set(target, name);
    }
    return `#/$defs/${this.targets.get(target)}`;
  }

  #find(ref: string, owner: JsonObject): unknown {
    if (this.#baseOf.size === 0) this.#index(this.#root, NOWHERE);
    const [address, fragment] = split(ref, this.#baseOf.get(owner) ?? NOWHERE) ?? [];
    if (fragment === undefined) return undefined;
    if (fragment !== '' && !fragment.startsWith('/')) return this.#byAddress.get(`${address}#${fragment}`);
    const inside = (start: unknown): unknown => pointerSteps(fragment).reduce(child, start);
    // Generators put an `$id` on a part, and still mean the whole document by "#".
    return inside(this.#byAddress.get(address ?? '')) ?? (ref.startsWith('#') ? inside(this.#root) : undefined);
  }

  /** Reads under every key, since OpenAPI keeps its schemas where JSON Schema has no keyword. */
  #index(node: unknown, outerBase: string): void {
    if (typeof node !== 'object' || node === null) return;
    let base = outerBase;
    if (isJsonObject(node)) {
      const id = node.$id ?? node.id;
      const [address = outerBase, fragment] = (typeof id === 'string' && split(id, outerBase)) || [];
      base = address;
      const anchors = [fragment, node.$anchor, node.$dynamicAnchor].filter((name) => typeof name === 'string' && name);
      for (const key of [base, ...anchors.map((name) => `${base}#${String(name)}`)])
        if (!this.#byAddress.has(key)) this.#byAddress.set(key, node);
      this.#baseOf.set(node, base);
    }
    for (const inner of Object.values(node)) this.#index(inner, base);
  }
}

function split(ref: string, base: string): [address: string, fragment: string] | undefined {
  const [path = '', ...fragment] = ref.split('#');
  const address = path === '' ? base : URL.parse(path, base)?.href;
  return address === undefined ? undefined : [address, unescape(fragment.join('#'))];
}
