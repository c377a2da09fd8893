-- Audits of what splits and uses are built from. Each line is a fault; no lines is a pass.

-- selection_faults: selections in scope whose words are not their declared number of distinct source rows.
CREATE OR REPLACE MACRO selection_faults(scope) AS TABLE
WITH stored AS (
    SELECT selection_id, sum(bit_count(bits)) AS row_count, count(*) - count(DISTINCT word) AS repeats,
        max(word) AS last_word, arg_max(bits, word) AS last_bits
    FROM words_of(scope) GROUP BY ALL
)
SELECT selection_id, 'selection ' || selection_id || CASE
    WHEN s.row_count IS NULL THEN ' is not declared'
    WHEN stored.row_count IS DISTINCT FROM s.row_count
        THEN ' holds ' || coalesce(stored.row_count, 0) || ' rows instead of ' || s.row_count
    WHEN repeats > 0 THEN ' repeats a word'
    WHEN list_max(word_rows(last_word, last_bits)) >= sources.row_count THEN ' has rows past the end of its source'
END AS detail
FROM (SELECT DISTINCT selection_id FROM query_table(scope))
LEFT JOIN selections s USING (selection_id)
LEFT JOIN sources USING (source_id)
LEFT JOIN stored USING (selection_id)
WHERE detail IS NOT NULL;

-- value_faults: annotations in scope that do not have exactly one value for each code.
CREATE OR REPLACE MACRO value_faults(scope) AS TABLE
WITH words AS (
    SELECT annotation_id, count(*) AS lines, bit_count(bit_or(row_bit(code))) AS codes, min(code) AS low, max(code) AS high
    FROM values_of(scope) GROUP BY annotation_id, code >> 6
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

-- row_faults: annotations in scope that do not give each row of their selection exactly one known code.
CREATE OR REPLACE MACRO row_faults(scope) AS TABLE
WITH declared AS MATERIALIZED (
    FROM (SELECT DISTINCT annotation_id FROM query_table(scope)) LEFT JOIN annotations USING (annotation_id)
),
stored AS (
    SELECT annotation_id, word, bit_or(bits) AS bits, sum(bit_count(bits)) AS row_count,
        min(code) AS low, max(code) AS high
    FROM rows_of(scope) GROUP BY ALL
),
expected AS (SELECT annotation_id, word, bits, value_count FROM words_of('declared') JOIN declared USING (selection_id))
SELECT annotation_id, 'annotation ' || annotation_id || ' does not have one code for each of its rows, from row '
    || min(word) * 64 AS detail
FROM stored FULL JOIN expected USING (annotation_id, word)
WHERE (stored.bits = expected.bits AND row_count = bit_count(expected.bits) AND low >= 0 AND high < value_count) IS NOT TRUE
GROUP BY annotation_id;

-- cover_faults: pairs in scope (selection_id, annotation_id) where the annotation is unfinished,
-- belongs to another source, or lacks rows of the selection.
CREATE OR REPLACE MACRO cover_faults(scope) AS TABLE
WITH covers AS MATERIALIZED (
    SELECT DISTINCT c.selection_id, c.annotation_id, a.selection_id AS covered_id,
        s.source_id = t.source_id AS same_source, t.row_count = sources.row_count AS whole
    FROM query_table(scope) c
    JOIN annotations a USING (annotation_id)
    JOIN selections s ON s.selection_id = c.selection_id
    JOIN selections t ON t.selection_id = a.selection_id
    JOIN sources ON sources.source_id = t.source_id
),
partial AS (FROM covers WHERE NOT whole),
covered AS (SELECT covered_id AS selection_id FROM partial)
SELECT DISTINCT selection_id, annotation_id,
    'annotation ' || annotation_id || ' does not cover selection ' || selection_id AS detail
FROM (
    -- An annotation takes its rows last, and all at once, so one row shows that it is finished.
    SELECT selection_id, annotation_id FROM covers
    WHERE NOT same_source OR annotation_id NOT IN (SELECT annotation_id FROM rows_of('covers') WHERE code = 0)
    UNION ALL
    SELECT w.selection_id, annotation_id
    FROM words_of('partial') w JOIN partial USING (selection_id)
    LEFT JOIN words_of('covered') c ON c.selection_id = covered_id AND c.word = w.word
    WHERE (w.bits & ~coalesce(c.bits, 0)) <> 0
);

-- dataset_faults: datasets in scope whose rows are unfinished or of another source, or whose keys lack rows.
CREATE OR REPLACE MACRO dataset_faults(scope) AS TABLE
WITH chosen AS MATERIALIZED (FROM datasets WHERE dataset_id IN (SELECT dataset_id FROM query_table(scope))),
keys AS MATERIALIZED (SELECT dataset_id, selection_id, unnest([groups_id, ids_id]) AS annotation_id FROM chosen)
SELECT dataset_id, 'selection ' || selection_id || ' is unfinished or of another source' AS detail
FROM chosen JOIN selections USING (selection_id)
WHERE chosen.source_id <> selections.source_id
    OR selection_id NOT IN (SELECT DISTINCT selection_id FROM words_of('chosen'))
UNION ALL
SELECT dataset_id, detail FROM cover_faults('keys') JOIN keys USING (selection_id, annotation_id);

-- changed_selections: selections in scope whose rows no longer give their fingerprint.
CREATE OR REPLACE MACRO changed_selections(scope) AS TABLE
WITH packed AS (
    SELECT selection_id, string_agg(printf('%016x%016x', word, bits), '' ORDER BY word) AS words
    FROM words_of(scope) GROUP BY ALL
)
SELECT selection_id, 'selection ' || selection_id || ' does not match its fingerprint ' || fingerprint[:8] AS detail
FROM selections JOIN sources USING (source_id) LEFT JOIN packed USING (selection_id)
WHERE selection_id IN (SELECT selection_id FROM query_table(scope))
    AND fingerprint IS DISTINCT FROM sha256(try(unhex(source_sha256 || words)));

-- changed_annotations: annotations in scope whose values or rows no longer give their checksums.
CREATE OR REPLACE MACRO changed_annotations(scope) AS TABLE
SELECT annotation_id, 'annotation ' || annotation_id || ' does not match its checksums' AS detail
FROM annotations
LEFT JOIN (SELECT annotation_id, bit_xor(value_checksum(code, text, type)) AS of_values FROM values_of(scope) GROUP BY ALL)
    USING (annotation_id)
LEFT JOIN (
    SELECT annotation_id, bit_xor(row_checksum(first_row, bits, code)) AS of_rows
    FROM annotation_rows WHERE annotation_id IN (SELECT annotation_id FROM query_table(scope)) GROUP BY ALL
) USING (annotation_id)
WHERE annotation_id IN (SELECT annotation_id FROM query_table(scope))
    AND (of_values = values_checksum AND of_rows = rows_checksum) IS NOT TRUE;

-- storage_faults: all of the above for `owners` (subject_type, subject, dataset_id, annotation_id),
-- under the name of each owner.
CREATE OR REPLACE MACRO storage_faults(owners) AS TABLE
WITH owned_datasets AS MATERIALIZED (
    SELECT subject_type, subject, datasets.* FROM query_table(owners) JOIN datasets USING (dataset_id)
),
owned_annotations AS MATERIALIZED (
    SELECT DISTINCT subject_type, subject, annotation_id, selection_id
    FROM (
        SELECT subject_type, subject, annotation_id FROM query_table(owners)
        UNION ALL SELECT subject_type, subject, unnest([groups_id, ids_id]) FROM owned_datasets
    ) JOIN annotations USING (annotation_id)
),
owned_selections AS MATERIALIZED (
    SELECT subject_type, subject, selection_id FROM owned_datasets
    UNION SELECT subject_type, subject, selection_id FROM owned_annotations
)
SELECT subject_type, subject, check_name, detail
FROM owned_selections JOIN (
    SELECT *, 'schema' AS check_name FROM selection_faults('owned_selections')
    UNION ALL SELECT *, 'fingerprints' FROM changed_selections('owned_selections')
) USING (selection_id)
UNION ALL
SELECT subject_type, subject, check_name, detail
FROM owned_annotations JOIN (
    SELECT *, 'schema' AS check_name FROM value_faults('owned_annotations')
    UNION ALL SELECT *, 'schema' FROM row_faults('owned_annotations')
    UNION ALL SELECT *, 'fingerprints' FROM changed_annotations('owned_annotations')
) USING (annotation_id)
UNION ALL
SELECT DISTINCT subject_type, subject, 'schema', detail
FROM owned_datasets JOIN dataset_faults('owned_datasets') USING (dataset_id);

-- unused_annotation_faults: the same for labels and keys that were loaded, and that nothing uses yet.
CREATE OR REPLACE MACRO unused_annotation_faults() AS TABLE
WITH unused AS MATERIALIZED (
    SELECT 'source' AS subject_type, source_sha256 AS subject, NULL::INTEGER AS dataset_id, annotation_id
    FROM annotations JOIN selections USING (selection_id) JOIN sources USING (source_id)
    ANTI JOIN (
        SELECT unnest([groups_id, ids_id]) AS annotation_id FROM datasets
        UNION ALL SELECT unnest([labels_id, strata_id]) FROM splits
    ) USING (annotation_id)
)
FROM storage_faults('unused');
