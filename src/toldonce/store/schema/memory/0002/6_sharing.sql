-- Format 1 dropped the checks of what it received. So every record is fetched and taken in again, and no stored
-- version counts as having come with its checks.
DELETE FROM heard;
UPDATE feeds SET cursor = 0;
UPDATE stamps SET stamps = json_remove(stamps, '$.checks') WHERE stamps -> '$.checks' IS NOT NULL;
