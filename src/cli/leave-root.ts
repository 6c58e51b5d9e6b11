import { userInfo } from 'node:os';
import { databaseUrlFromFile } from '../config/secret-file.ts';
import { messageOf, StartupError } from '../contract/errors.ts';

/**
 * Reads the database's URL as root, and then becomes the user that `TOOLBOOTH_USER` names, for good. Linux closes the
 * memory, environment and open files of a process that has changed its user to that user's other processes. So a command
 * with no sandbox, which runs as the same user, cannot get the URL. This must come before anything that such a command
 * could have written is read.
 */
export function leaveRoot(isServer: boolean): void {
  const { env, getuid, seteuid, setgroups, setgid, setuid } = process;
  const name = env.TOOLBOOTH_USER;
  if (!name) return;
  if (getuid?.() !== 0 || !seteuid || !setgroups || !setgid || !setuid) {
    if (!isServer) return;
    throw new StartupError(`TOOLBOOTH_USER is set, and only root can become ${name}. Start as root, or unset it.`);
  }
  databaseUrlFromFile(env);
  // With no listener, this signal opens Node's debugger, and any process of the same user may send it.
  process.on('SIGUSR1', () => {});
  try {
    // Node can look up only the user that the process is.
    seteuid(name);
    const { uid, gid, homedir, username } = userInfo();
    seteuid(0);
    setgroups([]);
    setgid(gid);
    setuid(uid);
    Object.assign(env, { HOME: homedir, USER: username, LOGNAME: username });
  } catch (error) {
    throw new StartupError(`Cannot become the user ${name} (TOOLBOOTH_USER): ${messageOf(error)}.`);
  }
}
