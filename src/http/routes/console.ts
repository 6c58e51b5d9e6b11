import { readdir, readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { Type } from 'typebox';
import { RequestError } from '../../contract/errors.ts';
import { closed } from '../../contract/fields.ts';
import { PACKAGE_ROOT } from '../../base/package.ts';
import type { Door, Routes } from '../door.ts';
import { prefixOf } from '../envelope.ts';

const BUILT = join(PACKAGE_ROOT, 'dist/console');
const TYPES: Record<string, string> = { '.js': 'text/javascript', '.css': 'text/css', '.svg': 'image/svg+xml' };

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ');

const HEADERS = {
  'content-security-policy': POLICY,
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
};

/** The page holds no data, so it needs no key. */
export function consoleRoutes(routes: Routes, { signIns }: Door): void {
  const hidden = { schema: { hide: true } };
  const page = `${prefixOf(routes)}/console/`;
  // A router that ignores a trailing slash takes the two for one route. The page's addresses are relative to the second.
  for (const path of routes.initialConfig.routerOptions?.ignoreTrailingSlash || routes.initialConfig.ignoreTrailingSlash
    ? ['/console']
    : ['/console', '/console/']) {
    routes.get(path, hidden, async ({ url }, reply) => {
      if (!url.startsWith(page)) return reply.redirect('console/');
      const html = await readFile(join(BUILT, 'index.html'));
      return reply
        .headers({ ...HEADERS, 'cache-control': 'no-cache' })
        .type('text/html; charset=utf-8')
        .send(html);
    });
  }

  routes.get(
    '/console/assets/:name',
    { schema: { hide: true, params: closed({ name: Type.String() }) } },
    async ({ params: { name } }, reply) => {
      const [folder, type] = [join(BUILT, 'assets'), TYPES[extname(name)]];
      if (type === undefined || !(await readdir(folder)).includes(name))
        throw new RequestError('not_found', 'The console has no such file. Reload its page.');
      return reply
        .headers({ ...HEADERS, 'cache-control': 'max-age=31536000, immutable' })
        .type(`${type}; charset=utf-8`)
        .send(await readFile(join(folder, name)));
    },
  );

  routes.post(
    '/console/sign-in',
    {
      bodyLimit: 1024,
      schema: {
        tags: ['Server'],
        security: [],
        operationId: 'redeemCode',
        summary: 'Exchange the code of a sign-in link for its key, once',
        body: closed({ code: Type.String({ maxLength: 100 }) }),
        response: { 200: Type.Object({ key: Type.String() }) },
      },
    },
    ({ body }, reply) => {
      const key = signIns.redeem(body.code);
      if (key === undefined)
        throw new RequestError('unauthorized', 'This link has been used, or is over an hour old. Sign in with a key.');
      reply.header('cache-control', 'no-store');
      return { key };
    },
  );
}
