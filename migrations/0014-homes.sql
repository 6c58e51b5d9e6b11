-- A session's draft and its background commands are on one replica, which is its home. The calls that use them run there.
CREATE TABLE homes (
  -- A digest of the workspace, the principal, the session, and whether it has a draft.
  id text PRIMARY KEY,
  workspace text NOT NULL,
  principal text NOT NULL,
  session_id text,
  is_draft boolean NOT NULL,
  -- Names the folder that has the draft. Any replica with that folder can take the draft over.
  store text NOT NULL,
  host text NOT NULL,
  -- The process that has it, which renews held_until.
  holder uuid NOT NULL,
  held_until timestamptz NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  used_at timestamptz NOT NULL DEFAULT now(),
  -- How many files the draft would change. It is null until they have been counted.
  changes integer DEFAULT 0,
  bytes double precision NOT NULL DEFAULT 0,
  processes integer NOT NULL DEFAULT 0,
  -- Where its files were put when it expired. The row then stays until its session has been told.
  set_aside_in text
);
