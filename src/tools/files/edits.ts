import { quote } from '../../text/cut.ts';
import { MASK } from '../../text/scrubber.ts';

export interface Edit {
  old_text: string;
  new_text: string;
}

/** The text after one edit, or else what is wrong with the edit. */
export function applyEdit(text: string, edit: Edit): { text: string } | { fault: string } {
  const { old_text: old, new_text: replacement } = inLineEndingsOf(text, edit);
  const at = text.indexOf(old);
  if (at === -1) return { fault: `was not found. ${whyMissing(text, old)}` };
  // From the next character, so that matches which overlap count too.
  const again = text.indexOf(old, at + 1);
  if (again === -1) return { text: text.slice(0, at) + replacement + text.slice(at + old.length) };
  const lines = `lines ${lineAt(text, at)} and ${lineAt(text, again)}`;
  return { fault: `matches more than once, first at ${lines}. Add the text around it until it is unique.` };
}

/** A model never sees the CR of a CRLF, so it writes none. */
function inLineEndingsOf(text: string, edit: Edit): Edit {
  const { old_text: old, new_text: replacement } = edit;
  if (!text.includes('\r\n') || (old + replacement).includes('\r')) return edit;
  const isMixed = /(?<!\r)\n/.test(text);
  if (isMixed && text.includes(old)) return edit;
  return { old_text: old.replaceAll('\n', '\r\n'), new_text: replacement.replaceAll('\n', '\r\n') };
}

function whyMissing(text: string, old: string): string {
  if (/^ *\d+\t/.test(old)) return "Leave out read_file's line numbers: they are not part of the file.";
  if (old.includes(MASK)) return `${MASK} stands for a secret, and is not in the file. Match only the text beside it.`;
  const first = old.trim().split('\n', 1)[0]?.trim();
  const at = first ? text.indexOf(first) : -1;
  if (first === undefined || at === -1) return 'Read the file again, and copy the text exactly.';
  return `Line ${lineAt(text, at)} has ${quote(first)}. Read from there, and copy the text with its exact spaces.`;
}

function lineAt(text: string, offset: number): number {
  let line = 1;
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return line;
}
