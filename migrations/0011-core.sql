-- A server that is still running takes these in the same order, so it cannot deadlock with this.
LOCK TABLE rate_buckets, calls, grants, audit_cursors, audit_positions;

-- 1. Calls. What only a held call or a workflow needs moves to tables of its own.

-- What approvers were asked, and how the vote stands. It lasts as long as the call.
CREATE TABLE approvals (
  id uuid PRIMARY KEY REFERENCES calls ON DELETE CASCADE,
  expires_at timestamptz(3) NOT NULL,
  revision integer NOT NULL,
  -- Optimistic lock: raised by each vote of any revision, so that a vote is cast only on the tally that its caster read.
  votes_cast integer NOT NULL,
  -- {requirements, voters}: whose approval the present revision needs, and who has given it.
  tally json NOT NULL,
  -- {description, reason, preview, principal}
  hold json NOT NULL,
  -- Of an edited call: what the model is told that its arguments became, without those that it may not see.
  told_arguments json
);

-- What a replica needs in order to pick up a call that is pending, is queued or is an open workflow.
-- The row is deleted, and its secrets with it, when the tool starts or the call ends.
CREATE TABLE parked_calls (
  id uuid PRIMARY KEY REFERENCES calls ON DELETE CASCADE,
  -- Set while the call is pending. It repeats approvals.expires_at, so that only pending calls are in the index.
  expires_at timestamptz(3),
  -- Set while the call is queued. After this time it is refused, unless a replica vouches for its lane.
  orphaned_at timestamptz,
  tool_fingerprint text NOT NULL,
  credential text NOT NULL,
  -- Names something that only some replicas have, such as a disk. Null if any replica will do.
  place text,
  -- The calls of one lane have the same tool, key, place and principal, so a replica can run all of them or none.
  lane text NOT NULL,
  -- {principal, source, step, preview_fingerprint}
  context json NOT NULL,
  -- The arguments with their secrets, if they have any.
  exact_arguments json
);

-- A replica that could run a lane's calls, and has not got to them yet, says so here.
CREATE TABLE vouched_lanes (
  lane text PRIMARY KEY,
  until timestamptz NOT NULL
);

-- The workflows that are under way. They have no lease, since any replica may advance one.
CREATE TABLE workflows (
  id uuid PRIMARY KEY REFERENCES parked_calls ON DELETE CASCADE,
  -- When to advance it, even if none of its steps changes.
  look_at timestamptz,
  -- Set while no replica has both its definition and its key. After this time it fails.
  orphaned_at timestamptz,
  -- Optimistic lock: raised each time a replica advances this workflow.
  looks integer NOT NULL,
  -- Finds the pending workflow that an identical request joins.
  digest text NOT NULL
);

-- One row for each change to a step that its workflow has not seen yet.
CREATE TABLE workflow_wakes (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workflow_id uuid NOT NULL
);

-- Lists every call whose tool is running, with one row for each statement that started some. The sweeper takes out
-- those that have ended. An index on `status` would do the same, but every finish would then write to every index.
CREATE TABLE recent_starts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  call_ids uuid[] NOT NULL
);

ALTER TABLE recent_starts ALTER call_ids SET STORAGE EXTERNAL;

-- These edit the JSON as text, since PostgreSQL's JSON functions refuse a NUL. A quotation mark inside a string is
-- escaped, so only the member itself can match.
INSERT INTO approvals (id, expires_at, revision, votes_cast, tally, hold)
SELECT id, expires_at, revision, votes_cast, tally,
  regexp_replace(hold::text, '"preview_fingerprint":"[^"]*"', '"preview_fingerprint":null')::json
FROM calls WHERE approval_status IS NOT NULL;

INSERT INTO parked_calls (id, expires_at, orphaned_at, tool_fingerprint, credential, lane, context, exact_arguments)
SELECT id, CASE WHEN approval_status = 'pending' THEN expires_at END,
  CASE WHEN status = 'queued' THEN coalesce(orphaned_at, now()) END, tool_fingerprint, credential,
  concat_ws(' ', tool_fingerprint, credential, '', principal), coalesce(flow, hold), exact_arguments
FROM calls WHERE status IN ('pending', 'queued') OR flow IS NOT NULL;

INSERT INTO workflows (id, look_at, orphaned_at, looks, digest)
SELECT id, now(), orphaned_at, looks, substring(flow::text FROM '"digest":"([^"]*)"') FROM calls WHERE flow IS NOT NULL;

INSERT INTO recent_starts (call_ids)
SELECT array_agg(id) FROM calls WHERE status = 'running' AND flow IS NULL HAVING count(*) > 0;

DROP INDEX calls_unsettled, calls_pending, calls_pending_by_principal, calls_expiring, calls_asked_once, calls_unseen,
  calls_to_look_at, calls_pending_workflows;

-- Each statement reads a table's checks anew, so they are kept short. The rewrite also erases the dropped columns.
ALTER TABLE calls
  DROP CONSTRAINT running_calls_have_leases,
  DROP CONSTRAINT held_calls_run_only_when_approved,
  DROP CONSTRAINT secrets_go_when_waiting_ends,
  ALTER looks TYPE boolean USING looks IS NOT NULL,
  ALTER looks SET NOT NULL,
  -- The status of a call that waits for a person or a replica. Indexes use this, which a finish leaves null.
  ADD COLUMN waiting_status text GENERATED ALWAYS AS (CASE WHEN status = ANY ('{pending,queued,unknown}') THEN status END) STORED,
  DROP revision, DROP tally, DROP votes_cast, DROP expires_at, DROP hold, DROP tool_fingerprint,
  DROP credential, DROP exact_arguments, DROP orphaned_at, DROP flow, DROP look_at, DROP seen_status;

-- It is true from a workflow's start. It has no default, so that a server of 0.1.0 cannot create a call, and runs nothing.
ALTER TABLE calls RENAME looks TO is_workflow;

ALTER TABLE calls
  ADD CONSTRAINT running_calls_have_leases CHECK (
    CASE WHEN status = 'running' AND NOT is_workflow THEN num_nulls(token, lease_expires_at) = 0 ELSE lease_expires_at IS NULL END
  ),
  -- A workflow is pending, and expires, with its steps.
  ADD CONSTRAINT held_calls_run_only_when_approved CHECK (
    CASE WHEN approval_status <> 'approved' THEN approval_status = status ELSE is_workflow OR status <> ALL ('{pending,expired}') END
  ),
  ADD CONSTRAINT secrets_go_when_waiting_ends CHECK (pending_digest IS NULL OR status = 'pending'),
  -- With room on its page, and no indexed column changed, a finish writes to no index.
  SET (fillfactor = 50);

CREATE INDEX calls_waiting ON calls (waiting_status, id) WHERE waiting_status IS NOT NULL;
CREATE UNIQUE INDEX calls_asked_once ON calls (principal, pending_digest, coalesce(idempotency_key, ''))
  WHERE pending_digest IS NOT NULL;
CREATE INDEX parked_calls_expiring ON parked_calls (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX parked_calls_queued ON parked_calls (lane, orphaned_at, id) WHERE orphaned_at IS NOT NULL;
CREATE INDEX parked_calls_by_key ON parked_calls (credential);
CREATE INDEX workflows_due ON workflows (look_at) WHERE look_at IS NOT NULL;
CREATE INDEX workflows_by_digest ON workflows (digest);
CREATE INDEX workflow_wakes_by_workflow ON workflow_wakes (workflow_id);

CREATE VIEW running_calls AS
SELECT id, created_at, tool_name FROM calls
WHERE status = 'running' AND id = ANY (ARRAY (SELECT unnest(call_ids) FROM recent_starts UNION ALL SELECT id FROM workflows));

CREATE FUNCTION wake_workflow() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO workflow_wakes (workflow_id) VALUES (coalesce(NEW.parent_id, OLD.parent_id));
  RETURN NULL;
END $$;

CREATE TRIGGER step_made AFTER INSERT ON calls
  FOR EACH ROW WHEN (NEW.parent_id IS NOT NULL) EXECUTE FUNCTION wake_workflow();

CREATE TRIGGER step_changed AFTER UPDATE OF status, parent_id ON calls
  FOR EACH ROW WHEN (OLD.parent_id IS NOT NULL) EXECUTE FUNCTION wake_workflow();

-- Whether a workflow may get another step. The lock makes a cancellation wait for the step's commit, or the step for that.
CREATE FUNCTION takes_steps(workflow uuid) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
  PERFORM FROM calls WHERE id = workflow AND finished_at IS NULL AND cancel_requested_by IS NULL FOR SHARE;
  RETURN FOUND AND NOT EXISTS (SELECT FROM calls WHERE parent_id = workflow AND error_code IS NOT NULL);
END $$;

-- Ends calls that the calling statement has picked and locked, and records that. `ending` has the fields of `given` below,
-- whose JSON values are text. An ending that shows an approval to have been void also revokes what was remembered of it.
-- `gives_back` is 'budgets' for calls that had no effect, and 'all' for one that rate limits must forget too.
CREATE FUNCTION end_calls(ids uuid[], ending json, voids_grants boolean DEFAULT false)
RETURNS SETOF calls LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  given record;
BEGIN
  IF cardinality(ids) = 0 THEN RETURN; END IF;
  SELECT * INTO given FROM json_to_record(ending) AS fields (status text, error_code text, outcome text, size integer,
    duration_ms float8, event_type text, actor text, decision text, result text, error text, metadata text, gives_back text);
  RETURN QUERY
    WITH ended AS (
      UPDATE calls SET status = given.status, error_code = given.error_code, outcome = given.outcome::json,
        finished_at = now(), duration_ms = given.duration_ms, size = size + given.size,
        approval_status = CASE WHEN approval_status = 'pending' THEN given.status ELSE approval_status END,
        -- An unknown call keeps its token, so that a late result can still settle it.
        token = CASE WHEN given.status = 'unknown' THEN token END, lease_expires_at = NULL, pending_digest = NULL
      WHERE id = ANY (ids) RETURNING *
    ), unparked AS (
      DELETE FROM parked_calls WHERE id = ANY (ids)
    ), recorded AS (
      INSERT INTO audit_events (call_id, tool_name, principal, session_id, event_type, actor, decision, result, error, duration_ms, metadata)
      SELECT id, tool_name, principal, session_id, given.event_type, given.actor, given.decision::json, given.result::json,
        given.error, given.duration_ms, given.metadata::json FROM ended
    )
    SELECT * FROM ended;
  IF voids_grants THEN
    WITH voided AS (
      UPDATE grants SET revoked_at = now() WHERE call_id = ANY (ids) AND revoked_at IS NULL AND expires_at > now() RETURNING *
    )
    INSERT INTO audit_events (event_type, tool_name, principal, session_id, metadata)
    SELECT 'grant_revoked', tool_name, principal, session_id, json_build_object('grant_id', id, 'why', 'void') FROM voided;
  END IF;
  IF given.gives_back IS NOT NULL THEN PERFORM give_back(ids, given.gives_back = 'all'); END IF;
END $$;

-- 2. The audit log. Positions are stored by the run, and no longer by the event.

-- The positions from `first` to `last` belong to the events with consecutive ids from `first_id`.
CREATE TABLE audit_runs (
  first bigint NOT NULL,
  last bigint PRIMARY KEY CHECK (last >= first),
  first_id bigint NOT NULL UNIQUE
);

WITH edges AS (
  SELECT position, event_id,
    (position - 1, event_id - 1) IS DISTINCT FROM (lag(position) OVER log, lag(event_id) OVER log) AS opens,
    (position + 1, event_id + 1) IS DISTINCT FROM (lead(position) OVER log, lead(event_id) OVER log) AS closes
  FROM audit_positions WINDOW log AS (ORDER BY position)
), spans AS (
  SELECT *, CASE WHEN closes THEN position ELSE lead(position) OVER (ORDER BY position) END AS last FROM edges WHERE opens OR closes
)
INSERT INTO audit_runs (first, last, first_id) SELECT position, last, event_id FROM spans WHERE opens;

DROP TABLE audit_positions;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_runs
  FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();

-- The events at the positions after `after`, up to and with `up_to`, in no particular order.
CREATE FUNCTION audit_between(after bigint, up_to bigint) RETURNS TABLE (
  "position" bigint, id bigint, "timestamp" timestamptz, call_id uuid, duration_ms numeric, event_type text, tool_name text,
  principal text, actor text, session_id text, arguments json, decision json, result json, error text, metadata json
) LANGUAGE sql STABLE AS $$
  SELECT first + (event.id - first_id), event.* FROM audit_runs, LATERAL (
    SELECT * FROM audit_events
    WHERE id BETWEEN first_id + greatest(after + 1 - first, 0) AND first_id + (least(up_to, last) - first) OFFSET 0
  ) event
  WHERE last > after AND last <= coalesce((SELECT min(last) FROM audit_runs WHERE last >= up_to), up_to)
$$;

-- Null for an event that has no position yet.
CREATE FUNCTION audit_position(event_id bigint) RETURNS bigint LANGUAGE sql STABLE AS $$
  SELECT first + (event_id - first_id) FROM (SELECT * FROM audit_runs WHERE first_id <= event_id ORDER BY first_id DESC LIMIT 1) run
  WHERE event_id <= first_id + (last - first)
$$;

-- A run that the cut goes through stays whole. Readers start after the cut.
CREATE OR REPLACE FUNCTION cut_audit(up_to bigint, moment timestamptz, seal_hash text, signer text, signed text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  earlier bigint := coalesce((SELECT last FROM audit_cut), 0);
BEGIN
  INSERT INTO audit_cut VALUES (true, up_to, moment, seal_hash, signer, signed) ON CONFLICT (only_row) DO UPDATE
    SET last = up_to, cut_at = moment, hash = seal_hash, key_id = signer, signature = signed WHERE audit_cut.last < up_to;
  IF NOT FOUND THEN RETURN; END IF;
  PERFORM set_config('toolbooth.cutting', 'on', true);
  DELETE FROM audit_events WHERE id = ANY (ARRAY (SELECT id FROM audit_between(earlier, up_to)));
  DELETE FROM audit_runs WHERE last <= up_to;
  DELETE FROM audit_seals WHERE last <= up_to;
  DELETE FROM audit_terms WHERE last <= up_to;
  DELETE FROM audit_times WHERE last <= up_to;
  PERFORM set_config('toolbooth.cutting', 'off', true);
END $$;

-- A server of 0.1.0 can no longer read the log, so it must not be able to keep a cursor from one that can.
ALTER TABLE audit_cursors RENAME token TO holder;

-- 3. Replicas.

-- Each replica says here which configuration it runs.
CREATE TABLE replicas (
  id uuid PRIMARY KEY,
  name text NOT NULL,
  started_at timestamptz(3) NOT NULL DEFAULT now(),
  seen_at timestamptz(3) NOT NULL DEFAULT now(),
  -- Until then it counts as running.
  expires_at timestamptz NOT NULL,
  -- {version, loaded_at, needs_restart, fault}
  status json NOT NULL,
  -- The first is raised to ask this replica to reload. It copies that to the second once it has tried.
  reloads_asked integer NOT NULL DEFAULT 0,
  reloads_done integer NOT NULL DEFAULT 0
);

-- Replicas may have one workspace path on different disks. The calls that use it all run where this says.
CREATE TABLE workspaces (
  place text PRIMARY KEY,
  disk text NOT NULL,
  -- It is -infinity once the last replica has left in good order.
  held_until timestamptz NOT NULL
);

-- A request that the replica at `place` rate or preview a call. The row may hold secrets, so the asker deletes it,
-- and it stays out of the write-ahead log.
CREATE UNLOGGED TABLE errands (
  id uuid PRIMARY KEY,
  place text NOT NULL,
  expires_at timestamptz NOT NULL,
  taken_until timestamptz NOT NULL DEFAULT '-infinity',
  request json NOT NULL,
  answer json
);
