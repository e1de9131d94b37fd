-- The ids of members whose rights were cut while the invite was open, with spaces between. They cannot use it.
ALTER TABLE invites ADD COLUMN barred TEXT NOT NULL DEFAULT '';

UPDATE invites SET barred = coalesce((
    SELECT string_agg(id, ' ') FROM members m WHERE m.organisation = invites.organisation AND revoked IS NOT NULL
), '');

-- The invites that format 1 left open when their maker was demoted, or the member that they name was revoked.
DELETE FROM invites WHERE inviter IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM members m
    WHERE m.organisation = invites.organisation AND id = inviter AND role = 'admin' AND revoked IS NULL
);
DELETE FROM invites WHERE EXISTS (
    SELECT 1 FROM members m WHERE m.organisation = invites.organisation AND m.name = invites.name AND revoked IS NOT NULL
);
