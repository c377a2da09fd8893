-- Each query compares dataset $a[i] with dataset $b[i].

-- mismatches: why a pair cannot be compared.
WITH compared_pairs AS (SELECT unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b)
SELECT a, b, problem, detail FROM mismatches('compared_pairs') ORDER BY problem DESC, a, b;

-- touched_words: the rows of b that a touches, by link (0 row, 1 id, 2 group), as bitmap words.
WITH compared_pairs AS (SELECT unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b)
SELECT a, b, list_position(['row', 'id', 'group'], link) - 1 AS link, word, bits
FROM touched_rows('compared_pairs') ORDER BY a, b, link, word;

-- lookalikes: for each pair and kind of key, one case of two keys that do not match, yet differ only by
-- type, letter case, width, spaces at the ends, leading zeros or a final ".0". Within one annotation,
-- loading has warned already.
WITH compared_pairs AS (SELECT unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b),
links AS MATERIALIZED (FROM key_links('compared_pairs') WHERE a_keys <> b_keys),
routes AS (SELECT DISTINCT a_keys, b_keys FROM links),
keys AS (SELECT unnest([a_keys, b_keys]) AS annotation_id FROM routes),
wide AS (
    SELECT string_agg(chr((code + 65248)::INTEGER), '' ORDER BY code) || chr(160) || chr(8239) || chr(12288) AS wide,
        string_agg(chr(code::INTEGER), '' ORDER BY code) || '   ' AS narrow
    FROM range(33, 127) ascii(code)
),
narrowed AS NOT MATERIALIZED (
    SELECT v.*, trim(lower(if(strlen(text) = length(text), text, translate(text, wide, narrow))), E' \t\r\n') AS bare
    FROM values_of('keys') v, wide
),
folded AS NOT MATERIALIZED (SELECT *, ltrim(if(suffix(bare, '.0'), bare[:-3], bare), '0') AS plain FROM narrowed),
similar_keys AS MATERIALIZED (
    SELECT a_keys, b_keys, x.code AS a_code, y.code AS b_code,
        x.text AS a_text, x.type AS a_type, y.text AS b_text, y.type AS b_type
    FROM routes JOIN folded x ON x.annotation_id = a_keys JOIN folded y ON y.annotation_id = b_keys AND y.plain = x.plain
    WHERE x.text <> y.text OR NOT types_match(x.type, y.type)
),
suspects AS (
    SELECT unnest([a_selection, b_selection]) AS selection_id, unnest([a_keys, b_keys]) AS annotation_id
    FROM links SEMI JOIN similar_keys USING (a_keys, b_keys)
),
held AS MATERIALIZED (SELECT DISTINCT selection_id, annotation_id, code FROM coded_rows('suspects'))
SELECT DISTINCT ON (a, b, link) a, b, link, a_text, a_type, b_text, b_type
FROM links JOIN similar_keys USING (a_keys, b_keys)
SEMI JOIN held x ON x.selection_id = a_selection AND x.annotation_id = a_keys AND x.code = a_code
SEMI JOIN held y ON y.selection_id = b_selection AND y.annotation_id = b_keys AND y.code = b_code
ORDER BY a, b, link, a_code;

-- duplicate_rows: the staged rows of each part that equal a row of another part, with that part.
SELECT x.part AS a, y.part AS b, y.row_id
FROM digests y JOIN (SELECT DISTINCT part, high, low FROM digests) x USING (high, low)
WHERE x.part <> y.part ORDER BY ALL;

-- touched_keys: how many groups (or ids) the staged words of dataset $id have, and the first few.
WITH keys AS (SELECT if($link = 'group', groups_id, ids_id) AS annotation_id FROM datasets WHERE dataset_id = $id),
found AS (SELECT DISTINCT code FROM rows_of('keys') r JOIN touched USING (word) WHERE (r.bits & touched.bits) <> 0)
SELECT count(*), min((code, text, type), 10) FROM values_of('keys') JOIN found USING (code);

-- comparisons: whether nothing can compare a pair, and whether its keys come from different annotations.
WITH compared_pairs AS (SELECT unnest($a::INTEGER[]) AS a, unnest($b::INTEGER[]) AS b)
SELECT a, b, NOT same_source AND coalesce(a_groups, b_groups, a_ids, b_ids) IS NULL AS blind,
    coalesce(a_groups <> b_groups OR a_ids <> b_ids, false) AS other_keys
FROM sides('compared_pairs') ORDER BY a, b;
