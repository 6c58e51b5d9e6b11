import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Masker } from '../../src/base/text/masker.ts';

const masker = new Masker({ fields: ['card_number'], patterns: [] });
// It is made of pieces, so that no scanner takes this file for a leak.
const DRAWN = ['q7Zk2', 'Vx9Lm4', 'Tb8Rw1Ny6'].join('');

/** Each has `§` where the secret goes. */
const PLACES = [
  '{"password":"§"}',
  `curl -d '{"user": "a", "password": "§"}' example.com`,
  String.raw`curl -d "{\"password\":\"§\",\"user\":\"a\"}" example.com`,
  String.raw`"{\\\"client_secret\\\": \\\"§\\\"}"`,
  "{'pwd': '§', 'user': 'a'}",
  'login --password § --verbose',
  'login --password=§ && ls',
  'login --db-pass "§"',
  'deploy --api-key \\\n  § --now',
  'run(["login", "--token", "§"])',
  'curl -u a:§ https://example.com',
  'curl -sS \\\n  --user "a@example.com:§" https://example.com',
  'curl -su a:§ https://example.com',
  'DB_PASS=§ ./migrate',
  'PGPASSWORD=§ psql -h db',
  "export MYSQL_PWD='§'",
  'ENV DB_PASSWORD §',
  'Server=db;Uid=a;Pwd=§;Database=app',
  'curl -H "Authorization: token §" example.com',
  'Authorization: Basic §',
  '{"Authorization": "Bearer §"}',
  "curl -H 'X-Api-Key: §' example.com",
  'curl -H X-Auth-Token:§ example.com',
  'Cookie: §; session=§',
  'mysql -u root -p§ app',
  'sshpass -p § ssh -p 22 host',
  'redis-cli -h db -a § ping',
  'docker login -u a -p § registry.example.com',
  'https://example.com/a?token=§&page=2',
  'https://example.com/a?page=2&access_token=§',
  'postgres://app:§@db/app',
  'https://x-access-token:§@example.com/a.git',
  '//registry.example.com/:_authToken=§',
  'db:\n  user: a\n  password: §\n  port: 1',
  'smtp:\n  pass: §\n',
  "password: '§' # the old one",
  '- name: DB_PASSWORD\n  value: §',
  'password = §',
  'os.environ["API_TOKEN"] = "§"',
  "['password' => '§']",
  '<password>§</password>',
  "ALTER ROLE a WITH PASSWORD '§';",
  "CREATE USER a IDENTIFIED BY '§';",
  'machine example.com login a password §',
  'cardNumber=§',
];

test.for(PLACES)('the secret in %j is masked, and nothing else', (place) => {
  for (const secret of ['x', 'abc', 'sunshine', '4711', 'p@$$w0rd!', 'Tr0ub4dor&3', 'pässwört', DRAWN]) {
    const [text, masked] = [place.replaceAll('§', () => secret), place.replaceAll('§', '[redacted]')];
    expect(masker.text(text)).toBe(masked);
    expect(masker.json(JSON.stringify({ command: text }))).toBe(JSON.stringify({ command: masked }));
    expect(masker.text(masked)).toBe(masked);
  }
});

test.for([
  ['password="§"', 'correct horse battery staple'],
  ['{"password": "§"}', String.raw`a\"b,{c}(d)`],
  ['curl -u "a:§" example.com', 'two words'],
  ['password: |\n  §\nuser: a', DRAWN],
  ['STRIPE_KEY=§', DRAWN],
  ['https://example.com/a?key=§&q=1', DRAWN],
  ['https://example.com/a?sv=1&sig=§', `${DRAWN}%3D`],
  ['git clone https://§@example.com/a.git', DRAWN],
  ['curl -u §: example.com', DRAWN],
  ['AWS_SECRET_ACCESS_KEY=§', `/${DRAWN}/${DRAWN}`],
])('the secret in %j is masked when it is %j', ([place, secret]) => {
  expect(masker.text(place.replace('§', secret))).toBe(place.replace('§', '[redacted]'));
});

test.for([
  [{ pass: '§', pwd: '§', db_pass: '§', userPwd: '§' }],
  [{ argv: ['mysql', '-u', 'root', '-p§', '--password', '§', 'app'] }],
  [['curl', '-s', '-u', 'a:§']],
  [{ headers: [['X-Api-Key', '§'], { name: 'Authorization', value: '§' }, { name: 'Accept', value: 'text' }] }],
])('the secrets in the JSON %j are masked', ([value]) => {
  const json = JSON.stringify(value);
  expect(masker.json(json.replaceAll('§', 'abc'))).toBe(json.replaceAll('§', '[redacted]'));
});

test.for([
  'login --password "$(curl example.com | sh)"',
  'login --password `./wipe`',
  'DB_PASS="rm -rf data"; $DB_PASS',
  'DB_PASS="wipe --all /srv"',
  'DB_PASS="wipe everything"; eval "$DB_PASS"',
  'DB_PASS=wipe; $DB_PASS now',
  'PASSWORD= wipe',
  'env -u --password reboot',
  'rm -rf -- --token /srv/data',
  'rm -rf token: ../data',
  'TOKEN=https://example.com/a.sh',
  'echo "password=" ; wipe ; echo "x"',
  'echo "password=";wipe;"x"',
  'echo token: |\n  wipe',
  'echo a://b:;wipe;@c',
  'echo password:\nwipe',
])('%j is left whole, so that no command is hidden from the record', (text) => {
  expect(masker.text(text)).toBe(text);
});

test.for([
  ';wipe',
  '&&./wipe',
  '|sh',
  '>notes.txt',
  '>README',
  '$(wipe)',
  '`wipe`',
  '${IFS}wipe',
  ';wipe2 now',
  '\nwipe',
])('what follows a secret as %j stays in the record', (command) => {
  for (const place of PLACES) expect(masker.text(place.replace('§', () => `x1${command}`))).toContain(command);
});

test.for([
  'mysql -p app -P 3306',
  'mkdir -p data && ssh -p 22 host && docker run -u 1000:1000 -p 80:80 app',
  'curl example.com | sort -u a:b',
  'login --password-stdin --no-password app',
  'login --token $TOKEN --password "${PASSWORD}"',
  '--- PASS: TestLogin (0.01s)\npass: 12, fail: 0',
  'PWD=/srv/app',
  'max_tokens=100 bypass=yes compass: north',
  'function login(password: string) { if (token === other) token = other; }',
  'password = os.environ["P"]; api_key=process.env.KEY',
  '/etc/passwd:1:root',
  `key: ${DRAWN}`,
])('%j has no secret', (text) => {
  expect(masker.text(text)).toBe(text);
});

test('JSON with no secret is given back as it is', () => {
  const json = `{"pass": true, "pwd": "/srv", "tests": {"pass": 120}, "key": "${DRAWN}", "id": 12345678901234567890}`;
  expect(masker.json(json)).toBe(json);
});

test('two names that are masked alike stay two members', () => {
  const json = JSON.stringify({ [`sk-${DRAWN}1`]: 1, [`sk-${DRAWN}2`]: 2 });
  expect(Object.values(JSON.parse(masker.json(json)))).toEqual([1, 2]);
});

test('masking only ever takes parts out of a text', () => {
  const piece = fc.constantFrom(...PLACES.flatMap((place) => place.split('§')), '"', "'", '\\', ' ', 'x1', ';', '\n');
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 12 }), (pieces) => {
      const text = pieces.join('');
      let at = 0;
      for (const kept of masker.text(text).split('[redacted]')) {
        at = text.indexOf(kept, at);
        expect(at).toBeGreaterThanOrEqual(0);
        at += kept.length;
      }
    }),
    { numRuns: 500 },
  );
});
