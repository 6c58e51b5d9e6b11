import { codeOf } from '../../contract/errors.ts';
import { quote } from '../../base/text/cut.ts';
import { ToolError } from '../../sdk/tool-error.ts';

const NOT_REGULAR = 'is not a regular file, so it is not opened.';
const NO_PERMISSION = "is not open to the server's user (permission denied). Tell the user.";
const NO_ROOM = 'could not be written: the disk is full. Tell the user.';

const CAUSES: Record<string, string> = {
  ENOENT:
    "does not exist. A path starts from the workspace's root, and has no wildcards. list_directory shows what is there.",
  ENOTDIR: 'goes through a file as if that were a folder. Check the path.',
  EISDIR: 'is a folder, not a file. list_directory shows what is in it.',
  ELOOP: 'is a link that loops, or has just been replaced by a link.',
  ENAMETOOLONG: 'has a name that is too long for this file system.',
  ENOTEMPTY: 'is a folder that something has just been put into.',
  EBUSY: 'is in use as a mount point. Tell the user.',
  ENXIO: NOT_REGULAR,
  EACCES: NO_PERMISSION,
  EPERM: NO_PERMISSION,
  EROFS: 'is on a read-only file system. Tell the user.',
  EOVERFLOW:
    "or a folder above it belongs to another user or group than the server's, so a draft cannot change it. Tell the user.",
  ENOSPC: NO_ROOM,
  EDQUOT: NO_ROOM,
};

/** A system error in words for the model, with none of the host's paths. Any other error is given back as it is. */
export function explainFileError(error: unknown, path: string): unknown {
  const cause = CAUSES[codeOf(error) ?? ''];
  return cause === undefined ? error : new ToolError(`${quote(path)} ${cause}`, { cause: error });
}

export function notRegular(path: string, isFolder: boolean): ToolError {
  return new ToolError(`${quote(path)} ${isFolder ? CAUSES.EISDIR : NOT_REGULAR}`);
}

export function explainAbsence(path: string): ToolError {
  return new ToolError(`${quote(path)} ${CAUSES.ENOENT}`);
}
