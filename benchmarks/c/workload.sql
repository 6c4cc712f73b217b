-- Reaches as many of SQLite's function pointers as SQL alone can. Any error fails the recording.

PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA foreign_keys = ON;
PRAGMA busy_timeout = 10;
CREATE TABLE river(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE COLLATE NOCASE CHECK (length(name) > 0));
CREATE TABLE reading(
    id INTEGER PRIMARY KEY, river REFERENCES river ON DELETE CASCADE ON UPDATE CASCADE, level REAL DEFAULT (1 + 1),
    note TEXT COLLATE RTRIM, doubled AS (level * 2), raw BLOB
);
CREATE TABLE total(river INTEGER, kind TEXT, amount INTEGER, PRIMARY KEY (river, kind)) WITHOUT ROWID, STRICT;
CREATE VIEW flood AS SELECT name, level FROM river JOIN reading ON river.id = reading.river WHERE level > 90;
CREATE TRIGGER tally AFTER INSERT ON reading WHEN new.id % 50 = 0 BEGIN
    INSERT INTO total VALUES (new.river, 'readings', 1) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount;
END;
CREATE TRIGGER drain INSTEAD OF DELETE ON flood BEGIN UPDATE reading SET level = 0 WHERE level = old.level; END;
INSERT INTO river(name) VALUES ('Isar'), ('Lech'), ('Inn'), ('Iller') RETURNING id, upper(name);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 6000)
INSERT INTO reading(river, level, note, raw)
SELECT n % 4 + 1, n * 37 % 1000 / 10.0, printf('%.*c %d', 300, 'x', n * 7919 % 6000), zeroblob(n % 9 * 600)
FROM counter;
CREATE INDEX by_level ON reading(level, river);
CREATE INDEX by_note ON reading(lower(note)) WHERE level > 50;
ANALYZE;

-- Scalar functions.
SELECT abs(-1), char(72), coalesce(NULL, 1), concat('a', 1), concat_ws('-', 'a', 'b'), format('%q', 'a'), hex('a'),
    unhex('61'), iif(1, 2, 3), instr('ab', 'b'), octet_length('a'), ltrim(' a'), trim('xax', 'x'), max(1, 2),
    quote(x'00'), random(), length(randomblob(4)), replace('ab', 'a', 'c'), round(1.55, 1), sign(-2), substr('abc', 2),
    typeof(1), unicode('a'), unistr('\0061'), subtype(1), 'ab' LIKE 'a_', 'ab' GLOB 'a*', changes(), total_changes(),
    nullif(1, 2), last_insert_rowid(), sqlite_version(), sqlite_source_id(), sqlite_compileoption_get(0),
    sqlite_compileoption_used('THREADSAFE'), sqlite_log(0, 'note');
SELECT date('now'), time('now', 'localtime'), datetime(0, 'unixepoch', '+1 month'), julianday('now'), unixepoch(),
    strftime('%Y %j', '2020-03-01'), timediff('2020-01-01', '2019-01-01'), current_time, current_date,
    current_timestamp;

-- JSON, and virtual tables.
SELECT json('[1, 2]'), json_array(1, json_object('a', 2)), json_array_length('[1]'), json_error_position('[1'),
    json_extract('{"a": 1}', '$.a'), '{"a": [1]}' -> 'a' ->> 0, json_insert('{}', '$.a', 1),
    json_pretty('[1]'), json_quote('a'), json_remove('[1]', '$[0]'), json_replace('[1]', '$[0]', 2), json_type('1'),
    json_patch('{}', '{"a": 1}'), json_valid('{'), json(jsonb_set(jsonb('{}'), '$.a', note)) FROM reading LIMIT 3;
SELECT rowid, key, value, fullkey FROM json_each('{"a": 1, "b": [2]}') WHERE value LIKE '%' ORDER BY key;
SELECT name, path, atom FROM river, json_tree(json_object('name', json_array(name, note))), reading LIMIT 20;
SELECT key FROM json_each WHERE json IN ('[1]', '[2]');
SELECT rowid, name, type FROM pragma_table_info('reading');
SELECT count(*) FROM pragma_function_list, pragma_collation_list;

-- Aggregates and windows.
SELECT river, count(*), count(DISTINCT level), sum(level), total(level), avg(level), min(level), max(level),
    length(group_concat(id ORDER BY level)), length(string_agg(id, ';') FILTER (WHERE level > 9)),
    length(json_group_array(id)), length(json_group_object(id, level))
FROM reading GROUP BY river HAVING count(*) > 1 AND river > 0;
SELECT row_number() OVER ranked, rank() OVER ranked, dense_rank() OVER ranked, percent_rank() OVER ranked,
    cume_dist() OVER ranked, ntile(3) OVER ranked, lag(id) OVER ranked, lead(id) OVER ranked,
    first_value(id) OVER sliding, last_value(id) OVER sliding, nth_value(id, 2) OVER sliding,
    first_value(id) OVER others, nth_value(id, 2) OVER others, max(id) OVER others, min(id) OVER ranked,
    sum(level) OVER sliding, avg(level) OVER sliding, total(level) OVER sliding, count(*) OVER sliding,
    group_concat(id) OVER sliding, json_group_array(id) OVER sliding, json_group_object(id, 1) OVER sliding
FROM reading WHERE id < 30
WINDOW ranked AS (PARTITION BY river ORDER BY level), sliding AS (ORDER BY id ROWS BETWEEN 2 PRECEDING AND CURRENT ROW),
    others AS (ORDER BY river GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW);

-- The planner's rewrites.
SELECT name FROM river WHERE EXISTS (SELECT 1 FROM reading WHERE river = river.id AND level = 5) AND name LIKE 'i%';
SELECT count(*) FROM reading WHERE level = 3 OR id < 5 OR (lower(note) = 'x' AND level > 50);
SELECT count(*) FROM reading AS a JOIN reading AS b ON a.note = b.note WHERE a.river = 2 AND b.river = a.river;
SELECT * FROM (SELECT river, max(level) AS peak FROM reading GROUP BY river) FULL JOIN total USING (river)
WHERE peak > 1;
SELECT name, (SELECT sum(level + river.id) FROM reading) FROM river LEFT JOIN flood USING (name) GROUP BY 1;
SELECT name FROM river UNION SELECT name FROM flood EXCEPT SELECT 'inn' INTERSECT SELECT 'ISAR'
ORDER BY 1 COLLATE BINARY;
SELECT DISTINCT river FROM reading WHERE (river, level) IN (SELECT id, 3.7 FROM river) ORDER BY 1 DESC;
SELECT sum(level + 1), level + 1 FROM reading INDEXED BY by_level WHERE level BETWEEN 1 AND 2 GROUP BY level;
EXPLAIN QUERY PLAN SELECT * FROM flood;
EXPLAIN DELETE FROM total;

-- With a small cache, sorts of each kind of key spill to files and are merged.
PRAGMA cache_size = 10;
CREATE TEMP TABLE sorted AS SELECT note, raw FROM reading ORDER BY note COLLATE BINARY;
INSERT INTO sorted SELECT note, raw FROM reading ORDER BY id * 7919 % 6000;
INSERT INTO sorted SELECT note, raw FROM reading ORDER BY note COLLATE NOCASE, level;

-- Rollback journals.
BEGIN;
UPDATE reading SET level = level + 1, raw = NULL WHERE id % 3 = 0;
SAVEPOINT attempt;
UPDATE river SET id = id + 10;
DELETE FROM flood WHERE level > 99;
ROLLBACK TO attempt;
RELEASE attempt;
ROLLBACK;
PRAGMA journal_mode = TRUNCATE;
UPDATE total SET amount = river.id FROM river WHERE river.id = total.river;
PRAGMA journal_mode = MEMORY;
BEGIN;
DELETE FROM reading WHERE id < 500;
ROLLBACK;
PRAGMA journal_mode = DELETE;

-- Other databases.
ATTACH 'other.db' AS other;
ATTACH ':memory:' AS scratch;
BEGIN;
CREATE TABLE other.copy AS SELECT id, level FROM reading;
CREATE TABLE scratch.copy AS SELECT * FROM river;
REPLACE INTO total VALUES (1, 'copies', 2);
COMMIT;
DETACH other;
DETACH scratch;
VACUUM INTO 'vacuumed.db';

-- Changes of schema.
ALTER TABLE river ADD COLUMN source TEXT DEFAULT 'Alps' CHECK (source <> '');
ALTER TABLE river ALTER COLUMN source SET NOT NULL;
ALTER TABLE river ALTER COLUMN source DROP NOT NULL;
ALTER TABLE reading RENAME COLUMN river TO stream;
ALTER TABLE reading RENAME TO sample;
ALTER TABLE river DROP COLUMN source;
REINDEX;

-- The write-ahead log, and mapped files.
PRAGMA journal_mode = WAL;
PRAGMA mmap_size = 100000000;
PRAGMA wal_autocheckpoint = 20;
BEGIN;
UPDATE sample SET note = 'unsaved';
SAVEPOINT attempt;
DELETE FROM sample;
ROLLBACK TO attempt;
ROLLBACK;
DELETE FROM river WHERE name = 'lech';
PRAGMA wal_checkpoint(TRUNCATE);
PRAGMA incremental_vacuum;
PRAGMA integrity_check;
PRAGMA foreign_key_check;
VACUUM;
SELECT sum(length(raw)) FROM sample;
PRAGMA optimize;
PRAGMA shrink_memory;
PRAGMA soft_heap_limit = 100000;
PRAGMA temp_store_directory = '.';
PRAGMA case_sensitive_like = ON;
DROP TRIGGER tally;
DROP VIEW flood;
DROP INDEX by_note;
DROP TABLE total;
