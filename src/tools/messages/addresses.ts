import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/index.ts';

export const MAX_RECIPIENTS = 50;
export const MAX_ADDRESS = 254;

/**
 * Far less than RFC 5322 allows, so that a rule, an approver and a mail server all read the same mailbox. Names, quotes,
 * comments and groups can hide one, a relay may route by `%` or `!`, and letters outside ASCII have look-alikes.
 */
const ADDRESS = /^[\w+'&=-]+(?:\.[\w+'&=-]+)*@(?:[a-z\d][a-z\d-]*\.)+[a-z][a-z\d-]*$/i;

function readAddress(text: string, field: string): string {
  if (text.length <= MAX_ADDRESS && ADDRESS.test(text)) return text.replace(/@.*/, (domain) => domain.toLowerCase());
  throw new ToolError(
    `${field}: ${quote(text)} is not a plain address. Write each as name@example.com, in ASCII, with no display name or brackets. Give several as a list.`,
  );
}

/** Each mailbox once, in the first place where it is named. */
export function readRecipients(given: { to: string | string[]; cc?: string | string[] }): {
  to: string[];
  cc: string[];
} {
  const seen = new Set<string>();
  function read(field: 'to' | 'cc'): string[] {
    // A string is one address. With commas in it, a rule such as `args.to.endsWith(...)` would test only the last.
    return [given[field] ?? []]
      .flat()
      .map((text) => readAddress(text, field))
      .filter((address) => !seen.has(address.toLowerCase()) && seen.add(address.toLowerCase()));
  }
  const recipients = { to: read('to'), cc: read('cc') };
  if (seen.size > MAX_RECIPIENTS)
    throw new ToolError(`A mail can have ${MAX_RECIPIENTS} recipients, and this has ${seen.size}.`);
  return recipients;
}

export function isListed(address: string, listed: readonly string[]): boolean {
  const whole = address.toLowerCase();
  return listed.some((entry) => [whole, whole.replace(/.*@/, '*@')].includes(entry.toLowerCase()));
}
