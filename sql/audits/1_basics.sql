-- Small macros that the audits, triggers and views share.
-- A macro's `scope` or `pairs` argument is the name of a table or CTE that says what to look at.

-- A row set is a bitmap: row r is bit r & 63 of word r >> 6.
CREATE OR REPLACE MACRO row_bit(row_id) AS 1::UBIGINT << (row_id & 63)::UBIGINT;

CREATE OR REPLACE MACRO has_row(bits, row_id) AS (bits & row_bit(row_id)) <> 0;

CREATE OR REPLACE MACRO word_rows(word, bits) AS
    if(bit_count(bits) = 1, [word * 64 + bit_count(bits - 1)], list_filter(range(word * 64, word * 64 + 64), lambda r: has_row(bits, r)));

CREATE OR REPLACE MACRO type_name(type) AS (['integer', 'string', 'untyped', 'boolean'])[type + 1];

-- Keys of the same text match unless both have a declared type and the types differ.
CREATE OR REPLACE MACRO types_match(a, b) AS a = b OR a = 2 OR b = 2;

-- A fold is named after its held-out side: 'fold 0', and then 'fold 0 train' and 'fold 0 left_out'.
CREATE OR REPLACE MACRO part_name(fold, role) AS
    coalesce('fold ' || fold || if(role IN ('train', 'left_out'), ' ' || role, ''), role);

-- The named annotations of one kind in a list of keys or classes, and the first of them.
CREATE OR REPLACE MACRO of_kind(named, wanted) AS list_filter(named, lambda n: n.kind = wanted);

CREATE OR REPLACE MACRO first_of_kind(named, wanted) AS (of_kind(named, wanted))[1].annotation_id;

-- The keys whose rows belong together: those that were declared, and the one that a search for duplicates made.
CREATE OR REPLACE MACRO is_grouping(kind) AS kind IN ('group', 'duplicates');

CREATE OR REPLACE MACRO groupings_of(keys) AS list_filter(keys, lambda n: is_grouping(n.kind));

CREATE OR REPLACE MACRO has_time(keys) AS list_contains(list_transform(keys, lambda n: n.kind), 'time');

-- Whether a list of rules has this one, about this key or stratum.
CREATE OR REPLACE MACRO claims(rules, wanted, subject) AS list_contains(rules, {rule: wanted, about: subject::VARCHAR, setting: NULL::VARCHAR});

-- A key of buckets says in its name what they are of, as in 'sha256(text patient) % 4096'.
CREATE OR REPLACE MACRO is_bucketed(name) AS starts_with(name, 'sha256(') AND contains(name, ') % ');

-- The keys and the time that a list of rules lets parts share.
CREATE OR REPLACE MACRO shared_names(rules) AS list_transform(list_filter(rules, lambda r: r.rule = 'may_share'), lambda r: r.about);

-- The check that rests on a row, an id, a group, or a value that an order is kept per.
CREATE OR REPLACE MACRO check_of(link) AS CASE link WHEN 'group' THEN 'shared_groups' WHEN 'value' THEN 'time_order' ELSE 'shared_rows' END;

-- live: the splits or histories that hold their names. A retired one keeps its record, and frees its name.
CREATE OR REPLACE MACRO live(subjects) AS TABLE
FROM query_table(subjects) ANTI JOIN remarks ON subject_uid = uid AND remarks.kind = 'retired';

-- titled: the splits or histories under the names that everything shows, which are distinct. That of a retired one is
-- such as 'main (retired 3fa91c0e)'. One that several registries made has the earliest of their times.
CREATE OR REPLACE MACRO titled(subjects) AS TABLE
SELECT s.* REPLACE (concat(s.name, if(is_retired, ' (retired ' || uid[:8] || ')', '')) AS name, least(created_at, made_at) AS created_at),
    s.name AS own_name, coalesce(is_retired, false) AS retired
FROM query_table(subjects) s LEFT JOIN (
    SELECT subject_uid, bool_or(kind = 'retired') AS is_retired, min(remarked_at) FILTER (kind = 'made') AS made_at
    FROM remarks WHERE kind IN ('retired', 'made') GROUP BY ALL
) ON subject_uid = uid;

-- Terms of the two order-free checksums of an annotation. They catch edits, not forgery.
CREATE OR REPLACE MACRO value_checksum(code, text, type, number) AS
    coalesce((md5_number(text) >> 97)::UBIGINT, (number % 1073741789 + 1073741789)::UBIGINT) * (code::BIGINT * 4 + type + 1 & 8589934591)::UBIGINT;

-- The sum is exact in a DOUBLE, since the entries have 31 bits at most. It fails unless there are 64 and none is NULL.
CREATE OR REPLACE MACRO list_checksum(entries) AS if(entries IS NULL, 0::BIGINT, coalesce(
    try(list_dot_product(entries::DOUBLE[], list_transform(range(1, 65), lambda i: (i * i * i % 65521)::DOUBLE)))::BIGINT % 2147483647 + 1, -1
));

CREATE OR REPLACE MACRO row_checksum(first_row, bits, code, codes, numbers) AS xor(
    xor(bits, bits >> 29),
    (((first_row * 1103515245 + (bits % 1000003)::BIGINT) & 1073741823) * ((
        (code + list_checksum(codes) + list_checksum(list_transform(numbers, lambda n: n % 2147483647))) * 1664525 + first_row + 1
    ) & 2147483647))::UBIGINT
);

-- The words of the row sets in scope (row_set_id), and the lines (as words too) and values of the
-- annotations in scope (annotation_id).
-- The semi-join lets DuckDB skip the blocks of all the others.
CREATE OR REPLACE MACRO words_of(scope) AS TABLE
SELECT * FROM row_set_words WHERE row_set_id IN (SELECT row_set_id FROM query_table(scope));

CREATE OR REPLACE MACRO lines_of(scope) AS TABLE
SELECT annotation_id, first_row >> 6 AS word, bits << (first_row & 63)::UBIGINT AS bits, code, codes, numbers
FROM annotation_rows WHERE annotation_id IN (SELECT annotation_id FROM query_table(scope));

CREATE OR REPLACE MACRO values_of(scope) AS TABLE
SELECT annotation_id, code, coalesce(text, number::VARCHAR) AS text, type
FROM annotation_values WHERE annotation_id IN (SELECT annotation_id FROM query_table(scope));

-- unlisted: such lines, with those that hold a list cut into one for each row. So each has one code and one number.
CREATE OR REPLACE MACRO unlisted(lines) AS TABLE
FROM (
    SELECT * EXCLUDE (bits, code, codes, numbers),
        bits & unnest(if(codes IS NULL AND numbers IS NULL, [bits], list_transform(range(64), lambda r: row_bit(r)))) AS bits,
        coalesce(unnest(codes), code) AS code, unnest(numbers) AS number
    FROM query_table(lines)
) WHERE bits <> 0;

-- rows_of: the rows of the annotations in scope, as words, with their code and number.
CREATE OR REPLACE MACRO rows_of(scope) AS TABLE
WITH all_lines AS (FROM lines_of(scope)) FROM unlisted('all_lines');

-- coded_rows: the same for the rows of each (row_set_id, annotation_id) in scope.
CREATE OR REPLACE MACRO coded_rows(scope) AS TABLE
WITH coded AS MATERIALIZED (SELECT DISTINCT row_set_id, annotation_id FROM query_table(scope) WHERE annotation_id IS NOT NULL),
coded_lines AS (
    SELECT row_set_id, annotation_id, word, r.bits & w.bits AS bits, code, codes, numbers
    FROM lines_of('coded') r JOIN (FROM words_of('coded') JOIN coded USING (row_set_id)) w USING (annotation_id, word)
    WHERE (r.bits & w.bits) <> 0
)
FROM unlisted('coded_lines');

-- held_codes: the codes that those rows have, as a bitmap, which is far smaller than a table of all the groups.
CREATE OR REPLACE MACRO held_codes(scope) AS TABLE
SELECT row_set_id, annotation_id, code >> 6 AS code_word, bit_or(row_bit(code)) AS code_bits FROM coded_rows(scope) GROUP BY ALL;

-- listed_rows: one line for each row of the annotations in scope.
CREATE OR REPLACE MACRO listed_rows(scope) AS TABLE
SELECT annotation_id, unnest(word_rows(word, bits)) AS row_id, code, number FROM rows_of(scope);
