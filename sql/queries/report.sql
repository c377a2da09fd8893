-- report_sources: each source with the ways in which it was loaded, oldest first.
SELECT source_sha256, row_count, list(DISTINCT path ORDER BY path) FILTER (path IS NOT NULL) AS paths,
    list(DISTINCT label_column ORDER BY label_column) FILTER (label_column IS NOT NULL) AS label_columns,
    list(DISTINCT group_column ORDER BY group_column) FILTER (group_column IS NOT NULL) AS group_columns,
    list(DISTINCT id_column ORDER BY id_column) FILTER (id_column IS NOT NULL) AS id_columns
FROM sources LEFT JOIN loads USING (source_id) GROUP BY source_id, source_sha256, row_count ORDER BY source_id;

-- report_splits: one line for each split, oldest first, even if what it refers to is gone.
SELECT uid, name, kind, list_max(list_transform(layout, lambda p: p.fold)) + 1 AS fold_count, seed, row_count,
    first_of_kind(keys, 'group') IS NOT NULL AS has_groups, created_at
FROM splits LEFT JOIN keyed_sets USING (keyed_set_id) LEFT JOIN row_sets USING (row_set_id) ORDER BY split_id;

-- report_group_sizes: how many groups of each size each part of a split has.
WITH audited_splits AS (SELECT split_id FROM splits WHERE uid = $uid),
grouped AS MATERIALIZED (SELECT part, row_set_id, first_of_kind(keys, 'group') AS annotation_id FROM parts_of('audited_splits'))
SELECT part, row_count AS size, count(*) AS group_count
FROM class_sizes('grouped') JOIN grouped USING (row_set_id, annotation_id)
GROUP BY ALL ORDER BY part, size;

-- report_uses: the uses of the named histories, in order.
SELECT * FROM history_uses WHERE list_contains($names::VARCHAR[], history) ORDER BY history, step;

-- report_test_parts: each test part, with every use that overlaps it.
WITH tested AS MATERIALIZED (SELECT rowid AS subject, * FROM parts WHERE role = 'test')
SELECT name AS split, counts.* EXCLUDE (subject), name || coalesce('/fold ' || fold, '') || '/test' AS view_name, row_count, row_sets.fingerprint
FROM use_counts('tested') counts JOIN tested USING (subject) JOIN splits USING (split_id)
JOIN keyed_sets d ON d.keyed_set_id = tested.keyed_set_id JOIN row_sets USING (row_set_id)
ORDER BY subject;

-- report_other_tests: each set of rows that was tested and is no split's test part, with the uses that overlap it.
WITH tested AS MATERIALIZED (
    SELECT row_set_id AS subject, keyed_set_id, min(view_name) AS view_name, min(recorded_at) AS first_use
    FROM uses JOIN keyed_sets USING (keyed_set_id)
    WHERE purpose = 'test' AND keyed_set_id NOT IN (SELECT keyed_set_id FROM parts WHERE role = 'test')
    GROUP BY ALL
)
SELECT NULL AS split, view_name, row_count, fingerprint, counts.* EXCLUDE (subject)
FROM use_counts('tested') counts
JOIN (SELECT subject, min(view_name) AS view_name, min(first_use) AS first_use FROM tested GROUP BY ALL) USING (subject)
JOIN row_sets ON row_set_id = subject
ORDER BY first_use, fingerprint;

-- report_exact_tests: how often each set of rows was itself tested, rather than overlapped by a test.
SELECT row_sets.fingerprint, count(DISTINCT uid) FROM uses JOIN keyed_sets USING (keyed_set_id) JOIN row_sets USING (row_set_id)
WHERE purpose = 'test' GROUP BY ALL;

-- report_test_results: the latest $most tests, each once however many histories inherit it, oldest first.
SELECT * FROM (
    SELECT *, count(*) OVER () AS total FROM history_uses WHERE purpose = 'test' AND inherited_from IS NULL
    ORDER BY recorded_at DESC, history, step LIMIT $most
) ORDER BY recorded_at, history, step;

-- report_earlier_scores: for each metric of a test that was logged with several values, all of them in order.
SELECT history, step, metric, list(value ORDER BY logged_at) FROM history_metrics WHERE purpose = 'test'
GROUP BY ALL HAVING min(value) <> max(value) ORDER BY ALL;
