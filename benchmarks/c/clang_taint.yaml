# The suite's sinks that Clang's taint checker lacks. Its built-in rules for `strcat` and `memmove` cannot be replaced.
Sinks:
  - {Name: printf, Args: [0]}
  - {Name: syslog, Args: [1]}
  - {Name: open, Args: [0]}
  - {Name: sqlite3_exec, Args: [1]}
