-- Indexes calls and their events by attribute. A term is a digest of one name and its value, so it has a fixed size.

-- PostgreSQL's JSON functions refuse a NUL or a lone surrogate anywhere in their input. This turns each \u escape into
-- plain text, and each backslash into such text too, so strings that differed still differ.
CREATE FUNCTION readable_json(written text) RETURNS json LANGUAGE sql IMMUTABLE AS $$
  SELECT replace(replace(written, E'\\\\', E'\\u005c'), E'\\u', E'\\\\u')::json
$$;

-- The terms of an object that has been through readable_json. A number or a boolean has the term of its text, and
-- null, a list or an object has none. Attributes that the audit log has cut short may be a string.
CREATE FUNCTION attribute_terms(attributes json) RETURNS uuid[] LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF json_typeof(attributes) IS DISTINCT FROM 'object' THEN RETURN '{}'; END IF;
  RETURN ARRAY (
    SELECT left(encode(sha256(convert_to(to_json(key)::text || (value #>> '{}'), 'UTF8')), 'hex'), 32)::uuid
    FROM json_each(attributes) WHERE json_typeof(value) IN ('string', 'number', 'boolean')
  );
END $$;

-- 1. Calls and approvals. A call's attributes never change, so a finish writes nothing here.

CREATE TABLE call_attributes (
  term uuid NOT NULL,
  call_id uuid NOT NULL
);

-- A foreign key would need a second index, and a look-up for each removed call that has no attributes.
CREATE FUNCTION index_attributes() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
  -- The statement that inserted the call may have deleted it again, as it does with one that a budget refuses.
  INSERT INTO call_attributes (term, call_id)
  SELECT unnest(attribute_terms(readable_json(NEW.attributes::text))), id FROM calls WHERE id = NEW.id;
  RETURN NULL;
END $$;

CREATE FUNCTION forget_attributes() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  own uuid;
BEGIN
  FOREACH own IN ARRAY attribute_terms(readable_json(OLD.attributes::text)) LOOP
    DELETE FROM call_attributes WHERE term = own AND call_id = OLD.id;
  END LOOP;
  RETURN NULL;
END $$;

CREATE TRIGGER attributes_given AFTER INSERT ON calls
  FOR EACH ROW WHEN (NEW.attributes::text <> '{}') EXECUTE FUNCTION index_attributes();

CREATE TRIGGER attributes_removed AFTER DELETE ON calls
  FOR EACH ROW WHEN (OLD.attributes::text <> '{}') EXECUTE FUNCTION forget_attributes();

INSERT INTO call_attributes (term, call_id)
SELECT unnest(attribute_terms(readable_json(attributes::text))), id FROM calls WHERE attributes::text <> '{}';

ALTER TABLE call_attributes ADD PRIMARY KEY (term, call_id);

-- 2. The audit log. Each event of a call gets rows in audit_terms for the attributes in the call's `request` event. Those
-- have been redacted, so a filter finds nothing that the log does not show, and they stay when the call is removed.

-- The terms of a `request` event. Null if it has no attributes, which is found without parsing it.
CREATE FUNCTION request_terms(metadata json) RETURNS uuid[] LANGUAGE sql STABLE AS $$
  SELECT CASE WHEN strpos(metadata::text, '"attributes":') > 0 THEN attribute_terms(readable_json(metadata::text)->'attributes') END
$$;

-- The terms of the `request` events that retention removed while their calls were open or unknown, for the events to come.
CREATE TABLE cut_requests (
  call_id uuid PRIMARY KEY,
  terms uuid[] NOT NULL
);

CREATE OR REPLACE FUNCTION cut_audit(up_to bigint, moment timestamptz, seal_hash text, signer text, signed text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  earlier bigint := coalesce((SELECT last FROM audit_cut), 0);
BEGIN
  INSERT INTO audit_cut VALUES (true, up_to, moment, seal_hash, signer, signed) ON CONFLICT (only_row) DO UPDATE
    SET last = up_to, cut_at = moment, hash = seal_hash, key_id = signer, signature = signed WHERE audit_cut.last < up_to;
  IF NOT FOUND THEN RETURN; END IF;
  PERFORM set_config('toolbooth.cutting', 'on', true);
  DELETE FROM cut_requests WHERE (SELECT id FROM calls WHERE id = call_id) IS NULL;
  WITH gone AS (
    DELETE FROM audit_events WHERE id = ANY (ARRAY (SELECT id FROM audit_between(earlier, up_to))) RETURNING call_id, event_type, metadata
  )
  INSERT INTO cut_requests (call_id, terms)
  SELECT call_id, request_terms(metadata) FROM gone
  WHERE event_type = 'request' AND request_terms(metadata) IS NOT NULL
    AND (SELECT finished_at IS NULL OR status = 'unknown' FROM calls WHERE id = call_id)
  ON CONFLICT DO NOTHING;
  DELETE FROM audit_runs WHERE last <= up_to;
  DELETE FROM audit_seals WHERE last <= up_to;
  DELETE FROM audit_terms WHERE last <= up_to;
  DELETE FROM audit_times WHERE last <= up_to;
  PERFORM set_config('toolbooth.cutting', 'off', true);
END $$;

-- The events that have their positions already. Each goes into the batch that its other terms are in.
WITH requests AS MATERIALIZED (
  SELECT call_id, request_terms(metadata) AS terms FROM audit_events WHERE event_type = 'request'
), placed AS MATERIALIZED (
  SELECT terms, audit_position(id) AS position FROM requests JOIN audit_events USING (call_id) WHERE terms IS NOT NULL
), batched AS MATERIALIZED (
  SELECT terms, position, (SELECT min(last) FROM audit_terms WHERE last >= position) AS last FROM placed
)
INSERT INTO audit_terms (term, last, distances)
SELECT 'attribute=' || term, last, array_agg((last - position)::integer) FROM batched, unnest(terms) term
WHERE last IS NOT NULL GROUP BY term, last;
