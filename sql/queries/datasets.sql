-- source_id: the ID of a source, if it is stored.
SELECT source_id FROM sources WHERE source_sha256 = $sha256;

-- load_id: the ID of a load, if it is stored.
SELECT load_id FROM loads
WHERE source_id = $source_id AND path IS NOT DISTINCT FROM $path AND read_options IS NOT DISTINCT FROM $read_options
    AND label_column IS NOT DISTINCT FROM $label_column AND group_column IS NOT DISTINCT FROM $group_column
    AND id_column IS NOT DISTINCT FROM $id_column;

-- known_files: each way to read a source again, newest first.
SELECT path, read_options FROM loads JOIN sources USING (source_id)
WHERE source_sha256 = $sha256 AND read_options IS NOT NULL
GROUP BY ALL ORDER BY max(load_id) DESC;

-- selection_ids: those of the fingerprints that are stored, with their IDs.
SELECT fingerprint, selection_id FROM selections WHERE fingerprint IN (SELECT unnest($fingerprints));

-- add_words: stores the staged words of new selections.
INSERT INTO selection_words SELECT selection_id, word, bits FROM new_words;

-- selection_header: the source and fingerprint of a selection.
SELECT source_sha256, sources.row_count, fingerprint FROM selections JOIN sources USING (source_id) WHERE selection_id = $id;

-- selection_words: the bitmap of a selection.
SELECT word, bits FROM selection_words WHERE selection_id = $id ORDER BY word;

-- annotation_id: the ID of an annotation, if it is stored.
SELECT annotation_id FROM annotations WHERE fingerprint = $fingerprint;

-- add_annotation: declares the staged annotation.
INSERT INTO annotations
SELECT $id, $selection_id, $fingerprint, count(*), bit_xor(value_checksum(code, text, type)),
    (SELECT bit_xor(row_checksum(first_row::BIGINT, bits::UBIGINT, code)) FROM new_rows)
FROM new_values;

-- add_annotation_values: stores its values.
INSERT INTO annotation_values SELECT $id, code, text, type FROM new_values;

-- add_annotation_rows: stores its rows, which finishes it.
INSERT INTO annotation_rows SELECT $id, first_row, bits, code FROM new_rows;

-- annotation_header: the selection that an annotation covers, and its fingerprint.
SELECT selection_id, fingerprint FROM annotations WHERE annotation_id = $id;

-- annotation_lines: which rows have which code.
SELECT first_row, bits, code FROM annotation_rows WHERE annotation_id = $id;

-- annotation_texts: the text of each code.
SELECT text FROM annotation_values WHERE annotation_id = $id ORDER BY code;

-- annotation_types: the type of each code.
SELECT type FROM annotation_values WHERE annotation_id = $id ORDER BY code;

-- datasets_over: the stored datasets of these selections.
SELECT dataset_id, source_id, selection_id, groups_id, ids_id, namespace
FROM datasets WHERE selection_id IN (SELECT unnest($selection_ids));

-- dataset: the rows and keys of a dataset.
SELECT selection_id, groups_id, ids_id, namespace FROM datasets WHERE dataset_id = $id;
