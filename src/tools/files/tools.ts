import type { Tool } from '../../sdk/index.ts';
import { createDirectory } from './create-directory.ts';
import { deletePath } from './delete-path.ts';
import { editFile } from './edit-file.ts';
import { type FileFamily, PathLocks } from './family.ts';
import { fileExists, getFileInfo } from './file-info.ts';
import { listDirectory } from './list-directory.ts';
import { readFile } from './read-file.ts';
import { copyPath, movePath } from './transfer.ts';
import { writeFile } from './write-file.ts';

const TOOLS = [
  readFile,
  writeFile,
  editFile,
  listDirectory,
  fileExists,
  getFileInfo,
  createDirectory,
  movePath,
  copyPath,
  deletePath,
];

export function fileTools(parts: Omit<FileFamily, 'locks'>): Tool[] {
  const family = { ...parts, locks: new PathLocks() };
  return TOOLS.map((make) => make(family));
}
