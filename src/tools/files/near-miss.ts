import { MASK } from '../../contract/masks.ts';
import { firstDifference, inWords, kindOfDifference, likeness, spelledOut } from '../../guards/workspace/likeness.ts';
import { head } from '../../base/text/cut.ts';
import { BAD } from './encoding.ts';
import { separatorOf } from './line-ends.ts';
import { CUT_MARK } from './window.ts';

/** A shorter start of `old_text` is found by chance. */
const MIN_LIKENESS = 12;
const SHOWN_CHARACTERS = 100;
const LINE_NUMBER = /^ *\d+(?:\t|→|[:|] )/gm;
const BLOCK = 4096;

/** What is left of a text without its blanks, its control characters and the differences that a reader overlooks. */
const essence = (text: string): string => likeness(text).replace(/[ \p{Cc}]+/gu, '');

/**
 * Says why `old_text` is not in a text. The answer quotes the text, and a part of a secret would not be recognised
 * later, so the text must have its secrets masked already.
 */
export async function whyMissing(masked: string, oldText: string, giveWay: () => Promise<void>): Promise<string> {
  if (oldText.includes(MASK) && masked.includes(oldText)) {
    return `${MASK} stands for a secret, and is not in the file. Match only the text beside it.`;
  }
  if (CUT_MARK.test(oldText)) return 'Leave out the "line cut" mark: it is not part of the file.';
  const text = masked.replace(separatorOf(masked) === '\r' ? /\r/g : /\r{1,2}\n/g, '\n');
  const old = oldText.replaceAll('\r\n', '\n');
  const [blocks, oldBlocks] = [await blocksOf(text, giveWay), await blocksOf(old, giveWay)];
  const [within = '', sought = ''] = [blocks, oldBlocks].map((each) => each.map((block) => block.essence).join(''));
  const length = longestStart(within, sought);
  if (length < sought.length && within.includes(essence(old.replace(LINE_NUMBER, '')))) {
    return "Leave out read_file's line numbers, and the tab after each: they are not part of the file.";
  }
  const firstLine = essence(old.trimStart().split('\n', 1)[0] ?? '').length;
  const stopsAtBadByte = within.includes(sought.slice(0, length) + BAD) && /\P{ASCII}/u.test(old);
  if (stopsAtBadByte && length < sought.length) {
    return `The file has bytes that are not valid text, shown as ${BAD}. If it has another encoding, give the encoding.`;
  }
  if (length === 0 || length < Math.min(MIN_LIKENESS, firstLine))
    return 'Read the file again, and copy the text exactly.';
  // The comparison starts at the first character that is not blank, and goes back to the blanks if nothing else differs.
  const [start, lead] = [offsetOf(blocks, within.indexOf(sought.slice(0, length))), offsetOf(oldBlocks, 0)];
  const blanks = start - blanksBefore(text, start, old.slice(0, lead).includes('\n'));
  const [from, typed] = text.startsWith(old.slice(lead), start) ? [blanks, old] : [start, old.slice(lead)];
  const difference = firstDifference(text.slice(from, from + typed.length + 200), typed);
  return describe(text, from + difference.at, difference.real, difference.typed);
}

function describe(text: string, place: number, real: string, typed: string): string {
  // Line breaks that both have are no part of the difference, which is then one of indentation.
  let shared = 0;
  for (let at = 0; at < real.length && real[at] === typed[at]; at++) if (real[at] === '\n') shared = at + 1;
  const at = place + shared;
  const lineStart = at === 0 ? 0 : text.lastIndexOf('\n', at - 1) + 1;
  const line = text.slice(0, lineStart).split('\n').length;
  const [has, given] = [real.slice(shared), typed.slice(shared)];
  if (at === text.length) return `The file ends in line ${line}, where old_text goes on with ${inWords(given)}.`;
  const isTrailing = /^[^\n]+\n/.test(has) || /^[^\n]+\n/.test(given);
  const where = isTrailing ? ' at its end' : at === lineStart && /^[ \t]/.test(has + given) ? ' as indentation' : '';
  const told = (part: string): string => inWords(isTrailing ? part.replace(/\n.*/s, '') : part);
  const around = text.slice(Math.max(lineStart, at - SHOWN_CHARACTERS), at + SHOWN_CHARACTERS).replace(/\n.*/s, '');
  const fault = `Line ${line} has ${told(has)}${where}, where old_text has ${told(given)}.`;
  return `${fault}${kindOfDifference(has, given)} There the file reads ${spelledOut(around)}.`;
}

/** How much of the start of `sought` is somewhere in `within`. */
function longestStart(within: string, sought: string): number {
  let [low, high, from] = [0, sought.length, 0];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    const at = within.indexOf(sought.slice(0, middle), from);
    if (at === -1) high = middle - 1;
    else [low, from] = [middle, at];
  }
  return low;
}

interface Block {
  text: string;
  essence: string;
}

async function blocksOf(whole: string, giveWay: () => Promise<void>): Promise<Block[]> {
  const blocks: Block[] = [];
  for (let at = 0; at < whole.length; await giveWay()) {
    const text = head(whole.slice(at), BLOCK);
    blocks.push({ text, essence: essence(text) });
    at += text.length;
  }
  return blocks;
}

/** Where in a text the character is that has this offset in its essence. */
function offsetOf(blocks: readonly Block[], offset: number): number {
  let [at, left] = [0, offset];
  for (const block of blocks) {
    const parts =
      block.essence.length <= left ? [block] : Array.from(block.text, (text) => ({ text, essence: essence(text) }));
    for (const part of parts) {
      if (part.essence.length > left) return at;
      [at, left] = [at + part.text.length, left - part.essence.length];
    }
  }
  return at;
}

function blanksBefore(text: string, offset: number, acrossLines: boolean): number {
  let at = offset;
  while (at > 0 && offset - at < 200 && essence(text.charAt(at - 1)) === '' && (acrossLines || text[at - 1] !== '\n'))
    at--;
  return offset - at;
}
