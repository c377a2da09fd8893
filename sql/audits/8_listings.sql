-- What audits and public views list of keys and times. Nothing here is a rule.

-- Whether there is at most one key of groups, which was declared, every row has and nothing may share.
CREATE OR REPLACE MACRO is_plain(keys, rules) AS
    len(of_kind(keys, 'group')) <= 1 AND len(list_filter(keys, lambda k: k.is_partial OR k.kind = 'duplicates')) + len(shared_names(rules)) = 0;

-- rows_without_key: for scope (row_set_id, annotation_id), the words of the set, with the rows that the key lacks.
CREATE OR REPLACE MACRO rows_without_key(scope) AS TABLE
WITH covering AS MATERIALIZED (SELECT annotation_id, row_set_id FROM annotations SEMI JOIN query_table(scope) USING (annotation_id)),
counted_sets AS MATERIALIZED (SELECT DISTINCT row_set_id, annotation_id FROM query_table(scope))
SELECT w.row_set_id, annotation_id AS key_id, word, w.bits, w.bits & ~coalesce(c.bits, 0) AS lacking
FROM (FROM words_of('counted_sets') JOIN counted_sets USING (row_set_id)) w
LEFT JOIN (FROM words_of('covering') JOIN covering USING (row_set_id)) c USING (annotation_id, word);

-- key_reports: for `pairs` (subject, a, b), how each key of groups was treated: 'apart', 'may_share' or 'not compared'.
-- With it, the values that b shares where it may, the rows of b that lack it, and whether a whole side does.
CREATE OR REPLACE MACRO key_reports(pairs) AS TABLE
WITH both_keys AS (
    SELECT *, unnest(list_transform(groupings_of(b_all), lambda y: {own: y, other: counterpart(y, b_all, a_all)})
        || list_transform(list_filter(groupings_of(a_all), lambda x: counterpart(x, a_all, b_all) IS NULL), lambda x: {own: NULL, other: x})
    ) AS pair FROM sides(pairs)
),
treated AS MATERIALIZED (
    SELECT subject, a, b, a_rows, b_rows, coalesce(pair.own.name, pair.other.name) AS name,
        pair.other.annotation_id AS a_keys, pair.own.annotation_id AS b_keys, CASE
        WHEN list_has_any(b_shared, [pair.own.name, pair.other.name]) THEN 'may_share'
        WHEN pair.own IS NULL OR pair.other IS NULL OR NOT (same_source OR same_namespace) THEN 'not compared' ELSE 'apart'
    END AS rule FROM both_keys JOIN (SELECT DISTINCT subject, a, b FROM query_table(pairs)) USING (a, b)
),
keyed_sides AS MATERIALIZED (SELECT unnest([a_rows, b_rows]) AS row_set_id, unnest([a_keys, b_keys]) AS annotation_id FROM treated),
gaps AS MATERIALIZED (SELECT * REPLACE (coalesce(key_id, 0) AS key_id) FROM rows_without_key('keyed_sides')),
blind AS MATERIALIZED (SELECT row_set_id, key_id FROM gaps GROUP BY ALL HAVING bool_and(bits = lacking)),
sharing AS MATERIALIZED (SELECT *, name AS key_name, b_keys AS annotation_id FROM treated WHERE rule = 'may_share'),
shared_words AS (
    SELECT subject, name, annotation_id, word, bit_or(bits) AS touched
    FROM touched_rows('sharing') JOIN sharing USING (a, b, key_name) WHERE link = 'group' GROUP BY ALL
),
shared_codes AS (SELECT DISTINCT subject, name, annotation_id, code FROM rows_of('sharing') JOIN shared_words USING (annotation_id, word) WHERE (bits & touched) <> 0),
shared_values AS (
    SELECT subject, name, 'may_share' AS rule, count(DISTINCT text) AS shared FROM values_of('sharing') JOIN shared_codes USING (annotation_id, code) GROUP BY ALL
),
lacking_words AS (
    SELECT subject, name, rule, bit_or(lacking) AS lacking
    FROM gaps JOIN (SELECT DISTINCT subject, name, rule, b_rows AS row_set_id, coalesce(b_keys, 0) AS key_id FROM treated) USING (row_set_id, key_id)
    JOIN row_sets USING (row_set_id) WHERE lacking <> 0 GROUP BY subject, name, rule, source_id, word
)
SELECT subject, name, rule, coalesce(max(shared), 0) AS shared, coalesce(max(without_key), 0) AS without_key,
    bool_or((a_rows, coalesce(a_keys, 0)) IN (SELECT (row_set_id, key_id) FROM blind) OR (b_rows, coalesce(b_keys, 0)) IN (SELECT (row_set_id, key_id) FROM blind)) AS is_blind
FROM treated LEFT JOIN shared_values USING (subject, name, rule)
LEFT JOIN (SELECT subject, name, rule, sum(bit_count(lacking))::BIGINT AS without_key FROM lacking_words GROUP BY ALL) USING (subject, name, rule)
GROUP BY subject, name, rule;

-- placed_rows: each row of the splits in scope, once for each division, with its part. That is left_out if it has none.
CREATE OR REPLACE MACRO placed_rows(scope) AS TABLE
WITH divisions AS (SELECT split_id, division, if(min(fold) = max(fold), min(fold), NULL) AS only_fold FROM parts GROUP BY ALL),
in_parts AS (SELECT split_id, division, fold, role, row_id FROM parts_of(scope) JOIN members USING (row_set_id))
SELECT name AS split, if(in_parts.role IS NULL, only_fold, fold) AS fold, coalesce(in_parts.role, 'left_out') AS role, source_sha256, row_id, keys, rules AS terms
FROM titled(scope) JOIN keyed_sets USING (keyed_set_id) JOIN sources USING (source_id) JOIN divisions USING (split_id) JOIN members USING (row_set_id)
LEFT JOIN in_parts USING (split_id, division, row_id);

-- used_rows: each row of each use of the histories in scope.
CREATE OR REPLACE MACRO used_rows(scope) AS TABLE
SELECT name AS history, step, purpose, source_sha256, row_id, keys, terms
FROM titled(scope) JOIN uses USING (history_id) JOIN keyed_sets USING (keyed_set_id) JOIN sources USING (source_id) JOIN members USING (row_set_id);

-- with_keys: such rows once for each key of groups. The key is NULL for a row that lacks it.
CREATE OR REPLACE MACRO with_keys(listed) AS TABLE
SELECT r.* EXCLUDE (keys, terms, named), named.name AS key_name, v.text AS key, v.type AS key_type, claims(terms, 'may_share', named.name) AS may_share
FROM (SELECT *, unnest(groupings_of(keys)) AS named FROM query_table(listed)) r
LEFT JOIN annotated_rows v ON v.annotation_id = named.annotation_id AND v.row_id = r.row_id;

-- with_times: those that have a time, as a timestamp (in UTC if it had a zone) or as a number.
CREATE OR REPLACE MACRO with_times(listed) AS TABLE
WITH all_times AS (SELECT unnest(list_filter(keys, lambda k: k.kind IN ('time', 'time_end'))).annotation_id AS annotation_id FROM keyed_sets),
moments AS (
    SELECT annotation_id, row_id, text AS unit, if(clock(text) = 'integer', NULL, make_timestamp(number)) AS moment,
        if(clock(text) = 'integer', ticks(number, text)::DECIMAL(30, 0) * 0.000001, NULL) AS amount
    FROM listed_rows('all_times') JOIN values_of('all_times') USING (annotation_id, code)
)
SELECT r.* EXCLUDE (keys, terms), (of_kind(keys, 'time'))[1].name AS time_name, s.unit,
    s.moment AS time, e.moment AS time_end, s.amount AS number, e.amount AS number_end, list_contains(shared_names(terms), time_name) AS may_share,
    (order_term(terms)).setting AS gap, (order_term(terms)).about AS per
FROM query_table(listed) r JOIN moments s ON s.annotation_id = first_of_kind(keys, 'time') AND s.row_id = r.row_id
LEFT JOIN moments e ON e.annotation_id = first_of_kind(keys, 'time_end') AND e.row_id = r.row_id;
