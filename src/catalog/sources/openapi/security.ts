import type { JsonObject } from '../../../contract/fields.ts';
import { child, listOf, namesOf, objectOf } from '../../../base/values.ts';
import { type Document, wordsOf } from './document.ts';

/** A credential that a service asks for. */
export type Credential =
  /** The value of an Authorization header, after the scheme's name. */
  | { kind: 'authorization'; scheme: string }
  | { kind: 'header' | 'cookie' | 'query'; name: string }
  /** OAuth's client credentials. `tokenUrl` may be relative to the server. */
  | { kind: 'client'; tokenUrl: string; scopes: string[] };

/** The credentials that serve the most operations. If the document only declares its schemes, that is the first of them. */
export function credentialsFor(document: Document): Credential[] {
  const { root } = document;
  const schemes = objectOf(root.securityDefinitions ?? child(root.components, 'securitySchemes'));
  const operations = Object.values(objectOf(root.paths)).flatMap((item) => Object.values(objectOf(item)));
  const stated = [root, ...operations]
    .flatMap((each) => listOf(child(each, 'security') ?? root.security))
    .map(objectOf);
  const keyOf = (requirement: JsonObject): string => Object.keys(requirement).sort().join();
  const groups = new Map<string, JsonObject[]>();
  for (const each of stated.filter(keyOf)) groups.set(keyOf(each), [...(groups.get(keyOf(each)) ?? []), each]);
  const [commonest = []] = [...groups.values()].sort((a, b) => b.length - a.length);
  const names = commonest[0] ? Object.keys(commonest[0]) : Object.keys(schemes).slice(0, 1);
  return names
    .filter((name) => child(schemes, name) !== undefined)
    .flatMap((name) => {
      const scopes = [...new Set(commonest.flatMap((each) => namesOf(each[name])))];
      return credentialOf(document.object(schemes[name], 'a security scheme'), scopes) ?? [];
    });
}

function credentialOf(scheme: JsonObject, scopes: string[]): Credential | undefined {
  const { type, name, in: location, flow, flows } = scheme;
  if (type === 'apiKey')
    return { kind: location === 'query' || location === 'cookie' ? location : 'header', name: wordsOf(name) };
  if (type === 'basic' || type === 'http') {
    const word = wordsOf(scheme.scheme) || 'basic';
    return { kind: 'authorization', scheme: word.charAt(0).toUpperCase() + word.slice(1) };
  }
  const tokenUrl = wordsOf(child(flow === 'application' ? scheme : child(flows, 'clientCredentials'), 'tokenUrl'));
  if (tokenUrl !== '') return { kind: 'client', tokenUrl, scopes };
  return type === 'oauth2' || type === 'openIdConnect' ? { kind: 'authorization', scheme: 'Bearer' } : undefined;
}
