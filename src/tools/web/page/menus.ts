import { type Element, find, isElement, oneLine, setOf, UNSEEN } from './tree.ts';

/** Nothing inside one of these is left out. */
const CONTENT = setOf('main article section blockquote figure details dl pre');
/** An element that directly holds one of these is a piece of writing, whatever its own tag is. */
const WRITING = setOf('h1 h2 p');
/** A menu has none of these. One that seems to has usually lost its end tag, and holds the page. */
const NEVER_IN_MENU = setOf('main article h1 pre blockquote table sup');
const FEW_CHARACTERS = 200;

function isArticle({ tag, attributes: { role } }: Element): boolean {
  return tag === 'main' || tag === 'article' || role === 'main' || role === 'article';
}

/** Whether nearly all of an element is links. The way to the next page of an article does not count as a menu. */
function isMenu(element: Element): boolean {
  const isTelling = (each: Element): boolean =>
    NEVER_IN_MENU.has(each.tag) || isArticle(each) || /\bnext\b/i.test(each.attributes.rel ?? '');
  if (find(element, isTelling)) return false;
  let [linked, plain, longest] = [0, 0, 0];
  function count({ tag, children }: Element, isInLink: boolean): void {
    for (const child of UNSEEN.has(tag) ? [] : children) {
      if (isElement(child)) count(child, isInLink || child.tag === 'a');
      else if (isInLink) linked += oneLine(child).length;
      else {
        const { length } = oneLine(child);
        [plain, longest] = [plain + length, Math.max(longest, length)];
      }
    }
  }
  count(element, false);
  return plain <= FEW_CHARACTERS || (plain <= linked / 4 && longest <= FEW_CHARACTERS / 2);
}

/**
 * The parts that the page itself marks as the site's navigation or footer, and that hold little but links. No id or class
 * counts: `cookies`, `related` and `sidebar` are also what the sections of a manual are called.
 */
export function findMenus(root: Element): Set<Element> {
  const menus = new Set<Element>();
  const hasArticle = find(root, isArticle) !== undefined;
  function visit(element: Element): void {
    const { tag, attributes, children } = element;
    const role = attributes.role ?? { nav: 'navigation', footer: 'contentinfo' }[tag];
    if (role === 'navigation' || (role === 'contentinfo' && hasArticle)) {
      if (isMenu(element)) menus.add(element);
    } else if (!CONTENT.has(tag) && !isArticle(element)) {
      const inner = children.filter(isElement);
      if (tag === 'body' || tag === 'header' || !inner.some((child) => WRITING.has(child.tag))) inner.forEach(visit);
    }
  }
  visit(root);
  return menus;
}
