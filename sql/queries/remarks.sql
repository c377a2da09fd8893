-- remarks_of: the remarks of one kind that were stored with these splits or uses, in order.
SELECT subject_uid, check_name, detail FROM remarks
WHERE kind = $kind AND subject_uid IN (SELECT unnest($uids::VARCHAR[])) ORDER BY rowid;
