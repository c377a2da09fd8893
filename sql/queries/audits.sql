-- Each query takes $id, that of one split or history, or NULL for all.

-- split_findings: for each split and check that found something, the number of culprits and the first few.
WITH audited_splits AS MATERIALIZED (SELECT split_id FROM splits WHERE coalesce(split_id = $id, true))
SELECT split AS subject, check_name, binding, count(*) AS count,
    min((if(type = 0, try_cast(culprit AS BIGINT), 0), culprit, type, detail), 10) AS culprits
FROM split_findings('audited_splits') GROUP BY ALL ORDER BY subject, check_name;

-- nesting_findings: the same for the rule that a nested split stays inside the splits around it.
WITH nested AS (FROM enclosures WHERE coalesce(split_id = $id, true))
SELECT split AS subject, check_name, true AS binding, count(*) AS count, min((row_id, row_id::VARCHAR, 0, detail), 10) AS culprits
FROM enclosure_faults('nested') GROUP BY ALL ORDER BY subject, check_name;

-- order_findings: the same for the order of their parts in time.
WITH audited_splits AS MATERIALIZED (SELECT split_id FROM splits WHERE coalesce(split_id = $id, true))
SELECT split AS subject, check_name, true AS binding, count(*) AS count, min((0, culprit, 1, detail), 10) AS culprits
FROM order_faults('audited_splits') GROUP BY ALL ORDER BY subject, check_name;

-- history_findings: the same for histories.
WITH audited_histories AS MATERIALIZED (SELECT history_id FROM histories WHERE coalesce(history_id = $id, true))
SELECT history AS subject, check_name, true AS binding, count(*) AS count, min((0, detail, 1, detail), 10) AS culprits
FROM history_findings('audited_histories') GROUP BY ALL ORDER BY subject, check_name;

-- disorder_findings: the same for the order of their uses in time.
WITH timed_steps AS MATERIALIZED (SELECT *, true AS is_new FROM uses WHERE coalesce(history_id = $id, true))
SELECT name AS subject, check_name, true AS binding, count(*) AS count, min((0, detail, 1, detail), 10) AS culprits
FROM use_disorders('timed_steps') JOIN titled('histories') USING (history_id) GROUP BY ALL ORDER BY subject, check_name;

-- release_findings: the same for their releases.
WITH audited_lifts AS (FROM releases WHERE coalesce(history_id = $id, true))
SELECT name AS subject, check_name, true AS binding, count(*) AS count, min((0, detail, 1, detail), 10) AS culprits
FROM release_faults('audited_lifts') JOIN titled('histories') USING (history_id) GROUP BY ALL ORDER BY subject, check_name;

-- source_findings: the same for labels and keys that nothing uses yet.
SELECT subject, check_name, true AS binding, count(*) AS count, min((0, detail, 1, detail), 10) AS culprits
FROM unused_annotation_faults('annotations') GROUP BY ALL ORDER BY subject, check_name;

-- split_doubts: each doubt about a split, with the keys that it concerns, if any.
WITH audited_splits AS MATERIALIZED (SELECT split_id FROM splits WHERE coalesce(split_id = $id, true))
SELECT name, check_name, detail, count, samples
FROM split_doubts('audited_splits') JOIN titled('splits') ON split_id = subject ORDER BY split_id, check_name, detail;

-- history_doubts: the same for histories.
WITH audited_histories AS MATERIALIZED (SELECT history_id FROM histories WHERE coalesce(history_id = $id, true))
SELECT name, check_name, detail, count, samples
FROM history_doubts('audited_histories') JOIN titled('histories') ON history_id = subject ORDER BY history_id, check_name, detail;

-- split_searches: each search for duplicates that is stored with a split. One that made a key counts only if the split keeps that whole.
SELECT name, detail FROM titled('splits') JOIN remarks r ON subject_uid = uid
WHERE coalesce(split_id = $id, true) AND r.kind = 'search'
    AND if(r.kind = 'search', NOT (detail ->> 'is_key')::BOOLEAN OR claims(rules, 'apart', 'duplicates'), false)
ORDER BY split_id, r.rowid;

-- history_searches: the same for the tests of a history.
SELECT name, detail FROM titled('histories') JOIN uses USING (history_id) JOIN remarks r ON subject_uid = uses.uid
WHERE coalesce(history_id = $id, true) AND r.kind = 'search' AND purpose = 'test' GROUP BY ALL ORDER BY name, min(r.rowid);

-- searched_pairs: for each history with a test, the pairs of a test and a use that binds it, and how many of those
-- were searched for duplicates, or are kept apart by the key of one search.
WITH chosen AS MATERIALIZED (FROM titled('histories') WHERE coalesce(history_id = $id, true)),
steps AS MATERIALIZED (FROM steps_of('chosen')),
rivals AS MATERIALIZED (
    SELECT history_id, if(purpose = 'test', step, earlier_step) AS step, a, b FROM rival_uses('steps') WHERE rule = 'apart' AND 'test' IN (purpose, earlier_purpose)
),
searched AS (SELECT subject_uid AS uid, unnest(from_json(if(kind = 'search', detail, NULL), '{"compared": ["VARCHAR"]}').compared) AS fingerprint FROM remarks)
SELECT name, count(*), count(*) FILTER (
    (steps.uid, fingerprint) IN (SELECT (uid, fingerprint) FROM searched)
    OR first_of_kind(a_all, 'duplicates') = first_of_kind(b_all, 'duplicates') AND NOT list_contains(b_shared, 'duplicates')
)
FROM rivals JOIN sides('rivals') USING (a, b) JOIN steps USING (history_id, step) JOIN chosen USING (history_id) JOIN row_sets ON row_set_id = a_rows
GROUP BY ALL;

-- split_scope: how many splits are audited, and how many have classes and groups; and whether any is nested, has
-- a time, or has more to say of its keys than that one is on every row.
SELECT count(*), count(*) FILTER (len(classes) > len(of_kind(classes, 'weight'))), count(*) FILTER (len(groupings_of(keys)) > 0),
    bool_or(split_id IN (SELECT split_id FROM enclosures)), bool_or(has_time(keys)), bool_or(NOT is_plain(keys, rules))
FROM splits JOIN keyed_sets USING (keyed_set_id) WHERE coalesce(split_id = $id, true);

-- history_extras: whether any history has a release, a time, or more to say of its keys, as in split_scope.
SELECT bool_or(purpose = 'release'), bool_or(has_time(keys)),
    bool_or(NOT is_plain(keys, terms)) OR count(DISTINCT namespace) > 1
FROM uses JOIN keyed_sets USING (keyed_set_id) WHERE coalesce(history_id = $id, true);

-- split_key_reports: the lines of key_reports for each split.
WITH audited_splits AS MATERIALIZED (SELECT split_id FROM splits WHERE coalesce(split_id = $id, true)),
stored AS MATERIALIZED (FROM parts_of('audited_splits')),
grouped AS MATERIALIZED (
    SELECT *, if(is_apart, 'apart', if(claims(rules, 'may_share', name), 'may_share', 'ignored')) AS rule FROM keyed_parts('stored') WHERE is_grouping(kind)
),
not_apart AS MATERIALIZED (FROM grouped WHERE NOT is_apart),
by_role AS (
    SELECT subject, name, rule, annotation_id, role, sum(bit_count(lacking)) AS without_key, bool_and(bits = lacking) AS is_blind
    FROM grouped g JOIN rows_without_key('grouped') w ON w.row_set_id = g.row_set_id AND w.key_id IS NOT DISTINCT FROM g.annotation_id GROUP BY ALL
)
SELECT splits.name, by_role.name, rule, coalesce(max(shared), 0), coalesce(sum(without_key) FILTER (role <> 'train'), 0)::BIGINT, bool_or(is_blind)
FROM by_role JOIN titled('splits') splits ON split_id = subject
LEFT JOIN (SELECT subject, annotation_id, count(*) AS shared FROM divided_keys('not_apart') GROUP BY ALL) USING (subject, annotation_id)
GROUP BY split_id, splits.name, by_role.name, rule ORDER BY split_id, by_role.name;

-- history_key_reports: the same for each history.
WITH chosen AS MATERIALIZED (FROM titled('histories') WHERE coalesce(history_id = $id, true)),
steps AS MATERIALIZED (FROM steps_of('chosen')),
rivals AS MATERIALIZED (SELECT name AS subject, a, b FROM rival_uses('steps') JOIN chosen USING (history_id) WHERE rule = 'apart')
FROM key_reports('rivals') ORDER BY subject, name, rule;

-- split_time_reports: the same for the time of each split that has one. What is shared are the held-out rows that do not
-- start after all that their part is held out from. Last comes the column that the order is kept per.
WITH audited_splits AS MATERIALIZED (SELECT split_id FROM splits WHERE coalesce(split_id = $id, true)),
stored AS MATERIALIZED (
    SELECT *, first_of_kind(keys, 'time') AS starts, ends_of(keys) AS annotation_id, 0 AS per_id
    FROM parts_of('audited_splits') WHERE starts IS NOT NULL AND role <> 'left_out'
),
unordered AS MATERIALIZED (FROM stored SEMI JOIN (FROM splits WHERE order_term(rules) IS NULL) USING (split_id)),
bounds AS MATERIALIZED (
    SELECT split_id, row_set_id, starts AS annotation_id, max(latest) OVER (
        PARTITION BY split_id, division ORDER BY role_rank(role) GROUPS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW
    ) AS bound FROM unordered JOIN spans('unordered') USING (row_set_id, annotation_id)
),
early AS (
    SELECT split_id, sum(bit_count(bits))::BIGINT AS row_count
    FROM coded_rows('bounds') JOIN bounds USING (row_set_id, annotation_id) WHERE number <= bound GROUP BY ALL
)
SELECT name, (of_kind(keys, 'time'))[1].name AS time_name,
    if(list_contains(shared_names(rules), time_name), 'may_share', 'time_order'), coalesce(row_count, 0), 0, false, (order_term(rules)).about
FROM titled('splits') SEMI JOIN audited_splits USING (split_id) JOIN keyed_sets USING (keyed_set_id) LEFT JOIN early USING (split_id)
WHERE time_name IS NOT NULL ORDER BY split_id;

-- history_time_pairs: each pair of keyed sets that a history must keep in order, if they have times.
WITH chosen AS MATERIALIZED (FROM titled('histories') WHERE coalesce(history_id = $id, true)),
steps AS MATERIALIZED (FROM steps_of('chosen')),
rivals AS MATERIALIZED (SELECT DISTINCT name, a, b FROM rival_uses('steps') JOIN chosen USING (history_id) WHERE orders)
SELECT name, a, b, time_name, starts + ends IS NOT NULL, is_shared, per FROM timelines('rivals') JOIN rivals USING (a, b) ORDER BY ALL;

-- part_periods: the first and last time of each part of one split, as ticks of a unit; and how many of its rows are
-- later than the first that is held out furthest.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
stored AS MATERIALIZED (SELECT *, first_of_kind(keys, 'time') AS annotation_id, 0 AS per_id FROM parts_of('audited_splits') WHERE role <> 'left_out'),
periods AS MATERIALIZED (
    SELECT *, arg_max(earliest, role_rank(role)) OVER (PARTITION BY division) AS first_held_out FROM stored JOIN spans('stored') USING (row_set_id, annotation_id)
),
mixed AS MATERIALIZED (FROM periods WHERE role = 'train' AND latest > first_held_out),
later AS (
    SELECT part, sum(bit_count(bits))::BIGINT AS row_count
    FROM coded_rows('mixed') JOIN mixed USING (row_set_id, annotation_id) WHERE number > first_held_out GROUP BY ALL
)
SELECT part, earliest, latest, unit, coalesce(row_count, 0) FROM periods LEFT JOIN later USING (part) WHERE earliest IS NOT NULL;

-- split_extent: how many rows one split divides, and whether they have weights.
SELECT row_count, first_of_kind(classes, 'weight') IS NOT NULL FROM splits JOIN keyed_sets USING (keyed_set_id) JOIN row_sets USING (row_set_id) WHERE split_id = $id;

-- part_sizes: the rows, groups and fingerprint of each part of one split, counted from what is stored.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
stored AS MATERIALIZED (SELECT *, first_of_kind(keys, 'group') AS annotation_id FROM parts_of('audited_splits'))
SELECT division, fold, role, keyed_set_id, coalesce(counted.row_count, 0) AS row_count, group_count, fingerprint
FROM stored JOIN row_sets USING (row_set_id)
LEFT JOIN (SELECT row_set_id, sum(bit_count(bits))::BIGINT AS row_count FROM words_of('stored') GROUP BY ALL) counted
    USING (row_set_id)
LEFT JOIN (SELECT row_set_id, annotation_id, count(DISTINCT code) AS group_count FROM coded_rows('stored') GROUP BY ALL)
    USING (row_set_id, annotation_id)
ORDER BY division, fold, role_rank(role);

-- class_sizes: the rows of each class in each part of one split, classes in their sorted order. The column is NULL for
-- the label, and else one that the split is stratified by.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
columns AS (
    SELECT annotation_id, bool_or(kind LIKE '%sets') AS is_set, if(bool_or(kind LIKE 'label%'), NULL, min(name)) AS column_name
    FROM (SELECT unnest(classes, recursive := true) FROM splits WHERE split_id = $id) WHERE kind <> 'weight' GROUP BY annotation_id
),
labelled AS MATERIALIZED (SELECT part, row_set_id, columns.* FROM parts_of('audited_splits'), columns)
SELECT column_name, part, label, sum(row_count)::BIGINT FROM (
    SELECT *, unnest(classes_in(text, is_set)) AS label
    FROM class_sizes('labelled') JOIN labelled USING (row_set_id, annotation_id) JOIN values_of('labelled') USING (annotation_id, code)
) GROUP BY annotation_id, is_set, column_name, part, label
ORDER BY annotation_id, if(is_set, try_cast(label AS BIGINT), min(code)), label, part;

-- part_weights: the weight of each part of one split.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
weighted AS MATERIALIZED (
    SELECT part, row_set_id, first_of_kind(classes, 'weight') AS annotation_id FROM parts_of('audited_splits') JOIN splits USING (split_id)
)
SELECT part, sum(number * bit_count(bits))::BIGINT FROM coded_rows('weighted') JOIN weighted USING (row_set_id, annotation_id) GROUP BY ALL;

-- history_scopes: one line for each history, oldest first, with what limits the checks of its uses.
WITH chosen AS MATERIALIZED (FROM titled('histories') WHERE coalesce(history_id = $id, true)),
steps AS MATERIALIZED (FROM steps_of('chosen')),
rivals AS MATERIALIZED (FROM rival_uses('steps') WHERE rule = 'apart'),
links AS MATERIALIZED (
    SELECT a, b, bool_or(link = 'group') AS has_groups, bool_and(b_shares) AS are_shared,
        bool_and(b_shares OR len(list_filter(a_all || b_all, lambda k: k.annotation_id IN (a_keys, b_keys) AND NOT k.is_partial)) = 0) AS may_both_lack
    FROM key_links('rivals') JOIN (SELECT a, b, a_all, b_all FROM sides('rivals')) USING (a, b) GROUP BY ALL
),
compared AS (
    SELECT history_id, count(*) AS pairs, count(*) FILTER (has_groups IS NOT TRUE) AS without_groups,
        count(*) FILTER (NOT same_source AND are_shared IS NOT FALSE) AS blind, count(*) FILTER (may_both_lack AND NOT same_source AND NOT are_shared) AS gappy
    FROM rivals JOIN sides('rivals') USING (a, b) LEFT JOIN links USING (a, b) GROUP BY ALL
),
counts AS (
    SELECT history_id, count(*) AS uses, count(*) FILTER (purpose = 'fit') AS fits,
        count(*) FILTER (purpose = 'selection') AS selections, count(*) FILTER (purpose = 'test') AS tests
    FROM steps GROUP BY ALL
)
SELECT name, coalesce(uses, 0), coalesce(fits, 0), coalesce(selections, 0), coalesce(tests, 0),
    coalesce(pairs, 0), coalesce(without_groups, 0), coalesce(blind, 0), coalesce(gappy, 0)
FROM chosen LEFT JOIN counts USING (history_id) LEFT JOIN compared USING (history_id)
ORDER BY history_id;
