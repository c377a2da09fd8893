-- report_sources: each source with the ways in which it was loaded, oldest first. A load names neither a time nor
-- several labels, so those come from the keyed sets and splits.
WITH named AS (
    SELECT source_id, unnest(keys, recursive := true) FROM keyed_sets
    UNION SELECT source_id, unnest(classes, recursive := true) FROM splits JOIN keyed_sets USING (keyed_set_id)
),
mentioned AS (
    SELECT source_id, path, label_column, group_column, id_column, NULL AS time_column FROM loads
    UNION ALL SELECT source_id, NULL, if(kind = 'label_sets', name, NULL), NULL, NULL, if(kind IN ('time', 'time_end'), name, NULL) FROM named
)
SELECT source_sha256, row_count, list(DISTINCT path ORDER BY path) FILTER (path IS NOT NULL) AS paths,
    list(DISTINCT label_column ORDER BY label_column) FILTER (label_column IS NOT NULL) AS label_columns,
    list(DISTINCT group_column ORDER BY group_column) FILTER (group_column IS NOT NULL) AS group_columns,
    list(DISTINCT id_column ORDER BY id_column) FILTER (id_column IS NOT NULL) AS id_columns,
    list(DISTINCT time_column ORDER BY time_column) FILTER (time_column IS NOT NULL) AS time_columns
FROM sources LEFT JOIN mentioned USING (source_id) GROUP BY source_id, source_sha256, row_count ORDER BY source_id;

-- report_splits: one line for each split, oldest first, even if what it refers to is gone.
SELECT uid, name, kind, list_max(list_transform(layout, lambda p: p.fold)) + 1 AS fold_count, seed, row_count,
    coalesce(list_transform(of_kind(keys, 'group'), lambda k: k.name), []) AS key_names, len(key_names) > 0 AS has_groups,
    first_of_kind(keys, 'time') IS NOT NULL AS has_time, list_contains(list_transform(layout, lambda p: p.role), 'test') AS has_test, created_at,
    (SELECT arg_max(detail, remarks.rowid) FROM remarks WHERE subject_uid = uid AND remarks.kind = 'advice') AS advice
FROM titled('splits') LEFT JOIN keyed_sets USING (keyed_set_id) LEFT JOIN row_sets USING (row_set_id) ORDER BY split_id;

-- report_group_sizes: for each key of a split, how many groups of each size each part has.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
grouped AS MATERIALIZED (SELECT part, row_set_id, unnest(of_kind(keys, 'group'), recursive := true) FROM parts_of('audited_splits'))
SELECT name, part, row_count AS size, count(*) AS group_count
FROM class_sizes('grouped') JOIN grouped USING (row_set_id, annotation_id)
GROUP BY ALL ORDER BY name, part, size;

-- report_time_span: the name and unit of a split's time, and its first and last over all eligible rows.
WITH timed AS MATERIALIZED (
    SELECT row_set_id, (of_kind(keys, 'time'))[1].name AS name, first_of_kind(keys, 'time') AS annotation_id, 0 AS per_id
    FROM splits JOIN keyed_sets USING (keyed_set_id) WHERE split_id = $id
)
SELECT name, unit, earliest, latest FROM spans('timed') JOIN timed USING (row_set_id, annotation_id) WHERE earliest IS NOT NULL;

-- report_time_counts: the rows of each part of a split in each of $steps equal steps from $first to $last,
-- with the first and last of their times.
WITH audited_splits AS (SELECT $id::INTEGER AS split_id),
timed AS MATERIALIZED (SELECT part, row_set_id, first_of_kind(keys, 'time') AS annotation_id FROM parts_of('audited_splits'))
SELECT part, least((number::HUGEINT - $first) * $steps // greatest($last::HUGEINT - $first, 1), $steps - 1)::BIGINT AS step,
    sum(bit_count(bits))::BIGINT, min(number), max(number)
FROM coded_rows('timed') JOIN timed USING (row_set_id, annotation_id) GROUP BY ALL ORDER BY part, step;

-- report_histories: each history with its number of releases and of preprocessings, inherited ones too.
SELECT name, histories.uid, count(*) FILTER (purpose = 'release') AS releases, count(*) FILTER (purpose = 'preprocessing') AS preprocessings
FROM titled('histories') histories LEFT JOIN uses USING (history_id) GROUP BY ALL;

-- report_retirements: each reason for which a split or history was retired, oldest first.
FROM retirements ORDER BY retired_at, subject, reason;

-- report_uses: the uses of the named histories, in order.
SELECT * FROM history_uses WHERE list_contains($names::VARCHAR[], history) ORDER BY history, step;

-- report_test_parts: each test part, with every use that overlaps it.
WITH tested AS MATERIALIZED (SELECT rowid AS subject, * FROM parts WHERE role = 'test')
SELECT name AS split, fold, counts.* EXCLUDE (subject), name || coalesce('/fold ' || fold, '') || '/test' AS view_name, row_count, row_sets.fingerprint
FROM use_counts('tested') counts JOIN tested USING (subject) JOIN titled('splits') USING (split_id)
JOIN keyed_sets d ON d.keyed_set_id = tested.keyed_set_id JOIN row_sets USING (row_set_id)
ORDER BY subject;

-- report_other_tests: each set of rows that was tested and is no split's test part, with the uses that overlap it.
WITH tested AS MATERIALIZED (
    SELECT row_set_id AS subject, keyed_set_id, min(view_name) AS view_name, min(recorded_at) AS first_use
    FROM uses JOIN keyed_sets USING (keyed_set_id)
    WHERE purpose = 'test' AND keyed_set_id NOT IN (SELECT keyed_set_id FROM parts WHERE role = 'test')
    GROUP BY ALL
)
SELECT NULL AS split, NULL AS fold, view_name, row_count, fingerprint, counts.* EXCLUDE (subject)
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
