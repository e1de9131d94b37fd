"""Getting a team's rules to every member with no command, and showing how far they got."""
