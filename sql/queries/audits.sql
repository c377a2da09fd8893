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

-- check_scope: how many splits, parts and uses each check applies to, for a split or history or for all.
WITH chosen_splits AS (FROM splits JOIN datasets USING (dataset_id) WHERE $history::VARCHAR IS NULL AND coalesce(name = $split, true)),
chosen_uses AS (
    FROM uses JOIN histories USING (history_id) JOIN datasets USING (dataset_id)
    WHERE $split::VARCHAR IS NULL AND coalesce(name = $history, true)
)
SELECT (SELECT count(*) FROM chosen_splits) AS splits,
    (SELECT count(DISTINCT history_id) FROM chosen_uses) AS histories,
    (SELECT count(coalesce(strata_id, labels_id)) FROM chosen_splits) AS with_classes,
    (SELECT count(groups_id) FROM chosen_splits) + (SELECT count(groups_id) FROM chosen_uses) AS with_groups;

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
