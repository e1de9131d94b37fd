-- A program's key is now in lower case and has no Windows ending, so that it serves every spelling.
UPDATE OR REPLACE forbidden SET program = lower(program);
UPDATE OR REPLACE forbidden SET program = substr(program, 1, length(program) - 4)
    WHERE length(program) > 4 AND substr(program, -4) IN ('.exe', '.cmd', '.bat', '.ps1');
