-- split: the split that has this uid, or else is shown under this name, with its source and the split that it extends.
SELECT s.*, source_sha256, parent.name AS extends, parent.uid AS extends_uid
FROM splits s JOIN keyed_sets USING (keyed_set_id) JOIN sources USING (source_id)
LEFT JOIN splits parent ON parent.split_id = s.extends_id
WHERE s.uid = $uid OR s.uid IN (SELECT uid FROM titled('splits') WHERE name = $name);

-- split_id: the ID of a split.
SELECT split_id FROM splits WHERE uid = $uid;

-- split_names: every split as it is shown, oldest first.
SELECT name FROM titled('splits') ORDER BY split_id;

-- splits_for_request: the splits of this request, oldest first, then that of this name; and whether each is an answer to it.
SELECT uid, name = $name OR NOT ($named OR retired) FROM titled('splits') WHERE name = $name OR request = $request ORDER BY request <> $request, split_id;

-- split_row_sets: the parts of a split.
SELECT fold, role, row_set_id FROM parts JOIN keyed_sets USING (keyed_set_id) WHERE split_id = $id;

-- enclosures: the parts that are held out around a split.
SELECT outer_uid, outer_part FROM enclosures WHERE split_id = $id ORDER BY rowid;

-- splits: one line for each split, oldest first.
SELECT s.name, s.kind, row_sets.row_count,
    coalesce((s.settings ->> 'validation')::DOUBLE, 0) AS validation, coalesce((s.settings ->> 'test')::DOUBLE, 0) AS test,
    list_max(list_transform(s.layout, lambda p: p.fold)) + 1 AS fold_count, s.seed,
    len(list_filter(s.classes, lambda c: c.kind LIKE 'stratum%')) > 0 AS stratified, len(list_filter(s.rules, lambda r: r.rule = 'apart')) > 0 AS group_aware,
    s.algorithm, parent.name AS extends, s.fingerprint, source_sha256, s.created_at, s.uid, s.retired
FROM titled('splits') s
JOIN keyed_sets d USING (keyed_set_id)
JOIN row_sets USING (row_set_id)
JOIN sources ON sources.source_id = d.source_id
LEFT JOIN titled('splits') parent ON parent.split_id = s.extends_id
ORDER BY s.split_id;

-- enclosing_parts: the stored parts that the lists name, and whether their splits keep groups apart.
SELECT name, part, p.keyed_set_id, len(list_filter(rules, lambda r: r.rule = 'apart')) > 0
FROM (SELECT unnest($uids::VARCHAR[]) AS uid, unnest($parts::VARCHAR[]) AS part) JOIN splits USING (uid)
JOIN parts p ON p.split_id = splits.split_id AND part_name(fold, role) = part ORDER BY splits.split_id, part;

-- relatives: the rows that bear on a new extension of split $id, oldest first, each with its relation. An 'ancestor' is a
-- part of that split or of one that it extends. The rest belong to other extensions: a part of one 'beside' it, a
-- held-out part of one 'around' it, and all rows of one 'inside' it, with the part that they must stay out of.
WITH RECURSIVE ancestors(split_id) AS (
    SELECT $id::INTEGER UNION SELECT extends_id FROM splits JOIN ancestors USING (split_id) WHERE extends_id IS NOT NULL
),
roots(split_id, root) AS (
    SELECT split_id, split_id FROM splits WHERE extends_id IS NULL
    UNION ALL SELECT s.split_id, root FROM splits s JOIN roots r ON s.extends_id = r.split_id
),
own AS (SELECT root AS own_root FROM roots WHERE split_id = $id),
fences AS (
    SELECT DISTINCT i.root AS inner_root, o.root AS outer_root, outer_part
    FROM enclosures JOIN roots i USING (split_id) JOIN splits around ON uid = outer_uid JOIN roots o ON o.split_id = around.split_id
),
others AS (FROM titled('splits') JOIN roots USING (split_id) ANTI JOIN ancestors USING (split_id), own WHERE extends_id IS NOT NULL)
SELECT * EXCLUDE (split_id) FROM (
    SELECT split_id, 'ancestor' AS relation, name, part_name(fold, role) AS part, p.keyed_set_id
    FROM ancestors JOIN splits USING (split_id) JOIN parts p USING (split_id)
    UNION ALL SELECT split_id, 'beside', name, part_name(fold, role), p.keyed_set_id
    FROM others JOIN parts p USING (split_id) WHERE root = own_root
    UNION ALL SELECT split_id, 'around', name, outer_part, p.keyed_set_id
    FROM others JOIN parts p USING (split_id) JOIN fences ON (inner_root, outer_root, outer_part) = (own_root, root, part_name(fold, role))
    UNION ALL SELECT split_id, 'inside', name, outer_part, keyed_set_id
    FROM others JOIN fences ON (inner_root, outer_root) = (root, own_root)
) ORDER BY split_id, part;
