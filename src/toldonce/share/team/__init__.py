"""Calls to the team server beyond records: members, boxes, holdings and its health."""
