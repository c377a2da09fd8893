-- history_by_name: the ID, own name and uid of the history that is shown under this name.
SELECT history_id, own_name, uid FROM titled('histories') WHERE name = $name;

-- retired_histories: those that once had this name, as they are shown now.
SELECT name FROM titled('histories') WHERE retired AND own_name = $name ORDER BY history_id;

-- history_numbers: the number after the stem in each name that a history has or had.
SELECT name[length($stem) + 1:] AS number FROM histories WHERE starts_with(name, $stem) AND regexp_full_match(number, '[0-9]{1,1000}');

-- history_by_uid: the ID and name of a history.
SELECT history_id, name FROM histories WHERE uid = $uid;

-- history_names: every history as it is shown, oldest first.
SELECT name FROM titled('histories') ORDER BY history_id;

-- histories: one line for each history, oldest first.
SELECT name, count(step) AS uses, count(*) FILTER (purpose = 'fit') AS fits,
    count(*) FILTER (purpose = 'selection') AS selections, count(*) FILTER (purpose = 'test') AS tests,
    count(inherited_from) AS inherited, histories.uid, created_at, retired
FROM titled('histories') histories LEFT JOIN uses USING (history_id) GROUP BY history_id, name, histories.uid, created_at, retired ORDER BY history_id;

-- steps: the uses of a history, in order.
SELECT * FROM uses WHERE history_id = $id ORDER BY step;

-- learnt_rows: each set of rows that a history fitted or selected on, with its first such use.
SELECT min(step), arg_min(purpose, step), min(keyed_set_id) FROM uses JOIN keyed_sets USING (keyed_set_id)
WHERE history_id = $id AND purpose IN ('fit', 'preprocessing', 'cv', 'selection') GROUP BY row_set_id ORDER BY ALL;

-- history_uses: the public view, for one history.
WITH own AS (FROM histories WHERE history_id = $id)
FROM listed_uses('own') ORDER BY step;

-- metrics_of: everything that was logged for the uses of a history.
SELECT use_uid, name, logged_at, value FROM metrics
WHERE use_uid IN (SELECT uid FROM uses WHERE history_id = $id) ORDER BY logged_at, name;

-- last_logged: when a use last had metrics logged, and whether it is the last use of its history.
SELECT max(logged_at), (SELECT arg_max(uid, step) FROM uses WHERE history_id = $id) = $uid FROM metrics WHERE use_uid = $uid;

-- keyed_scores: if a use is a keyed test, its key and the latest value of each of its metrics.
SELECT rerun_key, name, arg_max(value, logged_at) FROM uses JOIN metrics ON use_uid = uid
WHERE history_id = $id AND uid = $uid AND purpose = 'test' AND rerun_key IS NOT NULL GROUP BY ALL ORDER BY name;

-- purposes: for each purpose, how far it is held out, the roles that it accepts, the earlier purposes that bind it, and how it binds.
SELECT purpose, held_out, roles, refused_after, rule, orders FROM purposes;

-- releases: what each release of a history left of an earlier step, in order.
SELECT held_step, rest_id FROM releases WHERE history_id = $id ORDER BY step;

-- after_score: what came after a test or selection that can spoil a new result of it: each release of its rows and, if it
-- has a time, each use that it would have had to follow.
WITH scored AS (FROM uses JOIN keyed_sets USING (keyed_set_id) JOIN purposes USING (purpose) WHERE history_id = $id AND uid = $uid AND held_out > 0)
SELECT u.step, u.purpose, u.keyed_set_id, s.keyed_set_id
FROM uses u JOIN purposes p USING (purpose) JOIN scored s ON u.history_id = s.history_id AND u.step > s.step
WHERE (u.history_id, u.step, s.step) IN (SELECT (history_id, step, held_step) FROM releases)
    OR has_time(s.keys) AND p.orders AND p.held_out < s.held_out AND list_contains(s.refused_after, u.purpose)
ORDER BY u.step;

-- pair_states: for each listed pair, what it has a proof of, whether both sides have a time, and whether they differ
-- in source or keys.
SELECT held_out_id, seen_id, coalesce(rules, []), has_time(x.keys) AND has_time(y.keys),
    x.source_id <> y.source_id OR x.keys <> y.keys
FROM (SELECT unnest($held_out::INTEGER[]) AS held_out_id, unnest($seen::INTEGER[]) AS seen_id)
JOIN keyed_sets x ON x.keyed_set_id = held_out_id JOIN keyed_sets y ON y.keyed_set_id = seen_id
LEFT JOIN (
    SELECT held_out_id, seen_id, list(rule) AS rules FROM (FROM proofs UNION ALL SELECT *, 'time_order' FROM time_proofs) GROUP BY ALL
) USING (held_out_id, seen_id) ORDER BY ALL;

-- selected_elsewhere: for selection and cv, the oldest other history that did it on what keyed set $tested touches.
-- In a nested cross-validation, each outer fold selects on what the others test, so splits inside those do not count.
WITH inside_siblings AS (
    SELECT e.split_id FROM parts p JOIN splits USING (split_id) JOIN enclosures e ON outer_uid = uid AND outer_part <> part_name(fold, role)
    WHERE p.keyed_set_id = $tested AND role = 'test' AND fold IS NOT NULL
),
nested AS (SELECT keyed_set_id FROM (FROM splits UNION ALL BY NAME FROM parts) SEMI JOIN inside_siblings USING (split_id)),
selecting AS MATERIALIZED (
    SELECT history_id, step, purpose, keyed_set_id AS b, $tested::INTEGER AS a FROM uses
    WHERE purpose IN ('selection', 'cv') AND keyed_set_id NOT IN (FROM nested) AND uid NOT IN (SELECT uid FROM uses WHERE history_id = $id)
)
SELECT purpose, arg_min((name, step), (history_id, step)), count(DISTINCT history_id)
FROM selecting JOIN titled('histories') USING (history_id)
WHERE b IN (SELECT b FROM touching('selecting')) GROUP BY ALL ORDER BY purpose DESC;

-- any_selection_elsewhere: whether any other history has selected or cross-validated at all.
SELECT true FROM uses WHERE purpose IN ('selection', 'cv') AND history_id <> $id LIMIT 1;

-- refusal_reasons: why the uses that the lists describe cannot follow those of a history.
WITH own_steps AS MATERIALIZED (
    SELECT history_id, step, purpose, role, role_declared, keyed_set_id, inherited_from, false AS is_new
    FROM uses WHERE history_id = $id
    UNION ALL
    SELECT $id, unnest($step), unnest($purpose), unnest($role), unnest($role_declared), unnest($keyed_set_id),
        unnest($inherited_from::VARCHAR[]), true
)
SELECT step, earlier_step, a, b, rule, check_name FROM (FROM use_faults('own_steps') UNION ALL FROM use_disorders('own_steps'))
ORDER BY earlier_step IS NOT NULL, step, rule = 'time_order', earlier_step;
