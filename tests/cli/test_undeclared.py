"""The flags and commands for duplicates, advice and folders of files."""

import pytest

import aner_db as ad
from aner_db.cli import splitting

SPLIT = "split questions.csv --id id --test 0.25 --seed 1 --name main"


@pytest.fixture(autouse=True)
def questions(run, tmp_path, fixtures):
    (tmp_path / "questions.csv").write_bytes((fixtures / "questions.csv").read_bytes())


@pytest.fixture
def sounds(tmp_path):
    """Of eight speakers. The last file of test is a copy of one in train."""
    for speaker in range(8):
        for word in ("no", "yes"):
            file = tmp_path / "sounds" / ("train" if speaker < 6 else "test") / word / f"s{speaker}_1.wav"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{speaker} {word}")
    file.write_text("0 yes")
    return tmp_path / "sounds"


def test_pairs_are_listed_side_by_side(run):
    done = run("duplicates questions.csv --similar-text question --most 1")
    assert done.status == 0
    assert done.out.splitlines()[2].split() == [
        "1.000",
        "0",
        "Where",
        "is",
        "my",
        "new",
        "card?",
        "18",
        "where",
        "is",
        "my",
        "NEW",
        "card??",
    ]
    assert "2 pairs" in done.out and "Shown: the 1 most alike" in done.out
    across = run("duplicates questions.csv --split-column split --similar-text question --json").json()
    assert [(pair["row_id"], pair["other_row_id"]) for pair in across["pairs"]] == [(18, 0), (20, 6)]
    assert "0 pairs" in run("duplicates questions.csv").out


def test_pairs_of_two_files_are_printed_as_text(run, tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,\x1b[2J\n2,b\n")
    (tmp_path / "b.csv").write_text("x,y\n5,c\n1,\x1b[2J\n")
    out = run("duplicates a.csv b.csv").out
    assert out.splitlines()[2].split() == ["1.000", "0", "1,", r"\x1b[2J", "1", "1,", r"\x1b[2J"]


def test_check_fails_on_near_copies(run):
    done = run("check questions.csv --split-column split --similar-text question --threshold 0.95 --json")
    assert (done.status, done.json()["checks"]["duplicates"]["samples"]) == (1, [18])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--threshold 0.5", "without --similar-text or --similar-vectors"),
        ("--similar-text question --words 3", "without --similar-passages"),
        ("--similar-text question --duplicates", "--duplicates would have no effect"),
        ("--similar-text question --similar-passages question", "not allowed with"),
        ("--pattern *.png", "is a table"),
    ],
)
def test_flags_for_duplicates_that_would_be_ignored(run, flags, message):
    done = run(f"check questions.csv --split-column split {flags}")
    assert done.status == 2 and message in done.err


@pytest.mark.slow
def test_split_and_extend_keep_near_copies_together(run, tmp_path):
    assert run(f"{SPLIT} --similar-text question --json").json()["checks"]["duplicates"]["status"] == "ok"
    held = ad.connect("aner.duckdb").split("main").test().to_arrow()["question"][0].as_py()
    with (tmp_path / "questions.csv").open("a") as file:
        file.write(f'q99,train,card,"{held.upper()}"\n')
    extend = "extend aner.duckdb main questions.csv --name more"
    assert "was not searched" in run(extend).err
    assert run(f"{extend} --similar-text question").status == 0
    assert "q99" in ad.connect("aner.duckdb").split("more").test().ids()


@pytest.mark.slow
def test_audit_searches_a_split_and_keeps_the_result(run):
    assert run("split questions.csv --adopt split --name main").status == 0
    assert "needs the name of a split" in run("audit aner.duckdb --similar-text question").err
    assert run("audit aner.duckdb").status == 0
    assert run("audit aner.duckdb main --similar-text question").status == 1
    assert run("audit aner.duckdb").status == 1


@pytest.mark.slow
def test_advice_follows_the_audit_and_changes_nothing(run, tmp_path, monkeypatch):
    lines = [f"p{n % 100},{n % 100 % 7 % 2},{'test' if n % 9 == 0 else 'train'}\n" for n in range(400)]
    (tmp_path / "cases.csv").write_text("patient,y,part\n" + "".join(lines))
    split = "split cases.csv --label y --test 0.2 --seed 1 --strict"
    for command in (split, "check cases.csv --label y --split-column part", "advise cases.csv --label y"):
        done = run(command)
        assert done.status == 0 and "--groups" in done.out.rpartition("passed.")[2]
        assert {"kind": "groups", "columns": ["patient"]}.items() <= run(command, "--json").json()["advice"][
            0
        ].items()
    assert "advice" not in run(split, "--json", "--no-advice").json()

    def refuse(*_, **__):
        raise ad.RegistryError("the registry is busy.")

    monkeypatch.setattr(splitting, "advise_and_keep", refuse)
    done = run(split)
    assert done.status == 0 and "there is no advice" in done.err


def test_check_takes_folders_named_for_roles(run, sounds):
    assert run(r"check sounds --groups 's(\d+)_'").status == 0
    for flag in ("--similar-files", "--duplicates"):
        assert run(f"check sounds --json {flag}").json()["checks"]["duplicates"]["count"] == 1
    assert run("check --train sounds/train --test sounds/test --similar-files").status == 1
    assert "train/yes/s0_1.wav" in run("duplicates sounds").out
    assert "is a folder of files" in run("check sounds --time day").err


@pytest.mark.slow
def test_a_folder_is_split_exported_and_extended(run, sounds, tmp_path):
    before = {file: file.read_bytes() for file in sounds.rglob("*.wav")}
    assert (
        run(r"split sounds/train --groups 's(\d+)_' --test 0.3 --seed 1 --name main --out lists").status == 0
    )
    held = (tmp_path / "lists" / "test.csv").read_text().splitlines()[1].partition(",")[0]
    assert {file: file.read_bytes() for file in sounds.rglob("*.wav")} == before

    (sounds / "train" / held.replace("_1", "_2")).write_text("another take")
    assert run("extend aner.duckdb main sounds/train --name more").status == 0
    db = ad.connect("aner.duckdb")
    assert len(db.split("more").test()) == len(db.split("main").test()) + 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--map-role a=train", "no effect without --split-column"),
        ("questions.csv --split-column split", "either two files, or one"),
        ("--most -1", "0 or more"),
    ],
)
def test_what_duplicates_cannot_do_as_asked(run, flags, message):
    done = run(f"duplicates questions.csv {flags}")
    assert done.status == 2 and message in done.err


def test_duplicates_compares_every_two_parts(run, tmp_path):
    (tmp_path / "a.csv").write_text("part,x\ntrain,a\ntrain,b\nval,a\nval,c\ntest,b\ntest,c\n")
    pairs = run("duplicates a.csv --split-column part --duplicate-columns x --json").json()["pairs"]
    assert sorted((pair["row_id"], pair["other_row_id"]) for pair in pairs) == [(2, 0), (4, 1), (5, 3)]


def test_duplicates_states_its_chance_of_a_miss(run, monkeypatch):
    command = "duplicates questions.csv --similar-text question"
    assert "is missed" not in run(command).out
    monkeypatch.setattr("aner_db.similarity.texts.EXACT_BYTES", 0)
    assert "is missed with a chance of" in run(command).out


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("", '"n" is unique in every row'),
        ("--split-column part", '"n" is unique in every row'),
        ("--split-column part --similar-text answer", 'has a text in "answer"'),
        ("--duplicate-columns n,x", None),
    ],
)
def test_duplicates_warns_where_no_pair_could_be_found(run, tmp_path, flags, reason):
    lines = ["n,x,answer,part", "0,a,yes,train", "1,b,no,train", "2,b,no,train", "3,a,,test", "4,a,,test"]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    done = run(f"duplicates a.csv {flags}" + " --exclude answer" * ("--similar" not in flags))
    assert done.status == 0 and "0 pairs" in done.out
    assert reason in done.err if reason else not done.err


@pytest.mark.parametrize("name", ["corpus.csv", "corpus.jsonl"])
def test_a_large_corpus_of_text_is_never_read_whole(run, tmp_path, monkeypatch, name):
    pages = [f"page {n}" for n in range(50)] + ["FAQ: where is my new card"]
    lines = ["page", *pages] if name.endswith("csv") else [f'{{"page": "{page}"}}' for page in pages]
    (tmp_path / name).write_text("\n".join(lines))
    monkeypatch.setattr("aner_db.sources.spill.HELD_BYTES", 0)
    monkeypatch.setattr("aner_db.sources.readers.delimited.PIECE_BYTES", 64)
    monkeypatch.setattr("aner_db.sources.streams.BLOCK_BYTES", 64)
    monkeypatch.setattr("aner_db.sources.pieces.PiecedColumn.whole", lambda _: pytest.fail("read whole"))
    done = run(f"duplicates questions.csv {name} --similar-passages question --within page --json")
    assert [(pair["row_id"], pair["other_value"]) for pair in done.json()["pairs"]] == [
        (0, pages[-1]),
        (18, pages[-1]),
    ]
