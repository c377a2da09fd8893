-- Overlap between keyed sets. `pairs` has the columns a and b, two IDs of keyed sets.
-- Where terms matter, b is the one that is held out, and so decides.

-- sides: each pair with what is needed to compare it.
CREATE OR REPLACE MACRO sides(pairs) AS TABLE
SELECT p.a, p.b, x.row_set_id AS a_rows, y.row_set_id AS b_rows, x.keys AS a_all, y.keys AS b_all,
    list_filter(x.keys, lambda k: k.kind IN ('group', 'id')) AS a_named, list_filter(y.keys, lambda k: k.kind IN ('group', 'id')) AS b_named,
    y.terms AS b_terms, claims(x.terms || y.terms, 'counts', NULL) AS has_counts, shared_names(x.terms) AS a_shared, shared_names(y.terms) AS b_shared,
    x.source_id = y.source_id AS same_source, x.namespace = y.namespace AS same_namespace
FROM (SELECT DISTINCT a, b FROM query_table(pairs)) p
JOIN keyed_sets x ON x.keyed_set_id = p.a
JOIN keyed_sets y ON y.keyed_set_id = p.b;

-- Which of the other side's keys a key is compared with: that of its kind and name, or where each side
-- has just one of the kind, that one; for duplicates, only that of the same search. NULL if there is none.
-- Buckets are never taken for a key of another name: their numbers would match nothing, and so pass.
-- Its lambda would capture an argument that is named k.
CREATE OR REPLACE MACRO counterpart(key, own, other) AS (list_filter(other, lambda k: k.kind = key.kind AND if(
    k.kind = 'duplicates', k.annotation_id = key.annotation_id,
    k.name = key.name OR len(of_kind(own, key.kind)) = 1 AND len(of_kind(other, key.kind)) = 1
        AND NOT (is_bucketed(k.name) OR is_bucketed(key.name))
)))[1];

-- key_links: one line for each key by which a pair can be compared, under its name in b, and which side may share it.
-- Within one source, groups compare whatever the namespace, and one set of ids adds nothing to the row IDs.
CREATE OR REPLACE MACRO key_links(pairs) AS TABLE
SELECT a, b, a_rows, b_rows, same_source, if(b_key.kind = 'id', 'id', 'group') AS link, b_key.name AS key_name,
    a_key.annotation_id AS a_keys, b_key.annotation_id AS b_keys,
    link = 'group' AND list_has_any(a_shared, [a_key.name, key_name]) AS a_shares,
    link = 'group' AND list_has_any(b_shared, [a_key.name, key_name]) AS b_shares
FROM (SELECT *, counterpart(b_key, b_all, a_all) AS a_key FROM (SELECT *, unnest(b_named || of_kind(b_all, 'duplicates')) AS b_key FROM sides(pairs)))
WHERE a_keys + b_keys IS NOT NULL AND if(link = 'group', same_source OR same_namespace, same_namespace AND a_keys <> b_keys);

-- touched_rows: the rows of b that are in a (link 'row'), or share an id or a group with a row of a,
-- as words of a bitmap. The keys of a are traced once through each annotation
-- on the b side, so one a against many b's costs little more than against one.
CREATE OR REPLACE MACRO touched_rows(pairs) AS TABLE
WITH one_source AS MATERIALIZED (FROM sides(pairs) WHERE same_source),
links AS MATERIALIZED (FROM key_links(pairs)),
a_scope AS (SELECT a_rows AS row_set_id, a_keys AS annotation_id FROM links),
b_scope AS (SELECT b_keys AS annotation_id FROM links),
routes AS MATERIALIZED (SELECT DISTINCT a_rows, a_keys, b_keys FROM links),
held AS MATERIALIZED (
    SELECT a_rows, a_keys, b_keys, code_word, code_bits
    FROM held_codes('a_scope') JOIN routes ON row_set_id = a_rows AND annotation_id = a_keys
),
a_values AS (SELECT a_keys AS annotation_id FROM routes WHERE a_keys <> b_keys),
b_values AS (SELECT b_keys AS annotation_id FROM routes WHERE a_keys <> b_keys),
-- Materialized, or DuckDB would build its hash table from all the rows.
wanted AS MATERIALIZED (
    FROM held WHERE a_keys = b_keys
    UNION ALL
    SELECT a_rows, a_keys, b_keys, y.code >> 6, bit_or(row_bit(y.code))
    FROM held
    JOIN values_of('a_values') x ON x.annotation_id = a_keys AND x.code >> 6 = code_word
    JOIN values_of('b_values') y ON y.annotation_id = b_keys AND y.text = x.text
    WHERE a_keys <> b_keys AND has_row(code_bits, x.code) AND types_match(x.type, y.type) GROUP BY ALL
),
reached AS (
    SELECT a_rows, a_keys, b_keys, word, bit_or(bits) AS bits
    FROM rows_of('b_scope') r JOIN wanted ON r.annotation_id = b_keys AND r.code >> 6 = code_word
    WHERE has_row(code_bits, r.code) GROUP BY ALL
),
a_words AS (SELECT a_rows AS row_set_id FROM one_source),
b_words AS (SELECT b_rows AS row_set_id FROM one_source UNION ALL SELECT b_rows FROM links),
candidates AS (
    SELECT a, b, b_rows, 'row' AS link, '' AS key_name, false AS a_shares, false AS b_shares, word, bits
    FROM words_of('a_words') JOIN one_source ON row_set_id = a_rows
    UNION ALL
    SELECT a, b, b_rows, link, key_name, a_shares, b_shares, word, bits FROM reached JOIN links USING (a_rows, a_keys, b_keys)
)
SELECT a, b, link, key_name, a_shares, b_shares, c.word, c.bits & w.bits AS bits
FROM candidates c JOIN words_of('b_words') w ON w.row_set_id = b_rows AND w.word = c.word
WHERE (c.bits & w.bits) <> 0;

-- touching: the pairs that touch, other than by a key that a may share. Sets that overlap at all mostly do so within
-- a few words, so only the pairs that share none of a's first words are compared in full.
CREATE OR REPLACE MACRO touching(pairs) AS TABLE
WITH one_source AS MATERIALIZED (SELECT a, b, a_rows AS row_set_id, b_rows FROM sides(pairs) WHERE same_source),
first_words AS MATERIALIZED (
    FROM words_of('one_source') QUALIFY row_number() OVER (PARTITION BY row_set_id ORDER BY word) <= 4
),
b_sides AS (SELECT b_rows AS row_set_id FROM one_source),
obvious AS MATERIALIZED (
    SELECT a, b FROM one_source SEMI JOIN (
        SELECT x.row_set_id, y.row_set_id AS b_rows
        FROM words_of('b_sides') y JOIN first_words x USING (word) WHERE (x.bits & y.bits) <> 0
    ) USING (row_set_id, b_rows)
),
undecided AS MATERIALIZED (SELECT a, b FROM query_table(pairs) ANTI JOIN obvious USING (a, b))
FROM obvious UNION ALL SELECT DISTINCT a, b FROM touched_rows('undecided') WHERE NOT a_shares;

-- mismatches: one line for each reason why a pair cannot be compared. No lines is a pass.
CREATE OR REPLACE MACRO mismatches(pairs) AS TABLE
WITH regroupable AS MATERIALIZED (
    SELECT a, b, a_keys AS a_groups, b_keys AS b_groups FROM key_links(pairs) WHERE same_source AND link = 'group' AND a_keys <> b_keys
),
groupings AS MATERIALIZED (SELECT DISTINCT a_groups, b_groups FROM regroupable),
grouping_scope AS (SELECT unnest([a_groups, b_groups]) AS annotation_id FROM groupings),
keyed AS MATERIALIZED (FROM listed_rows('grouping_scope') JOIN values_of('grouping_scope') USING (annotation_id, code)),
disagreements AS (
    SELECT a_groups, b_groups,
        arg_min('row ' || x.row_id || ' is in group ' || to_json(x.text) || ' (' || type_name(x.type) || ') and in '
            || to_json(y.text) || ' (' || type_name(y.type) || ')', x.row_id) AS detail
    FROM groupings
    JOIN keyed x ON x.annotation_id = a_groups
    JOIN keyed y ON y.annotation_id = b_groups AND y.row_id = x.row_id
    WHERE x.text <> y.text OR NOT types_match(x.type, y.type)
    GROUP BY ALL
)
SELECT a, b, 'one_sided_' || key.kind || 's' AS problem, CASE
    WHEN key.kind = 'id' THEN 'the sources differ and only one side has ids'
    WHEN is_bucketed(key.name) THEN 'buckets compare only with the same buckets, and only one side has ' || to_json(key.name)
    WHEN len(of_kind(a_named, 'group')) * len(of_kind(b_named, 'group')) = 0 THEN 'only one side has groups'
    ELSE 'only one side has the key ' || to_json(key.name)
END AS detail
FROM (
    SELECT *, unnest(list_filter(a_named, lambda x: counterpart(x, a_named, b_named) IS NULL)
        || list_filter(b_named, lambda y: counterpart(y, b_named, a_named) IS NULL)) AS key
    FROM sides(pairs)
) WHERE if(key.kind = 'group', (same_source OR same_namespace) AND NOT list_contains(b_shared, key.name), same_namespace AND NOT same_source
    -- A table of counts can have no ids, so a group that is kept apart must do.
    AND NOT (has_counts AND len(list_filter(of_kind(b_named, 'group'), lambda g: NOT list_contains(b_shared, g.name))) > 0))
UNION ALL
SELECT a, b, 'regrouped', detail FROM regroupable JOIN disagreements USING (a_groups, b_groups);

-- clashes: one line for each way in which a pair overlaps or cannot be compared. No lines is a pass.
CREATE OR REPLACE MACRO clashes(pairs) AS TABLE
SELECT a, b, check_of(link) AS check_name, 'shares ' || link || 's with' AS verb,
    'such as row ' || list_min(word_rows(min(word), arg_min(bits, word))) AS detail
FROM touched_rows(pairs) WHERE NOT b_shares GROUP BY a, b, link
UNION ALL
SELECT a, b, 'schema', 'cannot be compared with', detail FROM mismatches(pairs);

-- breaches: those clashes of `claimed` (a, b, rule) that break its rule. 'other_rows' forbids only shared rows and ids.
CREATE OR REPLACE MACRO breaches(claimed) AS TABLE
FROM clashes(claimed) JOIN (SELECT DISTINCT a, b, rule FROM query_table(claimed)) USING (a, b) WHERE rule = 'apart' OR check_name = 'shared_rows';
