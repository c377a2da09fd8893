-- Where a query takes $a and $b, it compares keyed set $a[i] with keyed set $b[i].

-- mismatches: why a pair cannot be compared.
WITH compared_pairs AS (SELECT unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b)
SELECT a, b, problem, detail FROM mismatches('compared_pairs') ORDER BY problem DESC, a, b, detail;

-- touched_words: the rows of b that a touches, as bitmap words, by the link (row, id or group) and the key's name,
-- with which side may share that key.
WITH compared_pairs AS (SELECT unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b)
SELECT a, b, link, key_name, a_shares, b_shares, list(word ORDER BY word) AS words, list(bits ORDER BY word) AS bits
FROM touched_rows('compared_pairs') GROUP BY ALL ORDER BY a, b, link, key_name;

-- time_orders: each pair with a time; and the rows of b, as bitmap words, that start too early for a, with the first reason.
WITH compared_pairs AS (SELECT unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b),
compared_times AS MATERIALIZED (FROM timelines('compared_pairs')),
late AS MATERIALIZED (SELECT *, b_rows AS row_set_id, starts AS annotation_id, b_per AS per_id FROM late_spans('compared_times')),
early AS (
    SELECT a, b, word, bit_or(bits) AS bits FROM timed_rows('late') JOIN late USING (row_set_id, annotation_id, per_id, code)
    WHERE (ticks(number, unit) > reached) IS NOT TRUE GROUP BY ALL
)
SELECT a, b, time_name, starts + ends IS NOT NULL AS is_two_sided, is_shared, if(per IS NULL, [], [per]) AS pers, coalesce(is_comparable, true) AS is_comparable,
    coalesce(detail, '') AS detail, coalesce(words, []) AS words, coalesce(bits, []) AS bits
FROM compared_times
LEFT JOIN (SELECT a, b, bool_and(is_comparable) AS is_comparable, min(detail) AS detail FROM late GROUP BY ALL) USING (a, b)
LEFT JOIN (SELECT a, b, list(word ORDER BY word) AS words, list(bits ORDER BY word) AS bits FROM early GROUP BY ALL) USING (a, b);

-- key_reports: how each key of groups was compared, over all the pairs.
WITH compared_pairs AS (SELECT '' AS subject, unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b)
FROM key_reports('compared_pairs') ORDER BY name, rule;

-- pair_doubts: each doubt about the keys of pair number $subject[i].
WITH doubted_pairs AS (SELECT unnest($subject::INTEGER[]) AS subject, unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b)
SELECT subject, check_name, detail, count, samples FROM pair_doubts('doubted_pairs') ORDER BY subject, check_name, detail;

-- comparisons: whether nothing can compare a pair, and whether its keys come from different annotations.
WITH compared_pairs AS (SELECT unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b)
SELECT a, b, NOT same_source AND len(a_named || b_named) = 0 AS blind,
    (a, b) IN (SELECT (a, b) FROM key_links('compared_pairs') WHERE a_keys <> b_keys) AS other_keys
FROM sides('compared_pairs') ORDER BY a, b;

-- touched_keys: how many values of one key the staged words of keyed set $id have, and the first few.
WITH wanted AS (
    FROM (SELECT unnest(keys, recursive := true) FROM keyed_sets WHERE keyed_set_id = $id) WHERE if($kind = 'group', is_grouping(kind), kind = $kind) AND name = $name
),
found AS (SELECT DISTINCT code FROM rows_of('wanted') r JOIN touched USING (word) WHERE (r.bits & touched.bits) <> 0)
SELECT count(*), min((code, text, type), 10) FROM values_of('wanted') JOIN found USING (code);

-- coverage: of row set $whole, the rows that are in several of the row sets $parts, the first few, and those in none.
WITH given AS (
    SELECT 0 AS subject, 0 AS division, unnest($parts::INTEGER[]) AS row_set_id, true AS is_part, false AS may_leave_out
    UNION ALL SELECT 0, 0, $whole, false, false
)
SELECT count(*) FILTER (times > 1), min(row_id, 10) FILTER (times > 1), count(*) FILTER (times = 0) FROM membership_faults('given');

-- absent_classes: how many labels some of the listed parts lack, and the first few.
WITH given AS (
    SELECT 0 AS subject, 0 AS division, 0 AS column_name, unnest($names::VARCHAR[]) AS part,
        unnest($parts::INTEGER[]) AS row_set_id, unnest($labels::INTEGER[]) AS annotation_id, $are_sets AS is_set
)
SELECT count(*), min((if(type = 0, try_cast(text AS BIGINT), 0), text, type), 10) FROM absent_classes('given');
