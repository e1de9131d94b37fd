"""A menu for each heading of `toldonce --help`. A module here imports only `cli.menu`, so help stays instant."""
