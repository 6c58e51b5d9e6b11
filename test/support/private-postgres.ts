import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../bench/support/port.ts';
import { later, scratchFolder } from './cleanup.ts';

const DEBIAN = '/usr/lib/postgresql';

/**
 * A PostgreSQL of the test's own, for settings that would disturb other tests. It has TLS, with a certificate for
 * `localhost` from the authority in `ca.crt`. `client.crt` is for the user `holder`, and `other.crt` signed nothing.
 */
export async function privatePostgres(hba: string) {
  const [folder, port] = [scratchFolder(), await freePort()];
  chmodSync(folder, 0o777);
  const programs = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, 'bin')) : [];
  const env = { PATH: [process.env.PATH, ...programs].join(':'), HBA: hba };
  // PostgreSQL refuses to run as root.
  const [command, ...args] = [...(process.getuid?.() === 0 ? ['runuser', '-u', 'postgres', '--'] : []), 'sh', '-ec'];
  const shell = (script: string) => execFileSync(command, [...args, script], { cwd: folder, env, stdio: 'pipe' });
  shell(`
    certify() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $name.key -out $name.crt "$@"; }
    certify ca -subj /CN=authority
    certify other -subj /CN=other
    certify server -subj /CN=localhost -addext subjectAltName=DNS:localhost -CA ca.crt -CAkey ca.key
    certify client -subj /CN=holder -CA ca.crt -CAkey ca.key
    initdb -D data -U postgres -E UTF8 --no-locale --no-sync
    printf 'local all postgres trust\\n%s\\n' "$HBA" > data/pg_hba.conf
    pg_ctl -D data -l log -w start -o "-c port=${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=${folder} \\
      -c ssl=on -c ssl_cert_file=../server.crt -c ssl_key_file=../server.key -c ssl_ca_file=../ca.crt"`);
  later(() => shell('pg_ctl -D data -m immediate stop'));
  return { folder, port, adminUrl: `postgres://postgres@localhost:${port}/postgres?host=${folder}` };
}
