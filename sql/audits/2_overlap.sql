-- Overlap between datasets. `pairs` has the columns a and b, two dataset IDs.

-- sides: each pair with what is needed to compare it.
CREATE OR REPLACE MACRO sides(pairs) AS TABLE
SELECT p.a, p.b, x.selection_id AS a_selection, y.selection_id AS b_selection,
    x.groups_id AS a_groups, y.groups_id AS b_groups, x.ids_id AS a_ids, y.ids_id AS b_ids,
    x.source_id = y.source_id AS same_source, x.namespace = y.namespace AS same_namespace
FROM (SELECT DISTINCT a, b FROM query_table(pairs)) p
JOIN datasets x ON x.dataset_id = p.a
JOIN datasets y ON y.dataset_id = p.b;

-- key_links: one line for each kind of key by which a pair can be compared.
-- Within one source, groups compare whatever the namespace, and one set of ids adds nothing to the row IDs.
CREATE OR REPLACE MACRO key_links(pairs) AS TABLE
SELECT a, b, a_selection, b_selection, link,
    if(link = 'group', a_groups, a_ids) AS a_keys, if(link = 'group', b_groups, b_ids) AS b_keys
FROM sides(pairs), (VALUES ('group'), ('id')) kinds(link)
WHERE a_keys IS NOT NULL AND b_keys IS NOT NULL
    AND if(link = 'group', same_source OR same_namespace, same_namespace AND a_keys <> b_keys);

-- touched_rows: the rows of b that are in a (link 'row'), or share an id or a group with a row of a,
-- as words of a bitmap. No lines is a pass. The keys of a are traced once through each annotation
-- on the b side, so one a against many b's costs little more than against one.
CREATE OR REPLACE MACRO touched_rows(pairs) AS TABLE
WITH same_source AS MATERIALIZED (FROM sides(pairs) WHERE same_source),
links AS MATERIALIZED (FROM key_links(pairs)),
a_scope AS (SELECT a_selection AS selection_id, a_keys AS annotation_id FROM links),
b_scope AS (SELECT b_keys AS annotation_id FROM links),
routes AS MATERIALIZED (SELECT DISTINCT a_selection, a_keys, b_keys FROM links),
held AS MATERIALIZED (
    SELECT DISTINCT a_selection, a_keys, b_keys, code
    FROM coded_rows('a_scope') JOIN routes ON selection_id = a_selection AND annotation_id = a_keys
),
a_values AS (SELECT a_keys AS annotation_id FROM routes WHERE a_keys <> b_keys),
b_values AS (SELECT b_keys AS annotation_id FROM routes WHERE a_keys <> b_keys),
wanted AS (
    FROM held WHERE a_keys = b_keys
    UNION ALL
    SELECT a_selection, a_keys, b_keys, y.code
    FROM held
    JOIN values_of('a_values') x ON x.annotation_id = a_keys AND x.code = held.code
    JOIN values_of('b_values') y ON y.annotation_id = b_keys AND y.text = x.text
    WHERE a_keys <> b_keys AND types_match(x.type, y.type)
),
reached AS (
    SELECT a_selection, a_keys, b_keys, word, bit_or(bits) AS bits
    FROM rows_of('b_scope') r JOIN wanted ON r.annotation_id = b_keys AND r.code = wanted.code
    GROUP BY ALL
),
a_words AS (SELECT a_selection AS selection_id FROM same_source),
b_words AS (SELECT b_selection AS selection_id FROM same_source UNION ALL SELECT b_selection FROM links),
candidates AS (
    SELECT a, b, b_selection, 'row' AS link, word, bits
    FROM words_of('a_words') JOIN same_source ON selection_id = a_selection
    UNION ALL
    SELECT a, b, b_selection, link, word, bits FROM reached JOIN links USING (a_selection, a_keys, b_keys)
)
SELECT a, b, link, c.word, c.bits & w.bits AS bits
FROM candidates c JOIN words_of('b_words') w ON w.selection_id = b_selection AND w.word = c.word
WHERE (c.bits & w.bits) <> 0;

-- touching: the pairs for which touched_rows has lines. Sets that overlap at all mostly do so within a few
-- words, so only the pairs that share none of a's first words are compared in full.
CREATE OR REPLACE MACRO touching(pairs) AS TABLE
WITH one_source AS MATERIALIZED (SELECT a, b, a_selection AS selection_id, b_selection FROM sides(pairs) WHERE same_source),
first_words AS MATERIALIZED (
    FROM words_of('one_source') QUALIFY row_number() OVER (PARTITION BY selection_id ORDER BY word) <= 4
),
b_sides AS (SELECT b_selection AS selection_id FROM one_source),
obvious AS MATERIALIZED (
    SELECT a, b FROM one_source SEMI JOIN (
        SELECT x.selection_id, y.selection_id AS b_selection
        FROM words_of('b_sides') y JOIN first_words x USING (word) WHERE (x.bits & y.bits) <> 0
    ) USING (selection_id, b_selection)
),
undecided AS MATERIALIZED (SELECT a, b FROM query_table(pairs) ANTI JOIN obvious USING (a, b))
FROM obvious UNION ALL SELECT DISTINCT a, b FROM touched_rows('undecided');

-- mismatches: one line for each reason why a pair cannot be compared. No lines is a pass.
CREATE OR REPLACE MACRO mismatches(pairs) AS TABLE
WITH compared AS MATERIALIZED (FROM sides(pairs)),
groupings AS MATERIALIZED (SELECT DISTINCT a_groups, b_groups FROM compared WHERE same_source AND a_groups <> b_groups),
grouping_scope AS (SELECT unnest([a_groups, b_groups]) AS annotation_id FROM groupings),
keyed AS MATERIALIZED (
    FROM (SELECT *, unnest(set_rows(first_row, bits)) AS row_id FROM annotation_rows SEMI JOIN grouping_scope USING (annotation_id))
    JOIN values_of('grouping_scope') USING (annotation_id, code)
),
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
SELECT a, b, 'one_sided_groups' AS problem, 'only one side has groups' AS detail
FROM compared WHERE (a_groups IS NULL) <> (b_groups IS NULL)
UNION ALL
SELECT a, b, 'one_sided_ids', 'the sources differ and only one side has ids'
FROM compared WHERE NOT same_source AND (a_ids IS NULL) <> (b_ids IS NULL)
UNION ALL
SELECT a, b, 'regrouped', detail FROM compared JOIN disagreements USING (a_groups, b_groups);
