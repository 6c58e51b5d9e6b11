import { messageOf } from '../../contract/errors.ts';
import { isJsonObject, type JsonObject } from '../../contract/fields.ts';
import { MASK } from '../../contract/masks.ts';
import { type FieldText, fromField, toField } from './field-text.ts';
import { editableJson, parseExactly } from './json-text.ts';
import { itemSlot, looseVariant, memberSlot, namesIn, requires, type Slot, type Variant, variantFor } from './slots.ts';

/** One value as it stands in a form. It is plain JSON, so that it can be kept. */
export type Entry =
  | { kind: 'unset' | 'null' }
  /** A secret that the server has, and that stays as it is. */
  | { kind: 'kept' }
  | ({ kind: 'text'; isSecret?: boolean; isLong?: boolean } & FieldText)
  | { kind: 'number'; text: string; isSecret?: boolean }
  /** `instead` is what a reload brings back of JSON that may hold a secret. */
  | { kind: 'json'; text: string; isSecret?: boolean; instead?: Entry | undefined }
  | { kind: 'choice'; value?: unknown }
  | { kind: 'list'; items: Entry[] }
  | { kind: 'object'; variant: number; members: [string, Entry][] };

export const UNSET: Entry = { kind: 'unset' };
/** A larger or deeper value than this is edited as JSON, since its fields would freeze the page. */
const [MAX_MEMBERS, MAX_DEPTH] = [100, 10];

/** The variant whose control shows the entry. A value that its schema does not allow still gets one. */
export function variantOf(entry: Entry, { variants }: Slot): Variant {
  const [first = looseVariant('text')] = variants;
  const { kind } = entry;
  if (kind === 'unset' || kind === 'null' || kind === 'kept' || kind === 'json') return first;
  const chosen = entry.kind === 'object' ? variants[entry.variant] : undefined;
  return (chosen?.kind === kind ? chosen : variants.find((each) => each.kind === kind)) ?? looseVariant(kind);
}

/** An empty value of a variant, with those of its members that it must have. */
export function blankOf(variant: Variant, slot: Slot, depth = 0): Entry {
  const { kind, choices } = variant;
  if (kind === 'text' || kind === 'number') return { kind, text: '', isSecret: slot.isSecret };
  if (kind === 'list') return { kind, items: [] };
  if (kind === 'choice') return { kind, value: choices.length === 1 ? choices[0] : undefined };
  const needed = depth < MAX_DEPTH ? namesIn(variant).filter((name) => requires(variant, name)) : [];
  const members = needed.map((name): [string, Entry] => [name, firstBlank(memberSlot(slot, variant, name), depth + 1)]);
  return { kind, variant: slot.variants.indexOf(variant), members };
}

export function firstBlank(slot: Slot, depth = 0): Entry {
  const variant = variantOf(UNSET, slot);
  // An object that may hold itself must be allowed to end.
  return slot.isNullable && variant.kind === 'object' && depth > 0 ? { kind: 'null' } : blankOf(variant, slot, depth);
}

export function entryOf(value: unknown, slot: Slot, depth = 0): Entry {
  const { isSecret, variants } = slot;
  if (value === null) return { kind: 'null' };
  if (isSecret && value === MASK) return { kind: 'kept' };
  if (typeof value === 'boolean' || variants.some(({ choices }) => choices.includes(value)))
    return { kind: 'choice', value };
  if (typeof value === 'string') return { kind: 'text', isSecret, isLong: value.includes('\n'), ...toField(value) };
  if (typeof value === 'number') return { kind: 'number', isSecret, text: JSON.stringify(value) };
  const isSmall = depth < MAX_DEPTH && Object.keys(value ?? {}).length <= MAX_MEMBERS;
  if (isSmall && Array.isArray(value)) {
    const variant = variantOf({ kind: 'list', items: [] }, slot);
    return { kind: 'list', items: value.map((item, at) => entryOf(item, itemSlot(slot, variant, at), depth + 1)) };
  }
  if (!isSmall || !isJsonObject(value)) return { kind: 'json', isSecret, text: editableJson(value) };
  const empty: Entry = { kind: 'object', variant: variantFor(value, slot), members: [] };
  const variant = variantOf(empty, slot);
  const members = Object.entries(value).map(([name, each]): [string, Entry] => [
    name,
    entryOf(each, memberSlot(slot, variant, name), depth + 1),
  ]);
  return { ...empty, members };
}

export function hasTypedSecret(entry: Entry): boolean {
  if (entry.kind === 'list') return entry.items.some(hasTypedSecret);
  if (entry.kind === 'object') return entry.members.some(([, member]) => hasTypedSecret(member));
  return 'text' in entry && entry.isSecret === true && entry.text !== '';
}

/** `edits[2].old_text`, as the server names a place in its faults. */
export function pathTo(parent: string, step: string | number): string {
  if (typeof step === 'number' || !/^[\w$-]{1,80}$/.test(step)) return `${parent}[${JSON.stringify(step)}]`;
  return parent ? `${parent}.${step}` : step;
}

/** What a message says of one place. The form's own faults and the server's both have a line `path: fault` for each. */
export function faultAt(problem: string | undefined, path: string): string | undefined {
  for (const line of problem?.split('\n') ?? []) {
    const at = line.indexOf(`${path}: `);
    if (at >= 0 && /(?:^|^- |^[^:]*\. )$/.test(line.slice(0, at))) return line.slice(at + path.length + 2);
  }
  return undefined;
}

const NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;

/** Undefined if it is left out. */
function valueAt(entry: Entry, path: string, faults: string[]): unknown {
  switch (entry.kind) {
    case 'unset':
      return undefined;
    case 'null':
      return null;
    case 'kept':
      return MASK;
    case 'text':
      return fromField(entry);
    case 'choice':
      return entry.value;
    case 'list':
      return entry.items.map((item, at) => {
        const [before, value] = [faults.length, valueAt(item, pathTo(path, at), faults)];
        if (value === undefined && faults.length === before)
          faults.push(`${pathTo(path, at)}: fill it in, or remove it.`);
        return value;
      });
    case 'object':
      return Object.fromEntries(
        entry.members
          .map(([name, member]) => [name, valueAt(member, pathTo(path, name), faults)])
          .filter(([, value]) => value !== undefined),
      );
    default:
      try {
        if (entry.text.trim() === '') return undefined;
        if (entry.kind === 'number' && !NUMBER.test(entry.text.trim()))
          throw new Error(`${path}: write a number, such as 12 or 0.5.`);
        return parseExactly(entry.text, path || 'Arguments');
      } catch (error) {
        faults.push(messageOf(error));
        return undefined;
      }
  }
}

/** It throws all the faults at once. */
export function argumentsOf(entry: Entry): JsonObject {
  const faults: string[] = [];
  const value = valueAt(entry, '', faults) ?? {};
  if (faults.length > 0) throw new Error(faults.join('\n'));
  if (!isJsonObject(value)) throw new Error('Arguments: write a JSON object, such as {"name": "value"}.');
  return value;
}
