-- Audits of what splits and uses are built from. Each line is a fault; no lines is a pass.

-- row_set_faults: row sets in scope whose words are not their declared number of distinct source rows.
CREATE OR REPLACE MACRO row_set_faults(scope) AS TABLE
WITH stored AS (
    SELECT row_set_id, sum(bit_count(bits)) AS row_count, count(*) - count(DISTINCT word) AS repeats,
        max(word) AS last_word, arg_max(bits, word) AS last_bits
    FROM words_of(scope) GROUP BY ALL
)
SELECT row_set_id, 'row set ' || row_set_id || CASE
    WHEN s.row_count IS NULL THEN ' is not declared'
    WHEN stored.row_count IS DISTINCT FROM s.row_count
        THEN ' holds ' || coalesce(stored.row_count, 0) || ' rows instead of ' || s.row_count
    WHEN repeats > 0 THEN ' repeats a word'
    WHEN last_bits >> greatest(sources.row_count - last_word * 64, 0)::UBIGINT <> 0 THEN ' has rows past the end of its source'
END AS detail
FROM (SELECT DISTINCT row_set_id FROM query_table(scope))
LEFT JOIN row_sets s USING (row_set_id)
LEFT JOIN sources USING (source_id)
LEFT JOIN stored USING (row_set_id)
WHERE detail IS NOT NULL;

-- value_faults: annotations in scope that do not have exactly one value for each code.
CREATE OR REPLACE MACRO value_faults(scope) AS TABLE
WITH words AS (
    SELECT annotation_id, count(*) AS lines, min(code) AS low, max(code) AS high,
        bit_count(bit_or(if((text IS NULL) <> (number IS NULL), row_bit(code), 0))) AS codes
    FROM annotation_values SEMI JOIN query_table(scope) USING (annotation_id) GROUP BY annotation_id, code >> 6
),
stored AS (
    SELECT annotation_id, sum(lines) AS lines, sum(codes) AS codes, min(low) AS low, max(high) AS high
    FROM words GROUP BY ALL
)
SELECT annotation_id, 'annotation ' || annotation_id || ' does not have one value for each of its codes' AS detail
FROM (SELECT DISTINCT annotation_id FROM query_table(scope))
LEFT JOIN annotations USING (annotation_id)
LEFT JOIN stored USING (annotation_id)
WHERE (lines = value_count AND codes = value_count AND low = 0 AND high = value_count - 1) IS NOT TRUE;

-- row_faults: annotations in scope that do not give each row of their row set exactly one known code.
CREATE OR REPLACE MACRO row_faults(scope) AS TABLE
WITH declared AS MATERIALIZED (
    FROM (SELECT DISTINCT annotation_id FROM query_table(scope)) LEFT JOIN annotations USING (annotation_id)
),
stored AS (
    SELECT annotation_id, word, bit_or(bits) AS bits, sum(bit_count(bits)) AS row_count,
        min(least(code, list_min(codes))) AS low, max(greatest(code, list_max(codes))) AS high
    FROM lines_of(scope) GROUP BY ALL
),
expected AS (SELECT annotation_id, word, bits, value_count FROM words_of('declared') JOIN declared USING (row_set_id))
SELECT annotation_id, 'annotation ' || annotation_id || ' does not have one code for each of its rows, from row '
    || min(word) * 64 AS detail
FROM stored FULL JOIN expected USING (annotation_id, word)
WHERE (stored.bits = expected.bits AND row_count = bit_count(expected.bits) AND low >= 0 AND high < value_count) IS NOT TRUE
GROUP BY annotation_id;

-- cover_faults: lines of scope (row_set_id, annotation_id, is_partial) where the annotation is unfinished,
-- belongs to another source, or lacks rows of the row set without being declared partial.
CREATE OR REPLACE MACRO cover_faults(scope) AS TABLE
WITH covers AS MATERIALIZED (
    SELECT DISTINCT c.row_set_id, c.annotation_id, a.row_set_id AS covered_id,
        s.source_id = t.source_id AS same_source, t.row_count = sources.row_count OR is_partial AS is_enough
    FROM query_table(scope) c
    JOIN row_sets s USING (row_set_id)
    LEFT JOIN (annotations a JOIN row_sets t USING (row_set_id) JOIN sources USING (source_id)) USING (annotation_id)
    WHERE c.annotation_id IS NOT NULL
),
partial AS (FROM covers WHERE is_enough IS NOT TRUE),
covered AS (SELECT covered_id AS row_set_id FROM partial)
SELECT DISTINCT row_set_id, annotation_id,
    concat('annotation ', annotation_id, ' does not cover row set ', row_set_id) AS detail
FROM (
    -- An annotation takes its rows last, and all at once, so one line shows that it is finished.
    SELECT row_set_id, annotation_id FROM covers
    WHERE same_source IS NOT TRUE OR annotation_id NOT IN (SELECT annotation_id FROM lines_of('covers') WHERE code = 0)
    UNION ALL
    SELECT w.row_set_id, annotation_id
    FROM words_of('partial') w JOIN partial USING (row_set_id)
    LEFT JOIN words_of('covered') c ON c.row_set_id = covered_id AND c.word = w.word
    WHERE (w.bits & ~coalesce(c.bits, 0)) <> 0
);

-- keyed_set_faults: lines of `sets`, which has the columns of keyed_sets, whose rows are unfinished or of another
-- source, or whose keys lack rows. A key or term that no audit knows is a fault too: it could never be checked.
CREATE OR REPLACE MACRO keyed_set_faults(sets) AS TABLE
WITH keys AS MATERIALIZED (SELECT keyed_set_id, row_set_id, unnest(keys, recursive := true) FROM query_table(sets))
SELECT keyed_set_id, CASE
    WHEN k.source_id <> row_sets.source_id OR row_set_id NOT IN (SELECT row_set_id FROM words_of(sets))
        THEN 'row set ' || row_set_id || ' is unfinished or of another source'
    WHEN list_unique(list_transform(keys, lambda n: CASE
        WHEN n.kind = 'group' AND (n.is_partial OR n.annotation_id IS NOT NULL) THEN 'group ' || n.name
        WHEN n.annotation_id IS NULL THEN NULL
        WHEN n.kind = 'duplicates' AND n.name = n.kind AND NOT n.is_partial THEN 'group ' || n.name
        WHEN n.kind = 'per' THEN 'per ' || n.name
        WHEN NOT n.is_partial AND (n.kind IN ('id', 'time') OR n.kind = 'time_end' AND first_of_kind(keys, 'time') IS NOT NULL) THEN n.kind
    END)) + list_unique(list_transform(terms, lambda t: CASE t.rule WHEN 'may_share' THEN 'share ' || t.about WHEN 'time_order' THEN t.rule WHEN 'counts' THEN t.rule END))
        < len(keys) + len(terms) THEN 'keyed set ' || keyed_set_id || ' has a repeated or unknown key or term'
END AS detail
FROM query_table(sets) k JOIN row_sets USING (row_set_id) WHERE detail IS NOT NULL
UNION ALL
SELECT keyed_set_id, detail FROM cover_faults('keys') JOIN keys USING (row_set_id, annotation_id);

-- changed_keyed_sets: lines of `sets` whose rows, namespace, keys and terms no longer give their fingerprint.
CREATE OR REPLACE MACRO changed_keyed_sets(sets) AS TABLE
WITH spelled AS (
    SELECT keyed_set_id, string_agg(concat_ws(' ', '', key.kind, sha256(key.name), fingerprint, key.is_partial), '' ORDER BY place) AS of_keys
    FROM (SELECT keyed_set_id, unnest(keys) AS key, generate_subscripts(keys, 1) AS place FROM query_table(sets))
    LEFT JOIN annotations ON annotation_id = key.annotation_id GROUP BY ALL
)
SELECT keyed_set_id, 'keyed set ' || keyed_set_id || ' does not match its fingerprint' AS detail
FROM query_table(sets) k JOIN row_sets r USING (row_set_id) LEFT JOIN spelled USING (keyed_set_id)
WHERE k.fingerprint <> sha256(concat(r.fingerprint, ' ', sha256(namespace), of_keys, array_to_string(list_transform(terms,
    lambda t: concat_ws(' ', '', t.rule, coalesce(sha256(t.about), '-'), coalesce(sha256(t.setting), '-'))
), '')));

-- changed_row_sets: row sets in scope whose rows no longer give their fingerprint.
CREATE OR REPLACE MACRO changed_row_sets(scope) AS TABLE
WITH packed AS (
    SELECT row_set_id, string_agg(printf('%016x%016x', word, bits), '' ORDER BY word) AS words
    FROM words_of(scope) GROUP BY ALL
)
SELECT row_set_id, 'row set ' || row_set_id || ' does not match its fingerprint ' || fingerprint[:8] AS detail
FROM row_sets JOIN sources USING (source_id) LEFT JOIN packed USING (row_set_id)
WHERE row_set_id IN (SELECT row_set_id FROM query_table(scope))
    AND fingerprint IS DISTINCT FROM sha256(try(unhex(source_sha256 || words)));

-- changed_annotations: annotations in scope whose values or rows no longer give their checksums.
CREATE OR REPLACE MACRO changed_annotations(scope) AS TABLE
SELECT annotation_id, 'annotation ' || annotation_id || ' does not match its checksums' AS detail
FROM annotations
LEFT JOIN (
    SELECT annotation_id, bit_xor(value_checksum(code, text, type, number)) AS of_values
    FROM annotation_values SEMI JOIN query_table(scope) USING (annotation_id) GROUP BY ALL
) USING (annotation_id)
LEFT JOIN (
    SELECT annotation_id, bit_xor(row_checksum(first_row, bits, code, codes, numbers)) AS of_rows
    FROM annotation_rows WHERE annotation_id IN (SELECT annotation_id FROM query_table(scope)) GROUP BY ALL
) USING (annotation_id)
WHERE annotation_id IN (SELECT annotation_id FROM query_table(scope))
    AND (of_values = values_checksum AND of_rows = rows_checksum) IS NOT TRUE;

-- storage_faults: all of the above for `owners` (subject_type, subject, keyed_set_id, annotation_id),
-- under the name of each owner.
CREATE OR REPLACE MACRO storage_faults(owners) AS TABLE
WITH owned_keyed_sets AS MATERIALIZED (
    SELECT subject_type, subject, keyed_sets.* FROM query_table(owners) JOIN keyed_sets USING (keyed_set_id)
),
distinct_sets AS MATERIALIZED (FROM keyed_sets SEMI JOIN owned_keyed_sets USING (keyed_set_id)),
owned_annotations AS MATERIALIZED (
    SELECT DISTINCT subject_type, subject, annotation_id, row_set_id
    FROM (
        SELECT subject_type, subject, annotation_id FROM query_table(owners)
        UNION ALL SELECT subject_type, subject, unnest(keys).annotation_id FROM owned_keyed_sets
    ) JOIN annotations USING (annotation_id)
),
owned_row_sets AS MATERIALIZED (
    SELECT subject_type, subject, row_set_id FROM owned_keyed_sets
    UNION SELECT subject_type, subject, row_set_id FROM owned_annotations
)
SELECT subject_type, subject, check_name, detail
FROM owned_row_sets JOIN (
    SELECT *, 'schema' AS check_name FROM row_set_faults('owned_row_sets')
    UNION ALL SELECT *, 'fingerprints' FROM changed_row_sets('owned_row_sets')
) USING (row_set_id)
UNION ALL
SELECT subject_type, subject, check_name, detail
FROM owned_annotations JOIN (
    SELECT *, 'schema' AS check_name FROM value_faults('owned_annotations')
    UNION ALL SELECT *, 'schema' FROM row_faults('owned_annotations')
    UNION ALL SELECT *, 'fingerprints' FROM changed_annotations('owned_annotations')
) USING (annotation_id)
UNION ALL
SELECT DISTINCT subject_type, subject, check_name, detail
FROM owned_keyed_sets JOIN (
    SELECT *, 'schema' AS check_name FROM keyed_set_faults('distinct_sets')
    UNION ALL SELECT *, 'fingerprints' FROM changed_keyed_sets('distinct_sets')
) USING (keyed_set_id);

-- unused_annotation_faults: the same for those lines of annotations in scope that were loaded, and that nothing uses yet.
CREATE OR REPLACE MACRO unused_annotation_faults(scope) AS TABLE
WITH unused AS MATERIALIZED (
    SELECT 'source' AS subject_type, source_sha256 AS subject, NULL::INTEGER AS keyed_set_id, annotation_id
    FROM query_table(scope) JOIN row_sets USING (row_set_id) JOIN sources USING (source_id)
    ANTI JOIN (
        SELECT unnest(keys).annotation_id AS annotation_id FROM keyed_sets
        UNION ALL SELECT unnest(classes).annotation_id FROM splits
    ) USING (annotation_id)
)
FROM storage_faults('unused');
