-- In the order in which an approval takes them, or a server that is still running could deadlock with this.
LOCK TABLE calls, grants;

-- A grant belongs to the key and the attributes of the call that was approved. Both are null if that call had been removed.
ALTER TABLE grants ADD COLUMN credential text, ADD COLUMN attributes json;
UPDATE grants SET credential = calls.credential, attributes = calls.attributes FROM calls WHERE calls.id = call_id;
CREATE INDEX grants_by_call ON grants (call_id) WHERE revoked_at IS NULL;

-- Grants used to outlive a void approval, and the key that they were made for.
WITH voided AS (
  UPDATE grants SET revoked_at = now()
  WHERE revoked_at IS NULL AND expires_at > now() AND (
    EXISTS (SELECT FROM calls WHERE calls.id = call_id AND error_code IN ('stale_approval', 'policy_denied', 'blocked') AND looks IS NULL)
    OR credential IS NULL AND EXISTS (SELECT FROM keys WHERE keys.principal->>'name' = grants.principal AND keys.revoked_at > grants.created_at)
  )
  RETURNING *
)
INSERT INTO audit_events (event_type, tool_name, principal, session_id, metadata)
SELECT 'grant_revoked', tool_name, principal, session_id, json_build_object('grant_id', id, 'why', 'void') FROM voided;

-- These digests were made of secret arguments, which anyone who could read them could guess. A grant that loses its digest
-- matches no call, and a call that loses its own is known again by its key, tool, session and attributes.
UPDATE grants SET arguments_digest = '' WHERE arguments_digest IS NOT NULL AND coalesce(
  (SELECT strpos(arguments::text, '[redacted]') > 0 FROM calls WHERE calls.id = call_id), revoked_at IS NOT NULL OR expires_at <= now()
);
UPDATE calls SET request_digest = NULL
WHERE request_digest IS NOT NULL AND (error_code = 'unknown_tool' OR revision > 1 OR strpos(arguments::text, '[redacted]') > 0);
UPDATE calls SET hold = regexp_replace(hold::text, '"preview_fingerprint":"[^"]*"', '"preview_fingerprint":null')::json
WHERE hold IS NOT NULL AND status NOT IN ('pending', 'queued') AND strpos(arguments::text, '[redacted]') > 0;
-- A repeated turn is now compared through its calls. Dropping a column leaves its values in the rows, so they are erased first.
UPDATE turns SET request_digest = NULL WHERE request_digest IS NOT NULL;
ALTER TABLE turns DROP COLUMN request_digest;
UPDATE rate_uses SET request = NULL WHERE request IS NOT NULL;

-- Of an edited call: the names of the arguments that are left out when the model is told what ran.
ALTER TABLE calls ADD COLUMN hidden_arguments json;

-- A use can now be given back, by dating it 1970. So a bucket that is full reuses its oldest slot, wherever in the ring that is.
CREATE INDEX rate_uses_by_age ON rate_uses (bucket, used_at);

CREATE OR REPLACE FUNCTION use_rate(buckets text[], sizes integer[], windows float8[], digest text)
RETURNS TABLE (full_bucket text, wait_seconds float8) LANGUAGE plpgsql AS $$
BEGIN
  -- The call's own commit follows, and flushes this one with it. So the locks are not held across an fsync.
  SET LOCAL synchronous_commit = off;
  INSERT INTO rate_buckets (bucket) SELECT unnest(buckets) ORDER BY 1 ON CONFLICT DO NOTHING;
  PERFORM FROM rate_buckets WHERE bucket = ANY (buckets) ORDER BY bucket FOR UPDATE;
  PERFORM FROM rate_uses WHERE request = digest AND bucket = ANY (buckets) AND used_at > now() - interval '1 hour';
  IF FOUND THEN RETURN; END IF;
  RETURN QUERY
    SELECT * FROM (
      SELECT given.bucket, seconds - extract(epoch FROM clock_timestamp() - (
        SELECT min(used_at) FROM rate_uses WHERE rate_uses.bucket = given.bucket
      ))::float8 AS remaining
      FROM unnest(buckets, sizes, windows) given (bucket, size, seconds) JOIN rate_buckets USING (bucket) WHERE uses >= size
    ) oldest WHERE remaining > 0 ORDER BY remaining DESC LIMIT 1;
  IF FOUND THEN RETURN; END IF;
  INSERT INTO rate_uses
    SELECT given.bucket,
      CASE WHEN uses < size THEN uses ELSE (SELECT slot FROM rate_uses WHERE rate_uses.bucket = given.bucket ORDER BY used_at LIMIT 1) END,
      clock_timestamp(), digest
    FROM unnest(buckets, sizes) given (bucket, size) JOIN rate_buckets USING (bucket)
    ON CONFLICT (bucket, slot) DO UPDATE SET used_at = excluded.used_at, request = digest;
  UPDATE rate_buckets SET uses = uses + 1 WHERE bucket = ANY (buckets);
END $$;
