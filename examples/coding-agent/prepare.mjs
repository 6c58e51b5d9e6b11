// Copies a published package into a new folder, and puts it under git: node prepare.mjs FOLDER
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';

const folder = process.argv[2];
if (!folder || (existsSync(folder) && readdirSync(folder).length > 0)) {
  console.error('Name a folder that is new or empty: node prepare.mjs FOLDER');
  process.exit(2);
}

cpSync(dirname(createRequire(import.meta.url).resolve('@fastify/forwarded/package.json')), folder, { recursive: true });
const settings = ['-c', 'user.name=Example', '-c', 'user.email=example@localhost', '-c', 'commit.gpgSign=false'];
for (const args of [['init'], ['add', '.'], ['commit', '--message', 'Add @fastify/forwarded as published']])
  execFileSync('git', [...settings, ...args], { cwd: folder, stdio: 'pipe' });
console.log(`@fastify/forwarded is in ${folder}.`);
