-- subjects: every split, then every history, oldest first, with the name that it is shown under.
SELECT * EXCLUDE (place) FROM (
    SELECT 'split' AS noun, uid, own_name, name, created_at, split_id AS place FROM titled('splits')
    UNION ALL SELECT 'history', uid, own_name, name, created_at, history_id FROM titled('histories')
) ORDER BY noun DESC, place;

-- all_loads: every source, with each of its loads if it has any.
SELECT source_sha256, row_count, load_id IS NOT NULL, path, read_options, label_column, group_column, id_column
FROM sources LEFT JOIN loads USING (source_id) ORDER BY load_id, source_id;

-- all_remarks: every remark in order, but those that only correct the time of their subject.
SELECT subject_uid, kind, check_name, detail, remarked_at FROM remarks WHERE kind <> 'made' ORDER BY rowid;

-- all_metrics: every value that was logged.
SELECT use_uid, name, logged_at, value FROM metrics;

-- all_steps: every use, by history and in order, with the fingerprint of its rows.
SELECT h.uid AS history_uid, step, u.uid, purpose, role, r.fingerprint
FROM uses u JOIN histories h USING (history_id) LEFT JOIN keyed_sets USING (keyed_set_id) LEFT JOIN row_sets r USING (row_set_id)
ORDER BY history_id, step;
