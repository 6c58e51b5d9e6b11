import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { startServer, toolboxOf } from './server.ts';
import { page, webSite } from './site.ts';
import { foldersOfSite, newSite } from './storage.ts';

export const json = (body: unknown, status = 200, headers = {}) =>
  page('application/json', typeof body === 'string' ? body : JSON.stringify(body), status, headers);

export const documentOf = (paths: object, more = {}) => ({
  openapi: '3.1.0',
  info: { title: 'Shop', version: '1' },
  paths,
  ...more,
});

export const parameter = (name: string, where: string, schema: object = { type: 'string' }, more = {}) => ({
  name,
  in: where,
  schema,
  ...more,
});

export const object = (properties: object, more = {}) => ({ type: 'object', properties, ...more });

export const bodyOf = (schema: unknown, type = 'application/json', more = {}) => ({
  required: true,
  content: { [type]: { schema, ...more } },
});

export const ref = (name: string) => ({ $ref: `#/components/schemas/${name}` });

export function save(folder: string, name: string, content: unknown) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === 'string' || content instanceof Uint8Array ? content : JSON.stringify(content));
  return path;
}

/** A server with the upstream `shop`, and the service behind it, which answers `{}` wherever it has no page. */
export async function shopOf(document: unknown, { pages = {}, settings = {}, config = {} } = {}) {
  const [service, site] = await Promise.all([webSite(pages, json({})), newSite()]);
  const own = typeof settings === 'function' ? settings(service) : settings;
  const shop = { openapi: save(site.root, 'shop.json', document), url: service.url, ...own };
  const server = await startServer({
    site,
    config: { upstreams: { shop }, policy: { preset: 'unrestricted' }, ...config },
  });
  /** Makes a call that must succeed, and gives the request that the service got. */
  async function sent(name: string, args: unknown = {}, headers = {}) {
    const { status, output } = await server.bot.call(`shop_${name}`, args, headers);
    if (status !== 'succeeded') throw new Error(output);
    return service.requests.at(-1);
  }
  /** Makes a call that must send nothing, and gives what the model is told. */
  async function refused(name: string, args: unknown = {}) {
    const before = service.requests.length;
    const { status, output } = await server.bot.call(`shop_${name}`, args);
    if (status !== 'failed' || service.requests.length > before)
      throw new Error(`It sent ${service.requests.at(-1)?.url}`);
    return output;
  }
  return { ...server, service, sent, refused };
}

/** The tools that a start makes of a document, with no database or socket. It throws what would stop the start. */
export async function toolsOf(document: unknown, settings = {}, config = {}) {
  const openapi = save(foldersOfSite().root, 'shop.yaml', document);
  const upstreams = { shop: { openapi, url: 'http://127.0.0.1:9', ...settings } };
  const { catalog } = await toolboxOf({ config: { upstreams, ...config } });
  const all = catalog.declared.filter(({ category }) => category === 'shop');
  return Object.fromEntries(all.map((tool) => [tool.name, tool]));
}
