-- The rules of histories. `steps` holds every use of the histories to check, with the columns of
-- `uses` and `is_new`, which says whether the use is to be checked against the earlier ones.

CREATE OR REPLACE VIEW purposes (purpose, roles, refused_after) AS VALUES
    ('fit',           ['train', 'unassigned'],      ['test', 'reserve']),
    ('preprocessing', ['train', 'unassigned'],      ['test', 'reserve']),
    ('cv',            ['train', 'unassigned'],      ['test', 'reserve']),
    ('selection',     ['validation', 'unassigned'], ['fit', 'preprocessing', 'test', 'reserve']),
    ('test',          ['test', 'unassigned'],       ['fit', 'preprocessing', 'selection', 'cv']),
    ('reserve',       ['test', 'unassigned'],       ['fit', 'preprocessing', 'selection', 'cv']);

-- rival_uses: each new use (dataset a) with each earlier use that it must not overlap (dataset b).
CREATE OR REPLACE MACRO rival_uses(steps) AS TABLE
SELECT later.history_id, later.step, later.purpose, later.dataset_id AS a,
    earlier.step AS earlier_step, earlier.purpose AS earlier_purpose, earlier.dataset_id AS b,
    later.role_declared AND earlier.role_declared AS roles_declared
FROM query_table(steps) later
JOIN purposes USING (purpose)
JOIN query_table(steps) earlier ON earlier.history_id = later.history_id AND earlier.step < later.step
WHERE later.is_new AND list_contains(refused_after, earlier.purpose)
    AND (later.inherited_from IS NULL OR earlier.inherited_from IS NULL);

-- use_faults: one line for each broken rule. No lines is a pass.
CREATE OR REPLACE MACRO use_faults(steps) AS TABLE
WITH rivals AS MATERIALIZED (FROM rival_uses(steps)),
clashes AS (
    SELECT a, b, if(link = 'group', 'shared_groups', 'shared_rows') AS check_name,
        'shares ' || link || 's with' AS verb, 'such as row ' || list_min(word_rows(min(word), arg_min(bits, word))) AS detail
    FROM touched_rows('rivals') GROUP BY a, b, link
    UNION ALL
    SELECT a, b, 'schema', 'cannot be compared with', detail FROM mismatches('rivals')
)
SELECT history_id, step, earlier_step, check_name,
    'step ' || step || ' (' || purpose || ') ' || verb || ' step ' || earlier_step || ' (' || earlier_purpose || '): '
        || detail AS detail
FROM rivals JOIN clashes USING (a, b)
UNION ALL
SELECT history_id, step, NULL, 'distinct_roles', 'step ' || step || ' uses ' || role || ' rows for ' || purpose
FROM query_table(steps) LEFT JOIN purposes USING (purpose)
WHERE is_new AND list_contains(roles, role) IS NOT TRUE
UNION ALL
SELECT history_id, max(step), NULL, 'coverage', 'the steps up to ' || max(step) || ' have a gap'
FROM query_table(steps) GROUP BY history_id HAVING max(step) <> count(*);

-- history_findings: every check of the histories in scope (history_id).
CREATE OR REPLACE MACRO history_findings(scope) AS TABLE
WITH audited_steps AS MATERIALIZED (
    SELECT *, true AS is_new FROM uses WHERE history_id IN (SELECT history_id FROM query_table(scope))
),
owners AS MATERIALIZED (
    SELECT DISTINCT 'history' AS subject_type, history_id AS subject, dataset_id, NULL::INTEGER AS annotation_id FROM audited_steps
)
SELECT name AS history, check_name, detail
FROM histories JOIN (
    SELECT history_id, check_name, detail FROM use_faults('audited_steps')
    UNION ALL SELECT subject, check_name, detail FROM storage_faults('owners')
) USING (history_id);

-- use_counts: for each subject in scope (subject, dataset_id), the uses that overlap its datasets.
-- An inherited use keeps its uid, so it counts once however many histories copy it.
CREATE OR REPLACE MACRO use_counts(scope) AS TABLE
WITH all_pairs AS MATERIALIZED (
    FROM (SELECT DISTINCT dataset_id AS a FROM query_table(scope)), (SELECT DISTINCT dataset_id AS b FROM uses)
),
overlapping AS (
    SELECT a, uses.uid, purpose, coalesce(inherited_from, name) AS history
    FROM touching('all_pairs') JOIN uses ON dataset_id = b JOIN histories USING (history_id)
)
SELECT subject,
    count(DISTINCT uid) FILTER (purpose = 'test') AS times_tested,
    count(DISTINCT history) FILTER (purpose = 'test') AS history_count,
    count(DISTINCT uid) FILTER (purpose = 'fit') AS times_fitted,
    count(DISTINCT uid) FILTER (purpose = 'selection') AS times_selected,
    count(DISTINCT uid) FILTER (purpose = 'preprocessing') AS times_preprocessed,
    count(DISTINCT uid) FILTER (purpose = 'cv') AS times_cross_validated
FROM query_table(scope) LEFT JOIN overlapping ON a = dataset_id
GROUP BY subject;
