-- split: the split of this name, with its source and the name of the split that it extends.
SELECT s.*, source_sha256, parent.name AS extends
FROM splits s JOIN datasets USING (dataset_id) JOIN sources USING (source_id)
LEFT JOIN splits parent ON parent.split_id = s.extends_id
WHERE s.name = $name;

-- split_names: every split, oldest first.
SELECT name FROM splits ORDER BY split_id;

-- split_for_request: the oldest split that answers the request, else the split of this name.
SELECT name FROM splits WHERE name = $name OR request = $request ORDER BY request IS DISTINCT FROM $request, split_id LIMIT 1;

-- split_selections: the parts of a split, in their usual order.
SELECT fold, role, selection_id FROM parts JOIN datasets USING (dataset_id)
WHERE split_id = $id ORDER BY fold, list_position(['train', 'validation', 'test'], role);

-- splits: one line for each split, oldest first.
SELECT s.name, s.kind, selections.row_count, s.validation, s.test, s.fold_count, s.seed,
    s.strata_id IS NOT NULL AS stratified, s.group_aware, s.algorithm, parent.name AS extends,
    s.fingerprint, source_sha256, s.created_at
FROM splits s
JOIN datasets d USING (dataset_id)
JOIN selections USING (selection_id)
JOIN sources ON sources.source_id = d.source_id
LEFT JOIN splits parent ON parent.split_id = s.extends_id
ORDER BY s.split_id;

-- ancestor_parts: the parts of a split and of all that it extends, oldest first.
WITH RECURSIVE ancestors(split_id) AS (
    SELECT $id::INTEGER UNION SELECT extends_id FROM splits JOIN ancestors USING (split_id) WHERE extends_id IS NOT NULL
)
SELECT fold, role, dataset_id FROM parts WHERE split_id IN (FROM ancestors) ORDER BY split_id;

-- enclosing_parts: the stored held-out parts that have these fingerprints.
SELECT p.dataset_id, name, part_name(fold, role), group_aware
FROM parts p JOIN splits USING (split_id) JOIN datasets d ON d.dataset_id = p.dataset_id JOIN selections USING (selection_id)
WHERE role <> 'train' AND list_contains($fingerprints::VARCHAR[], selections.fingerprint) ORDER BY split_id;
