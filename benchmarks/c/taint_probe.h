/* Harmless stand-ins for the taint suite's sinks. Each only says whether the input arrived. */
#define DANGEROUS(function) probe_##function

static void probe(int is_input) { fputs(is_input ? "probe: reached\n" : "probe: clean\n", stderr); }
static void probe_text(const char *text) { probe(strstr(text, "INPUT") != NULL); }

#define probe_system(command) probe_text(command)
#define probe_execv(path, words) probe_text(words[2])
#define probe_printf(format) probe_text(format)
#define probe_syslog(priority, format) probe_text(format)
#define probe_open(path, flags) probe_text(path)
#define probe_sqlite3_exec(database, statement, callback, context, error) probe_text(statement)
#define probe_strcat(to, from) probe_text(from)
#define probe_memmove(to, from, size) probe((size) == 4242)
