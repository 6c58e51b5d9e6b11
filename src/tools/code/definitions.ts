import type { Node } from 'web-tree-sitter';
import { kindOfValue, namesIn, wrapsModule } from './bindings.ts';
import type { Definition, SymbolType, Use } from './outline.ts';

/** One match of a query from `queries.ts`, which explains the roles. */
export interface Found {
  role: string;
  node: Node;
  name: Node | undefined;
  value: Node | undefined;
  owner: Node | undefined;
}

/** What the match that is being read lies inside. */
interface Holder {
  id: number;
  name: string | undefined;
  kind: 'type' | 'namespace' | 'function' | 'variable';
  end: number;
  /** It gives a name to a value, which may repeat that name: `const Knob = memo(function Knob() {})`. */
  isAlias: boolean;
}

const CONSTRUCTORS = new Set(['constructor', '__init__', '__post_init__']);
/** An owner that is no class, and makes no method of a function. */
const MODULE = /^(?:module|(?:module\.)?exports|window|global|globalThis)$/;
const RUST_KEYWORD = /(?<![\w'*&]|<\s*)(?:(fn)|(struct|enum|union|trait|type|mod)|const|static(?:\s+(?:ref|mut))?)\s+$/;

/** What a parser takes for a name where a macro or an `#ifdef` has led it astray. */
const KEYWORD = /^(?:if|else|for|while|switch|return|sizeof|void|this)$/;

/** The definitions, each with its parent, and how the name that ends at each offset is defined or declared. */
export function definitionsOf(matches: Found[], source: string): { definitions: Definition[]; uses: Map<number, Use> } {
  const definitions: Definition[] = [];
  const uses = new Map<number, Use>();
  const open: Holder[] = [];
  /** These count only if nothing else in the file defines the same name. */
  const fallbacks: { definition: Definition; nameEnd: number }[] = [];
  for (const found of inOrder(matches, source)) {
    const { role, node, start, end } = found;
    while ((open.at(-1)?.end ?? Number.POSITIVE_INFINITY) <= start) open.pop();
    const isLocal = holderIn(open)?.kind === 'function';
    if (role === 'local' && !isLocal && !wrapsModule(node))
      open.push({ id: node.id, name: undefined, kind: 'function', end, isAlias: false });
    if (found.name === undefined || (role === 'variable' && isLocal)) continue;

    // Each reading of a node's type is a call into WebAssembly.
    const isTypedef = role === 'class' && node.type === 'type_definition';
    for (const named of namesIn(found.name, isTypedef)) {
      const nameEnd = named.endIndex;
      const [name = '', qualifier] = stepsOf(named, source.slice(named.startIndex, nameEnd));
      const kind = uses.has(nameEnd) ? undefined : kindOf(found, name, named === found.name, source);
      if (kind === 'import' || kind === 'declaration') uses.set(nameEnd, kind);
      if (kind === undefined || kind === 'import' || kind === 'declaration') continue;
      // One node may define several names, as `int a, b` does, and only the first of them holds what is inside it.
      const isSibling = open.at(-1)?.id === node.id;
      const place = placeOf(found, kind, qualifier, isSibling ? open.slice(0, -1) : open);
      if (place === undefined) continue;
      const outer = open.findLast((each) => each.name !== undefined);
      const isRepeat = outer?.isAlias === true && outer.name === name && kind !== 'variable';
      const isAlias = isTypedef || found.value !== undefined || node.type === 'pair';
      const holds = !isSibling && (kind !== 'variable' || !found.value?.type.startsWith('assignment'));
      if (holds) open.push({ id: node.id, name, kind: HOLDS[kind], end, isAlias });
      if (kind === 'scope') continue;
      const { row, column } = named.endPosition;
      const definition = { name, type: place.type, line: row + 1, column, parent: place.parent };
      uses.set(nameEnd, role === 'overload' ? 'declaration' : place.type);
      if (place.isFallback) fallbacks.push({ definition, nameEnd });
      else if (!isRepeat) definitions.push(definition);
    }
  }

  const keyOf = ({ parent, name }: Definition): string => `${parent}.${name}`;
  const defined = new Set(definitions.map(keyOf));
  for (const { definition, nameEnd } of fallbacks) {
    if (!defined.has(keyOf(definition))) definitions.push(definition);
    else if (uses.get(nameEnd) !== 'declaration') uses.delete(nameEnd);
    defined.add(keyOf(definition));
  }
  return { definitions: definitions.sort((a, b) => a.line - b.line || a.column - b.column), uses };
}

/** What holds a match comes before it. Of two matches of one node, the one that says more comes first. */
function inOrder(matches: Found[], source: string): (Found & { start: number; end: number })[] {
  const lateness = ({ role }: Found): number => Number(role === 'variable' || role === 'local');
  return matches
    .map((match) => (match.role === 'declarator' ? ofDeclarator(match, source) : match))
    .map(({ role, node, name, value, owner }) => ({
      role,
      node,
      name,
      value,
      owner,
      start: node.startIndex,
      end: node.endIndex,
    }))
    .sort((a, b) => a.start - b.start || b.end - a.end || lateness(a) - lateness(b));
}

const holderIn = (open: readonly Holder[]): Holder | undefined => open.findLast(({ kind }) => kind !== 'variable');

/** A definition's type and parent, which depend on where it stands. Undefined for a local variable. */
function placeOf(
  { role, node, owner }: Found,
  kind: Kind,
  qualifier: string | undefined,
  open: readonly Holder[],
): { type: SymbolType; parent: string | null; isFallback: boolean } | undefined {
  const holder = holderIn(open);
  const ownerText = owner?.text ?? '';
  const isOfSelf = ownerText === 'this' || ownerText === 'self';
  const isField = role === 'field' || (isOfSelf && CONSTRUCTORS.has(holder?.name ?? ''));
  if (kind === 'variable' && !isField && (role === 'callable' || isOfSelf || holder?.kind === 'function'))
    return undefined;
  const ownType = isField || isOfSelf ? open.findLast((each) => each.kind === 'type') : undefined;
  const ofOwner = isOfSelf ? undefined : ownerNamed(ownerText);
  const parent = qualifier ?? ofOwner ?? (ownType ?? open.findLast(({ name }) => name !== undefined))?.name ?? null;
  const isMember = isOfSelf || node.type === 'pair' || ownerText.endsWith('.prototype');
  const isMethod = kind === 'function' && (isMember || holder?.kind === 'type' || qualifier !== undefined);
  return {
    type: kind === 'namespace' || kind === 'scope' ? 'class' : isMethod ? 'method' : kind,
    parent,
    // `this.total = this.total.bind(this)` and `exports.total = total` repeat what is defined elsewhere.
    isFallback:
      role === 'overload' || isField || (kind === 'variable' && (owner !== undefined || node.type === 'pair')),
  };
}

const HOLDS = {
  function: 'function',
  method: 'function',
  class: 'type',
  scope: 'type',
  namespace: 'namespace',
  variable: 'variable',
} as const;

type Kind = keyof typeof HOLDS;
const isKind = (role: string): role is Kind => Object.hasOwn(HOLDS, role);

/** `isWhole` is false for one of a pattern's names, of which the value says little. */
function kindOf(
  { role, node, value, owner }: Found,
  name: string,
  isWhole: boolean,
  source: string,
): Kind | 'import' | 'declaration' | undefined {
  const { startIndex } = node;
  if (name === '' || (KEYWORD.test(name) && node.childForFieldName('declarator'))) return undefined;
  if (name === '_' && (role === 'variable' || node.type === 'var_spec')) return undefined;
  if (value !== undefined) {
    // TypeScript's compiler writes `exports.total = void 0` at the top, ahead of the definition.
    if (
      /^(?:exports\.[\w$]+ = )*void 0/.test(
        source.slice(value.startIndex, Math.min(value.endIndex, value.startIndex + 5000)),
      )
    )
      return undefined;
    const kind = kindOfValue(name, value, source);
    // `module.exports` stands in for the name of a function or a class that has none.
    if (name === 'exports' && owner && (kind === 'variable' || value.childForFieldName('name'))) return undefined;
    return isWhole || kind === 'import' ? kind : 'variable';
  }
  if (role === 'item') {
    const [keyword, isFunction, isClass] =
      RUST_KEYWORD.exec(source.slice(Math.max(startIndex - 20, 0), startIndex)) ?? [];
    if (keyword === undefined || name === 'ref') return undefined;
    return isFunction ? 'function' : isClass ? 'class' : 'variable';
  }
  if (
    role === 'signature' ||
    (role === 'variable' && source.startsWith('extern ', startIndex) && !node.text.includes('='))
  )
    return 'declaration';
  return isKind(role) ? role : role === 'overload' ? 'function' : 'variable';
}

/** A declarator of C belongs to a definition or to a prototype. A pure virtual method has no other definition. */
function ofDeclarator(found: Found, source: string): Found {
  let { node } = found;
  while (node.type.endsWith('_declarator') && node.parent) node = node.parent;
  const isPure = node.type === 'field_declaration' && /=\s*0\s*;$/.test(source.slice(node.startIndex, node.endIndex));
  return { ...found, node, role: node.type === 'function_definition' || isPure ? 'function' : 'signature' };
}

/** `*Cart[T]` and `shop.Cart.prototype` give Cart. */
function ownerNamed(text: string): string | undefined {
  if (MODULE.test(text)) return undefined;
  return /[\p{ID_Continue}$]+$/u.exec(text.replace(/\[.*\]$|\.prototype$/s, ''))?.[0];
}

/** `geo::Box<T>::area` gives area, Box and geo. */
function stepsOf(node: Node, text: string): string[] {
  if (/^[\w$#]+$/.test(text)) return [text];
  const { type } = node;
  if (type === 'string') return [text.slice(1, -1)];
  if (type === 'computed_property_name' || type === 'operator_name') return [text];
  if (type === 'operator_cast') return [text.replace(/\s*\([^]*/, '')];
  const [path = '', operator] = text.split(/\b(?=operator\b)/);
  const steps = path
    .replace(/<.*>(?=::)|<.*>$|\[.*\]|^[*&]+(?:'\w+ |mut )*/gs, '')
    .split(type === 'nested_identifier' ? '.' : '::');
  return [...steps.map((step) => /[^\s*&]*(?=\s*$)/.exec(step.replace(/\([^]*/, ''))?.[0] ?? ''), operator ?? '']
    .filter(Boolean)
    .reverse();
}
