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

-- report_uses: the uses of the named histories, in order.
SELECT * FROM history_uses WHERE list_contains($names::VARCHAR[], history) ORDER BY history, step;

-- report_test_parts: each test part, with every use that overlaps it.
SELECT test_uses.*, split || '/test' AS view_name, row_count, selections.fingerprint
FROM test_uses JOIN splits ON name = split JOIN parts USING (split_id)
JOIN datasets d ON d.dataset_id = parts.dataset_id JOIN selections USING (selection_id)
WHERE role = 'test' ORDER BY split_id;

-- report_other_tests: each set of rows that was tested and is no split's test part, with the uses that overlap it.
WITH tested AS MATERIALIZED (
    SELECT selection_id AS subject, dataset_id, min(view_name) AS view_name, min(recorded_at) AS first_use
    FROM uses JOIN datasets USING (dataset_id)
    WHERE purpose = 'test' AND dataset_id NOT IN (SELECT dataset_id FROM parts WHERE role = 'test')
    GROUP BY ALL
)
SELECT NULL AS split, view_name, row_count, fingerprint, counts.* EXCLUDE (subject)
FROM use_counts('tested') counts
JOIN (SELECT subject, min(view_name) AS view_name, min(first_use) AS first_use FROM tested GROUP BY ALL) USING (subject)
JOIN selections ON selection_id = subject
ORDER BY first_use, fingerprint;

-- report_exact_tests: how often each set of rows was itself tested, rather than overlapped by a test.
SELECT fingerprint, count(DISTINCT uid) FROM uses JOIN datasets USING (dataset_id) JOIN selections USING (selection_id)
WHERE purpose = 'test' GROUP BY ALL;

-- report_test_results: the latest $most tests, each once however many histories inherit it, oldest first.
SELECT * FROM (
    SELECT *, count(*) OVER () AS total FROM history_uses WHERE purpose = 'test' AND inherited_from IS NULL
    ORDER BY recorded_at DESC, history, step LIMIT $most
) ORDER BY recorded_at, history, step;
