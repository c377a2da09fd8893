-- source_id: the ID of a source, if it is stored.
SELECT source_id FROM sources WHERE source_sha256 = $sha256;

-- load_id: the ID of a load, if it is stored.
SELECT load_id FROM loads JOIN sources USING (source_id)
WHERE source_sha256 = $sha256 AND path IS NOT DISTINCT FROM $path AND read_options IS NOT DISTINCT FROM $read_options
    AND label_column IS NOT DISTINCT FROM $label_column AND group_column IS NOT DISTINCT FROM $group_column
    AND id_column IS NOT DISTINCT FROM $id_column;

-- known_files: each way to read a source again, newest first.
SELECT path, read_options FROM loads JOIN sources USING (source_id)
WHERE source_sha256 = $sha256 AND read_options IS NOT NULL
GROUP BY ALL ORDER BY max(load_id) DESC;

-- row_set_ids: those of the fingerprints that are stored, with their IDs.
SELECT fingerprint, row_set_id FROM row_sets WHERE fingerprint IN (SELECT unnest($fingerprints));

-- add_words: stores the staged words of new row sets.
INSERT INTO row_set_words SELECT row_set_id, word, bits FROM new_words;

-- row_set_headers: the source and fingerprint of each listed row set.
SELECT row_set_id, source_sha256, sources.row_count, fingerprint FROM row_sets JOIN sources USING (source_id)
WHERE row_set_id IN (SELECT unnest($ids::INTEGER[]));

-- row_set_words: their bitmaps.
SELECT row_set_id, word, bits FROM row_set_words WHERE row_set_id IN (SELECT unnest($ids::INTEGER[])) ORDER BY row_set_id, word;

-- annotation_id: the ID of an annotation, if it is stored.
SELECT annotation_id FROM annotations WHERE fingerprint = $fingerprint;

-- add_annotation: declares the staged annotation.
INSERT INTO annotations
SELECT $id, $row_set_id, $fingerprint, count(*), bit_xor(value_checksum(code, text::VARCHAR, type, number::BIGINT)),
    (SELECT bit_xor(row_checksum(first_row, bits, code, codes::INTEGER[], numbers::BIGINT[])) FROM new_rows), $may_look_alike
FROM new_values;

-- add_annotation_values: stores its values.
INSERT INTO annotation_values SELECT $id, code, text, type, number FROM new_values;

-- add_annotation_rows: stores its rows, which finishes it.
INSERT INTO annotation_rows SELECT $id, first_row, bits, code, codes, numbers FROM new_rows;

-- annotation_header: the row set that an annotation covers, and its fingerprint.
SELECT row_set_id, fingerprint, may_look_alike FROM annotations WHERE annotation_id = $id;

-- annotation_numbers: the number of each row.
WITH wanted AS (SELECT $id::INTEGER AS annotation_id)
SELECT coalesce(number, 0) AS number FROM rows_of('wanted') ORDER BY word, bits;

-- annotation_lines: which rows have which code.
WITH wanted AS (SELECT $id::INTEGER AS annotation_id)
SELECT word, bits, code FROM rows_of('wanted');

-- annotation_texts: the text of each code.
SELECT coalesce(text, number::VARCHAR, '') AS text FROM annotation_values WHERE annotation_id = $id ORDER BY code;

-- annotation_types: the type of each code.
SELECT type FROM annotation_values WHERE annotation_id = $id ORDER BY code;

-- keyed_set_ids: those of the fingerprints that are stored, with their IDs.
SELECT fingerprint, keyed_set_id FROM keyed_sets WHERE fingerprint IN (SELECT unnest($fingerprints)) ORDER BY keyed_set_id DESC;

-- keyed_set: the rows and keys of a keyed set.
SELECT row_set_id, keys, namespace, terms, fingerprint FROM keyed_sets WHERE keyed_set_id = $id;

-- differ_only_in_names: whether two keyed sets are the same but for the names of their keys, which format 1 did not keep.
SELECT count(DISTINCT (row_set_id, namespace, terms, list_transform(keys, lambda k: (k.kind, k.annotation_id)))) = 1
FROM keyed_sets WHERE keyed_set_id IN ($a, $b);
