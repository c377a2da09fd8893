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

-- history_findings: the same for histories.
WITH audited_histories AS MATERIALIZED (SELECT history_id FROM histories WHERE coalesce(history_id = $id, true))
SELECT history AS subject, check_name, true AS binding, count(*) AS count, min((0, detail, 1, detail), 10) AS culprits
FROM history_findings('audited_histories') GROUP BY ALL ORDER BY subject, check_name;

-- source_findings: the same for labels and keys that nothing uses yet.
SELECT subject, check_name, true AS binding, count(*) AS count, min((0, detail, 1, detail), 10) AS culprits
FROM unused_annotation_faults('annotations') GROUP BY ALL ORDER BY subject, check_name;

-- split_doubts: each doubt about a split, with the keys that it concerns, if any.
WITH audited_splits AS MATERIALIZED (SELECT split_id FROM splits WHERE coalesce(split_id = $id, true))
SELECT name, check_name, detail, count, samples
FROM split_doubts('audited_splits') JOIN splits ON split_id = subject ORDER BY split_id, check_name, detail;

-- history_doubts: the same for histories.
WITH audited_histories AS MATERIALIZED (SELECT history_id FROM histories WHERE coalesce(history_id = $id, true))
SELECT name, check_name, detail, count, samples
FROM history_doubts('audited_histories') JOIN histories ON history_id = subject ORDER BY history_id, check_name, detail;

-- split_scope: how many splits are audited, how many have classes and groups, and whether any is nested.
SELECT count(*), count(*) FILTER (len(classes) > 0), count(first_of_kind(keys, 'group')),
    bool_or(split_id IN (SELECT split_id FROM enclosures))
FROM splits JOIN keyed_sets USING (keyed_set_id) WHERE coalesce(split_id = $id, true);

-- part_sizes: the rows, groups and fingerprint of each part of one split, counted from what is stored.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
stored AS MATERIALIZED (SELECT *, first_of_kind(keys, 'group') AS annotation_id FROM parts_of('audited_splits'))
SELECT division, fold, role, keyed_set_id, coalesce(counted.row_count, 0) AS row_count, group_count, fingerprint
FROM stored JOIN row_sets USING (row_set_id)
LEFT JOIN (SELECT row_set_id, sum(bit_count(bits))::BIGINT AS row_count FROM words_of('stored') GROUP BY ALL) counted
    USING (row_set_id)
LEFT JOIN (SELECT row_set_id, annotation_id, count(DISTINCT code) AS group_count FROM coded_rows('stored') GROUP BY ALL)
    USING (row_set_id, annotation_id)
ORDER BY division, fold, list_position(['train', 'validation', 'test'], role);

-- class_sizes: the rows of each label in each part of one split, labels in their sorted order.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
labelled AS MATERIALIZED (
    SELECT part, row_set_id, first_of_kind(classes, 'label') AS annotation_id FROM parts_of('audited_splits') JOIN splits USING (split_id)
)
SELECT part, text AS label, row_count
FROM class_sizes('labelled') JOIN labelled USING (row_set_id, annotation_id) JOIN values_of('labelled') USING (annotation_id, code)
ORDER BY code, part;

-- history_scopes: one line for each history, oldest first, with what limits the checks of its uses.
WITH chosen AS MATERIALIZED (FROM histories WHERE coalesce(history_id = $id, true)),
steps AS MATERIALIZED (FROM steps_of('chosen')),
rivals AS MATERIALIZED (FROM rival_uses('steps')),
links AS MATERIALIZED (SELECT a, b, bool_or(link = 'group') AS has_groups FROM key_links('rivals') GROUP BY ALL),
compared AS (
    SELECT history_id, count(*) AS pairs, count(*) FILTER (has_groups IS NOT TRUE) AS without_groups,
        count(*) FILTER (NOT same_source AND has_groups IS NULL) AS blind
    FROM rivals JOIN sides('rivals') USING (a, b) LEFT JOIN links USING (a, b) GROUP BY ALL
),
counts AS (
    SELECT history_id, count(*) AS uses, count(*) FILTER (purpose = 'fit') AS fits,
        count(*) FILTER (purpose = 'selection') AS selections, count(*) FILTER (purpose = 'test') AS tests
    FROM steps GROUP BY ALL
)
SELECT name, coalesce(uses, 0), coalesce(fits, 0), coalesce(selections, 0), coalesce(tests, 0),
    coalesce(pairs, 0), coalesce(without_groups, 0), coalesce(blind, 0)
FROM chosen LEFT JOIN counts USING (history_id) LEFT JOIN compared USING (history_id)
ORDER BY history_id;
