import type { Effect } from '../effects.ts';

/**
 * Runs one statement with Python's sqlite3, which is the system's own SQLite: it takes the locks that other programs
 * take, reads a write-ahead log and honours a journal left by a crash. Node 20 has no SQLite, and node-sqlite3-wasm does
 * none of the three.
 *
 * It reads a request from the first line of stdin, and stops and rolls back when stdin closes. Each line that it prints
 * is a `RunnerMessage`.
 */
export const RUNNER: string = String.raw`
import json, math, os, pathlib, sqlite3, sys, threading

request = json.loads(sys.stdin.buffer.readline())
write, vacuum = request['write'], request['write'] and request['verb'] == 'VACUUM'
stopped = threading.Event()
threading.Thread(target=lambda: (os.read(0, 1), stopped.set()), daemon=True).start()

DESCRIBING = {'table_info', 'table_xinfo', 'table_list', 'index_info', 'index_xinfo', 'index_list', 'foreign_key_list',
              'foreign_key_check', 'integrity_check', 'quick_check'}
SETTABLE = {'user_version', 'application_id'} if write else set()
WRITES = {sqlite3.SQLITE_INSERT: 'INSERT', sqlite3.SQLITE_UPDATE: 'UPDATE', sqlite3.SQLITE_DELETE: 'DELETE'}
CAUSES = {'INSERT': set(), 'DELETE': {'ON DELETE CASCADE'},
          'UPDATE': {'ON DELETE SET NULL', 'ON DELETE SET DEFAULT', 'ON UPDATE CASCADE', 'ON UPDATE SET NULL', 'ON UPDATE SET DEFAULT'}}
refusals, writes = [], []

def say(kind, value=None):
    line = json.dumps({'kind': kind, 'value': value}, ensure_ascii=False, separators=(',', ':'))
    # Node 24 ends a line at these too.
    for code in (0x2028, 0x2029): line = line.replace(chr(code), chr(92) + 'u%x' % code)
    sys.stdout.buffer.write(line.encode('utf-8', 'replace') + b'\n')

def authorize(action, first, second, _, trigger):
    # SQLite asks about each write that it compiles, those of foreign keys and triggers too.
    if action in WRITES and not first.startswith('sqlite_'): writes.append((WRITES[action], first, second, trigger))
    # VACUUM attaches a nameless scratch file, and VACUUM INTO a named one.
    if action == sqlite3.SQLITE_ATTACH and not (vacuum and first == ''):
        refusals.append('ATTACH and VACUUM INTO are refused: a connection reaches only its own file')
    elif action == sqlite3.SQLITE_PRAGMA and second is not None and first.lower() not in DESCRIBING | SETTABLE:
        refusals.append('setting PRAGMA %s is refused' % first)
    elif action == sqlite3.SQLITE_FUNCTION and second.lower() in ('load_extension', 'fts3_tokenizer'):
        refusals.append('%s is refused' % second)
    else:
        return sqlite3.SQLITE_OK
    return sqlite3.SQLITE_DENY

def bound(value):
    return json.dumps(value, ensure_ascii=False, separators=(',', ':')) if isinstance(value, (list, dict)) else value

def exact(value):
    if isinstance(value, bytes): return '\\x' + value.hex()
    if isinstance(value, int) and abs(value) >= 2 ** 53: return str(value)
    if isinstance(value, float) and math.isinf(value): return 'Infinity' if value > 0 else '-Infinity'
    return value

def send(cursor):
    say('columns', [column[0] for column in cursor.description or []])
    room = request['maxBytes']
    for count, row in enumerate(cursor):
        room -= sum(len(value) if isinstance(value, (str, bytes)) else 1 for value in row)
        if room < 0 or count == request['maxRows']: return say('more')
        say('row', [exact(value) for value in row])

def effects(db):
    if not writes: return
    (own_action, own_table, _, _), *others = writes
    for action, table, column, trigger in others:
        # The statement's own table comes up again for each column that it sets, and when it is dropped.
        is_own = table == own_table and (request['verb'] == 'DROP' or (action == 'UPDATE' and own_action != 'DELETE'))
        if trigger is None and is_own: continue
        keys = db.execute('SELECT "from", on_delete, on_update FROM pragma_foreign_key_list(?)', (table,))
        rules = {'ON %s %s' % rule for key in keys if column in (None, key[0]) for rule in zip(('DELETE', 'UPDATE'), key[1:])}
        cause = 'trigger ' + named(trigger) if trigger else ' or '.join(sorted(rules & CAUSES[action]))
        if cause: yield {'table': named(table), 'action': action, 'cause': cause}

def named(name):
    return name if name.isidentifier() else '"%s"' % name.replace('"', '""')

def run(db):
    db.text_factory = lambda raw: raw.decode('utf-8', 'replace')
    db.set_progress_handler(stopped.is_set, 1000)
    db.execute('PRAGMA hard_heap_limit = %d' % request['heapBytes'])
    db.execute('PRAGMA foreign_keys = ON')
    if not write: db.execute('PRAGMA query_only = ON')
    # Removing the journal would take a running command's read-only mount off it, so it is emptied instead.
    if write and db.execute('PRAGMA journal_mode').fetchone()[0] == 'delete' and os.path.exists(request['path'] + '-journal'):
        db.execute('PRAGMA journal_mode = TRUNCATE')
    # With every lock taken now, the commit has nobody to wait for.
    if not vacuum: db.execute('BEGIN EXCLUSIVE' if write else 'BEGIN')
    try:
        db.execute('SELECT count(*) FROM sqlite_master').fetchall()
    except sqlite3.OperationalError as error:
        if 'readonly' not in str(error): raise
        raise sqlite3.Error('the file cannot be read until a program that may write to it has opened it: '
                            'a write was interrupted, or its log needs a writable folder')
    db.set_authorizer(authorize)
    given = request['parameters']
    values = {name: bound(given[name]) for name in given} if isinstance(given, dict) else [bound(each) for each in given]
    cursor = db.execute(request['text'], values)
    send(cursor)
    if not write: return say('effects', list(effects(db)))
    for _ in cursor: pass
    changed = db.execute('SELECT changes()').fetchone()[0]
    if stopped.is_set(): raise sqlite3.Error('interrupted')
    db.set_progress_handler(None, 0)
    say('committing')
    sys.stdout.buffer.flush()
    db.commit()
    return changed

def close(db):
    # The last writer to close removes the log, with the same effect. A reader that outlasts it cannot.
    reader = None
    try:
        db.set_authorizer(lambda *_: sqlite3.SQLITE_OK)
        db.set_progress_handler(None, 0)
        db.rollback()
        if write and db.execute('PRAGMA journal_mode').fetchone()[0] == 'wal':
            db.execute('PRAGMA wal_checkpoint(PASSIVE)')
            reader = sqlite3.connect(uri.replace('?mode=rwc', '?mode=ro'), uri=True)
            reader.execute('PRAGMA schema_version').fetchall()
    except sqlite3.Error:
        pass
    db.close()
    if reader is not None: reader.close()

db = None
try:
    uri = pathlib.Path(request['path']).as_uri() + ('?mode=rwc' if write else '?mode=ro')
    db = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=request['lockSeconds'])
    say('done', run(db))
except MemoryError:
    say('error', 'the statement needs more than %d MiB of memory' % (request['heapBytes'] >> 20))
except (sqlite3.Error, sqlite3.Warning, OverflowError, ValueError) as error:
    say('error', (refusals[0] if refusals else str(error))[:2000])
finally:
    sys.stdout.buffer.flush()
    if db is not None: close(db)
`;

export type RunnerMessage =
  | { kind: 'columns'; value: string[] }
  | { kind: 'row'; value: unknown[] }
  | { kind: 'effects'; value: Effect[] }
  | { kind: 'more' | 'committing' }
  | { kind: 'done'; value: number | null }
  | { kind: 'error'; value: string };
