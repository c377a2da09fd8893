-- Doubts: reasons why a check that found nothing may still have missed a leak. Those that follow from the stored
-- keys and metrics are derived here, so that they also show for what an older release stored. The rest are remarks.

-- A key without differences of letter case, width and spaces at the ends.
CREATE OR REPLACE MACRO bare_key(text) AS trim(if(strlen(text) = length(text), lower(text), replace(translate(lower(text),
    array_to_string(list_transform(list_concat(range(65281, 65375), [160, 8239, 12288]), lambda c: chr(c::INTEGER)), '') || 'ςµ',
    array_to_string(list_transform(list_concat(range(33, 127), [32, 32, 32]), lambda c: chr(c::INTEGER)), '') || 'σμ'
), 'ß', 'ss')), E' \t\r\n');

-- The number that a text spells with this decimal mark, without separators and needless zeros; else NULL.
CREATE OR REPLACE MACRO number_spelling(text, mark, separators) AS if(
    regexp_full_match(text, '[+-]?(\d*|0*\d{1,3}([' || separators || ']\d{3})+)([' || mark || ']\d*)?') AND regexp_matches(text, '\d'),
    regexp_replace(regexp_replace(translate(text, mark || separators, '.'), '(\.\d*[1-9])0+$|\.0*$', '\1'), '^-0+', '-'), NULL
);

CREATE OR REPLACE MACRO path_spelling(text) AS
    regexp_replace(regexp_replace(replace(text, '\', '/'), '/(\.?/)+', '/', 'g'), '^\./', '');

-- A composite key without spaces, and without zeros before the numbers among its parts.
CREATE OR REPLACE MACRO composite_spelling(text) AS
    if(starts_with(text, '('), regexp_replace(replace(text, ' ', ''), '([(,])[+0]+([0-9])', '\1\2', 'g'), NULL);

-- What is left of a path without its first folders. A bare word, as in 2024/1, counts only after an absolute path.
CREATE OR REPLACE MACRO path_tails(path) AS list_filter(
    list_transform(range(2, len(string_split(path, '/')) + 1), lambda i: array_to_string(string_split(path, '/')[i:], '/')),
    lambda tail: tail <> '' AND (regexp_matches(tail, '/|\.[0-9]*[a-z][a-z0-9]*$') OR regexp_matches(path, '^(~|[a-z][a-z0-9]*:)?/'))
);

-- spellings: for the annotations in scope, each plain way to write each key.
CREATE OR REPLACE MACRO spellings(scope) AS TABLE
WITH bare_keys AS NOT MATERIALIZED (SELECT *, bare_key(text) AS bare FROM values_of(scope)),
punctuated AS MATERIALIZED (FROM bare_keys WHERE regexp_matches(bare, '[.,/\\'' ]|^-0'))
SELECT annotation_id, code, text, type, ltrim(spelling, '+0') AS spelling, is_tail FROM (
    SELECT *, bare AS spelling, false AS is_tail FROM bare_keys
    UNION ALL SELECT *, unnest(list_filter(
        list_distinct([number_spelling(bare, '.', ', '''), number_spelling(bare, ',', '. '''), path_spelling(bare), composite_spelling(bare)]),
        lambda s: s <> bare
    )), false FROM punctuated
    UNION ALL SELECT *, unnest(path_tails(path_spelling(bare))), true FROM punctuated
);

-- lookalikes: for `links` (a_keys, b_keys), pairs of keys that do not match, yet may well name one thing.
-- Two tails are never joined: cats/7.png is not like dogs/7.png.
CREATE OR REPLACE MACRO lookalikes(links) AS TABLE
WITH routes AS MATERIALIZED (
    SELECT DISTINCT a_keys, b_keys FROM query_table(links)
    WHERE a_keys <> b_keys OR a_keys IN (SELECT annotation_id FROM annotations WHERE may_look_alike)
),
compared_keys AS (SELECT unnest([a_keys, b_keys]) AS annotation_id FROM routes),
spelled AS MATERIALIZED (FROM spellings('compared_keys'))
SELECT DISTINCT a_keys, b_keys, x.code AS a_code, y.code AS b_code, y.text, y.type,
    if(x.type = 0, x.text, to_json(x.text)::VARCHAR) || ' and ' || if(y.type = 0, y.text, to_json(y.text)::VARCHAR) AS both_keys
FROM routes
JOIN (SELECT *, unnest(if(is_tail, [false], [false, true])) AS wanted FROM spelled) x ON x.annotation_id = a_keys
JOIN spelled y ON y.annotation_id = b_keys AND y.spelling = x.spelling AND y.is_tail = x.wanted
WHERE x.text <> y.text OR NOT types_match(x.type, y.type);

-- lookalike_doubts: for `found` (subject, link, text, type, both_keys), one doubt for each subject and kind of key.
CREATE OR REPLACE MACRO lookalike_doubts(found) AS TABLE
SELECT subject, check_of(link) AS check_name,
    link || 's that differ only by type, letter case, spacing or the spelling of a number or path are on two sides, '
        || 'and count as different keys: ' || array_to_string(min(both_keys, 3), '; ') || if(count(*) > 3, '; ...', '.') AS detail,
    count(*) AS count, min((text, type), 10) AS samples
FROM (SELECT DISTINCT subject, link, text, type, both_keys FROM query_table(found)) GROUP BY subject, link;

-- lone_group_doubts: for `grouped` (subject, a_keys, b_keys), groups that are no more than row numbers. Within one
-- grouping they can find nothing. Across two they still find a shared key, so no check is undermined.
-- In a table of counts, one row stands for many.
CREATE OR REPLACE MACRO lone_group_doubts(grouped) AS TABLE
WITH lone AS (SELECT annotation_id FROM annotations JOIN row_sets USING (row_set_id) WHERE value_count = row_count AND row_count > 1)
SELECT DISTINCT subject, if(a_keys = b_keys, 'shared_groups', NULL) AS check_name,
    'every group has one row, so the groups keep nothing together.' AS detail
FROM query_table(grouped) WHERE a_keys IN (FROM lone) AND b_keys IN (FROM lone);

-- pair_doubts: the doubts about the keys of `pairs` (subject, a, b).
CREATE OR REPLACE MACRO pair_doubts(pairs) AS TABLE
WITH linked AS MATERIALIZED (
    -- key_links passes over one set of ids, which may still hold two spellings of one id.
    SELECT a, b, a_rows, b_rows, link, a_keys, b_keys FROM key_links(pairs) WHERE NOT b_shares
    UNION ALL SELECT a, b, a_rows, b_rows, 'id', first_of_kind(a_named, 'id') AS ids, ids FROM sides(pairs) WHERE ids = first_of_kind(b_named, 'id')
    UNION ALL SELECT a, b, a_rows, b_rows, 'value', a_per, b_per FROM timelines(pairs) WHERE per IS NOT NULL
),
found_keys AS (SELECT unnest(of_kind(b_all, 'duplicates')).annotation_id FROM sides(pairs)),
alike AS MATERIALIZED (FROM lookalikes('linked')),
suspects AS (
    SELECT unnest([a_rows, b_rows]) AS row_set_id, unnest([a_keys, b_keys]) AS annotation_id
    FROM linked SEMI JOIN alike USING (a_keys, b_keys)
),
held AS MATERIALIZED (SELECT DISTINCT row_set_id, annotation_id, code FROM coded_rows('suspects')),
on_both_sides AS (
    FROM linked JOIN alike USING (a_keys, b_keys) JOIN query_table(pairs) USING (a, b)
    SEMI JOIN held x ON x.row_set_id = a_rows AND x.annotation_id = a_keys AND x.code = a_code
    SEMI JOIN held y ON y.row_set_id = b_rows AND y.annotation_id = b_keys AND y.code = b_code
),
groupings AS (
    FROM linked JOIN query_table(pairs) USING (a, b) ANTI JOIN (FROM sides(pairs) WHERE has_counts) USING (a, b)
    WHERE link = 'group' AND b_keys NOT IN (FROM found_keys)
)
FROM lookalike_doubts('on_both_sides') UNION ALL BY NAME FROM lone_group_doubts('groupings');

-- split_doubts: the doubts about the splits in scope (split_id), as `subject`.
CREATE OR REPLACE MACRO split_doubts(scope) AS TABLE
WITH doubted_parts AS (FROM parts_of(scope)),
apart AS MATERIALIZED (SELECT *, annotation_id AS a_keys, annotation_id AS b_keys FROM keyed_parts('doubted_parts')
    WHERE is_apart OR kind = 'per' AND name = (order_term(rules)).about),
alike AS MATERIALIZED (FROM lookalikes('apart')),
suspects AS MATERIALIZED (FROM apart SEMI JOIN alike USING (a_keys)),
placed AS MATERIALIZED (
    SELECT DISTINCT subject, division, kind, row_set_id, annotation_id, code FROM coded_rows('suspects') JOIN suspects USING (row_set_id, annotation_id)
),
on_both_sides AS (
    SELECT x.subject, replace(x.kind, 'per', 'value') AS link, alike.* FROM alike
    JOIN placed x ON x.annotation_id = a_keys AND x.code = a_code
    JOIN placed y ON (y.subject, y.division, y.annotation_id, y.code) = (x.subject, x.division, b_keys, b_code)
    WHERE x.row_set_id < y.row_set_id
),
grouped AS (FROM apart WHERE subject NOT IN (SELECT subject FROM doubted_parts WHERE claims(terms, 'counts', NULL)) AND kind = 'group')
FROM lookalike_doubts('on_both_sides')
UNION ALL BY NAME FROM lone_group_doubts('grouped')
UNION ALL BY NAME SELECT split_id AS subject, check_name, detail FROM splits_of(scope) JOIN remarks r ON subject_uid = uid WHERE r.kind = 'doubt';

-- history_doubts: the doubts about the histories in scope (history_id), as `subject`.
CREATE OR REPLACE MACRO history_doubts(scope) AS TABLE
WITH doubted_steps AS MATERIALIZED (FROM steps_of(scope)),
opposed AS MATERIALIZED (SELECT *, history_id AS subject FROM opposed_uses('doubted_steps') WHERE rule = 'apart'),
rivals AS MATERIALIZED (FROM opposed WHERE binding),
-- One parent may well have fitted on what another selected on, as folds do. A test of those rows is another matter.
inherited AS MATERIALIZED (FROM opposed WHERE NOT binding AND list_has_any([purpose, earlier_purpose], ['test', 'reserve']))
FROM pair_doubts('rivals')
UNION ALL BY NAME
SELECT DISTINCT subject, check_of(link) AS check_name,
    'uses inherited from different parents overlap: one holds out ' || link || 's that another parent saw.' AS detail
FROM inherited JOIN touched_rows('inherited') USING (a, b) WHERE NOT b_shares
UNION ALL BY NAME
SELECT DISTINCT subject, 'shared_rows' AS check_name,
    'some uses come from different sources with neither ids nor groups, so they cannot be compared.' AS detail
FROM rivals JOIN sides('rivals') USING (a, b) WHERE NOT (roles_declared OR same_source) AND len(a_named || b_named) = 0
UNION ALL BY NAME
SELECT history_id AS subject, 'step ' || step || ' is one test under the key ' || to_json(rerun_key) || ', but its ' || to_json(name)
    || ' was logged as ' || string_agg(value, ', ' ORDER BY logged_at) || '.' AS detail
FROM doubted_steps JOIN metrics ON use_uid = uid WHERE purpose = 'test' AND rerun_key IS NOT NULL
GROUP BY history_id, step, rerun_key, name HAVING count(DISTINCT coalesce(try_cast(value AS DOUBLE)::VARCHAR, value)) > 1
UNION ALL BY NAME
SELECT history_id AS subject, check_name, 'step ' || min(step) || if(count(*) > 1, ' and ' || count(*) - 1 || ' more', '') || ': ' || r.detail AS detail
FROM doubted_steps JOIN remarks r ON subject_uid = uid WHERE kind = 'doubt' GROUP BY history_id, check_name, r.detail;
