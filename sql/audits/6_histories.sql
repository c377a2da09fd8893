-- The rules of histories. `steps` holds every use of the histories to check, with the columns of
-- `uses` and `is_new`, which says whether the use is to be checked against the earlier ones.

-- Each earlier use that a new one is `refused_after` binds it by its `rule` and, if it `orders`, in time. A score that
-- has been taken is not spoilt by later rows, so a test sets no order.
CREATE OR REPLACE VIEW purposes (purpose, held_out, roles, refused_after, rule, orders) AS VALUES
    ('fit',           0, ['train', 'unassigned'],      ['test', 'reserve'],                                    'apart',      true),
    ('preprocessing', 0, ['train', 'unassigned'],      ['test', 'reserve'],                                    'apart',      true),
    ('cv',            0, ['train', 'unassigned'],      ['test', 'reserve'],                                    'apart',      true),
    ('selection',     1, ['validation', 'unassigned'], ['fit', 'preprocessing', 'test', 'reserve'],            'apart',      true),
    ('test',          2, ['test', 'unassigned'],       ['fit', 'preprocessing', 'selection', 'cv', 'release'], 'apart',      false),
    ('reserve',       2, ['test', 'unassigned'],       ['fit', 'preprocessing', 'selection', 'cv', 'release'], 'apart',      true),
    ('release',       0, ['test', 'unassigned'],       [],                                                     'other_rows', false);

-- opposed_uses: each new use with each earlier one that binds it; b is the keyed set that is further held out, and a
-- the other. Of a test or reserve that was released, only the rest binds.
-- Two inherited uses do not bind one another: each was checked in the history that recorded it.
CREATE OR REPLACE MACRO opposed_uses(steps) AS TABLE
WITH ranked AS (FROM query_table(steps) JOIN purposes USING (purpose))
SELECT later.history_id, later.step, later.purpose, earlier.step AS earlier_step, earlier.purpose AS earlier_purpose, earlier.rule, earlier.orders,
    if(later.held_out > earlier.held_out, earlier.keyed_set_id, later.keyed_set_id) AS a,
    if(later.held_out > earlier.held_out, later.keyed_set_id, coalesce(rest_id, earlier.keyed_set_id)) AS b,
    later.role_declared AND earlier.role_declared AS roles_declared,
    later.inherited_from IS NULL OR earlier.inherited_from IS NULL AS binding
FROM ranked later JOIN ranked earlier ON earlier.history_id = later.history_id AND earlier.step < later.step
ASOF LEFT JOIN releases r ON r.history_id = later.history_id AND r.held_step = earlier.step AND later.step > r.step
WHERE later.is_new AND list_contains(later.refused_after, earlier.purpose) AND (r.step IS NULL OR rest_id IS NOT NULL);

CREATE OR REPLACE MACRO rival_uses(steps) AS TABLE FROM opposed_uses(steps) WHERE binding;

-- step_faults: uses with a role that their purpose does not accept, and gaps. No lines is a pass.
CREATE OR REPLACE MACRO step_faults(steps) AS TABLE
SELECT history_id, step, 'distinct_roles' AS check_name, 'step ' || step || ' uses ' || role || ' rows for ' || purpose AS detail
FROM query_table(steps) LEFT JOIN purposes USING (purpose)
WHERE is_new AND list_contains(roles, role) IS NOT TRUE
UNION ALL
SELECT history_id, max(step), 'coverage', 'the steps up to ' || max(step) || ' have a gap'
FROM query_table(steps) GROUP BY history_id HAVING max(step) <> count(*);

CREATE OR REPLACE MACRO rival_detail(step, purpose, verb, earlier_step, earlier_purpose, detail) AS
    format('step {} ({}) {} step {} ({}): {}', step, purpose, verb, earlier_step, earlier_purpose, detail);

-- use_faults: one line for each broken rule but that of time. It compares the rows anew, and trusts no proof. No lines is a pass.
CREATE OR REPLACE MACRO use_faults(steps) AS TABLE
WITH rivals AS MATERIALIZED (FROM rival_uses(steps))
SELECT history_id, step, earlier_step, a, b, rule, check_name, rival_detail(step, purpose, verb, earlier_step, earlier_purpose, detail) AS detail
FROM rivals JOIN breaches('rivals') USING (a, b, rule)
UNION ALL
SELECT history_id, step, NULL, NULL, NULL, NULL, check_name, detail FROM step_faults(steps);

-- use_disorders: the same for the order in time.
CREATE OR REPLACE MACRO use_disorders(steps) AS TABLE
WITH ordered_rivals AS MATERIALIZED (FROM rival_uses(steps) WHERE orders)
SELECT history_id, step, earlier_step, a, b, 'time_order' AS rule, check_name,
    rival_detail(step, purpose, verb, earlier_step, earlier_purpose, detail) AS detail
FROM ordered_rivals JOIN disorders('ordered_rivals') USING (a, b);

-- release_faults: lines of `lifts`, which has the columns of releases, that free more of a test or reserve than the
-- releases since have named, by row or id. No lines is a pass.
CREATE OR REPLACE MACRO release_faults(lifts) AS TABLE
WITH lifted AS MATERIALIZED (
    SELECT l.history_id, l.step, held_step, u.keyed_set_id AS b, held.row_set_id AS held_rows, rest.row_set_id,
        u.purpose IN ('test', 'reserve') AND own.purpose = 'release' AND (rest_id IS NULL
            OR (rest.source_id, rest.keys, rest.namespace, rest.terms) IS NOT DISTINCT FROM (held.source_id, held.keys, held.namespace, held.terms)
        ) AS is_fitting
    FROM query_table(lifts) l
    LEFT JOIN uses own ON own.history_id = l.history_id AND own.step = l.step
    LEFT JOIN uses u ON u.history_id = l.history_id AND u.step = held_step
    LEFT JOIN keyed_sets held ON held.keyed_set_id = u.keyed_set_id LEFT JOIN keyed_sets rest ON rest.keyed_set_id = rest_id
),
freeing AS MATERIALIZED (
    SELECT l.history_id, l.step, held_step, u.keyed_set_id AS a, b
    FROM lifted l JOIN uses u ON u.history_id = l.history_id AND u.step BETWEEN held_step AND l.step WHERE purpose = 'release'
),
held_sets AS (SELECT held_rows AS row_set_id FROM lifted),
accounted AS (
    SELECT history_id, step, held_step, word, bits, 0 AS held FROM touched_rows('freeing') JOIN freeing USING (a, b) WHERE link <> 'group'
    UNION ALL SELECT history_id, step, held_step, word, bits, 0 FROM words_of('lifted') JOIN lifted USING (row_set_id)
    UNION ALL SELECT history_id, step, held_step, word, 0, bits FROM words_of('held_sets') w JOIN lifted ON w.row_set_id = held_rows
)
SELECT DISTINCT history_id, 'shared_rows' AS check_name, 'step ' || step || ' frees rows of step ' || held_step || ' that were not released' AS detail
FROM (
    SELECT history_id, step, held_step FROM accounted GROUP BY history_id, step, held_step, word HAVING (bit_or(held::UBIGINT) & ~bit_or(bits::UBIGINT)) <> 0
    UNION ALL SELECT history_id, step, held_step FROM lifted GROUP BY ALL HAVING count(*) > 1 OR bool_or(is_fitting IS NOT TRUE)
);

CREATE OR REPLACE MACRO steps_of(scope) AS TABLE
SELECT *, true AS is_new FROM uses WHERE history_id IN (SELECT history_id FROM query_table(scope));

-- history_findings: every check of the histories in scope (history_id) but those of their order in time and their releases.
CREATE OR REPLACE MACRO history_findings(scope) AS TABLE
WITH audited_steps AS MATERIALIZED (FROM steps_of(scope)),
owners AS MATERIALIZED (
    SELECT DISTINCT 'history' AS subject_type, history_id AS subject, keyed_set_id, NULL::INTEGER AS annotation_id FROM audited_steps
    UNION SELECT 'history', history_id, rest_id, NULL FROM releases SEMI JOIN audited_steps USING (history_id)
)
SELECT name AS history, history_id, check_name, detail
FROM titled('histories') JOIN (
    SELECT history_id, check_name, detail FROM use_faults('audited_steps')
    UNION ALL SELECT subject, check_name, detail FROM storage_faults('owners')
) USING (history_id);

-- listed_uses: the view history_uses, for those lines of histories that are in scope.
CREATE OR REPLACE MACRO listed_uses(scope) AS TABLE
WITH latest AS (SELECT use_uid AS uid, name, arg_max(value, logged_at) AS value FROM metrics GROUP BY ALL),
logged AS (SELECT uid, '{' || string_agg(to_json(name) || ': ' || value, ', ' ORDER BY name) || '}' AS metrics FROM latest GROUP BY ALL)
SELECT h.name AS history, step, purpose, row_sets.row_count, row_sets.fingerprint, metrics, inherited_from, recorded_at,
    role, view_name, rerun_key AS key, source_sha256
FROM uses
JOIN titled(scope) h USING (history_id)
JOIN keyed_sets d USING (keyed_set_id)
JOIN row_sets USING (row_set_id)
JOIN sources ON sources.source_id = d.source_id
LEFT JOIN logged ON logged.uid = uses.uid;

-- use_counts: for each subject in scope (subject, keyed_set_id), the uses that overlap its keyed sets by more than those may share.
-- An inherited use keeps its uid, so it counts once however many histories copy it.
CREATE OR REPLACE MACRO use_counts(scope) AS TABLE
WITH all_pairs AS MATERIALIZED (
    FROM (SELECT DISTINCT keyed_set_id AS a FROM query_table(scope)), (SELECT DISTINCT keyed_set_id AS b FROM uses)
),
recorded AS (
    -- Bytes of format 1 know the recording history only by its name.
    SELECT uses.uid, purpose, keyed_set_id AS b,
        coalesce(max(if(inherited_from IS NULL, histories.uid, inherited_from_uid)) OVER (PARTITION BY uses.uid), inherited_from) AS history
    FROM uses JOIN histories USING (history_id)
),
overlapping AS (FROM touching('all_pairs') JOIN recorded USING (b))
SELECT subject,
    count(DISTINCT uid) FILTER (purpose = 'test') AS times_tested,
    count(DISTINCT history) FILTER (purpose = 'test') AS history_count,
    count(DISTINCT uid) FILTER (purpose = 'fit') AS times_fitted,
    count(DISTINCT uid) FILTER (purpose = 'selection') AS times_selected,
    count(DISTINCT uid) FILTER (purpose = 'preprocessing') AS times_preprocessed,
    count(DISTINCT uid) FILTER (purpose = 'cv') AS times_cross_validated
FROM query_table(scope) LEFT JOIN overlapping ON a = keyed_set_id
GROUP BY subject;
