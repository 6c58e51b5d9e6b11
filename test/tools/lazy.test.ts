import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sqlitePets } from '../support/databases.ts';
import { lookupServices } from '../support/lookup.ts';
import { messageServices } from '../support/messages.ts';
import { modelService } from '../support/model-service.ts';
import { CLI, launch, serving } from '../support/process.ts';
import { settingsFor } from '../support/server.ts';
import { webSite } from '../support/site.ts';
import { newSite } from '../support/storage.ts';

const HEAVY =
  /(?<=node_modules\/)(?:undici|unpdf|parse5|entities|pg-cursor|nodemailer|file-type|minisearch|web-tree-sitter|@modelcontextprotocol|@bufbuild)(?=\/)/g;

test("no tool's library loads before its first use", async () => {
  const [site, web] = [await newSite(), await webSite()];
  const config = {
    network: { allow_private: [web.host], safe_hosts: [web.host] },
    databases: { ...sqlitePets().databases, shop: { url: 'postgres://127.0.0.1:9/shop' } },
    ...(await modelService()).config,
    ...(await lookupServices()),
    ...(await messageServices()),
  };
  const [file, hooks, register, record] = ['a.yaml', 'hooks.mjs', 'register.mjs', 'loaded.txt'].map((name) =>
    join(site.root, name),
  );
  writeFileSync(file, JSON.stringify(settingsFor(site, config)));
  writeFileSync(
    hooks,
    `import { appendFileSync } from 'node:fs';
    export const load = (url, context, next) => (appendFileSync(${JSON.stringify(record)}, url + '\\n'), next(url, context));`,
  );
  writeFileSync(register, `(await import('node:module')).register('./hooks.mjs', import.meta.url);`);
  const { bot } = await serving(
    launch(process.execPath, ['--import', register, CLI, 'serve', '--config', file], site.root),
  );
  const loaded = () => [...new Set(readFileSync(record, 'utf8').match(HEAVY))];

  await bot.get('/schemas/openai');
  await bot.call('calculate', { expression: '1' });
  expect(loaded()).toEqual([]);
  await bot.call('fetch_json', { url: `${web.url}/echo` });
  expect(loaded()).toEqual(['undici']);
});
