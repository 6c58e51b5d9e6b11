import { type DefaultTreeAdapterMap, type DefaultTreeAdapterTypes as Dom, html, Parser, Token } from 'parse5';
import { type Element, isElement, type HtmlNode, setOf } from './tree.ts';

const WRAPPERS = setOf('div span font b i u em strong small big center section article blockquote');
const ROWS_AND_CELLS = setOf('tbody thead tfoot tr td th');
const [MAX_WRAPPED_DEPTH, MAX_DEPTH] = [256, 512];
const MAX_REOPENED = 12;

/**
 * The standard's algorithm looks through all open elements at each tag, which takes quadratic time on a page that never
 * closes its tags. Past a certain depth this parser makes siblings of them, as browsers do. It starts with mere wrappers,
 * so that a table or a list down there keeps its shape. parse5 does not promise to keep this class, so it is pinned.
 */
class ShallowParser extends Parser<DefaultTreeAdapterMap> {
  override onStartTag(token: Token.TagToken): void {
    const { current, stackTop: depth } = this.openElements;
    const tagName = current?.nodeName.toLowerCase() ?? '';
    const limit = WRAPPERS.has(tagName) && WRAPPERS.has(token.tagName) ? MAX_WRAPPED_DEPTH : MAX_DEPTH;
    if (depth >= limit && !ROWS_AND_CELLS.has(token.tagName))
      this.onEndTag({ ...token, type: Token.TokenType.END_TAG, tagName, tagID: html.getTagID(tagName) });
    // Each paragraph opens again every `font` or `b` that was left open before it. The latest few are enough.
    let oldest = this.activeFormattingElements.newest;
    for (let kept = 0; kept < MAX_REOPENED && oldest && 'element' in oldest; kept++) oldest = oldest.older;
    if (oldest && 'element' in oldest) this.activeFormattingElements.removeEntry(oldest);
    super.onStartTag(token);
  }
}

/** Rewrites the two things that XHTML has and HTML would misread. An unclosed `<script/>` would swallow the page. */
export function htmlOfXhtml(source: string): string {
  return source.replace(
    /<!\[CDATA\[(.*?)(?:\]\]>|$)|<(?!br\b)([\w:-]+)(\s[^<>]*)?\/>/gs,
    (_all, text: string | undefined, tag: string, attributes: string = '') =>
      text?.replaceAll('&', '&amp;').replaceAll('<', '&lt;') ?? `<${tag}${attributes}></${tag}>`,
  );
}

/** Parses as a browser with no JavaScript does, and puts shadow trees and streamed parts where a person sees them. */
export function parse(source: string): Element {
  const document = ShallowParser.parse<DefaultTreeAdapterMap>(source, { scriptingEnabled: false });
  return { tag: 'html', attributes: {}, children: nodesOf(document, { streamed: takeStreamed(document) }) };
}

interface Scope {
  /** The parts that React sent after the rest of the page, by their number. */
  streamed: Map<string, Dom.Element>;
  /** Inside a shadow tree, the host's children by the name of their slot. */
  slotted?: Map<string, HtmlNode[]>;
}

function attributeOf(node: Dom.Node, wanted: string): string | undefined {
  return 'attrs' in node ? node.attrs.find(({ name }) => name === wanted)?.value : undefined;
}

/** React sends a late part as a hidden `S:1`, and a script moves it to the template `B:1` or `P:1`. */
function takeStreamed(document: Dom.Document): Scope['streamed'] {
  const [parts, places] = [new Map<string, Dom.Element>(), new Set<string>()];
  function visit(parent: Dom.ParentNode): void {
    for (const node of parent.childNodes) {
      if (!('tagName' in node)) continue;
      const id = attributeOf(node, 'id') ?? '';
      if (/S:[\da-f]+$/.test(id)) parts.set(partName(id), node);
      else if (node.tagName === 'template') places.add(partName(id));
      visit(node);
    }
  }
  visit(document);
  const streamed: Scope['streamed'] = new Map();
  for (const [name, part] of parts) {
    if (!places.has(name)) continue;
    streamed.set(name, { ...part });
    part.childNodes = [];
  }
  return streamed;
}

function partName(id: string): string {
  return id.replace(/[BPS](?=:[\da-f]+$)/, '');
}

function nodesOf(parent: Dom.ParentNode, scope: Scope, nodes: HtmlNode[] = []): HtmlNode[] {
  // What a streamed part replaces, such as "Loading", ends at a comment `/$`, and may hold pairs of such comments.
  let placeholders = 0;
  for (const [at, node] of parent.childNodes.entries()) {
    if (placeholders > 0) {
      if ('data' in node) placeholders += node.data === '/$' ? -1 : Number(node.data.startsWith('$'));
    } else if ('value' in node) nodes.push(node.value);
    else if ('content' in node) {
      const id = attributeOf(node, 'id') ?? '';
      const part = scope.streamed.get(partName(id));
      scope.streamed.delete(partName(id));
      if (part) nodesOf(part, scope, nodes);
      const before = parent.childNodes[at - 1];
      if (part && before && 'data' in before && before.data === '$?') placeholders = 1;
      // Vue and Alpine keep parts of the page itself in templates, until a condition holds.
      if (node.attrs.some(({ name }) => /^(?:[vx]-|#)/.test(name)))
        nodes.push({ tag: 'span', attributes: { hidden: '' }, children: nodesOf(node.content, scope) });
    } else if ('tagName' in node) nodes.push(elementOf(node, scope));
  }
  return nodes;
}

function elementOf(node: Dom.Element, scope: Scope): Element {
  const attributes: Element['attributes'] = {};
  for (const { name, value } of node.attrs) attributes[name] = value;
  // XHTML may write MathML with a prefix.
  const tag = node.namespaceURI === html.NS.SVG ? `svg:${node.tagName}` : node.tagName.replace(/^(?:m|mml):/, '');
  const filling = tag === 'slot' ? scope.slotted?.get(attributes.name ?? '') : undefined;
  if (filling) scope.slotted?.delete(attributes.name ?? '');
  const children = filling ?? nodesOf(node, scope);
  const shadow = node.childNodes.find(
    (child) => attributeOf(child, 'shadowrootmode') ?? attributeOf(child, 'shadowroot'),
  );
  if (shadow === undefined || !('content' in shadow)) return { tag, attributes, children };
  const slotted = new Map<string, HtmlNode[]>();
  for (const child of children) {
    const name = (isElement(child) && child.attributes.slot) || '';
    if (!slotted.get(name)?.push(child)) slotted.set(name, [child]);
  }
  const shown = nodesOf(shadow.content, { ...scope, slotted });
  const unslotted = { tag: 'span', attributes: { hidden: '' }, children: [...slotted.values()].flat() };
  return { tag, attributes, children: [...shown, unslotted] };
}
