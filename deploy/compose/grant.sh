#!/bin/sh
# Makes the server's role, gives it the least grants, and leaves its URL beside the socket, in a file that only
# postgres and root can read. It runs as postgres after each migration, and is safe to repeat.
set -eu
umask 077
url="$PGHOST/toolbooth.url"

# The password is kept, since a running server has it. Anyone may add a file to the socket's folder, so check whose it is.
if [ -L "$url" ] || [ ! -O "$url" ] || [ ! -s "$url" ]; then
  draft=$(mktemp "$url.XXXXXX")
  password=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')
  echo "postgres://toolbooth:$password@localhost/toolbooth?host=$PGHOST" >"$draft"
  mv -fT "$draft" "$url"
fi
password=$(sed 's|^postgres://toolbooth:\([0-9a-f]*\)@.*|\1|' "$url")

as_owner() { psql --no-psqlrc --quiet --set ON_ERROR_STOP=1 --username postgres --dbname toolbooth "$@"; }

as_owner <<SQL
-- A failure must not put the password in PostgreSQL's log.
SET log_min_error_statement = panic;
SELECT 'CREATE ROLE toolbooth' WHERE to_regrole('toolbooth') IS NULL \\gexec
ALTER ROLE toolbooth LOGIN NOSUPERUSER NOCREATEDB NOCREATEROLE NOREPLICATION NOBYPASSRLS PASSWORD '$password';
REVOKE ALL ON DATABASE toolbooth FROM PUBLIC;
GRANT CONNECT ON DATABASE toolbooth TO toolbooth;
SQL
as_owner --set role=toolbooth --set schema=public --set "retention=${AUDIT_RETENTION:-off}" --file "$(dirname "$0")/../grants.sql"
