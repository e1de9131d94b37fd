-- What a client has loaded is known from the client, and not from what was written for it.
ALTER TABLE rendered DROP COLUMN whole;
ALTER TABLE rendered DROP COLUMN at;
