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
