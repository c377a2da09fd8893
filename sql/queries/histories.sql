-- history_by_name: the ID and uid of a history.
SELECT history_id, uid FROM histories WHERE name = $name;

-- history_by_uid: the ID and name of a history.
SELECT history_id, name FROM histories WHERE uid = $uid;

-- history_names: every history, oldest first.
SELECT name FROM histories ORDER BY history_id;

-- histories: one line for each history, oldest first.
SELECT name, count(step) AS uses, count(*) FILTER (purpose = 'fit') AS fits,
    count(*) FILTER (purpose = 'selection') AS selections, count(*) FILTER (purpose = 'test') AS tests,
    count(inherited_from) AS inherited, histories.uid, created_at
FROM histories LEFT JOIN uses USING (history_id) GROUP BY history_id, name, histories.uid, created_at ORDER BY history_id;

-- steps: the uses of a history, in order.
SELECT * FROM uses WHERE history_id = $id ORDER BY step;

-- history_uses: the public view, for one history.
SELECT * FROM history_uses WHERE history = $name ORDER BY step;

-- metrics_of: everything that was logged for the uses of a history.
SELECT use_uid, name, logged_at, value FROM metrics
WHERE use_uid IN (SELECT uid FROM uses WHERE history_id = $id) ORDER BY logged_at, name;

-- last_logged: when a use last had metrics logged.
SELECT max(logged_at) FROM metrics WHERE use_uid = $uid;

-- purposes: the roles that each purpose accepts, and the earlier purposes that it must not overlap.
SELECT purpose, roles, refused_after FROM purposes;

-- selected_elsewhere: the oldest other history that selected on what dataset $dataset touches.
WITH selecting AS MATERIALIZED (
    SELECT history_id, step, dataset_id AS b, $dataset::INTEGER AS a FROM uses
    WHERE purpose = 'selection' AND uid NOT IN (SELECT uid FROM uses WHERE history_id = $id)
)
SELECT name, step, count(DISTINCT history_id) OVER () AS histories
FROM selecting JOIN histories USING (history_id)
WHERE b IN (SELECT b FROM touching('selecting'))
ORDER BY history_id, step LIMIT 1;

-- any_selection_elsewhere: whether any other history has selected at all.
SELECT true FROM uses WHERE purpose = 'selection' AND history_id <> $id LIMIT 1;

-- new_rivals: the earlier uses that the uses from $first_step on must not overlap.
WITH own_steps AS (SELECT *, step >= $first_step AS is_new FROM uses WHERE history_id = $id)
SELECT step, earlier_step, a, b, roles_declared FROM rival_uses('own_steps') ORDER BY step, earlier_step;

-- refusal_reasons: why the uses that the lists describe cannot follow those of a history.
WITH own_steps AS MATERIALIZED (
    SELECT history_id, step, purpose, role, role_declared, dataset_id, inherited_from, false AS is_new
    FROM uses WHERE history_id = $id
    UNION ALL
    SELECT $id, unnest($step), unnest($purpose), unnest($role), unnest($role_declared), unnest($dataset_id),
        unnest($inherited_from::VARCHAR[]), true
)
SELECT step, earlier_step, check_name, detail FROM use_faults('own_steps') ORDER BY earlier_step IS NOT NULL, step, earlier_step;
