-- Format 1. comments.sql says what each table and column means.
-- The three tables that grow with the rows have no index: triggers.sql guards them instead.

CREATE TABLE format_versions (
    version INTEGER PRIMARY KEY CHECK (version >= 1),
    applied_at TIMESTAMP NOT NULL
);

CREATE TABLE refusals (message VARCHAR NOT NULL CHECK (message IS NULL));

CREATE TABLE sources (
    source_id INTEGER PRIMARY KEY,
    source_sha256 VARCHAR NOT NULL UNIQUE CHECK (length(source_sha256) = 64),
    row_count BIGINT NOT NULL CHECK (row_count >= 0)
);

CREATE TABLE loads (
    load_id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES sources,
    path VARCHAR,
    read_options VARCHAR,
    label_column VARCHAR,
    group_column VARCHAR,
    id_column VARCHAR
);

CREATE TABLE selections (
    selection_id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES sources,
    fingerprint VARCHAR NOT NULL UNIQUE,
    row_count BIGINT NOT NULL CHECK (row_count > 0)
);

CREATE TABLE selection_words (
    selection_id INTEGER NOT NULL,
    word BIGINT NOT NULL CHECK (word >= 0),
    bits UBIGINT NOT NULL CHECK (bits <> 0)
);

CREATE TABLE annotations (
    annotation_id INTEGER PRIMARY KEY,
    selection_id INTEGER NOT NULL REFERENCES selections,
    fingerprint VARCHAR NOT NULL UNIQUE,
    value_count INTEGER NOT NULL CHECK (value_count > 0),
    values_checksum UBIGINT NOT NULL,
    rows_checksum UBIGINT NOT NULL
);

CREATE TABLE annotation_values (
    annotation_id INTEGER NOT NULL,
    code INTEGER NOT NULL,
    text VARCHAR NOT NULL,
    type UTINYINT NOT NULL CHECK (type <= 3)
);

CREATE TABLE annotation_rows (
    annotation_id INTEGER NOT NULL,
    first_row BIGINT NOT NULL CHECK (first_row >= 0),
    bits UBIGINT NOT NULL CHECK (bits <> 0),
    code INTEGER NOT NULL
);

CREATE TABLE datasets (
    dataset_id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES sources,
    selection_id INTEGER NOT NULL REFERENCES selections,
    groups_id INTEGER REFERENCES annotations,
    ids_id INTEGER REFERENCES annotations,
    namespace VARCHAR NOT NULL
);

CREATE TABLE splits (
    split_id INTEGER PRIMARY KEY,
    name VARCHAR NOT NULL UNIQUE CHECK (name <> ''),
    kind VARCHAR NOT NULL CHECK (kind IN ('partition', 'two_way', 'folds')),
    request VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    dataset_id INTEGER NOT NULL REFERENCES datasets,
    labels_id INTEGER REFERENCES annotations,
    strata_id INTEGER REFERENCES annotations,
    group_aware BOOLEAN NOT NULL,
    seed UBIGINT,
    validation DOUBLE NOT NULL CHECK (validation >= 0),
    test DOUBLE NOT NULL CHECK (test >= 0),
    fold_count INTEGER CHECK (fold_count BETWEEN 2 AND 100),
    algorithm VARCHAR NOT NULL,
    extends_id INTEGER CHECK (extends_id < split_id),
    details VARCHAR NOT NULL,
    created_at TIMESTAMP NOT NULL,
    CHECK ((kind = 'folds') = (fold_count IS NOT NULL)),
    CHECK ((kind = 'folds') = (validation + test = 0)),
    CHECK (validation + test < 1)
);

CREATE TABLE parts (
    split_id INTEGER NOT NULL REFERENCES splits,
    fold INTEGER CHECK (fold >= 0),
    role VARCHAR NOT NULL CHECK (role IN ('train', 'validation', 'test')),
    dataset_id INTEGER NOT NULL REFERENCES datasets
);

CREATE TABLE histories (
    history_id INTEGER PRIMARY KEY,
    uid VARCHAR NOT NULL UNIQUE,
    name VARCHAR NOT NULL UNIQUE CHECK (name <> ''),
    created_at TIMESTAMP NOT NULL
);

CREATE TABLE uses (
    history_id INTEGER NOT NULL REFERENCES histories,
    step INTEGER NOT NULL CHECK (step >= 1),
    uid VARCHAR NOT NULL,
    purpose VARCHAR NOT NULL,
    role VARCHAR NOT NULL,
    role_declared BOOLEAN NOT NULL,
    dataset_id INTEGER NOT NULL REFERENCES datasets,
    view_name VARCHAR,
    key VARCHAR,
    inherited_from VARCHAR,
    recorded_at TIMESTAMP NOT NULL,
    PRIMARY KEY (history_id, step),
    UNIQUE (history_id, uid),
    UNIQUE (history_id, key)
);

CREATE TABLE metrics (
    use_uid VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    logged_at TIMESTAMP NOT NULL,
    value VARCHAR NOT NULL CHECK (json_valid(value)),
    PRIMARY KEY (use_uid, name, logged_at)
);
