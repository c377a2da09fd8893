"""Breaks of the PyTorch adapters, and of the callbacks for Lightning and Hugging Face."""

from breaks.notation import always, cut, in_file, never, no_call, skip, swap

_FOLLOWED = "test_data_is_followed_to_its_rows"
_CHANGED = "test_a_changed_dataset_is_followed_by_its_values_or_its_mark"
_ONCE = "test_a_use_is_recorded_once_and_a_refusal_records_nothing"
_TWO = "test_two_processes_share_a_refusal_and_record_once"
_CARRIED = "test_weights_bring_their_history_wherever_they_go"
_FRESH = "test_fresh_weights_bring_no_history"
_OUTLIVES = "test_a_module_that_outlives_its_fold_is_refused"
_ANY_CHECKPOINT = "test_any_checkpoint_resumes_at_the_next_batch[plain]"
_TRAINED_BEFORE = "test_a_model_that_was_trained_under_another_history_is_refused"

BREAKS = [
    *in_file(
        "aner_db/torch/dataset.py",
        {
            "test_a_sampler_over_another_view_is_refused": [never("positions.order != self._order")],
            "test_a_failure_of_load_names_the_row_and_never_ends_a_loop": [
                swap("(IndexError, StopIteration)", "()")
            ],
        },
    ),
    *in_file(
        "aner_db/torch/sampler.py",
        {
            "test_a_state_of_something_else_is_refused_with_both_values": [never("state[key] != own")],
            "test_after_a_break_training_goes_on_and_scoring_starts_again": [
                never("self._held_out", before=" or loop.starts_over")
            ],
            "test_held_out_rows_come_exactly_once_in_each_epoch": [never("rows.role() in HELD_OUT")],
            "test_an_unknown_count_raises_and_track_gives_it": [swap("if doubt :=", "if False and")],
            "test_accelerate_goes_on_from_a_loaded_state[no workers]": [never("accelerate_starts_a_loop()")],
            "test_the_sampler_follows_the_epochs_of_lightning[0]": [cut("set_epoch=self.set_epoch")],
            "test_workers_that_have_delivered_nothing_follow_the_sampler": [skip("reader.restart()")],
        },
    ),
    *in_file(
        "aner_db/torch/loop.py",
        {
            "test_an_overtaken_loop_is_refused": [never("self._overtaken", after="if ")],
            "test_torchdata_resumes_from_every_step[a worker]": [
                skip("self._owner.go_to(Place.saved_in(state))")
            ],
        },
    ),
    *in_file(
        "aner_db/trainers/tracing.py",
        {
            _FOLLOWED: [
                never("origin.source_sha256() != self.view.source_sha256()"),
                swap("rows[~is_inside]", "rows[:0]"),
                swap("own - start", "own[-1:] - start"),
                swap("chosen if positions is None else chosen[positions]", "chosen"),
                skip("self.foreign += inner.foreign"),
                skip('self.unknown.append(f"a {type(dataset).__name__}")'),
                cut('"__getitem__", ', after="for name in ("),
                swap('("torch.", "torchdata.", "accelerate.")', '""'),
            ],
            _CHANGED: [
                never("not mark.is_within(self.view)"),
                cut(' and dataset.format["type"] != "custom"'),
                never("(firsts == stops).any()"),
                cut(" + copies"),
            ],
            "test_a_loader_over_a_bare_view_is_refused": [never("inner_of(data.dataset, View) is not None")],
            "test_row_ids_are_not_positions_in_a_part": [skip("_require_inside(positions, len(dataset))")],
        },
    ),
    *in_file("aner_db/trainers/marks.py", {_CHANGED: [cut(' and self.role != "test"')]}),
    *in_file("aner_db/trainers/processes.py", {_TWO: [always("is_first()", after="        if ")]}),
    *in_file(
        "aner_db/trainers/watch.py",
        {
            _ONCE: [
                cut(" if not traces[part].foreign"),
                never('self.views["validation"].role() == "test"'),
                always("not matches <= self._open.get(part, set())"),
            ],
            "test_data_that_cannot_be_followed_leaves_a_doubt": [
                cut(".with_doubts(doubts)"),
                never("any(match.is_partial for match in matches)"),
            ],
            "test_unknown_data_is_taken_for_the_view_of_its_length_or_else_the_test": [
                swap("reversed(traces)", "traces")
            ],
            "test_a_saved_history_binds_whichever_history_takes_it_in": [
                skip("unwrap(self.history).take_in(decode_history(data))")
            ],
            "test_weights_of_unknown_past_are_doubted": [
                never("self._lacks_past", after="if "),
                never('part == "test"'),
            ],
            _TWO: [never("len({match[:2] for match in matches}) > 1")],
            _CARRIED: [skip("self._inherit(present)"), skip("weights.update(model, self.saved())")],
        },
    ),
    *in_file(
        "aner_db/trainers/weights.py",
        {
            _CARRIED: [swap("list(_running.items())", "[]"), swap(">= len(state)", "> len(state)")],
            _FRESH: [
                cut(" if digest not in training.before"),
                never("not known.isdisjoint(fits)"),
                always("values.any()"),
                always("values.isfinite().all()"),
                skip("_running.pop(model, None)"),
            ],
        },
    ),
    *in_file(
        "aner_db/lightning/callback.py",
        {
            "test_other_data_is_refused_before_any_step": [
                skip('self._watch.check(["validation"], trainer.val_dataloaders, "the validation data")'),
                skip('self._begin(trainer, "test", trainer.test_dataloaders, "the test data")'),
            ],
            "test_a_reloaded_loader_is_checked_again": [never("trainer.reload_dataloaders_every_n_epochs")],
            "test_each_use_is_recorded_before_the_work_and_gets_its_metrics[lightning.pytorch]": [
                skip('self._begin(trainer, part, loaders, "the data to predict")'),
                skip("self._watch.end()", after="-> None:\n        "),
            ],
            "test_a_lightning_checkpoint_brings_its_history_to_an_empty_registry": [
                skip("self.restore(checkpoint)"),
                skip("self._watch.restore(lambda: None)"),
            ],
            "test_the_sanity_check_takes_no_row_from_the_first_validation": [
                skip("resuming.rewind(trainer.val_dataloaders)")
            ],
            "test_the_data_of_a_tuner_is_checked_and_recorded": [
                never('trainer.state.fn == "fit"'),
                skip("resuming.rewind(trainer.train_dataloader)"),
            ],
            _ANY_CHECKPOINT: [no_call("resuming.resume"), no_call("resuming.mend_counts")],
            _OUTLIVES + "[kept]": [cut(", trainer.lightning_module")],
            "test_an_interrupted_module_that_is_initialised_again_is_fresh": [
                skip("self._watch.remember(pl_module, is_last=True)", after="what failed\n            ")
            ],
        },
    ),
    *in_file(
        "aner_db/huggingface/callback.py",
        {
            "test_other_data_is_refused": [
                swap('["validation"], loader', '["validation", "test"], loader'),
            ],
            "test_each_use_is_recorded_and_gets_its_metrics": [
                skip("self._watch.end()", after="else:\n            ")
            ],
            "test_a_checkpoint_brings_its_history_to_an_empty_registry": [
                never("state.global_step"),
                never("control.should_save"),
                skip("self.restore(path)"),
            ],
            _TRAINED_BEFORE: [
                cut(", model", after='"the training data"'),
                skip('self._watch.remember(kwargs["model"])'),
            ],
        },
    ),
    *in_file(
        "aner_db/sources/readers/hugging_face.py",
        {
            "test_a_hidden_label_is_no_class": [never('type(feature).__name__ == "ClassLabel"')],
            "test_a_dataset_loads_as_it_stands": [swap("pa.concat_tables(batches)", "dataset.data.table")],
        },
    ),
]
