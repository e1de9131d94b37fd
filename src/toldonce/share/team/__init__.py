"""The team client beyond records: members, boxes, polling and the admins' views."""
