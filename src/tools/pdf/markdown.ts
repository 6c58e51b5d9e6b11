import { commonest } from './geometry.ts';
import type { PdfLine } from './lines.ts';
import { joinLines, leadingOf, paragraphsOf, vocabularyOf } from './paragraphs.ts';
import { BULLET } from './rows.ts';

/** Times the size of the body text. */
const SMALLEST_HEADING = 1.12;
const LONGEST_HEADING = 200;

/** What would otherwise become a heading, a quotation, a fence or a tag. */
const escaped = (text: string): string => text.replace(/^(?=[#>]|```|~~~)|(?=<[a-z/!])/gi, '\\');

function pipeTable([header = [], ...rows]: readonly string[][]): string {
  const rowOf = (cells: string[]): string =>
    `| ${cells.map((cell) => escaped(cell).replaceAll('|', '\\|')).join(' | ')} |`;
  return [header, header.map(() => '---'), ...rows].map(rowOf).join('\n');
}

/** The Markdown of each page. The commonest size in them all is the body, and each larger one is a level of heading. */
export function markdownOf(pages: readonly PdfLine[][]): string[] {
  const body = commonest(pages.flat().map(({ size, text }) => [size, text.length])) ?? 0;
  const isLarge = ({ size }: { size: number }): boolean => size >= body * SMALLEST_HEADING;
  const [leading, words] = [leadingOf(pages), vocabularyOf(pages)];
  const blocks = pages.map((page) =>
    paragraphsOf(page, leading, isLarge).map((lines) => {
      const size = lines[0]?.size ?? 0;
      if (lines[0]?.cells) return { text: pipeTable(lines[0].cells), size, isHeading: false };
      const keepsBreaks = lines.some(({ keepsBreak }) => keepsBreak) && !isLarge({ size });
      const text = keepsBreaks
        ? lines
            .flatMap((line) => line.text.split('\n'))
            .map((line) => escaped(line.replace(BULLET, '- ')))
            .join('  \n')
        : escaped(joinLines(lines, page, words).replaceAll('\t', ' ').replace(BULLET, '- '));
      return { text, size, isHeading: isLarge({ size }) && text.length <= LONGEST_HEADING && /[\p{L}\d]/u.test(text) };
    }),
  );
  const sizes = new Set(blocks.flat().flatMap(({ size, isHeading }) => (isHeading ? size : [])));
  const levels = [...sizes].sort((one, other) => other - one).slice(0, 5);
  const marks = (size: number): string => '#'.repeat(levels.indexOf(size) + 1 || 6);
  return blocks.map((page) =>
    page.map(({ text, size, isHeading }) => (isHeading ? `${marks(size)} ${text}` : text)).join('\n\n'),
  );
}
