import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { startServer } from './server.ts';

export const numberedLines = (count: number) => Array.from({ length: count }, (_, at) => `line ${at + 1}\n`).join('');

/** A server with drafts on, whose previews are cut early. */
export async function startReviews(config = {}) {
  const server = await startServer({
    config: { drafts: { enabled: true }, limits: { preview_characters: 3000 }, ...config },
  });
  let drafts = 0;

  /** A session whose agent works in a folder of its own, so that two drafts never change the same file. */
  function newDraft() {
    const folder = `job${++drafts}`;
    const real = (name: string) => join(server.site.workspace, folder, name);
    mkdirSync(real(''));
    const call = (name: string, args: object) => server.bot.call(name, args, { 'toolbooth-session': folder });
    async function expecting(status: string, name: string, args: object): Promise<string> {
      const envelope = await call(name, args);
      expect(envelope.status, envelope.output).toBe(status);
      return envelope.id;
    }
    return {
      folder,
      real,
      /** What the real workspace has, if anything. */
      read: (name: string) => (existsSync(real(name)) ? readFileSync(real(name), 'utf8') : undefined),
      write: (name: string, content: string) =>
        expecting('succeeded', 'write_file', { path: `${folder}/${name}`, content }),
      run: (command: string) => expecting('succeeded', 'execute_shell', { command: `cd ${folder}; ${command}` }),
      askToApply: (message: string, rest = {}) => expecting('pending', 'apply_draft', { message, ...rest }),
      askForNetwork: (command: string) => expecting('pending', 'execute_shell', { command, network: true }),
    };
  }

  /** A draft that changes `app.txt`, adds `notes.txt` and deletes `old.txt`. Its first command fails. */
  async function usualDraft() {
    const draft = newDraft();
    writeFileSync(draft.real('app.txt'), 'keep\nbefore\n');
    writeFileSync(draft.real('old.txt'), 'unused\n');
    await draft.run('exit 3');
    await draft.write('app.txt', 'keep\nafter\n');
    await draft.write('notes.txt', 'one\ntwo\n');
    await draft.run('rm old.txt');
    return draft;
  }

  return { ...server, newDraft, usualDraft };
}

export type Reviews = Awaited<ReturnType<typeof startReviews>>;
