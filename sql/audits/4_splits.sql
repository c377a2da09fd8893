-- Audits of splits. `scope` has the column split_id. Each line is a culprit; no lines is a pass.

CREATE OR REPLACE MACRO splits_of(scope) AS TABLE
SELECT * FROM splits JOIN datasets USING (dataset_id) WHERE split_id IN (SELECT split_id FROM query_table(scope));

CREATE OR REPLACE MACRO parts_of(scope) AS TABLE
SELECT *, part_name(fold, role) AS part
FROM parts JOIN datasets USING (dataset_id) WHERE split_id IN (SELECT split_id FROM query_table(scope));

-- layout_faults: parts that were not requested, are missing or repeated (distinct_roles), or do not
-- have the source and keys of their split (schema).
CREATE OR REPLACE MACRO layout_faults(scope) AS TABLE
WITH chosen AS MATERIALIZED (FROM splits_of(scope)),
stored AS MATERIALIZED (FROM parts_of(scope)),
requested AS (
    SELECT split_id, unnest(if(kind = 'folds',
        list_transform(range(fold_count), lambda f: part_name(f, NULL)),
        list_filter(['train', if(validation > 0, 'validation', NULL), if(test > 0, 'test', NULL)], lambda r: r IS NOT NULL)
    )) AS part
    FROM chosen
)
SELECT split_id, 'distinct_roles' AS check_name, part AS culprit,
    part || ' is stored ' || count(stored.role) || ' times, and was '
        || if(count(requested.part) = 0, 'not ', '') || 'requested' AS detail
FROM requested FULL JOIN stored USING (split_id, part)
GROUP BY split_id, part
HAVING count(*) > 1 OR count(stored.role) <> count(requested.part) OR bool_or(fold IS NOT NULL AND role <> 'validation')
UNION ALL
SELECT split_id, 'schema', part, part || ' does not have the source and keys of its split'
FROM stored p JOIN chosen s USING (split_id)
WHERE (p.source_id, p.groups_id, p.ids_id, p.namespace) IS DISTINCT FROM (s.source_id, s.groups_id, s.ids_id, s.namespace)
UNION ALL
SELECT split_id, 'schema', name, 'the split keeps groups whole but has none' FROM chosen WHERE group_aware AND groups_id IS NULL;

-- membership_faults: rows that are not in exactly one part although eligible, or the reverse (coverage),
-- and rows in several parts (shared_rows).
CREATE OR REPLACE MACRO membership_faults(scope) AS TABLE
WITH sets AS MATERIALIZED (
    SELECT split_id, selection_id, true AS is_part FROM parts_of(scope)
    UNION ALL SELECT split_id, selection_id, false FROM splits_of(scope)
),
words AS MATERIALIZED (FROM words_of('sets') JOIN sets USING (selection_id)),
suspect AS (
    SELECT split_id, word FROM words GROUP BY ALL
    HAVING bit_or(if(is_part, bits, 0)) <> bit_or(if(is_part, 0, bits))
        OR sum(if(is_part, bit_count(bits), -bit_count(bits))) <> 0
),
tally AS (
    SELECT split_id, row_id, count(*) FILTER (is_part) AS times, bool_or(NOT is_part) AS eligible
    FROM (SELECT split_id, is_part, unnest(word_rows(word, bits)) AS row_id FROM words JOIN suspect USING (split_id, word))
    GROUP BY ALL
)
SELECT split_id, unnest(if(times > 1, ['coverage', 'shared_rows'], ['coverage'])) AS check_name, row_id,
    'row ' || row_id || if(eligible, '', ' is not eligible and') || ' is in ' || times || ' parts' AS detail
FROM tally WHERE times <> eligible::INTEGER;

-- split_groups: groups with rows in several parts of a split, whether or not it is group-aware.
CREATE OR REPLACE MACRO split_groups(scope) AS TABLE
WITH grouped AS MATERIALIZED (
    SELECT split_id, selection_id, groups_id AS annotation_id FROM parts_of(scope) WHERE groups_id IS NOT NULL
),
divided AS MATERIALIZED (
    SELECT split_id, annotation_id, code
    FROM coded_rows('grouped') JOIN grouped USING (selection_id, annotation_id)
    GROUP BY ALL HAVING min(selection_id) <> max(selection_id)
)
SELECT split_id, text, type, 'group ' || to_json(text) || ' is in several parts' AS detail
FROM values_of('divided') JOIN divided USING (annotation_id, code);

-- absent_classes: classes of a split's rows that one of its parts lacks. The classes are the strata
-- of a stratified split, else the labels.
CREATE OR REPLACE MACRO absent_classes(scope) AS TABLE
WITH classed AS MATERIALIZED (
    SELECT split_id, part, p.selection_id, coalesce(strata_id, labels_id) AS annotation_id
    FROM parts_of(scope) p JOIN splits USING (split_id)
),
present AS MATERIALIZED (SELECT DISTINCT selection_id, annotation_id, code FROM coded_rows('classed')),
absent AS MATERIALIZED (
    FROM classed
    JOIN (SELECT DISTINCT split_id, code FROM classed JOIN present USING (selection_id, annotation_id)) USING (split_id)
    ANTI JOIN present USING (selection_id, annotation_id, code)
)
SELECT split_id, text, type,
    'class ' || to_json(text) || ' is missing from ' || string_agg(part, ', ' ORDER BY part) AS detail
FROM values_of('absent') JOIN absent USING (annotation_id, code)
GROUP BY split_id, text, type;

-- split_findings: every check of the splits in scope. A finding that is not `binding` breaks nothing
-- that was asked for, such as a shared group in a split that is not group-aware.
CREATE OR REPLACE MACRO split_findings(scope) AS TABLE
WITH audited AS MATERIALIZED (FROM splits_of(scope)),
owners AS MATERIALIZED (
    SELECT 'split' AS subject_type, split_id AS subject, dataset_id, unnest([labels_id, strata_id]) AS annotation_id FROM audited
    UNION ALL SELECT 'split', split_id, dataset_id, NULL FROM parts_of(scope)
),
classes AS MATERIALIZED (SELECT split_id, selection_id, unnest([labels_id, strata_id]) AS annotation_id FROM audited),
findings AS (
    SELECT split_id, check_name, culprit, 1 AS type, detail FROM layout_faults(scope)
    UNION ALL SELECT split_id, check_name, row_id::VARCHAR, 0, detail FROM membership_faults(scope)
    UNION ALL SELECT split_id, 'shared_groups', text, type, detail FROM split_groups(scope)
    UNION ALL SELECT split_id, 'classes', text, type, detail FROM absent_classes(scope)
    UNION ALL SELECT subject, check_name, detail, 1, detail FROM storage_faults('owners')
    UNION ALL SELECT DISTINCT split_id, 'schema', detail, 1, detail
        FROM cover_faults('classes') JOIN classes USING (selection_id, annotation_id)
    UNION ALL SELECT split_id, 'fingerprints', name, 1, 'the parts do not match the fingerprint of the split'
        FROM audited LEFT JOIN (
            SELECT split_id, sha256(string_agg(part || ' ' || fingerprint, ',' ORDER BY part)) AS of_parts
            FROM parts_of(scope) JOIN selections USING (selection_id) GROUP BY ALL
        ) USING (split_id)
        WHERE fingerprint IS DISTINCT FROM of_parts
)
SELECT name AS split, check_name, culprit, type, detail,
    CASE check_name WHEN 'shared_groups' THEN group_aware WHEN 'classes' THEN strata_id IS NOT NULL ELSE true END AS binding
FROM findings JOIN audited USING (split_id);
