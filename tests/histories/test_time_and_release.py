"""A history keeps the order in time, and lets go of what was released."""

import itertools

import pytest
from support import lines

import aner_db as ad

MONTHS = {"k": list(range(8)), "at": [f"2024-0{month}-{day}" for month in range(1, 5) for day in (10, 20)]}
_numbers = itertools.count()

# All histories here share one registry.
pytestmark = pytest.mark.filterwarnings("ignore:these test rows overlap")


@pytest.fixture(scope="module")
def lab():
    return ad.connect()


@pytest.fixture(scope="module")
def data(lab):
    return ad.load(MONTHS, id="k", time="at", registry=lab)


@pytest.fixture(scope="module")
def months(data):
    return [data.select([2 * month, 2 * month + 1]) for month in range(4)]


@pytest.fixture
def history(lab):
    return lab.history(f"model {next(_numbers)}")


@pytest.mark.parametrize(
    ("first", "then", "is_refused"),
    [
        ("record_fit", "record_test", True),
        ("record_fit", "record_selection", True),
        ("record_preprocessing", "reserve", True),
        ("record_selection", "record_test", True),
        ("record_selection", "record_selection", False),
        ("record_test", "record_test", False),
        ("record_fit", "record_fit", False),
    ],
)
@pytest.mark.slow
def test_a_score_must_follow_what_was_learnt(history, months, first, then, is_refused):
    getattr(history, first)(months[1])
    if is_refused:
        with pytest.raises(
            ad.LeakageError, match="do not follow(.|\n)*start at 2024-01-10.*until 2024-02-20; 2 rows"
        ):
            getattr(history, then)(months[0])
    getattr(history, then)(months[2 if is_refused else 0])
    assert len(history.uses()) == 2


@pytest.mark.slow
def test_a_reserve_refuses_later_rows_at_once_and_a_test_does_not(history, lab, months):
    history.reserve(months[1])
    for call in (history.record_fit, history.record_selection):
        with pytest.raises(ad.LeakageError, match="do not come before the rows that .* has reserved"):
            call(months[2])
    history.record_fit(months[0])
    tested = lab.history("tested")
    use = tested.record_test(months[1], key="february")
    use.log({"error": 2})
    tested.record_fit(months[2], key="march")
    with pytest.raises(ad.LeakageError, match="do not follow"):
        tested.record_test(months[1])
    tested.record_test(months[1], key="february").log({"error": 2})
    with pytest.raises(ad.LeakageError, match="has since learnt from later rows"):
        use.log({"error": 1})
    assert tested.audit().ok


def test_a_view_carries_its_gap(history, data, lab):
    data.time_partition(test_from="2024-03-10", gap="19d", name="gap")
    parts = lab.split("gap")
    history.record_fit(parts.left_out())
    with pytest.raises(ad.LeakageError, match="until 2024-02-20 plus a gap of 19 days; 1 row too early"):
        history.record_test(parts.test())
    history.record_test(parts.test().select([1, 2]))
    history.record_test(data.select([4]))


def test_the_end_of_an_outcome_counts(history):
    data = ad.load({"at": [1, 3, 5], "known": [3, 9, 9]}, time="at", time_end="known")
    history.record_fit(data.select([0]))
    with pytest.raises(ad.LeakageError, match="start at 3, and the others last until 3"):
        history.record_test(data.select([1]))
    history.record_test(data.select([2]))


def test_may_share_lifts_the_order_and_is_counted(history, months):
    history.record_fit(months[1])
    history.record_test(
        ad.load({"k": [20, 21], "day": ["2023-01-01", "2025-01-01"]}, id="k", time="day", may_share="day")
    )
    check = history.audit().checks["time_order"]
    assert (check.status, check.count) == ("not checked", 1)


def test_times_that_do_not_compare(history, months):
    history.record_fit(months[0])
    with pytest.raises(ad.InputError, match="cannot be compared(.|\n)*date times, and the other integer"):
        history.record_test(ad.load({"k": [20], "at": [10**17]}, id="k", time="at"))
    history.record_test(months[1])
    history.record_test(ad.load({"k": [20]}, id="k"))
    check = history.audit().checks["time_order"]
    assert check.status == "not checked" and 'only one side has the time "at"' in check.note


def test_cross_validation_sees_only_the_rows_of_its_folds(history, data, months):
    history.record_cv(data.rolling(2, size="1mo", start="2024-02-01"))
    with pytest.raises(ad.LeakageError):
        history.record_test(data.select([5]))
    history.record_test(months[3])


@pytest.mark.slow
def test_leave_last_binds_within_each_value_only(history, lab):
    table = {"k": list(range(5)), "user": list("aabbc"), "at": [1, 2, 7, 8, 9]}
    parts = ad.load(table, id="k", time="at", registry=lab).leave_last(per="user", name="last")
    history.reserve(lab.split("last").test())
    history.record_fit(parts.train())
    history.record_test(parts.test())
    assert history.audit().checks["time_order"].note == 'held-out rows come later within each "user" only'
    restored = ad.connect().restore_history(history.to_bytes())

    def more(user, at, **options):
        table = {"k": [10, 11, 12], "user": [user, "z", "z"], "at": [at, 0, 1]}
        return ad.load(table, id="k", time="at", **options).leave_last(per="user").train()

    restored.record_fit(more("b", 7))
    dated = ad.load(
        {"k": [20, 21], "user": ["y", "y"], "at": ["2024-01-01", "2024-01-02"]}, id="k", time="at"
    )
    with pytest.raises(ad.InputError, match="cannot be compared"):
        restored.record_fit(dated.leave_last(per="user").train())
    with pytest.raises(ad.LeakageError, match='for "user" "a", the held-out rows start at 2'):
        restored.record_fit(more("a", 2))
    # Without the users, or with those of another namespace, all the test must be later.
    for unknown in (more("b", 7, namespace="other"), ad.load({"k": [10], "at": [7]}, id="k", time="at")):
        with pytest.raises(ad.LeakageError, match="; the held-out rows start at 2"):
            restored.record_fit(unknown)


def test_a_model_is_retrained_as_time_passes(history, lab, months):
    january, february, march, _ = months
    history.record_fit(january)
    history.record_test(february, key="february").log({"error": 2})
    with pytest.raises(ad.LeakageError, match=r"release\(\)"):
        history.record_fit(february)
    assert history.release(february).purpose == "release"
    for call in (history.record_test, history.reserve):
        with pytest.raises(ad.LeakageError, match="has released for training"):
            call(february)
    history.record_fit(february, key="refit")
    history.record_test(march)
    with pytest.raises(ad.LeakageError):
        history.record_test(february)

    again = history.record_test(february, key="february")
    again.log({"error": 2.0})
    for result in ({"error": 1}, {"accuracy": 1}):
        with pytest.raises(ad.LeakageError, match="its rows were released"):
            again.log(result)
    assert again.step == 2 and history.audit().ok and history.audit().checks["time_order"].status == "ok"
    query = "SELECT min(purpose), min(time)::DATE::VARCHAR FROM history_times WHERE history = ? AND step = 3"
    assert lines(lab, query, [history.name]) == [("release", "2024-02-10")]


def test_not_even_a_first_result_may_follow_a_release(history, months):
    use = history.record_test(months[1])
    history.release(months[1])
    with pytest.raises(ad.LeakageError, match="its rows were released"):
        use.log({"error": 1})


def test_a_selection_takes_no_new_result_after_a_fit_on_later_rows(history, months):
    use = history.record_selection(months[1])
    history.record_fit(months[0])
    history.record_selection(months[2])
    use.log({"error": 2})
    history.record_fit(months[3])
    with pytest.raises(ad.LeakageError, match="has since learnt from later rows.\n.*after step 4"):
        use.log({"error": 1})


@pytest.mark.slow
def test_a_release_frees_only_its_own_rows(history, lab, data, months):
    history.reserve(data.select([2, 3, 4, 5]))
    history.release(months[1])
    copies = (
        history,
        ad.connect().restore_history(history.to_bytes()),
        lab.history("child", parents=[history]),
    )
    for copy in copies:
        copy.record_fit(months[1])
        for view, message in ((data.select([4]), "share 1 row"), (months[3], "start at 2024-03-10")):
            with pytest.raises(ad.LeakageError, match=message):
                copy.record_fit(view)
    history.release(ad.load({"k": [4, 5, 9]}, id="k"))  # by id, from another source
    history.record_fit(data)
    restored = ad.connect().restore_history(history.to_bytes())
    assert len(restored.uses()) == 5 and restored.audit().ok and copies[2].audit().conclusive


def test_a_release_needs_rows_that_were_held_out(history, data, months):
    parts = data.time_partition(test=0.5)
    history.record_fit(parts.train())
    with pytest.raises(ad.InputError, match="nothing to release"):
        history.release(parts.test())
    history.record_test(parts.test())
    with pytest.raises(ad.RoleError, match="train rows cannot be used for release"):
        history.release(parts.train())
    history.release(parts.test())
    history.release(parts.test())
    with pytest.raises(ad.RoleError, match="test rows cannot be used for fit"):
        history.record_fit(parts.test())
    assert len(history.uses()) == 4


def test_a_release_spoils_its_rows_but_not_the_rest_of_their_groups(history):
    data = ad.load({"g": list("aabb")}, groups="g")
    history.reserve(data.select([0, 1]))
    history.release(data.select([0]))
    with pytest.raises(ad.LeakageError, match='groups "a"'):
        history.record_fit(data.select([0]))
    history.record_test(data.select([1]))


@pytest.mark.filterwarnings("ignore:.*differ only by")
def test_an_order_per_user_is_in_doubt_if_two_users_look_alike():
    def last(users, ids):
        return ad.load({"k": ids, "user": users, "at": [1, 2, 8, 9]}, id="k", time="at").leave_last(
            per="user"
        )

    ours, theirs = last(["7", "7", "8", "8"], [1, 2, 3, 4]), last(["6", "6", "007", "007"], [5, 6, 7, 8])
    for audit in (
        ad.check(train=theirs.train(), test=ours.test()),
        last(["7", "7", "007", "007"], [1, 2, 3, 4]).audit(),
    ):
        assert audit.checks["time_order"].status == "not checked" and not audit.conclusive
