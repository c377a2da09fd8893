-- split_findings: for each check that found something in the named split (all splits for NULL), the
-- number of culprits and the first few.
WITH audited_splits AS MATERIALIZED (SELECT split_id FROM splits WHERE $name::VARCHAR IS NULL OR name = $name)
SELECT split AS subject, check_name, binding, count(*) AS count,
    min((if(type = 0, try_cast(culprit AS BIGINT), 0), culprit, type, detail), 10) AS culprits
FROM split_findings('audited_splits') GROUP BY ALL ORDER BY subject, check_name;

-- history_findings: the same for histories.
WITH audited_histories AS MATERIALIZED (SELECT history_id FROM histories WHERE $name::VARCHAR IS NULL OR name = $name)
SELECT history AS subject, check_name, true AS binding, count(*) AS count, min((0, detail, 1, detail), 10) AS culprits
FROM history_findings('audited_histories') GROUP BY ALL ORDER BY subject, check_name;

-- source_findings: the same for labels and keys that nothing uses yet.
SELECT subject, check_name, true AS binding, count(*) AS count, min((0, detail, 1, detail), 10) AS culprits
FROM unused_annotation_faults() GROUP BY ALL ORDER BY subject, check_name;

-- split_limits: how many splits the name covers (all for NULL), and how many have classes and groups.
SELECT count(*) AS splits, count(coalesce(strata_id, labels_id)) AS with_classes, count(groups_id) AS with_groups
FROM splits JOIN datasets USING (dataset_id) WHERE coalesce(name = $name, true);

-- part_sizes: the rows, groups and fingerprint of each part of a split, counted from what is stored.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
stored AS MATERIALIZED (SELECT *, groups_id AS annotation_id FROM parts_of('audited_splits'))
SELECT part, fold, role, dataset_id, coalesce(counted.row_count, 0) AS row_count, group_count, fingerprint
FROM stored JOIN selections USING (selection_id)
LEFT JOIN (SELECT selection_id, sum(bit_count(bits))::BIGINT AS row_count FROM words_of('stored') GROUP BY ALL) counted
    USING (selection_id)
LEFT JOIN (SELECT selection_id, annotation_id, count(DISTINCT code) AS group_count FROM coded_rows('stored') GROUP BY ALL)
    USING (selection_id, annotation_id)
ORDER BY fold, list_position(['train', 'validation', 'test'], role);

-- class_sizes: the rows of each label in each part of a split, labels in their sorted order.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
labelled AS MATERIALIZED (
    SELECT part, selection_id, labels_id AS annotation_id FROM parts_of('audited_splits') JOIN splits USING (split_id)
)
SELECT part, text AS label, row_count
FROM (SELECT selection_id, annotation_id, code, sum(bit_count(bits))::BIGINT AS row_count FROM coded_rows('labelled') GROUP BY ALL)
JOIN labelled USING (selection_id, annotation_id)
JOIN values_of('labelled') USING (annotation_id, code)
ORDER BY code, part;

-- history_limits: one line for the named history (each for NULL, oldest first), with what limits the checks of its uses.
WITH chosen AS MATERIALIZED (FROM histories WHERE coalesce(name = $name, true)),
steps AS MATERIALIZED (SELECT *, true AS is_new FROM uses SEMI JOIN chosen USING (history_id)),
rivals AS MATERIALIZED (FROM rival_uses('steps')),
compared AS (
    SELECT history_id, count(*) AS pairs,
        count(*) FILTER ((a, b) NOT IN (SELECT (a, b) FROM key_links('rivals') WHERE link = 'group')) AS without_groups,
        count(*) FILTER (NOT same_source AND (a, b) NOT IN (SELECT (a, b) FROM key_links('rivals'))) AS blind
    FROM rivals JOIN sides('rivals') USING (a, b) GROUP BY ALL
),
inherited_pairs AS (
    SELECT DISTINCT later.history_id, true AS joins_parents
    FROM steps later JOIN purposes USING (purpose)
    JOIN steps earlier ON earlier.history_id = later.history_id AND earlier.step < later.step
    WHERE list_contains(refused_after, earlier.purpose) AND later.inherited_from <> earlier.inherited_from
),
counts AS (
    SELECT history_id, count(*) AS uses, count(*) FILTER (purpose = 'fit') AS fits,
        count(*) FILTER (purpose = 'selection') AS selections, count(*) FILTER (purpose = 'test') AS tests
    FROM steps GROUP BY ALL
)
SELECT name, coalesce(uses, 0) AS uses, coalesce(fits, 0) AS fits, coalesce(selections, 0) AS selections,
    coalesce(tests, 0) AS tests, coalesce(pairs, 0) AS pairs, coalesce(without_groups, 0) AS without_groups,
    coalesce(blind, 0) AS blind, coalesce(joins_parents, false) AS joins_parents
FROM chosen LEFT JOIN counts USING (history_id) LEFT JOIN compared USING (history_id)
LEFT JOIN inherited_pairs USING (history_id)
ORDER BY history_id;
