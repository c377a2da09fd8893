"""Breaks of what protects the registry's file."""

from breaks.notation import always, cut, in_file, never, no_call, skip, swap

_HELD = "test_a_held_file_that_is_replaced_takes_no_write"
_NO_WRITES = "test_no_query_writes_or_sets_anything"

BREAKS = [
    *in_file(
        "aner_db/store/lock.py",
        {
            "test_a_process_of_the_first_release_is_waited_for": [
                swap("_wait_for(path, _TURN, deadline)", "OpenFile(path, os.O_RDWR)")
            ],
            "test_one_who_waits_comes_before_the_holder_comes_again": [
                swap("with contextlib.closing(_wait_for(gate, _GATE, deadline)):", "if True:")
            ],
            "test_a_lock_file_that_is_replaced_as_it_is_taken_is_taken_again": [cut(" and file.is_at(path)")],
            "test_copying_the_folder_lets_nobody_in": [
                always("file.try_lock(_SPARE_BYTE, shared=not writable)")
            ],
        },
    ),
    *in_file(
        "aner_db/store/engines.py",
        {
            "test_a_forked_child_does_not_keep_the_lock_of_a_dead_parent": [
                skip("lock.close_inherited_files()")
            ],
            "test_a_holder_that_is_dropped_frees_the_file": [never("self._holders", before=" and not")],
            "test_a_replacement_during_an_operation_is_noticed_before_the_commit": [
                never('self._attachment.disturbance("writing")')
            ],
            "test_a_replacement_after_a_fork_in_the_block": [never("self._left_while_held", before=" and")],
            "test_each_kind_of_record_is_missed": [no_call("self.known.add_new")],
            "test_a_reader_follows_the_original_with_one_copy_for_each_change": [
                cut(" = self._copy", before=" = None\n        self.version")
            ],
        },
    ),
    *in_file(
        "aner_db/store/attachment.py",
        {
            "test_a_held_file_that_is_renamed_takes_its_commits_along": [
                never("not self._file.is_at(self.path)", after="if ", before=":")
            ],
            "test_the_same_bytes_put_back_keep_the_commits_of_the_block": [never("now.file != before.file")],
            "test_a_replacement_during_an_operation_is_noticed_before_the_commit": [
                never("now.header != before.header and not checkpointed")
            ],
            "test_a_removed_log_loses_nothing": [never("now.log != before.log")],
            _HELD: [
                cut("intact and has_a_name and", after="checkpoint="),
                never("log_is_ours and not self._log_fits_new_file()"),
            ],
            "test_the_log_is_no_wider_than_the_registry": [skip("create_no_wider(self._log, [self.path])")],
        },
    ),
    *in_file(
        "aner_db/store/database.py",
        {
            "test_each_kind_of_record_is_missed": [never("known is not engine.known")],
            "test_pickles_carry_what_they_have_seen_both_ways": [skip("database.expect(lines)")],
            "test_a_missing_registry_is_not_made_up": [cut(" or self._known", before=" or ")],
            "test_an_in_memory_history_refuses_another_process": [
                never("self.left_its_process", after="if ")
            ],
            "test_a_checkpoint_loads_beside_an_older_registry_in_a_read_only_folder": [
                cut(" or engine.obstacle_to_writing()")
            ],
            "test_a_path_that_duckdb_would_misread_is_refused": [skip("require_usable(file)")],
        },
    ),
    *in_file(
        "aner_db/store/session.py", {"test_each_kind_of_record_is_missed": [skip("self.written.add(table)")]}
    ),
    *in_file(
        "aner_db/store/file_checks.py",
        {
            "test_a_newer_registry": [never("version > schema.current_version()")],
            "test_a_registry_that_lacks_only_blocks_of_data": [never("blocks < needed")],
        },
    ),
    *in_file(
        "aner_db/store/paths.py",
        {
            "test_odd_names_keep_what_a_crash_left_in_the_log": [
                swap('registry.name.partition("?")', 'registry.name, "", ""')
            ]
        },
    ),
    *in_file(
        "aner_db/store/creation.py",
        {
            "test_a_new_registry_has_the_storage_version_of_duckdb_2_0": [
                swap("f\"STORAGE_VERSION '{_STORAGE_VERSION}'\"", '"READ_WRITE"')
            ],
            "test_new_registries_are_alike_but_refuse_each_others_logs": [
                swap("_with_new_id(empty))", "empty)")
            ],
        },
    ),
    *in_file(
        "aner_db/store/backup.py",
        {"test_a_backup_is_no_wider_than_the_registry": [cut(", no_wider_than=source")]},
    ),
    *in_file(
        "aner_db/system.py",
        {"test_a_replaced_file_stays_private": [swap("(path, no_wider_than)", "(no_wider_than,)")]},
    ),
    *in_file(
        "aner_db/store/user_sql.py",
        {
            _NO_WRITES: [
                no_call("_require_reading", before="cursor, _only"),
                never("function", after="if ", before=" and not"),
                cut("COPY|"),
            ],
            "test_sql_cannot_write": [
                cut(" READ ONLY"),
                swap("statements = _explained(cursor, text)", 'return "SELECT 1"'),
            ],
        },
    ),
    *in_file(
        "aner_db/store/interrupts.py",
        {
            "test_ctrl_c_all_through_a_write": [never("caller.f_code in _SHIELDED_CODE")],
            "test_what_duckdb_makes_of_ctrl_c_is_undone": [always("interrupt is None or interrupt is error")],
        },
    ),
]
