-- A budget is a sum over a sliding window. A rate limit is a budget whose calls each cost 1.

-- One budget, for one customer or principal. Its row is the lock for its charges. A transaction locks accounts after
-- every other row, and in the order of their names, so that no two can deadlock.
CREATE TABLE budget_accounts (
  -- The budget and whom it is for, with a line break between them.
  account text COLLATE "C" PRIMARY KEY,
  -- The sum of all its rows in budget_charges, some of which may have left the window.
  charged numeric NOT NULL,
  -- The length of the window when it was last charged.
  seconds float8 NOT NULL,
  -- None of its charges is older, so that a search need not pass the index entries of deleted ones.
  oldest timestamptz NOT NULL,
  -- When its oldest charge leaves the window.
  sweep_at timestamptz NOT NULL
) WITH (fillfactor = 50);

CREATE INDEX budget_accounts_due ON budget_accounts (sweep_at);

-- A charge outlives a call that retention removes.
CREATE TABLE budget_charges (
  call_id uuid,
  charged_at timestamptz NOT NULL,
  account text COLLATE "C" NOT NULL,
  amount numeric NOT NULL,
  -- True for a rate limit, which counts a call however it ends.
  is_kept boolean NOT NULL
);

CREATE INDEX budget_charges_by_age ON budget_charges (account, charged_at);
CREATE INDEX budget_charges_by_call ON budget_charges (call_id);

-- The name of a bucket of 0.1.0 is a digest of its limit, which only a server knows. So these accounts keep those names, and
-- the longest possible window, until a limit takes them over.
INSERT INTO budget_charges SELECT NULL, used_at, bucket, 1, true FROM rate_uses;
INSERT INTO budget_accounts
SELECT bucket, count(*), 366 * 86400, min(used_at), min(used_at) + interval '366 days' FROM rate_uses GROUP BY bucket;

DROP FUNCTION use_rate;
DROP TABLE rate_uses, rate_buckets;

-- What an account has spent in the last `seconds`. If `cost` more would take it past `most`, `wait_seconds` says how long that lasts.
CREATE FUNCTION budget_standing(name text, seconds float8, cost numeric, most numeric, OUT spent text, OUT wait_seconds float8)
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
  opens timestamptz := clock_timestamp() - seconds * interval '1 second';
  total numeric;
BEGIN
  SELECT charged - coalesce((
    SELECT sum(amount) FROM budget_charges WHERE account = name AND charged_at BETWEEN oldest AND opens
  ), 0) INTO total FROM budget_accounts WHERE account = name;
  total := coalesce(total, 0);
  spent := trim_scale(total);
  IF most IS NULL OR total + cost <= most THEN RETURN; END IF;
  SELECT extract(epoch FROM charged_at - opens) INTO wait_seconds FROM (
    SELECT charged_at, sum(amount) OVER (ORDER BY charged_at ROWS UNBOUNDED PRECEDING) AS freed FROM budget_charges
    WHERE account = name AND charged_at > opens ORDER BY charged_at LIMIT 100
  ) oldest WHERE total - freed + cost <= most LIMIT 1;
  -- The search is bounded, and after a whole window every charge has gone.
  wait_seconds := coalesce(wait_seconds, seconds);
END $$;

-- Deletes up to 10,000 charges that have left the window, from an account that the caller has locked.
CREATE FUNCTION sweep_account(name text, window_seconds float8) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  span interval := window_seconds * interval '1 second';
  opens timestamptz := clock_timestamp() - span;
  since timestamptz := (SELECT oldest FROM budget_accounts WHERE account = name);
  freed numeric;
BEGIN
  WITH gone AS (
    DELETE FROM budget_charges WHERE ctid = ANY (ARRAY (
      SELECT ctid FROM budget_charges WHERE account = name AND charged_at BETWEEN since AND opens ORDER BY charged_at LIMIT 10000
    )) RETURNING amount
  ) SELECT coalesce(sum(amount), 0) INTO freed FROM gone;
  since := least(now(), (SELECT min(charged_at) FROM budget_charges WHERE account = name AND charged_at >= since));
  UPDATE budget_accounts SET charged = charged - freed, oldest = since, sweep_at = since + span
  WHERE account = name AND (freed, oldest, sweep_at) <> (0, since, since + span);
END $$;

-- Sweeps up to 500 accounts that are due, deletes those that are then empty, and says how many it took. `windows` has the
-- length of each budget's window as it is now, which may be longer than an account knows.
CREATE FUNCTION sweep_accounts(windows jsonb) RETURNS integer LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  due record;
  taken integer := 0;
BEGIN
  FOR due IN
    SELECT account, seconds, oldest FROM budget_accounts WHERE sweep_at <= now() ORDER BY sweep_at LIMIT 500 FOR UPDATE SKIP LOCKED
  LOOP
    PERFORM sweep_account(due.account, greatest(due.seconds, (windows->>split_part(due.account, E'\n', 1))::float8));
    DELETE FROM budget_accounts WHERE account = due.account
      AND NOT EXISTS (SELECT FROM budget_charges WHERE account = due.account AND charged_at >= due.oldest);
    taken := taken + 1;
    -- Calls may be waiting for these locks.
    EXIT WHEN clock_timestamp() > now() + interval '50 milliseconds';
  END LOOP;
  RETURN taken;
END $$;

-- `most` is null if a person has approved going past the budget. `earlier` is the name of a rate limit's bucket in 0.1.0.
CREATE TYPE wanted_charge AS (
  call_id uuid, account text COLLATE "C", amount numeric, most numeric, seconds float8, is_kept boolean, earlier text
);

-- Makes the charges in `given` for the calls in `ids`: all of a call's charges, or none if one does not fit. Gives null, or an
-- object with the standing of each account of each call that was refused.
CREATE FUNCTION charge_calls(given json, ids uuid[]) RETURNS jsonb
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  wanted wanted_charge[] := ARRAY (SELECT one FROM json_populate_recordset(NULL::wanted_charge, given) one WHERE call_id = ANY (ids));
  tight text[];
  doubtful uuid[] := '{}';
  own record;
  id uuid;
  refused jsonb;
BEGIN
  -- Nearly always everything fits, so the whole batch is added at once.
  WITH sums AS (
    SELECT account, sum(amount) AS amount, min(most) AS most, max(seconds) AS seconds, min(earlier) AS earlier
    FROM unnest(wanted) GROUP BY account
  ), added AS (
    INSERT INTO budget_accounts AS old SELECT account, amount, seconds, now(), now() + seconds * interval '1 second' FROM sums ORDER BY account
    ON CONFLICT (account) DO UPDATE SET charged = old.charged + excluded.charged, seconds = excluded.seconds,
      oldest = least(old.oldest, now()), sweep_at = least(old.sweep_at, old.oldest + excluded.seconds * interval '1 second')
    RETURNING account, charged
  )
  SELECT array_agg(account) INTO tight FROM added JOIN sums USING (account) WHERE charged > most OR (charged = amount AND earlier IS NOT NULL);

  IF tight IS NOT NULL THEN
    doubtful := ARRAY (SELECT DISTINCT call_id FROM unnest(wanted) WHERE account = ANY (tight) ORDER BY 1);
  END IF;
  INSERT INTO budget_charges
  SELECT call_id, greatest(now(), clock_timestamp()), account, amount, is_kept FROM unnest(wanted) WHERE call_id <> ALL (doubtful);
  IF tight IS NULL THEN RETURN NULL; END IF;

  -- The calls that may not fit are taken out again, and then tried one at a time.
  FOR own IN
    SELECT account, sum(amount) AS amount, max(seconds) AS seconds, min(earlier) AS earlier FROM unnest(wanted)
    WHERE call_id = ANY (doubtful) GROUP BY account
  LOOP
    WITH bucket AS (
      DELETE FROM budget_accounts WHERE account = own.earlier RETURNING charged, oldest
    ), moved AS (
      UPDATE budget_charges SET account = own.account WHERE account = own.earlier AND EXISTS (SELECT FROM bucket)
    )
    UPDATE budget_accounts SET charged = charged - own.amount + coalesce((SELECT charged FROM bucket), 0),
      oldest = least(oldest, (SELECT oldest FROM bucket))
    WHERE account = own.account;
    PERFORM sweep_account(own.account, own.seconds);
  END LOOP;
  FOREACH id IN ARRAY doubtful LOOP
    SELECT jsonb_object_agg(account, standing) AS standings, count(wait_seconds) = 0 AS fits INTO own
    FROM unnest(wanted), budget_standing(account, seconds, amount, most) standing WHERE call_id = id;
    IF NOT own.fits THEN
      refused := coalesce(refused, '{}') || jsonb_build_object(id, own.standings);
      CONTINUE;
    END IF;
    WITH made AS (
      INSERT INTO budget_charges
      SELECT call_id, greatest(now(), clock_timestamp()), account, amount, is_kept FROM unnest(wanted) WHERE call_id = id
      RETURNING account, amount
    )
    UPDATE budget_accounts SET charged = charged + amount FROM made WHERE budget_accounts.account = ANY (ARRAY[made.account]);
  END LOOP;
  RETURN refused;
END $$;

-- The same for calls that the calling statement has just inserted. Those that are refused are deleted, so that nobody ever sees
-- them. They are inserted first so that a repeat of a stored call, which inserts nothing, is never charged or refused.
CREATE FUNCTION charge_new_calls(given json, ids uuid[]) RETURNS jsonb LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  refused jsonb := charge_calls(given, ids);
BEGIN
  IF refused IS NOT NULL THEN DELETE FROM calls WHERE id = ANY (ARRAY (SELECT jsonb_object_keys(refused)::uuid)); END IF;
  RETURN refused;
END $$;

-- Takes back the charges of calls that had no effect. With `also_kept`, rate limits forget the calls too.
CREATE FUNCTION give_back(ids uuid[], also_kept boolean) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
  PERFORM FROM budget_accounts
  WHERE account = ANY (ARRAY (SELECT account FROM budget_charges WHERE call_id = ANY (ids) AND (also_kept OR NOT is_kept)))
  ORDER BY account FOR UPDATE;
  IF NOT FOUND THEN RETURN; END IF;
  WITH gone AS (
    DELETE FROM budget_charges WHERE call_id = ANY (ids) AND (also_kept OR NOT is_kept) RETURNING account, amount
  )
  UPDATE budget_accounts SET charged = charged - amount FROM (SELECT account, sum(amount) AS amount FROM gone GROUP BY account) sums
  WHERE budget_accounts.account = ANY (ARRAY[sums.account]);
END $$;
