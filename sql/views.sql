-- The public views, and the two that they are built on. comments.sql describes them.
-- DEFER_BINDING spares each new registry the planning of them all.

CREATE OR REPLACE VIEW members WITH (DEFER_BINDING) AS
SELECT row_set_id, word * 64 + bit AS row_id FROM row_set_words, range(64) bit_numbers(bit) WHERE has_row(bits, bit);

CREATE OR REPLACE VIEW annotated_rows WITH (DEFER_BINDING) AS
SELECT annotation_id, row_id, text, type_name(type) AS type
FROM listed_rows('annotations') JOIN values_of('annotations') USING (annotation_id, code);

CREATE OR REPLACE VIEW split_rows WITH (DEFER_BINDING) AS
SELECT s.name AS split, p.fold, p.role, source_sha256, m.row_id,
    ids.text AS id, ids.type AS id_type, labels.text AS label, labels.type AS label_type,
    groups.text AS group_key, groups.type AS group_key_type, nullif(d.namespace, '') AS namespace
FROM titled('splits') s
JOIN parts p USING (split_id)
JOIN keyed_sets d ON d.keyed_set_id = p.keyed_set_id
JOIN sources USING (source_id)
JOIN members m USING (row_set_id)
LEFT JOIN annotated_rows ids ON ids.annotation_id = first_of_kind(d.keys, 'id') AND ids.row_id = m.row_id
LEFT JOIN annotated_rows labels ON labels.annotation_id = coalesce(first_of_kind(s.classes, 'label'), first_of_kind(s.classes, 'label_sets')) AND labels.row_id = m.row_id
LEFT JOIN annotated_rows groups ON groups.annotation_id = first_of_kind(d.keys, 'group') AND groups.row_id = m.row_id
WHERE p.role <> 'left_out';

CREATE OR REPLACE VIEW split_parts WITH (DEFER_BINDING) AS
WITH grouped AS (SELECT row_set_id, first_of_kind(keys, 'group') AS annotation_id FROM parts JOIN keyed_sets USING (keyed_set_id)),
counts AS (SELECT row_set_id, annotation_id, count(DISTINCT code) AS group_count FROM coded_rows('grouped') GROUP BY ALL)
SELECT s.name AS split, p.fold, p.role, row_sets.row_count, group_count, s.seed, row_sets.fingerprint,
    source_sha256, s.kind, s.algorithm, s.created_at
FROM titled('splits') s
JOIN parts p USING (split_id)
JOIN keyed_sets d ON d.keyed_set_id = p.keyed_set_id
JOIN row_sets USING (row_set_id)
JOIN sources ON sources.source_id = d.source_id
LEFT JOIN counts ON counts.row_set_id = d.row_set_id AND annotation_id = first_of_kind(d.keys, 'group')
WHERE p.role <> 'left_out';

CREATE OR REPLACE VIEW left_out_rows WITH (DEFER_BINDING) AS
SELECT split, fold, source_sha256, row_id FROM placed_rows('splits') WHERE role = 'left_out';

CREATE OR REPLACE VIEW split_keys WITH (DEFER_BINDING) AS WITH placed AS (FROM placed_rows('splits')) FROM with_keys('placed');

CREATE OR REPLACE VIEW split_times WITH (DEFER_BINDING) AS WITH placed AS (FROM placed_rows('splits')) FROM with_times('placed');

CREATE OR REPLACE VIEW history_keys WITH (DEFER_BINDING) AS WITH used AS (FROM used_rows('histories')) FROM with_keys('used');

CREATE OR REPLACE VIEW history_times WITH (DEFER_BINDING) AS WITH used AS (FROM used_rows('histories')) FROM with_times('used');

CREATE OR REPLACE VIEW history_uses WITH (DEFER_BINDING) AS FROM listed_uses('histories');

CREATE OR REPLACE VIEW history_metrics WITH (DEFER_BINDING) AS
SELECT h.name AS history, step, purpose, metrics.name AS metric, value, logged_at
FROM uses JOIN titled('histories') h USING (history_id) JOIN metrics ON use_uid = uses.uid;

CREATE OR REPLACE VIEW history_rows WITH (DEFER_BINDING) AS
SELECT h.name AS history, step, purpose, source_sha256, m.row_id, ids.text AS id, ids.type AS id_type,
    groups.text AS group_key, groups.type AS group_key_type, nullif(d.namespace, '') AS namespace
FROM uses
JOIN titled('histories') h USING (history_id)
JOIN keyed_sets d USING (keyed_set_id)
JOIN sources USING (source_id)
JOIN members m USING (row_set_id)
LEFT JOIN annotated_rows ids ON ids.annotation_id = first_of_kind(d.keys, 'id') AND ids.row_id = m.row_id
LEFT JOIN annotated_rows groups ON groups.annotation_id = first_of_kind(d.keys, 'group') AND groups.row_id = m.row_id;

CREATE OR REPLACE VIEW test_uses WITH (DEFER_BINDING) AS
WITH tests AS (SELECT split_id AS subject, keyed_set_id FROM parts WHERE role = 'test')
SELECT name AS split, counts.* EXCLUDE (subject) FROM use_counts('tests') counts JOIN titled('splits') ON split_id = subject;

CREATE OR REPLACE VIEW source_files WITH (DEFER_BINDING) AS
SELECT source_sha256, path, row_count, label_column, group_column, id_column
FROM sources LEFT JOIN loads USING (source_id);

CREATE OR REPLACE VIEW retirements WITH (DEFER_BINDING) AS
SELECT name AS subject, own_name AS former_name, detail AS reason, min(remarked_at) AS retired_at, subject_type
FROM (SELECT 'split' AS subject_type, name, own_name, uid FROM titled('splits') UNION ALL SELECT 'history', name, own_name, uid FROM titled('histories'))
JOIN remarks ON subject_uid = uid WHERE kind = 'retired' GROUP BY ALL;

CREATE OR REPLACE VIEW violations WITH (DEFER_BINDING) AS
WITH all_steps AS (FROM steps_of('histories'))
SELECT split AS subject, check_name, detail, 'split' AS subject_type FROM split_findings('splits') WHERE binding
UNION ALL SELECT split, check_name, detail, 'split' FROM enclosure_faults('enclosures')
UNION ALL SELECT split, check_name, detail, 'split' FROM order_faults('splits')
UNION ALL SELECT name, check_name, detail, 'history' FROM release_faults('releases') JOIN titled('histories') USING (history_id)
UNION ALL SELECT name, check_name, detail, 'history' FROM use_disorders('all_steps') JOIN titled('histories') USING (history_id)
UNION ALL SELECT history, check_name, detail, 'history' FROM history_findings('histories')
UNION ALL SELECT subject, check_name, detail, subject_type FROM unused_annotation_faults('annotations');

CREATE OR REPLACE VIEW doubts WITH (DEFER_BINDING) AS
SELECT name AS subject, check_name, detail, 'split' AS subject_type FROM split_doubts('splits') d JOIN titled('splits') ON split_id = d.subject
UNION ALL SELECT name, check_name, detail, 'history' FROM history_doubts('histories') d JOIN titled('histories') ON history_id = d.subject;
