-- Audits of sets of rows that should divide a whole, be they the parts of a stored split or views given to `check`.
-- Parts of one `subject` and `division` belong together. Each line is a culprit; no lines is a pass.

-- membership_faults: for `sets` (subject, division, row_set_id, is_part, may_leave_out), the rows that are not in
-- exactly one part although they are in the whole, or the reverse. A whole that may leave rows out needs no part for them.
CREATE OR REPLACE MACRO membership_faults(sets) AS TABLE
WITH words AS MATERIALIZED (FROM words_of(sets) JOIN query_table(sets) USING (row_set_id)),
suspect AS (
    SELECT subject, division, word, bit_or(if(is_part, bits, 0)) AS placed, bit_or(if(is_part, 0, bits)) AS whole, bool_or(may_leave_out) AS is_open
    FROM words GROUP BY subject, division, word
    HAVING placed <> if(is_open, placed & whole, whole) OR sum(if(is_part, bit_count(bits), 0)) <> bit_count(placed)
),
tally AS (
    SELECT subject, division, row_id, count(*) FILTER (is_part) AS times, bool_or(NOT is_part) AS eligible, bool_or(is_open) AS is_open
    FROM (
        SELECT subject, division, is_part, is_open, unnest(word_rows(word, bits)) AS row_id
        FROM words JOIN suspect USING (subject, division, word)
    ) GROUP BY ALL
)
SELECT subject, row_id, times,
    'row ' || row_id || if(eligible, '', ' is not eligible and') || ' is in ' || times || ' parts' AS detail
FROM tally WHERE times <> eligible::INTEGER AND NOT (is_open AND times = 0);

-- divided_keys: for `keyed` (subject, division, row_set_id, annotation_id), the groups with rows in several parts.
CREATE OR REPLACE MACRO divided_keys(keyed) AS TABLE
WITH held AS MATERIALIZED (
    SELECT subject, division, row_set_id, annotation_id, code_word, code_bits FROM held_codes(keyed) JOIN query_table(keyed) USING (row_set_id, annotation_id)
),
met_twice AS (SELECT subject, division, annotation_id, code_word FROM held GROUP BY ALL HAVING sum(bit_count(code_bits)) > bit_count(bit_or(code_bits))),
divided AS MATERIALIZED (
    SELECT subject, division, annotation_id, code
    FROM (SELECT *, unnest(word_rows(code_word::BIGINT, code_bits)) AS code FROM held SEMI JOIN met_twice USING (subject, division, annotation_id, code_word))
    GROUP BY ALL HAVING min(row_set_id) <> max(row_set_id)
)
SELECT DISTINCT subject, annotation_id, text, type, 'group ' || to_json(text) || ' is in several parts' AS detail
FROM values_of('divided') JOIN divided USING (annotation_id, code);

-- The classes that a value stands for. That of a row with several labels is a JSON list of them.
CREATE OR REPLACE MACRO classes_in(text, is_set) AS if(is_set, try_cast(try_cast(text AS JSON) AS VARCHAR[]), [text]);

-- absent_classes: for `classed` (subject, division, part, row_set_id, column_name, annotation_id, is_set), the classes of
-- a column that one part has and another lacks. They are compared by value, as parts may be of several sources.
CREATE OR REPLACE MACRO absent_classes(classed) AS TABLE
WITH present AS MATERIALIZED (
    SELECT DISTINCT subject, division, part, column_name, unnest(classes_in(text, is_set)) AS text, type
    FROM (SELECT DISTINCT row_set_id, annotation_id, code FROM coded_rows(classed))
    JOIN query_table(classed) USING (row_set_id, annotation_id) JOIN values_of(classed) USING (annotation_id, code)
)
SELECT subject, column_name, text, type,
    'class ' || to_json(text) || ' is missing from ' || array_to_string(min(part, 5), ', ') || if(count(*) > 5, ', ...', '') AS detail
FROM query_table(classed)
JOIN (SELECT DISTINCT subject, division, column_name, text, type FROM present) USING (subject, division, column_name)
ANTI JOIN present USING (subject, division, part, column_name, text, type)
GROUP BY subject, column_name, text, type;

-- class_sizes: for `classed` (row_set_id, annotation_id), the rows of each value.
CREATE OR REPLACE MACRO class_sizes(classed) AS TABLE
SELECT row_set_id, annotation_id, code, sum(bit_count(bits))::BIGINT AS row_count FROM coded_rows(classed) GROUP BY ALL;
