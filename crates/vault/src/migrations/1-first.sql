-- Integers and text only, with times in milliseconds, so that the same SQL suits other databases.

-- One row, for the last entry of the log.
CREATE TABLE head (seq BIGINT NOT NULL, hash TEXT NOT NULL);
INSERT INTO head VALUES (0, '0000000000000000000000000000000000000000000000000000000000000000');

CREATE TABLE log (seq BIGINT PRIMARY KEY, entry TEXT NOT NULL);

-- Rows are never deleted: an empty table means that the first approver is still to come.
CREATE TABLE approvers (
    id TEXT PRIMARY KEY,
    person TEXT NOT NULL,
    public_key TEXT NOT NULL,
    admin BIGINT NOT NULL,
    enrolled_at BIGINT NOT NULL,
    revoked_at BIGINT
);

-- For a signer, the name is its key's id.
CREATE TABLE tokens (digest TEXT PRIMARY KEY, role TEXT NOT NULL, name TEXT NOT NULL);

CREATE TABLE pairings (
    link TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    operator_agrees BIGINT NOT NULL,
    signer_agrees BIGINT NOT NULL,
    admin BIGINT NOT NULL,
    enrolment TEXT,
    token TEXT,
    request TEXT,
    ended TEXT
);

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    -- The log entry that filed it.
    seq BIGINT NOT NULL,
    bridge TEXT NOT NULL,
    -- Whose limits it counts against. For a pin, the pin's key.
    owner TEXT NOT NULL,
    -- Equal for identical calls of one owner.
    likeness TEXT NOT NULL,
    terms TEXT NOT NULL,
    level TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    state TEXT NOT NULL,
    holder TEXT,
    held_until BIGINT NOT NULL,
    signatures TEXT NOT NULL,
    note TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    spent_at BIGINT,
    policy TEXT NOT NULL
);
CREATE UNIQUE INDEX requests_in_order ON requests (seq);
CREATE INDEX requests_alike ON requests (likeness, held_until);
CREATE INDEX requests_of_owner ON requests (owner) WHERE state = 'pending';
CREATE INDEX requests_open ON requests (expires_at) WHERE state IN ('pending', 'approved');

CREATE TABLE bodies (id TEXT PRIMARY KEY, request TEXT NOT NULL);

CREATE TABLE pins (
    pin TEXT NOT NULL,
    name TEXT NOT NULL,
    definition TEXT NOT NULL,
    rule TEXT NOT NULL,
    request TEXT NOT NULL,
    PRIMARY KEY (pin, name, definition)
);
