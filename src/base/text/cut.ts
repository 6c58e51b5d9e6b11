/** At most `length` UTF-16 units from the start, never half of a surrogate pair. */
export function head(text: string, length: number): string {
  const splitsPair = (text.codePointAt(length - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? length - 1 : length);
}

/** The text if it fits `limit`. Otherwise as much as fits beside a mark that names the setting. */
export function cut(text: string, limit: number, setting: string): string {
  if (text.length <= limit) return text;
  const mark = `\n[Truncated: the whole is ${text.length} characters, and ${setting} is ${limit}.]`;
  return head(text, limit - mark.length) + mark;
}

/** Someone else's text inside a message: quoted, escaped and short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${head(text, 77)}...` : text);
}
