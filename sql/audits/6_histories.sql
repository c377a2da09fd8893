-- The rules of histories. `steps` holds every use of the histories to check, with the columns of
-- `uses` and `is_new`, which says whether the use is to be checked against the earlier ones.

CREATE OR REPLACE VIEW purposes (purpose, held_out, roles, refused_after) AS VALUES
    ('fit',           0, ['train', 'unassigned'],      ['test', 'reserve']),
    ('preprocessing', 0, ['train', 'unassigned'],      ['test', 'reserve']),
    ('cv',            0, ['train', 'unassigned'],      ['test', 'reserve']),
    ('selection',     1, ['validation', 'unassigned'], ['fit', 'preprocessing', 'test', 'reserve']),
    ('test',          2, ['test', 'unassigned'],       ['fit', 'preprocessing', 'selection', 'cv']),
    ('reserve',       2, ['test', 'unassigned'],       ['fit', 'preprocessing', 'selection', 'cv']);

-- opposed_uses: each new use (keyed set a) with each earlier use whose purpose it must not overlap (keyed set b).
-- Two inherited uses do not bind one another: each was checked in the history that recorded it.
CREATE OR REPLACE MACRO opposed_uses(steps) AS TABLE
WITH ranked AS (FROM query_table(steps) JOIN purposes USING (purpose))
SELECT later.history_id, later.step, later.purpose, later.keyed_set_id AS a,
    earlier.step AS earlier_step, earlier.purpose AS earlier_purpose, earlier.keyed_set_id AS b,
    if(later.held_out > earlier.held_out, a, b) AS held_out_id, if(later.held_out > earlier.held_out, b, a) AS seen_id,
    later.role_declared AND earlier.role_declared AS roles_declared,
    later.inherited_from IS NULL OR earlier.inherited_from IS NULL AS binding
FROM ranked later JOIN ranked earlier ON earlier.history_id = later.history_id AND earlier.step < later.step
WHERE later.is_new AND list_contains(later.refused_after, earlier.purpose);

CREATE OR REPLACE MACRO rival_uses(steps) AS TABLE FROM opposed_uses(steps) WHERE binding;

-- step_faults: uses with a role that their purpose does not accept, and gaps. No lines is a pass.
CREATE OR REPLACE MACRO step_faults(steps) AS TABLE
SELECT history_id, step, 'distinct_roles' AS check_name, 'step ' || step || ' uses ' || role || ' rows for ' || purpose AS detail
FROM query_table(steps) LEFT JOIN purposes USING (purpose)
WHERE is_new AND list_contains(roles, role) IS NOT TRUE
UNION ALL
SELECT history_id, max(step), 'coverage', 'the steps up to ' || max(step) || ' have a gap'
FROM query_table(steps) GROUP BY history_id HAVING max(step) <> count(*);

-- use_faults: one line for each broken rule. It compares the rows anew, and trusts no proof. No lines is a pass.
CREATE OR REPLACE MACRO use_faults(steps) AS TABLE
WITH rivals AS MATERIALIZED (FROM rival_uses(steps))
SELECT history_id, step, earlier_step, check_name,
    'step ' || step || ' (' || purpose || ') ' || verb || ' step ' || earlier_step || ' (' || earlier_purpose || '): '
        || detail AS detail
FROM rivals JOIN clashes('rivals') USING (a, b)
UNION ALL
SELECT history_id, step, NULL, check_name, detail FROM step_faults(steps);

CREATE OR REPLACE MACRO steps_of(scope) AS TABLE
SELECT *, true AS is_new FROM uses WHERE history_id IN (SELECT history_id FROM query_table(scope));

-- history_findings: every check of the histories in scope (history_id).
CREATE OR REPLACE MACRO history_findings(scope) AS TABLE
WITH audited_steps AS MATERIALIZED (FROM steps_of(scope)),
owners AS MATERIALIZED (
    SELECT DISTINCT 'history' AS subject_type, history_id AS subject, keyed_set_id, NULL::INTEGER AS annotation_id FROM audited_steps
)
SELECT name AS history, history_id, check_name, detail
FROM histories JOIN (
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
JOIN query_table(scope) h USING (history_id)
JOIN keyed_sets d USING (keyed_set_id)
JOIN row_sets USING (row_set_id)
JOIN sources ON sources.source_id = d.source_id
LEFT JOIN logged ON logged.uid = uses.uid;

-- use_counts: for each subject in scope (subject, keyed_set_id), the uses that overlap its keyed sets.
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
