-- Order in time between keyed sets. In `pairs`, b is held out from a, and its terms decide.

-- Times of one clock compare. Dates and timestamps count microseconds, and decimals millionths.
CREATE OR REPLACE MACRO clock(unit) AS CASE unit WHEN 'date' THEN 'local' WHEN 'decimal' THEN 'integer' ELSE unit END;

CREATE OR REPLACE MACRO ticks(number, unit) AS number::HUGEINT * if(unit = 'integer', 1000000, 1);

-- An end plus a gap, in ticks; NULL if the gap is not of the unit's kind.
CREATE OR REPLACE MACRO reach(number, unit, gap) AS CASE
    WHEN gap IS NULL THEN ticks(number, unit)
    WHEN clock(unit) = 'integer' THEN ticks(number, unit) + (try_cast(gap AS DECIMAL(30, 6)) * 1000000)::HUGEINT
    ELSE try(epoch_us(make_timestamp(number) + gap::INTERVAL))
END;

CREATE OR REPLACE MACRO time_text(number, unit) AS CASE unit
    WHEN 'integer' THEN number::VARCHAR
    WHEN 'decimal' THEN (number / 1000000)::VARCHAR
    WHEN 'date' THEN try(make_timestamp(number)::DATE)::VARCHAR
    ELSE replace(try(make_timestamp(number))::VARCHAR, ' ', 'T') || if(unit = 'utc', 'Z', '')
END;

CREATE OR REPLACE MACRO order_term(rules) AS (list_filter(rules, lambda r: r.rule = 'time_order'))[1];

CREATE OR REPLACE MACRO ends_of(keys) AS coalesce(first_of_kind(keys, 'time_end'), first_of_kind(keys, 'time'));

-- timelines: each pair with a time on either side. `starts` is b's time, and `ends` is when a's outcomes were known.
-- If both are of one source but name other columns, a second line holds a to b's column too.
-- Order within each value of a key needs that key on both sides. Else all of b must follow all of a.
CREATE OR REPLACE MACRO timelines(pairs) AS TABLE
WITH timed_sides AS (
    SELECT a, b, a_rows, b_rows, first_of_kind(b_all, 'time') AS starts,
        ends_of(a_all) AS a_ends, ends_of(b_all) AS b_ends, same_source,
        list_transform(of_kind(b_all || a_all, 'time'), lambda t: t.name) AS time_names,
        list_has_any(b_shared, time_names) AS is_shared,
        (list_filter(a_all, lambda k: k.kind IN ('per', 'group') AND k.name = term.about AND (same_source OR same_namespace)))[1].annotation_id AS a_per,
        if(a_per IS NULL, NULL, (list_filter(b_all, lambda k: k.kind = 'per' AND k.name = term.about))[1].annotation_id) AS b_per, term
    FROM (SELECT *, order_term(b_terms) AS term FROM sides(pairs))
)
SELECT * EXCLUDE (term, time_names), unnest(if(same_source AND a_ends <> b_ends, [a_ends, b_ends], [a_ends])) AS ends,
    time_names[1] AS time_name, term.setting AS gap, if(b_per IS NULL, NULL, term.about) AS per
FROM timed_sides WHERE len(time_names) > 0;

-- timed_rows: for scope (row_set_id, annotation_id, per_id), the rows as words with their time, and with their code
-- in the annotation per_id. That is 0, and so is the code, where there is none.
CREATE OR REPLACE MACRO timed_rows(scope) AS TABLE
WITH over_all AS MATERIALIZED (FROM query_table(scope) WHERE per_id = 0),
by_value AS MATERIALIZED (SELECT DISTINCT row_set_id, annotation_id, per_id FROM query_table(scope) WHERE per_id <> 0),
per_keys AS (SELECT per_id AS annotation_id FROM by_value)
SELECT row_set_id, annotation_id, 0 AS per_id, 0 AS code, word, bits, number FROM coded_rows('over_all')
UNION ALL
SELECT w.row_set_id, t.annotation_id, per_id, k.code, w.word, row_bit(t.row_id), t.number
FROM listed_rows('by_value') t
JOIN (FROM words_of('by_value') JOIN by_value USING (row_set_id)) w ON w.annotation_id = t.annotation_id AND w.word = t.row_id >> 6
JOIN listed_rows('per_keys') k ON k.annotation_id = per_id AND k.row_id = t.row_id
WHERE has_row(w.bits, t.row_id);

-- spans: the first and last of those times, or NULL if a row lacks its own, with their unit and the value of per_id.
CREATE OR REPLACE MACRO spans(scope) AS TABLE
WITH extremes AS (
    SELECT row_set_id, annotation_id, per_id, code,
        if(count(number) = count(*), min(number), NULL) AS earliest, if(count(number) = count(*), max(number), NULL) AS latest
    FROM timed_rows(scope) GROUP BY row_set_id, annotation_id, per_id, code
),
span_keys AS (SELECT per_id AS annotation_id FROM query_table(scope))
SELECT extremes.*, u.text AS unit, coalesce(v.text, '') AS text, coalesce(v.type, 2) AS type
FROM extremes JOIN values_of(scope) u ON u.annotation_id = extremes.annotation_id AND u.code = 0
LEFT JOIN values_of('span_keys') v ON v.annotation_id = per_id AND v.code = extremes.code;

-- late_spans: for `timed`, lines of timelines, each pair (and value of its key `per`) in which b does not start after
-- the last end of a plus the gap, or whose clocks differ, or whose gap is no duration from 0 up. No lines is a pass.
CREATE OR REPLACE MACRO late_spans(timed) AS TABLE
WITH clocks AS (SELECT annotation_id, clock(text) AS clock FROM annotation_values WHERE code = 0),
two_sided AS MATERIALIZED (
    SELECT t.* REPLACE (if(per IS NULL OR x.clock <> y.clock, 0, a_per) AS a_per, if(per IS NULL OR x.clock <> y.clock, 0, b_per) AS b_per)
    FROM query_table(timed) t JOIN clocks x ON x.annotation_id = ends JOIN clocks y ON y.annotation_id = starts
),
spanned AS MATERIALIZED (
    SELECT unnest([a_rows, b_rows]) AS row_set_id, unnest([ends, starts]) AS annotation_id, unnest([a_per, b_per]) AS per_id FROM two_sided
),
found_spans AS MATERIALIZED (FROM spans('spanned'))
SELECT t.*, y.code, y.unit, reach(x.latest, x.unit, gap) AS with_gap,
    if(with_gap >= ticks(x.latest, x.unit), with_gap, NULL) AS reached, clock(x.unit) = clock(y.unit) AS is_comparable,
    if(is_comparable, concat(
        'for ' || to_json(per) || ' ' || to_json(y.text) || ', ', 'the held-out rows start at ', time_text(y.earliest, y.unit),
        ', and the others last until ', time_text(x.latest, x.unit), ' plus a gap of ' || gap
    ), 'one side has ' || x.unit || ' times, and the other ' || y.unit || ' ones') AS detail
FROM two_sided t
JOIN found_spans x ON (x.row_set_id, x.annotation_id, x.per_id) = (a_rows, ends, a_per)
JOIN found_spans y ON (y.row_set_id, y.annotation_id, y.per_id, y.text) = (b_rows, starts, b_per, x.text)
WHERE types_match(x.type, y.type) AND (is_comparable AND ticks(y.earliest, y.unit) > reached) IS NOT TRUE;

-- disorders: as clashes, for the pairs that are out of an order that binds them. No lines is a pass.
CREATE OR REPLACE MACRO disorders(pairs) AS TABLE
WITH binding_times AS (FROM timelines(pairs) WHERE NOT is_shared)
SELECT a, b, if(is_comparable, 'time_order', 'schema') AS check_name,
    if(is_comparable, 'is out of time order with', 'cannot be compared with') AS verb, min(detail) AS detail
FROM late_spans('binding_times') GROUP BY a, b, is_comparable;
