-- report_sources: each source with the ways in which it was loaded, oldest first.
SELECT source_sha256, row_count, list(DISTINCT path ORDER BY path) FILTER (path IS NOT NULL) AS paths,
    list(DISTINCT label_column ORDER BY label_column) FILTER (label_column IS NOT NULL) AS label_columns,
    list(DISTINCT group_column ORDER BY group_column) FILTER (group_column IS NOT NULL) AS group_columns,
    list(DISTINCT id_column ORDER BY id_column) FILTER (id_column IS NOT NULL) AS id_columns
FROM sources LEFT JOIN loads USING (source_id) GROUP BY source_id, source_sha256, row_count ORDER BY source_id;

-- report_splits: one line for each split, oldest first, even if what it refers to is gone.
SELECT split_id, name, kind, fold_count, seed, row_count, groups_id IS NOT NULL AS has_groups, created_at
FROM splits LEFT JOIN datasets USING (dataset_id) LEFT JOIN selections USING (selection_id) ORDER BY split_id;

-- report_group_sizes: how many groups of each size each part of a split has.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
grouped AS MATERIALIZED (SELECT part, selection_id, groups_id AS annotation_id FROM parts_of('audited_splits'))
SELECT part, size, count(*) AS group_count
FROM (SELECT selection_id, annotation_id, code, sum(bit_count(bits))::BIGINT AS size FROM coded_rows('grouped') GROUP BY ALL)
JOIN grouped USING (selection_id, annotation_id)
GROUP BY ALL ORDER BY part, size;

-- report_histories: one line for each history, oldest first, with what limits the checks of its uses.
WITH steps AS MATERIALIZED (SELECT *, true AS is_new FROM uses),
rivals AS MATERIALIZED (FROM rival_uses('steps')),
compared AS (
    SELECT history_id, count(*) AS pairs, count(*) FILTER (a_groups IS NULL OR b_groups IS NULL) AS without_groups,
        count(*) FILTER (NOT same_source AND (a, b) NOT IN (SELECT (a, b) FROM key_links('rivals'))) AS blind
    FROM rivals JOIN sides('rivals') USING (a, b) GROUP BY ALL
),
inherited_pairs AS (
    SELECT DISTINCT later.history_id, true AS joins_parents
    FROM uses later JOIN purposes USING (purpose)
    JOIN uses earlier ON earlier.history_id = later.history_id AND earlier.step < later.step
    WHERE list_contains(refused_after, earlier.purpose) AND later.inherited_from <> earlier.inherited_from
),
counts AS (
    SELECT history_id, count(*) AS uses, count(*) FILTER (purpose = 'fit') AS fits,
        count(*) FILTER (purpose = 'selection') AS selections, count(*) FILTER (purpose = 'test') AS tests
    FROM uses GROUP BY ALL
)
SELECT name, coalesce(uses, 0) AS uses, coalesce(fits, 0) AS fits, coalesce(selections, 0) AS selections,
    coalesce(tests, 0) AS tests, coalesce(pairs, 0) AS pairs, coalesce(without_groups, 0) AS without_groups,
    coalesce(blind, 0) AS blind, coalesce(joins_parents, false) AS joins_parents
FROM histories LEFT JOIN counts USING (history_id) LEFT JOIN compared USING (history_id)
LEFT JOIN inherited_pairs USING (history_id)
ORDER BY history_id;

-- report_uses: the uses of the named histories, in order.
SELECT * FROM history_uses WHERE list_contains($names::VARCHAR[], history) ORDER BY history, step;

-- report_test_parts: each test part, with every use that overlaps it.
SELECT test_uses.*, split || '/test' AS view_name, row_count, selections.fingerprint
FROM test_uses JOIN splits ON name = split JOIN parts USING (split_id)
JOIN datasets d ON d.dataset_id = parts.dataset_id JOIN selections USING (selection_id)
WHERE role = 'test' ORDER BY split_id;

-- report_other_tests: each set of rows that was tested and is no split's test part, with the uses that overlap it.
WITH tested AS MATERIALIZED (
    SELECT selection_id, dataset_id AS a, min(view_name) AS view_name, min(recorded_at) AS first_use
    FROM uses JOIN datasets USING (dataset_id)
    WHERE purpose = 'test' AND dataset_id NOT IN (SELECT dataset_id FROM parts WHERE role = 'test')
    GROUP BY ALL
),
candidates AS MATERIALIZED (FROM (SELECT a FROM tested), (SELECT DISTINCT dataset_id AS b FROM uses)),
overlapping AS (
    SELECT a, uses.uid, purpose, coalesce(inherited_from, name) AS history
    FROM (SELECT DISTINCT a, b FROM touched_rows('candidates')) JOIN uses ON dataset_id = b JOIN histories USING (history_id)
)
SELECT NULL AS split, min(view_name) AS view_name, row_count, fingerprint,
    count(DISTINCT uid) FILTER (purpose = 'test') AS times_tested,
    count(DISTINCT history) FILTER (purpose = 'test') AS history_count,
    count(DISTINCT uid) FILTER (purpose = 'fit') AS times_fitted,
    count(DISTINCT uid) FILTER (purpose = 'selection') AS times_selected,
    count(DISTINCT uid) FILTER (purpose = 'preprocessing') AS times_preprocessed,
    count(DISTINCT uid) FILTER (purpose = 'cv') AS times_cross_validated
FROM tested JOIN selections USING (selection_id) LEFT JOIN overlapping USING (a)
GROUP BY row_count, fingerprint ORDER BY min(first_use), fingerprint;

-- report_exact_tests: how often each set of rows was itself tested, rather than overlapped by a test.
SELECT fingerprint, count(DISTINCT uid) FROM uses JOIN datasets USING (dataset_id) JOIN selections USING (selection_id)
WHERE purpose = 'test' GROUP BY ALL;

-- report_test_results: the latest $most tests, each once however many histories inherit it, oldest first.
SELECT * FROM (
    SELECT *, count(*) OVER () AS total FROM history_uses WHERE purpose = 'test' AND inherited_from IS NULL
    ORDER BY recorded_at DESC, history, step LIMIT $most
) ORDER BY recorded_at, history, step;
