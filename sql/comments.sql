-- What each table, column and view means, for clients that show comments.

COMMENT ON TABLE format_versions IS 'One line for each format that this file has had; the highest is the current one.';
COMMENT ON COLUMN format_versions.version IS 'Format number.';
COMMENT ON COLUMN format_versions.applied_at IS 'When it was applied (UTC).';

COMMENT ON TABLE refusals IS 'Always empty: triggers raise their errors by trying to write here.';
COMMENT ON COLUMN refusals.message IS 'Never set.';

COMMENT ON TABLE sources IS 'One line for each table of data, known by its content.';
COMMENT ON COLUMN sources.source_id IS 'Internal ID.';
COMMENT ON COLUMN sources.source_sha256 IS 'SHA-256 of the column names and values in canonical form.';
COMMENT ON COLUMN sources.row_count IS 'Rows in the source; row IDs run from 0.';

COMMENT ON TABLE loads IS 'One line for each way in which a source was loaded.';
COMMENT ON COLUMN loads.load_id IS 'Internal ID.';
COMMENT ON COLUMN loads.source_id IS 'The source.';
COMMENT ON COLUMN loads.path IS 'The file, relative to this registry; NULL for data in memory.';
COMMENT ON COLUMN loads.read_options IS 'JSON options that read it again; NULL if it cannot be.';
COMMENT ON COLUMN loads.label_column IS 'Column of classes.';
COMMENT ON COLUMN loads.group_column IS 'Column of groups.';
COMMENT ON COLUMN loads.id_column IS 'Column of ids.';

COMMENT ON TABLE row_sets IS 'One line for each set of rows of a source, stored once however often it is used.';
COMMENT ON COLUMN row_sets.row_set_id IS 'Internal ID.';
COMMENT ON COLUMN row_sets.source_id IS 'The source.';
COMMENT ON COLUMN row_sets.fingerprint IS 'SHA-256 of the source digest and the bitmap.';
COMMENT ON COLUMN row_sets.row_count IS 'Rows in the set.';

COMMENT ON TABLE row_set_words IS 'The bitmap of each row set, 64 rows a line. The view members lists it by row.';
COMMENT ON COLUMN row_set_words.row_set_id IS 'The row set.';
COMMENT ON COLUMN row_set_words.word IS 'Row ID >> 6.';
COMMENT ON COLUMN row_set_words.bits IS 'Bit (row ID & 63) is set for each member.';

COMMENT ON TABLE annotations IS 'One line for each column of labels, groups, ids, strata or numbers. The one value of a column of numbers is their unit.';
COMMENT ON COLUMN annotations.annotation_id IS 'Internal ID.';
COMMENT ON COLUMN annotations.row_set_id IS 'The rows that it covers.';
COMMENT ON COLUMN annotations.fingerprint IS 'SHA-256 of its rows, codes, texts and types.';
COMMENT ON COLUMN annotations.value_count IS 'Distinct values; codes run from 0.';
COMMENT ON COLUMN annotations.values_checksum IS 'XOR of value_checksum over its values.';
COMMENT ON COLUMN annotations.rows_checksum IS 'XOR of row_checksum over its rows.';
COMMENT ON COLUMN annotations.may_look_alike IS 'False if no two of its values look alike, which spares the audits the search.';

COMMENT ON TABLE annotation_values IS 'The distinct values of each annotation.';
COMMENT ON COLUMN annotation_values.annotation_id IS 'The annotation.';
COMMENT ON COLUMN annotation_values.code IS 'Number of the value.';
COMMENT ON COLUMN annotation_values.text IS 'The value as text, or NULL if number spells it.';
COMMENT ON COLUMN annotation_values.type IS '0 integer, 1 string, 2 untyped (from a delimited file), 3 boolean.';
COMMENT ON COLUMN annotation_values.number IS 'Stands in for a text that is a plain integer, whatever the type.';

COMMENT ON TABLE annotation_rows IS 'Which rows have which value: each line is for some rows of one 64-row word. The view annotated_rows lists them by row.';
COMMENT ON COLUMN annotation_rows.annotation_id IS 'The annotation.';
COMMENT ON COLUMN annotation_rows.first_row IS 'Zero-based row of the source that bit 0 stands for.';
COMMENT ON COLUMN annotation_rows.bits IS 'Bit i is set if the line is for row first_row + i.';
COMMENT ON COLUMN annotation_rows.code IS 'Number of their value, unless codes has another.';
COMMENT ON COLUMN annotation_rows.codes IS 'If their values differ, the code of each of the 64 rows of the word.';
COMMENT ON COLUMN annotation_rows.numbers IS 'In a column of numbers, the time or weight of each of the 64 rows of the word.';

COMMENT ON TABLE keyed_sets IS 'A row set together with the keys by which it is compared.';
COMMENT ON COLUMN keyed_sets.keyed_set_id IS 'Internal ID.';
COMMENT ON COLUMN keyed_sets.fingerprint IS 'SHA-256 of its rows, namespace, keys and terms.';
COMMENT ON COLUMN keyed_sets.source_id IS 'The source.';
COMMENT ON COLUMN keyed_sets.row_set_id IS 'The rows.';
COMMENT ON COLUMN keyed_sets.namespace IS 'Keys compare across sources only within one namespace; empty is the shared one.';
COMMENT ON COLUMN keyed_sets.keys IS 'Its named groups, id, time and time_end, and the columns that an order is kept per. A partial one may lack some rows, or all.';
COMMENT ON COLUMN keyed_sets.terms IS 'What it allows where it is held out (may_share), the gap and key of its time_order, and whether its rows are counts.';

COMMENT ON TABLE splits IS 'One line for each plan: a partition or a set of folds.';
COMMENT ON COLUMN splits.split_id IS 'Internal ID.';
COMMENT ON COLUMN splits.uid IS 'ID that follows from its request and name, and so is the same in every registry.';
COMMENT ON COLUMN splits.name IS 'Its name, which no other split has unless one of them is retired.';
COMMENT ON COLUMN splits.kind IS 'The class that Python opens it as: partition, two_way or folds. No rule reads it.';
COMMENT ON COLUMN splits.request IS 'SHA-256 of the rows, labels, keys and settings that were asked for.';
COMMENT ON COLUMN splits.fingerprint IS 'SHA-256 of the names and fingerprints of its parts.';
COMMENT ON COLUMN splits.keyed_set_id IS 'The eligible rows.';
COMMENT ON COLUMN splits.classes IS 'Its label or label_sets, its weight, and each stratum or stratum_sets that it is balanced by. A set is a JSON list.';
COMMENT ON COLUMN splits.layout IS 'The parts that it declares, each with the share of the rows that was requested.';
COMMENT ON COLUMN splits.rules IS 'What it claims: coverage, or that it leaves_out the rows of no part; keys that are apart or that it may_share; time_order; a stratum whose classes are in every part.';
COMMENT ON COLUMN splits.algorithm IS 'Named version of the algorithm that selected its rows.';
COMMENT ON COLUMN splits.seed IS 'NULL if none was used.';
COMMENT ON COLUMN splits.settings IS 'JSON: the rest of the request.';
COMMENT ON COLUMN splits.extends_id IS 'The split that this one carries over to a changed table.';
COMMENT ON COLUMN splits.details IS 'JSON: column names and further provenance.';
COMMENT ON COLUMN splits.created_at IS 'When it was stored (UTC).';

COMMENT ON TABLE parts IS 'The parts of each split. A fold without a train part trains on the other parts of its division.';
COMMENT ON COLUMN parts.split_id IS 'The split.';
COMMENT ON COLUMN parts.division IS 'The parts of one division hold each eligible row once.';
COMMENT ON COLUMN parts.fold IS 'Zero-based fold; NULL in a partition.';
COMMENT ON COLUMN parts.role IS 'train, validation, test or left_out.';
COMMENT ON COLUMN parts.keyed_set_id IS 'Its rows and keys.';

COMMENT ON TABLE enclosures IS 'For each nested split, the parts that the splits around it hold out.';
COMMENT ON COLUMN enclosures.split_id IS 'The nested split.';
COMMENT ON COLUMN enclosures.outer_uid IS 'A split around it, which need not be in this registry.';
COMMENT ON COLUMN enclosures.outer_part IS 'The name of a part of that split.';

COMMENT ON TABLE proofs IS 'Pairs of keyed sets that a trigger has shown to keep a rule.';
COMMENT ON COLUMN proofs.held_out_id IS 'The one that is further held out.';
COMMENT ON COLUMN proofs.seen_id IS 'The other.';
COMMENT ON COLUMN proofs.rule IS 'apart (no shared row, id or group) or other_rows (no shared row or id).';

COMMENT ON TABLE time_proofs IS 'Pairs of keyed sets with times that a trigger has shown to be in order, or to share the time.';
COMMENT ON COLUMN time_proofs.held_out_id IS 'The later one.';
COMMENT ON COLUMN time_proofs.seen_id IS 'The other.';

COMMENT ON TABLE remarks IS 'What is known of a split, history or use besides its rows.';
COMMENT ON COLUMN remarks.subject_uid IS 'The split, history or use.';
COMMENT ON COLUMN remarks.kind IS 'doubt, retired, search (for duplicates), advice, or made (at this time, in a registry that was merged).';
COMMENT ON COLUMN remarks.check_name IS 'The check that it concerns, if any.';
COMMENT ON COLUMN remarks.detail IS 'The remark in words; for a search or advice, as JSON.';
COMMENT ON COLUMN remarks.remarked_at IS 'When it was stored (UTC).';

COMMENT ON TABLE histories IS 'One line for each line of weights.';
COMMENT ON COLUMN histories.history_id IS 'Internal ID.';
COMMENT ON COLUMN histories.uid IS 'Random ID that it keeps in checkpoints and other registries.';
COMMENT ON COLUMN histories.name IS 'Its name, which no other history has unless one of them is retired.';
COMMENT ON COLUMN histories.created_at IS 'When it was stored here (UTC).';

COMMENT ON TABLE uses IS 'What each history saw, in order.';
COMMENT ON COLUMN uses.history_id IS 'The history.';
COMMENT ON COLUMN uses.step IS 'Place in the history, from 1.';
COMMENT ON COLUMN uses.uid IS 'Random ID that inherited copies keep.';
COMMENT ON COLUMN uses.purpose IS 'One of the view purposes.';
COMMENT ON COLUMN uses.role IS 'Role of the view that was used.';
COMMENT ON COLUMN uses.role_declared IS 'Whether its source was given a role when loaded.';
COMMENT ON COLUMN uses.keyed_set_id IS 'Its rows and keys.';
COMMENT ON COLUMN uses.view_name IS 'Split and part that the view came from, if any.';
COMMENT ON COLUMN uses.rerun_key IS 'Key given by the caller, which makes recording repeatable.';
COMMENT ON COLUMN uses.inherited_from IS 'The history that recorded it, if not this one.';
COMMENT ON COLUMN uses.inherited_from_uid IS 'The uid of that history, if known.';
COMMENT ON COLUMN uses.recorded_at IS 'When it was first recorded (UTC).';
COMMENT ON COLUMN uses.key_columns IS 'JSON: the arguments of load that name the columns of its keys and time; NULL if unknown.';

COMMENT ON TABLE releases IS 'What each release leaves of an earlier test or reserve.';
COMMENT ON COLUMN releases.history_id IS 'The history.';
COMMENT ON COLUMN releases.step IS 'The release.';
COMMENT ON COLUMN releases.held_step IS 'The test or reserve.';
COMMENT ON COLUMN releases.rest_id IS 'Its keyed set without the rows released so far; NULL if none is left.';

COMMENT ON TABLE metrics IS 'Every value that was logged for a use.';
COMMENT ON COLUMN metrics.use_uid IS 'The use.';
COMMENT ON COLUMN metrics.name IS 'Name of the metric.';
COMMENT ON COLUMN metrics.logged_at IS 'When it was logged (UTC); the latest counts.';
COMMENT ON COLUMN metrics.value IS 'JSON value.';

COMMENT ON VIEW members IS 'One line for each row of a row set.';
COMMENT ON VIEW annotated_rows IS 'One line for each row of an annotation, with its value.';
COMMENT ON VIEW purposes IS 'One line for each purpose: how far it is held out, the roles that it accepts, the earlier purposes that bind it, and the rules by which it binds.';
COMMENT ON VIEW split_rows IS 'One line for each row of a split; for folds, with the fold that validates it.';
COMMENT ON VIEW split_parts IS 'One line for each part of a split; for folds, each validation side.';
COMMENT ON VIEW left_out_rows IS 'One line for each row that a split, or one of its folds, leaves out.';
COMMENT ON VIEW split_keys IS 'One line for each row of a split and each of its keys of groups.';
COMMENT ON VIEW split_times IS 'One line for each row of a split that has a time.';
COMMENT ON VIEW history_keys IS 'One line for each row of a use and each of its keys of groups.';
COMMENT ON VIEW history_times IS 'One line for each row of a use that has a time.';
COMMENT ON VIEW history_uses IS 'One line for each use, inherited ones too, with its latest metrics as JSON.';
COMMENT ON VIEW history_rows IS 'One line for each row of a use.';
COMMENT ON VIEW test_uses IS 'One line for each test part, counting every use that shares a row, id or group with it, other than what it may share.';
COMMENT ON VIEW source_files IS 'One line for each loaded source and way of loading it.';
COMMENT ON VIEW violations IS 'One line for each failed check; empty in a sound registry.';
COMMENT ON VIEW history_metrics IS 'One line for each value that was ever logged for a use.';
COMMENT ON VIEW retirements IS 'One line for each reason for which a split or history was retired.';
COMMENT ON VIEW doubts IS 'One line for each doubt about a split or history.';
