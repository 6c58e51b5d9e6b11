/**
 * Only the tags that snippets have, since one about code may well say `vector<int>` or `a < b`. `sup` and `sub` stay,
 * because 10<sup>6</sup> is not 106.
 */
const INLINE_TAG = /<\/?(?:a|b|i|u|em|strong|mark|span|code|small|font|cite|wbr)(?:\s+[\w-]+=[^<>]*)?\/?>/gi;
const BREAKING_TAG = /<\/?(?:br|p|div|li|ul|ol|h[1-6]|img)(?:\s+[\w-]+=[^<>]*)?\s?\/?>/gi;

/** Gives a function that makes one line of plain text out of a search engine's title or snippet. */
export async function loadPlainText(): Promise<(markup: string) => string> {
  const { decodeHTMLStrict } = await import('entities/decode');
  return (markup) =>
    decodeHTMLStrict(markup.replace(INLINE_TAG, '').replace(BREAKING_TAG, ' ')).replace(/\s+/g, ' ').trim();
}
