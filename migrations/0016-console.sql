ALTER TABLE homes
  -- The background commands that are running in it, each as {id, command, started_at}. Null if there are none.
  ADD COLUMN commands json,
  -- The admin who had the draft set aside. Null if it expired, or is still open.
  ADD COLUMN closed_by text;
