-- The tables of the current format. comments.sql says what each table and column means.
-- Every table that is declared here gets the triggers that refuse UPDATE and DELETE.
-- The three tables that grow with the rows have no index: triggers.sql guards them instead.

CREATE TABLE IF NOT EXISTS format_versions (
    version INTEGER PRIMARY KEY CHECK (version >= 1),
    applied_at TIMESTAMP NOT NULL
);

CREATE TABLE IF NOT EXISTS refusals (message VARCHAR NOT NULL CHECK (message IS NULL));

CREATE TABLE IF NOT EXISTS sources (
    source_id INTEGER PRIMARY KEY,
    source_sha256 VARCHAR NOT NULL UNIQUE CHECK (length(source_sha256) = 64),
    row_count BIGINT NOT NULL CHECK (row_count >= 0)
);

CREATE TABLE IF NOT EXISTS loads (
    load_id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES sources,
    path VARCHAR,
    read_options VARCHAR,
    label_column VARCHAR,
    group_column VARCHAR,
    id_column VARCHAR
);

CREATE TABLE IF NOT EXISTS row_sets (
    row_set_id INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL REFERENCES sources,
    fingerprint VARCHAR NOT NULL UNIQUE,
    row_count BIGINT NOT NULL CHECK (row_count > 0)
);

CREATE TABLE IF NOT EXISTS row_set_words (
    row_set_id INTEGER NOT NULL,
    word BIGINT NOT NULL CHECK (word >= 0),
    bits UBIGINT NOT NULL CHECK (bits <> 0)
);

CREATE TABLE IF NOT EXISTS annotations (
    annotation_id INTEGER PRIMARY KEY,
    row_set_id INTEGER NOT NULL REFERENCES row_sets,
    fingerprint VARCHAR NOT NULL UNIQUE,
    value_count INTEGER NOT NULL CHECK (value_count > 0),
    values_checksum UBIGINT NOT NULL,
    rows_checksum UBIGINT NOT NULL,
    may_look_alike BOOLEAN NOT NULL
);

CREATE TABLE IF NOT EXISTS annotation_values (
    annotation_id INTEGER NOT NULL,
    code INTEGER NOT NULL,
    text VARCHAR,
    type UTINYINT NOT NULL CHECK (type <= 3),
    number BIGINT
);

CREATE TABLE IF NOT EXISTS annotation_rows (
    annotation_id INTEGER NOT NULL,
    first_row BIGINT NOT NULL CHECK (first_row >= 0),
    bits UBIGINT NOT NULL CHECK (bits <> 0),
    code INTEGER NOT NULL,
    codes INTEGER[],
    numbers BIGINT[]
);

-- Keys, rules and layouts are lists inside their owner's line, so nothing can be added to them later.
CREATE TABLE IF NOT EXISTS keyed_sets (
    keyed_set_id INTEGER PRIMARY KEY,
    fingerprint VARCHAR NOT NULL,
    source_id INTEGER NOT NULL REFERENCES sources,
    row_set_id INTEGER NOT NULL REFERENCES row_sets,
    namespace VARCHAR NOT NULL,
    keys STRUCT(kind VARCHAR, name VARCHAR, annotation_id INTEGER, is_partial BOOLEAN)[] NOT NULL,
    terms STRUCT(rule VARCHAR, about VARCHAR, setting VARCHAR)[] NOT NULL
);

CREATE TABLE IF NOT EXISTS splits (
    split_id INTEGER PRIMARY KEY,
    uid VARCHAR NOT NULL UNIQUE,
    name VARCHAR NOT NULL CHECK (name <> ''),
    kind VARCHAR NOT NULL,
    request VARCHAR NOT NULL,
    fingerprint VARCHAR NOT NULL,
    keyed_set_id INTEGER NOT NULL REFERENCES keyed_sets,
    classes STRUCT(kind VARCHAR, name VARCHAR, annotation_id INTEGER, is_partial BOOLEAN)[] NOT NULL,
    layout STRUCT(division INTEGER, fold INTEGER, role VARCHAR, share DOUBLE)[] NOT NULL,
    rules STRUCT(rule VARCHAR, about VARCHAR, setting VARCHAR)[] NOT NULL,
    algorithm VARCHAR NOT NULL,
    seed UBIGINT,
    settings VARCHAR NOT NULL CHECK (json_valid(settings)),
    extends_id INTEGER CHECK (extends_id < split_id),
    details VARCHAR NOT NULL,
    created_at TIMESTAMP NOT NULL
);

CREATE TABLE IF NOT EXISTS parts (
    split_id INTEGER NOT NULL REFERENCES splits,
    division INTEGER NOT NULL CHECK (division >= 0),
    fold INTEGER CHECK (fold >= 0),
    role VARCHAR NOT NULL CHECK (role IN ('train', 'validation', 'test', 'left_out')),
    keyed_set_id INTEGER NOT NULL REFERENCES keyed_sets
);

CREATE TABLE IF NOT EXISTS enclosures (
    split_id INTEGER NOT NULL,
    outer_uid VARCHAR NOT NULL,
    outer_part VARCHAR NOT NULL,
    PRIMARY KEY (split_id, outer_uid, outer_part)
);

CREATE TABLE IF NOT EXISTS histories (
    history_id INTEGER PRIMARY KEY,
    uid VARCHAR NOT NULL UNIQUE,
    name VARCHAR NOT NULL CHECK (name <> ''),
    created_at TIMESTAMP NOT NULL
);

CREATE TABLE IF NOT EXISTS proofs (
    held_out_id INTEGER NOT NULL,
    seen_id INTEGER NOT NULL,
    rule VARCHAR NOT NULL CHECK (rule IN ('apart', 'other_rows')),
    PRIMARY KEY (held_out_id, seen_id, rule)
);

CREATE TABLE IF NOT EXISTS time_proofs (held_out_id INTEGER NOT NULL, seen_id INTEGER NOT NULL);

CREATE TABLE IF NOT EXISTS uses (
    history_id INTEGER NOT NULL REFERENCES histories,
    step INTEGER NOT NULL CHECK (step >= 1),
    uid VARCHAR NOT NULL,
    purpose VARCHAR NOT NULL,
    role VARCHAR NOT NULL,
    role_declared BOOLEAN NOT NULL,
    keyed_set_id INTEGER NOT NULL REFERENCES keyed_sets,
    view_name VARCHAR,
    rerun_key VARCHAR,
    inherited_from VARCHAR,
    inherited_from_uid VARCHAR,
    recorded_at TIMESTAMP NOT NULL,
    key_columns VARCHAR CHECK (json_valid(key_columns)),
    PRIMARY KEY (history_id, step),
    UNIQUE (history_id, uid),
    UNIQUE (history_id, rerun_key)
);

CREATE TABLE IF NOT EXISTS releases (
    history_id INTEGER NOT NULL,
    step INTEGER NOT NULL,
    held_step INTEGER NOT NULL CHECK (held_step < step),
    rest_id INTEGER
);

CREATE TABLE IF NOT EXISTS metrics (
    use_uid VARCHAR NOT NULL,
    name VARCHAR NOT NULL,
    logged_at TIMESTAMP NOT NULL,
    value VARCHAR NOT NULL CHECK (json_valid(value)),
    PRIMARY KEY (use_uid, name, logged_at)
);

CREATE TABLE IF NOT EXISTS remarks (
    subject_uid VARCHAR NOT NULL,
    kind VARCHAR NOT NULL CHECK (kind IN ('doubt', 'retired', 'search', 'advice', 'made')),
    check_name VARCHAR,
    detail VARCHAR NOT NULL CHECK (kind IN ('doubt', 'retired') OR json_valid(detail)),
    remarked_at TIMESTAMP NOT NULL
);
