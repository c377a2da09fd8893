-- Audits of stored splits. They check the layout and the rules that a split declares, and know nothing of its kind.
-- `scope` has the column split_id; `chosen` and `stored` are its splits_of and parts_of.
-- Each line is a culprit; no lines is a pass.

CREATE OR REPLACE MACRO splits_of(scope) AS TABLE
SELECT splits.*, source_id, row_set_id, namespace, keys, terms
FROM splits JOIN keyed_sets USING (keyed_set_id) WHERE split_id IN (SELECT split_id FROM query_table(scope));

CREATE OR REPLACE MACRO parts_of(scope) AS TABLE
SELECT * EXCLUDE (fingerprint), split_id AS subject, part_name(fold, role) AS part
FROM parts JOIN keyed_sets USING (keyed_set_id) WHERE split_id IN (SELECT split_id FROM query_table(scope));

-- Whether the audits can check a rule of a split with these keys and classes.
CREATE OR REPLACE MACRO is_checkable(claim, named) AS (claim.setting IS NULL OR claim.rule = 'time_order') AND (
    claim.rule IN ('coverage', 'leaves_out', 'may_share') OR list_contains(list_transform(named, lambda n: CASE n.kind
        WHEN 'group' THEN 'apart ' || n.name WHEN 'duplicates' THEN 'apart ' || n.name
        WHEN 'stratum' THEN 'classes ' || n.name WHEN 'per' THEN 'time_order ' || n.name WHEN 'time' THEN 'time_order'
    END), concat_ws(' ', claim.rule, claim.about))
);

-- How far a part is held out.
CREATE OR REPLACE MACRO role_rank(role) AS list_position(['train', 'validation', 'test'], role);

-- layout_faults: parts that were not declared, are missing or repeated (distinct_roles), leave out rows against the
-- rule of coverage, or do not have the source, keys and terms of their split; rules that cannot be checked (schema);
-- and a time that is neither kept in order nor shared (time_order). Held-out parts carry the rules that are terms.
CREATE OR REPLACE MACRO layout_faults(chosen, stored) AS TABLE
WITH declared AS (
    SELECT *, part_name(fold, role) AS part FROM (SELECT split_id, unnest(layout, recursive := true) FROM query_table(chosen))
)
SELECT split_id, 'distinct_roles' AS check_name, part AS culprit,
    part || ' is stored ' || count(p.role) || ' times, and was '
        || if(count(declared.role) = 0, 'not ', '') || 'requested' AS detail
FROM declared FULL JOIN query_table(stored) p USING (split_id, part)
GROUP BY split_id, part
HAVING count(*) > 1 OR bool_and(p.division = declared.division AND p.role = declared.role) IS NOT TRUE
UNION ALL
-- Only parts of one division are kept apart, so the sides of a fold or a partition must share one.
SELECT split_id, 'distinct_roles', min(part), string_agg(part, ' and ' ORDER BY part) || ' are in different divisions'
FROM declared GROUP BY split_id, fold HAVING min(division) <> max(division)
UNION ALL
SELECT split_id, if(role = 'left_out' AND claims(rules, 'coverage', NULL), 'coverage', 'schema') AS check_name, part,
    part || if(check_name = 'coverage', ' holds rows, though all should be in a part', ' does not have the source, keys and terms of its split')
FROM query_table(stored) p JOIN query_table(chosen) s USING (split_id)
WHERE check_name = 'coverage' OR (p.source_id, p.keys, p.namespace, p.terms) IS DISTINCT FROM (s.source_id, s.keys, s.namespace,
    if(role IN ('validation', 'test'), list_filter(rules, lambda r: r.rule IN ('may_share', 'time_order'))
        || list_filter(s.terms, lambda r: r.rule = 'counts'), s.terms))
UNION ALL
SELECT split_id, 'time_order', name, 'the split has a time, and must either keep its order or share it'
FROM (SELECT *, unnest(keys) AS key FROM query_table(chosen))
WHERE key.kind = 'time' AND claims(rules, 'may_share', key.name) = (order_term(rules) IS NOT NULL)
UNION ALL
SELECT split_id, 'schema', name, concat_ws(' ', 'the split claims the rule', claim.rule, to_json(claim.about), 'but has no such rule, key or stratum')
FROM (SELECT *, unnest(rules) AS claim FROM query_table(chosen)) WHERE is_checkable(claim, keys || classes) IS NOT TRUE;

-- misplaced_rows: rows that are not in exactly one part of each division although eligible, or the reverse.
CREATE OR REPLACE MACRO misplaced_rows(chosen, stored) AS TABLE
WITH divisions AS MATERIALIZED (
    SELECT subject, division, row_set_id, true AS is_part, false AS may_leave_out FROM query_table(stored)
    UNION ALL SELECT split_id, unnest(list_distinct(list_transform(layout, lambda p: p.division))), row_set_id, false,
        claims(rules, 'leaves_out', NULL) AND NOT claims(rules, 'coverage', NULL)
    FROM query_table(chosen)
)
FROM membership_faults('divisions');

-- keyed_parts: each part that is not left out, with each key of its split, and whether that is to be kept apart.
CREATE OR REPLACE MACRO keyed_parts(stored) AS TABLE
SELECT *, kind = 'id' OR is_grouping(kind) AND claims(rules, 'apart', name) AS is_apart FROM (
    SELECT subject, division, role, row_set_id, rules, unnest(keys, recursive := true)
    FROM query_table(stored) JOIN (SELECT split_id, rules FROM splits) USING (split_id) WHERE role <> 'left_out'
);

-- ordered_parts: each part b whose terms have an order in time, with each part a that it must follow.
CREATE OR REPLACE MACRO ordered_parts(stored) AS TABLE
SELECT split_id, x.keyed_set_id AS a, y.keyed_set_id AS b, x.part AS a_part, y.part AS b_part
FROM query_table(stored) x JOIN (FROM query_table(stored) WHERE order_term(terms) IS NOT NULL) y USING (split_id, division)
WHERE role_rank(x.role) <= role_rank(y.role) AND x.part <> y.part;

-- ordered_fences: for `nested`, which has the columns of enclosures, each extension a with each part b that is held out
-- around it, where both have a time. Only an extension can bring later rows.
CREATE OR REPLACE MACRO ordered_fences(nested) AS TABLE
SELECT inside.split_id, inside.keyed_set_id AS a, p.keyed_set_id AS b, 'it' AS a_part, outer_part || ' of ' || to_json(around.name) AS b_part
FROM query_table(nested) JOIN splits inside USING (split_id) JOIN splits around ON around.uid = outer_uid
JOIN parts p ON p.split_id = around.split_id AND part_name(fold, role) = outer_part
WHERE inside.extends_id IS NOT NULL AND order_term(around.rules) IS NOT NULL AND a IN (SELECT keyed_set_id FROM keyed_sets WHERE has_time(keys));

-- order_faults: the parts of the splits in scope that do not follow those that they must. It trusts no proof.
CREATE OR REPLACE MACRO order_faults(scope) AS TABLE
WITH timed_parts AS (FROM parts_of(scope)),
timed_nests AS (FROM enclosures SEMI JOIN query_table(scope) USING (split_id)),
followers AS MATERIALIZED (FROM ordered_parts('timed_parts') UNION ALL FROM ordered_fences('timed_nests')),
part_times AS (FROM timelines('followers') WHERE NOT is_shared)
SELECT name AS split, 'time_order' AS check_name, b_part AS culprit, b_part || ' does not follow ' || a_part || ': ' || detail AS detail
FROM late_spans('part_times') JOIN followers USING (a, b) JOIN titled('splits') USING (split_id);

-- enclosure_faults: for `nested`, which has the columns of enclosures, the splits that took in what a split around
-- them holds out. Only an extension can bring rows of its own, so only there are keys compared too.
CREATE OR REPLACE MACRO enclosure_faults(nested) AS TABLE
WITH fences AS MATERIALIZED (
    SELECT inside.split_id, inside.name AS split, p.keyed_set_id AS a, inside.keyed_set_id AS b, inside.extends_id IS NOT NULL AS is_extension,
        around.name, outer_part, len(list_filter(around.rules, lambda r: r.rule = 'apart')) > 0 AS keeps_groups
    FROM query_table(nested) JOIN titled('splits') inside USING (split_id) JOIN titled('splits') around ON around.uid = outer_uid
    JOIN parts p ON p.split_id = around.split_id AND part_name(fold, role) = outer_part
)
SELECT split_id, split, check_of(link) AS check_name, list_min(word_rows(min(word), arg_min(bits, word))) AS row_id,
    'it lies inside ' || to_json(name) || ', and shares ' || link || 's with what that holds out as ' || outer_part AS detail
FROM touched_rows('fences') JOIN fences USING (a, b)
WHERE link = 'row' OR is_extension AND (link = 'id' OR keeps_groups AND NOT a_shares)
GROUP BY split_id, split, name, outer_part, link;

-- searched_rows: the held-out rows of the chosen splits that a stored search found to be like a row of another part.
CREATE OR REPLACE MACRO searched_rows(chosen) AS TABLE
WITH searches AS (
    SELECT split_id, from_json(if(r.kind = 'search', detail, NULL), '{"by": "VARCHAR", "hits": [{"seen": "VARCHAR", "held_out": "VARCHAR", "row_ids": ["BIGINT"]}]}') AS search
    FROM query_table(chosen) JOIN remarks r ON subject_uid = uid
)
SELECT split_id, row_id, min(format('row {} of {} is like one of {}, by {}', row_id, hit.held_out, hit.seen, search['by'])) AS detail
FROM (SELECT *, unnest(hit.row_ids) AS row_id FROM (SELECT *, unnest(search.hits) AS hit FROM searches)) GROUP BY ALL;

-- split_findings: every check of the splits in scope but those of nesting and order. A finding that is not `binding` breaks no rule
-- that the split claims, such as a shared group in a split that is not group-aware.
CREATE OR REPLACE MACRO split_findings(scope) AS TABLE
WITH audited AS MATERIALIZED (FROM splits_of(scope)),
audited_parts AS MATERIALIZED (FROM parts_of(scope)),
class_columns AS MATERIALIZED (
    SELECT *, kind = 'stratum' AND claims(rules, 'classes', name) AS is_claimed
    FROM (SELECT split_id, row_set_id, rules, unnest(classes, recursive := true) FROM audited)
),
owners AS MATERIALIZED (
    SELECT 'split' AS subject_type, split_id AS subject, keyed_set_id, NULL::INTEGER AS annotation_id FROM audited
    UNION ALL SELECT 'split', split_id, keyed_set_id, NULL FROM audited_parts
    UNION ALL SELECT 'split', split_id, NULL, annotation_id FROM class_columns
),
grouped AS MATERIALIZED (FROM keyed_parts('audited_parts') WHERE is_grouping(kind) AND (is_apart OR NOT claims(rules, 'may_share', name))),
classed AS MATERIALIZED (
    SELECT DISTINCT subject, division, part, p.row_set_id, annotation_id AS column_name, annotation_id, c.kind LIKE '%sets' AS is_set
    FROM audited_parts p JOIN class_columns c USING (split_id) WHERE role <> 'left_out' AND c.kind <> 'weight'
),
findings AS (
    SELECT split_id, check_name, culprit, 1 AS type, detail, true AS binding FROM layout_faults('audited', 'audited_parts')
    UNION ALL SELECT subject, unnest(if(times > 1, ['coverage', 'shared_rows'], ['coverage'])), row_id::VARCHAR, 0, detail, true
        FROM misplaced_rows('audited', 'audited_parts')
    UNION ALL SELECT subject, 'shared_groups', text, type, detail,
        (subject, annotation_id) IN (SELECT (subject, annotation_id) FROM grouped WHERE is_apart) FROM divided_keys('grouped')
    UNION ALL SELECT subject, 'classes', text, type, detail,
        (subject, column_name) IN (SELECT (split_id, annotation_id) FROM class_columns WHERE is_claimed) FROM absent_classes('classed')
    UNION ALL SELECT split_id, 'duplicates', row_id::VARCHAR, 0, detail, true FROM searched_rows('audited')
    UNION ALL SELECT subject, check_name, detail, 1, detail, true FROM storage_faults('owners')
    UNION ALL SELECT DISTINCT split_id, 'schema', detail, 1, detail, true
        FROM cover_faults('class_columns') JOIN class_columns USING (row_set_id, annotation_id)
    UNION ALL SELECT split_id, 'fingerprints', name, 1, 'the parts do not match the fingerprint of the split', true
        FROM audited LEFT JOIN (
            SELECT split_id, sha256(string_agg(part || ' ' || fingerprint, ',' ORDER BY part)) AS of_parts
            FROM audited_parts JOIN row_sets USING (row_set_id) GROUP BY ALL
        ) USING (split_id)
        WHERE fingerprint IS DISTINCT FROM of_parts
)
SELECT name AS split, findings.* FROM findings JOIN titled('splits') USING (split_id);
