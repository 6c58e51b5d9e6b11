import { relative, resolve, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { stringify } from 'yaml';
import { child, namesOf } from '../base/values.ts';
import { counted } from '../base/text/counted.ts';
import { Document, wordsOf } from '../catalog/sources/openapi/document.ts';
import { fetchDocument } from '../catalog/sources/openapi/fetch.ts';
import { type Operation, readOperations } from '../catalog/sources/openapi/operations.ts';
import { DocumentError } from '../catalog/sources/openapi/parse.ts';
import { type Credential, credentialsFor } from '../catalog/sources/openapi/security.ts';
import { addressesOf, baseOf, serverOf } from '../catalog/sources/openapi/servers.ts';
import { Transport } from '../catalog/sources/openapi/transport.ts';
import { isFetched } from '../catalog/sources/upstream/settings.ts';
import { messageOf } from '../contract/errors.ts';
import { CommandError } from './exit.ts';

const FETCH_SECONDS = 60;

/** What a new project starts with. */
export interface Start {
  /** By their paths in the folder. */
  files: Record<string, string>;
  notes: string[];
  steps: [command: string, comment?: string][];
}

/** An environment variable that the configuration reads, and what the user must put in it. */
type Variable = [name: string, meaning: string];

/** A first configuration for the service that a document describes. `source` is a file or a URL. */
export async function startFromDocument(source: string, folder: string): Promise<Start> {
  try {
    const document = await readDocument(source);
    const openapi = isFetched(source) ? source : `./${relative(folder, source).replaceAll(sep, '/')}`;
    return startOf(document, openapi.replace(/^\.\/(?=\.\.\/)/, ''));
  } catch (error) {
    throw new CommandError('failed', `Cannot use ${source}, so nothing was written: ${messageOf(error)}.`);
  }
}

async function readDocument(source: string): Promise<Document> {
  if (!isFetched(source)) return new Document(pathToFileURL(resolve(source)));
  const [address, transport] = [new URL(source), new Transport()];
  try {
    const fetched = await fetchDocument(address, { transport, signal: AbortSignal.timeout(FETCH_SECONDS * 1000) });
    return new Document(address, fetched?.bytes);
  } finally {
    await transport.close();
  }
}

function startOf(document: Document, openapi: string): Start {
  const name = nameOf(wordsOf(child(document.root.info, 'title')));
  const variables: Variable[] = [];
  function variable(suffix: string, meaning: string): string {
    const usual = `${name.toUpperCase()}_${suffix}`;
    const own = variables.some(([each]) => each === usual) ? `${usual}_${variables.length + 1}` : usual;
    variables.push([own, meaning]);
    return `\${${own}}`;
  }
  const { server, isImplied } = serverFor(document);
  const address = server ?? variable('URL', `the service's address, such as ${exampleOf(document)}`);
  const { query, ...signIn } = settingsFor(credentialsFor(document), server, variable);
  const url = query === undefined ? (isImplied ? undefined : address) : `${address}?${query}`;
  const settings = { openapi: literal(openapi), url, ...signIn };
  const operations = readOperations(document, {
    upstream: name,
    url: isImplied ? undefined : new URL(server ?? 'https://example.com'),
    configured: { header: Object.keys(signIn.headers ?? {}), query: [], cookie: [] },
    multiSegment: [],
  });
  const leftOut = operations.filter(({ usage }) => typeof usage === 'string').length;
  const made = `It makes ${counted(operations.length - leftOut, 'tool')}${server ? `, whose requests go to ${server}` : ''}.`;
  return {
    files: { 'toolbooth.yaml': configOf(name, stringify(settings, { lineWidth: 0 }), operations) },
    notes: [made, ...(leftOut > 0 ? [`It leaves out ${counted(leftOut, 'operation')}, and the doctor says why.`] : [])],
    steps: [
      ...variables.map(([each, meaning]): [string, string] => [`export ${each}=...`, meaning]),
      ['toolbooth doctor'],
      ['toolbooth serve'],
      [`toolbooth tools --category ${name}`, 'in another terminal'],
      ...operations
        .filter(isPlainRead)
        .slice(0, 1)
        .map(({ name: tool }): [string, string] => [`toolbooth run ${tool}`, 'a read runs at once']),
      ['toolbooth approvals watch', 'a write waits for you here'],
    ],
  };
}

const isPlainRead = ({ method, usage }: Operation): boolean =>
  method === 'GET' && typeof usage !== 'string' && namesOf(usage.schema.required).length === 0;

/** The first word of the title that says something, since it starts the name of every tool. */
function nameOf(title: string): string {
  const words =
    title
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z][a-z\d]+/g) ?? [];
  const isEmpty = /^(?:the|an|my|api|rest|http|web|swagger|openapi|fastapi|simple|sample|example|v\d+)$/;
  // As a category, one of these would take in built-in tools.
  const isTaken = /^(?:cognitive|communication|data|developer|media|toolbooth)$/;
  return words.find((word) => !isEmpty.test(word) && !isTaken.test(word))?.slice(0, 20) ?? 'api';
}

/** `isImplied` says that the server will find this address in the document by itself. */
function serverFor(document: Document): { server: string | undefined; isImplied: boolean } {
  try {
    return { server: serverOf(document), isImplied: true };
  } catch (error) {
    if (!(error instanceof DocumentError)) throw error;
    const [stated = ''] = addressesOf(document);
    const url = /^https?:[^{}]*$/i.test(stated) ? URL.parse(stated) : null;
    return { server: url ? baseOf(url) : undefined, isImplied: false };
  }
}

function exampleOf(document: Document): string {
  const [stated = ''] = addressesOf(document);
  return stated.includes('://') ? stated : `http://localhost:8000/${stated.replace(/^[./]+/, '')}`.replace(/\/$/, '');
}

interface SignIn {
  headers?: Record<string, string>;
  oauth?: object;
  query?: string;
}

function settingsFor(
  credentials: readonly Credential[],
  server: string | undefined,
  variable: (suffix: string, meaning: string) => string,
): SignIn {
  const signIn: SignIn = {};
  function addHeader(name: string, value: string): void {
    const before = name === 'Cookie' ? signIn.headers?.Cookie : undefined;
    signIn.headers = { ...signIn.headers, [name]: before ? `${before}; ${value}` : value };
  }
  for (const each of credentials) {
    if (each.kind === 'authorization') {
      const meaning = each.scheme === 'Basic' ? 'user:password, in base64' : 'a token for the service';
      addHeader('Authorization', `${literal(each.scheme)} ${variable('TOKEN', meaning)}`);
    } else if (each.kind === 'client') {
      const tokenUrl = URL.parse(each.tokenUrl, server && `${server}/`)?.href;
      signIn.oauth = {
        token_url: tokenUrl ? literal(tokenUrl) : variable('TOKEN_URL', `the whole address of ${each.tokenUrl}`),
        client_id: variable('CLIENT_ID', "the OAuth client's id"),
        client_secret: variable('CLIENT_SECRET', 'its secret'),
        scopes: each.scopes.map(literal),
      };
    } else {
      const key = variable('KEY', `the value of ${each.name}`);
      if (each.kind === 'header') addHeader(each.name, key);
      else if (each.kind === 'cookie') addHeader('Cookie', `${literal(each.name)}=${key}`);
      else signIn.query = [signIn.query, `${encodeURIComponent(each.name)}=${key}`].filter(Boolean).join('&');
    }
  }
  return signIn;
}

/** A document's own text must not be able to read the environment. */
const literal = (text: string): string => text.replaceAll('${', () => '$${');

function configOf(name: string, settings: string, operations: readonly Operation[]): string {
  const write = operations.find(({ method, usage }) => method !== 'GET' && typeof usage !== 'string');
  return `# "\${NAME}" in a value reads the environment, and paths are relative to this file.
# "toolbooth doctor" checks it. The server reads it at start, and again on "toolbooth reload".

upstreams:
  # Each operation is a tool, whose name starts with this one.
  ${name}:
${settings.trimEnd().replace(/^/gm, '    ')}
    # By method, or by operation. Any other is caution, and a DELETE is dangerous.
    risks: { GET: safe }

# Agents get these tools, and none of the built-in ones. Remove this line to offer those too.
tools: ["${name}.*"]

policy:
  # For a call that matches no rule. paranoid asks a person for everything, balanced for all that is not safe,
  # trusting only for what is dangerous, and unrestricted for nothing.
  preset: balanced
  # The strictest rule that matches wins. Try one with "toolbooth policy check".
  # rules:
  #   - { name: needs-nobody, tools: [${write?.name ?? `${name}_create`}], decision: allow }

# Until there is an agent key, a request from this machine needs none.
# auth:
#   keys:
#     - { name: support-bot, key: "\${BOT_KEY}", roles: [agent] }
#     - { name: team-lead, key: "\${LEAD_KEY}", roles: [approver] }

# The embedded database is for trying. For real work use PostgreSQL, and a key from "toolbooth audit keygen".
# database: "\${DATABASE_URL}"
# audit: { signing_key: ./audit.pem }
`;
}
