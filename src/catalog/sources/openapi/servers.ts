import { listOf, objectOf, child } from '../../../base/values.ts';
import { quote } from '../../../base/text/cut.ts';
import { type Document, wordsOf } from './document.ts';
import { PLACEHOLDER } from './parameters.ts';
import { DocumentError } from './parse.ts';
import { swaggerServers } from './swagger.ts';

/** An address as the start of an operation's. */
export const baseOf = ({ origin, pathname }: URL): string => origin + pathname.replace(/\/+$/, '');

/** The addresses in a list of `servers`, with each variable at its default. They may be relative. */
export function addressesOf(document: Document, servers: unknown = document.root.servers): string[] {
  const listed = document.dialect === '2.0' ? swaggerServers(document.root, document.address) : listOf(servers);
  return (listed.length > 0 ? listed : [{ url: '/' }]).map(objectOf).map(({ url, variables }) =>
    wordsOf(url).replace(PLACEHOLDER, (whole, name: string) => {
      const fallback = child(child(variables, name), 'default');
      return fallback === undefined ? whole : wordsOf(fallback);
    }),
  );
}

/**
 * Where the document sends an operation, which may have `servers` of its own. A fetched document can change at any time, so
 * it may name only the origin that it came from. Otherwise it could send the configured credentials anywhere.
 */
export function serverOf(document: Document, own?: unknown): string {
  const { address } = document;
  const isOwn = listOf(own).length > 0;
  const stated = addressesOf(document, isOwn ? own : undefined);
  const urls = stated.map((each) => (/[{}]/.test(each) ? null : URL.parse(each, address.href)));
  const url = address.protocol === 'file:' ? urls[0] : urls.find((each) => each?.origin === address.origin);
  if (url && /^https?:$/.test(url.protocol)) return baseOf(url);
  const [first = ''] = stated;
  let why = `its server, ${quote(first)}, is no whole address. Set url to the service's, with any base path`;
  if (first === '/') why = "it names no server. Set url to the service's address";
  if (urls[0] && address.protocol !== 'file:')
    why = `its server, ${quote(first)}, is not where the document came from. Set url, to say where requests may go`;
  throw isOwn ? new Error(why) : new DocumentError(why);
}
